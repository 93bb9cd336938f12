"""The learners on arrays, against LIBLINEAR, Clarabel, LIBSVM and the paper's own search."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC, LinearSVC

from classifier import ExactClassifier, HebbianClassifier, KappaNuClassifier
from classifier.arrays import Floats
from classifier.prototypes import Prototypes
from classifier.svm.losses import objective
from experiments.benchmarks import sources
from experiments.benchmarks.harness import Contest
from experiments.benchmarks.plain_solvers import kappa_nu_by_dichotomy, whole_programme


def contests(data: Path | None) -> Iterator[Contest]:
    X, y = load_digits(return_X_y=True)
    X = X / 16
    for learner in (HebbianClassifier(np.inf, tol=1e-6), ExactClassifier(np.inf)):
        yield Contest(
            f"{type(learner).__name__}, digits, hard margin, to 1e-6",
            partial(learner.fit, X, y),
            lambda ours, theirs: _as_low(ours.criterion_, theirs, 1e-6),
            "Clarabel on the whole programme",
            partial(whole_programme, X, y),
        )
    for schedule in ("greedy", "cyclic"):
        yield Contest(
            f"KappaNuClassifier, {schedule}, 200 digits",
            partial(KappaNuClassifier(schedule=schedule).fit, X[:200], y[:200]),
            # Where the rule jams depends on its path, and so on how exactly κ is found.
            lambda ours, theirs: _as_low(ours.criterion_, theirs, 0.01),
            "dichotomy over all pairs",
            partial(kappa_nu_by_dichotomy, X[:200], y[:200], schedule == "greedy"),
        )
    yield Contest(
        "KappaNuClassifier, 1,300 digits",
        partial(KappaNuClassifier().fit, X[:1300], y[:1300]),
        lambda ours, _: (ours.margins(X[:1300], y[:1300]).min() > 1 - 1e-6, f"{len(ours.biases_)} prototypes"),
    )

    letters, test_letters, labels, test_labels = sources.letter(data)
    yield _against_liblinear("letter", letters, labels, 1.0)
    model, svc = HebbianClassifier(100, n_prototypes=20, tol=1e-2).fit(letters, labels), SVC(C=10).fit(letters, labels)
    yield Contest(
        f"Predict 4,000 letters with {len(model.biases_)} prototypes",
        partial(model.predict, test_letters),
        partial(_accuracies, test_labels),
        "RBF SVC",
        partial(svc.predict, test_letters),
    )
    pixels, _, digits, _ = sources.mnist(data)
    for C in (0.01, 0.1, 1.0):
        yield _against_liblinear("10,000 MNIST images", pixels[:10_000], digits[:10_000], C)
    yield _against_liblinear("60,000 MNIST images", pixels, digits, 0.01)


def _against_liblinear(name: str, X: Floats, labels: Any, C: float) -> Contest:
    y = np.unique(labels, return_inverse=True)[1]

    def peer() -> LinearSVC:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return LinearSVC(C=C, multi_class="crammer_singer", random_state=0).fit(X, y)

    def objective_of(theirs: LinearSVC) -> float:
        found = Prototypes(theirs.coef_, -theirs.intercept_, theirs.classes_)
        return objective(found.criterion, found.margins(X, y), np.full(len(y), C))

    # LIBLINEAR stops short of our optimum. This duality gap proves a result at least as good as its own.
    default = HebbianClassifier(C).fit(X, y)
    tol = max(default.tol, 1 - default.objective_ / objective_of(peer()))
    return Contest(
        f"HebbianClassifier, {name}, C = {C:g}, tol = {tol:.1g}",
        partial(HebbianClassifier(C, tol=tol).fit, X, y),
        lambda ours, theirs: _as_low(ours.objective_, objective_of(theirs), 0),
        "LinearSVC, Crammer and Singer",
        peer,
    )


def _as_low(ours: float, theirs: float, tolerance: float) -> tuple[bool, str]:
    return ours <= theirs * (1 + tolerance), f"our objective is {ours / theirs:.6f} of theirs"


def _accuracies(truth: Any, ours: Any, theirs: Any) -> tuple[bool, str]:
    same = np.mean(ours == theirs)
    return (
        same > 0.9,
        f"{same:.1%} same labels; accuracy {np.mean(ours == truth):.1%} and {np.mean(theirs == truth):.1%}",
    )
