"""The classifiers of Figs. 4–7."""

from __future__ import annotations

from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import SVC

from classifier import KappaNuClassifier, NearestNeighbourClassifier
from classifier.arrays import Floats, Integers
from classifier.diagnostics import unit_margin_yg
from classifier.preprocessing import RescaledMonomials
from experiments.plane.points import PRECISION, SIDE

RAW, LINEAR, QUADRATIC, SVM = "Raw nearest neighbour", "Optimised, linear", "Optimised, degree 2", "One-against-one SVM"


def plane_model(learner: Any, degree: int = 1) -> Pipeline:
    """A learner behind the rescaled monomials of the canvas."""
    return make_pipeline(RescaledMonomials(degree, precision=PRECISION, bounds=(0, SIDE)), learner)


def fit_models(X: Floats, y: Integers) -> dict[str, Pipeline]:
    """The four models, in the paper's order, by name."""
    models = {
        RAW: plane_model(NearestNeighbourClassifier()),
        LINEAR: plane_model(KappaNuClassifier()),
        QUADRATIC: plane_model(KappaNuClassifier(), degree=2),
        SVM: plane_model(SVC(kernel="linear")),
    }
    return {name: model.fit(X, y) for name, model in models.items()}


def size_and_yg(model: Pipeline, X: Floats, y: Integers) -> tuple[int, float | None]:
    """The number of prototypes and Yg; for an SVM, the number of support vectors and None."""
    learner = model[-1]
    if isinstance(learner, SVC):
        return len(learner.support_), None
    return len(learner.biases_), unit_margin_yg(learner, model[0].transform(X), y)
