"""A network from its names on the command line."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from classifier import HebbianClassifier, SupportObjectClassifier
from classifier.ranges import shared_range
from classifier.svm.estimators import MarginClassifier
from classifier.validation import check_choice
from experiments import defaults
from experiments.datasets.loading import Source
from experiments.sweeps.calibration import CODES, LEARNERS, Calibration, make_learner, with_parameters
from spiking import SpikeCode, SpikeNetFrontEnd, SpikingClassifier
from spiking.encoders.columns import is_numbered
from spiking.encoders.pixels import PixelEncoder


@dataclass(frozen=True)
class Design:
    """A `code` or `learner` of None is the front end's own, or else the latency code and the Hebbian rule."""

    tau_ms: float
    window_ms: float
    code: str | None = None
    learner: str | None = None
    C: float | str | None = None
    prototypes: int | str | None = None
    seed: int = 0
    engine: str = "brian2"
    front_end: str | None = None
    receptive_fields: int | None = None
    loss: str | None = None

    def __str__(self) -> str:
        plain = f"{self.code or 'latency'} code, {self.learner or 'hebbian'}"
        parts = plain if self.front_end is None else f"{self.front_end} front end"
        return f"{parts}, τ = {self.tau_ms:.3g} ms, T = {self.window_ms:g} ms"

    def for_features(self, X: Any, y: NDArray[Any], bounds: Any, recorded: bool = False) -> SpikingClassifier:
        """An unfitted network for these numbers, which may be `recorded` spike times."""
        code, name = self._code(bounds).set_params(recorded=recorded), self._learner_name()
        if name == "kappa-nu-joint":  # its start depends on the coded samples
            learner = Calibration(clone(code).fit_transform(X, y), y, defaults.C, self.seed).unfitted(name)
        else:
            learner = make_learner(name, {"C": "auto"})
        return SpikingClassifier(code, self._adjusted(learner), engine=self.engine)

    def for_images(self, X: Any, y: NDArray[Any], bounds: Any) -> SpikingClassifier:
        """An unfitted network with the front end or, without one, an input neuron a pixel."""
        if self.front_end is None:
            bounds = shared_range(X) if bounds is None else bounds
            return self.for_features(X.reshape(len(X), -1), y, bounds).set_params(preprocessing=PixelEncoder())
        front_end = SpikeNetFrontEnd(self.front_end, random_state=self.seed)
        code, learner = front_end.default_parts()
        if self.code is not None or self.receptive_fields is not None:
            code = self._code(None)
        if self.learner not in (None, "hebbian"):
            learner = LEARNERS[self._learner_name()]()
        code.set_params(tau=self.tau_ms, window=self.window_ms)
        return SpikingClassifier(code, self._adjusted(learner), front_end, self.engine)

    def train(self, source: Source) -> SpikingClassifier:
        """Fit on all of the source's samples, with its labels as the user spelt them."""
        dataset, y = source.dataset, np.asarray(source.samples.y)
        # Without groups of its own, a network would take those of a subject's column that --group none turned down.
        X, groups = dataset.arrays.X_train, np.arange(len(y)) if dataset.groups is None else dataset.groups
        if dataset.has_images:
            return self.for_images(X, y, dataset.bounds).fit(X, y, groups=groups)
        self.check_no_front_end()
        if dataset.dissimilarities:
            return self._for_objects().fit(_object_table(source), y)
        model = self.for_features(X, y, dataset.bounds, dataset.window_ms is not None)
        if source.encoder is None:
            return model.fit(X, y, groups=groups)
        return model.set_params(preprocessing=source.encoder).fit(source.samples.X, y, groups=groups)

    def check_no_front_end(self) -> None:
        if self.front_end is not None:
            raise ValueError("--front-end is for images.")

    def _for_objects(self) -> SpikingClassifier:
        if self.learner is not None or self.prototypes is not None:
            raise ValueError(
                "Dissimilarities are learnt by support objects, so --learner and --prototypes do not apply."
            )
        if self.C == "auto":
            raise ValueError("Support objects do not choose their C. Leave --C out, or give a number.")
        learner = self._adjusted(SupportObjectClassifier(metric="precomputed"))
        return SpikingClassifier(self._code(None), learner, engine=self.engine)

    def _code(self, bounds: Any) -> SpikeCode:
        name = self.code or "latency"
        check_choice("code", name, tuple(CODES))
        code = CODES[name](self.tau_ms, self.window_ms, bounds=bounds, receptive_fields=self.receptive_fields)
        return with_parameters(code, {"missing": "silent", "random_state": self.seed})

    def _learner_name(self) -> str:
        check_choice("learner", self.learner or "hebbian", defaults.LEARNERS)
        return self.learner or "hebbian"

    def _adjusted(self, learner: Any) -> Any:
        if isinstance(learner, HebbianClassifier):
            # A sweep's tighter gap is for comparing objectives.
            learner.set_params(tol=max(learner.tol, HebbianClassifier().tol))
        with_parameters(learner, {"random_state": self.seed})
        given = ("--C", "C", self.C), ("--loss", "loss", self.loss), ("--prototypes", "n_prototypes", self.prototypes)
        for option, name, value in given:
            if value is not None:
                if name not in learner.get_params():
                    raise ValueError(f"{option} does not apply to {type(learner).__name__}.")
                learner.set_params(**{name: value})
        return learner


def describe_choice(model: SpikingClassifier) -> list[str]:
    """What a fitted network's learner decided for itself."""
    learner = model.learner_
    if not isinstance(learner, MarginClassifier):
        return []
    loss = "soft-max" if learner.loss_ == "softmax" else learner.loss_
    if learner.C == "auto":
        return [f"Chose C = {learner.C_:g}, with the {loss} loss, inside the training data."]
    gave_way = (learner.loss, learner.loss_) == ("auto", "softmax")
    return [f"Learnt with the {loss} loss, since the classes overlap too much for the hinge."] * gave_way


def _object_table(source: Source) -> Any:
    """The matrix, under its objects' names if it has them, so that `predict` can match its columns."""
    table = source.samples.X if source.encoder is None else source.samples.X[source.encoder.features_]
    return table.to_numpy() if is_numbered(table.columns) else table
