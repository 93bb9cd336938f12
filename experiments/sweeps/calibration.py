"""The codes and learners of a study, by their names on the command line."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from classifier import ExactClassifier, HebbianClassifier, KappaNuClassifier, SpikeNetClassifier
from classifier.arrays import Floats
from classifier.exceptions import TiedClassesWarning
from classifier.kappa_nu.estimator import SINGLE_STEP_ONLY
from spiking import LatencyCode, RankOrderCode, SpikeCode
from spiking.rate_code import PoissonRateCode
from spiking.training import fit_options

CODES: dict[str, type[SpikeCode]] = {"latency": LatencyCode, "rank": RankOrderCode, "rate": PoissonRateCode}
LEARNERS: dict[str, Callable[[], Any]] = {
    "kappa-nu": KappaNuClassifier,
    "kappa-nu-joint": lambda: KappaNuClassifier(step="joint"),
    "hebbian": lambda: HebbianClassifier(tol=1e-6),
    "exact": ExactClassifier,
    "spikenet": SpikeNetClassifier,
}
WITH_A_LOSS = ("hebbian", "exact")
_REASONS = (ConvergenceWarning, TiedClassesWarning)


class Fit(NamedTuple):
    model: Any  # None where it could not be fitted
    seconds: float
    reason: str  # why it failed, stopped early or is not to be trusted

    @property
    def learner(self) -> Any:
        return getattr(self.model, "learner_", self.model)


def timed_fit(model: Any, X: Any, y: NDArray[Any], **options: Any) -> Fit:
    """Fit a learner or a whole network. A failure is a result, not an exception."""
    began = perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        for category in _REASONS:
            warnings.simplefilter("always", category)
        try:
            model.fit(X, y, **options)
        except (ValueError, MemoryError) as error:
            return Fit(None, perf_counter() - began, str(error))
    reasons = (str(warning.message) for warning in caught if warning.category in _REASONS)
    return Fit(model, perf_counter() - began, " ".join(reasons))


def with_parameters(estimator: Any, parameters: Mapping[str, Any]) -> Any:
    """Set those of the parameters that this estimator has."""
    known = estimator.get_params()
    return estimator.set_params(**{name: value for name, value in parameters.items() if name in known})


def parameters_of(name: str) -> set[str]:
    """Those that can act on the learner of this name. It would refuse the others."""
    return set(LEARNERS[name]().get_params()) - (set(SINGLE_STEP_ONLY) if name == "kappa-nu-joint" else set())


def make_learner(name: str, parameters: Mapping[str, Any]) -> Any:
    """The learner of this name, with those of the parameters that act on it."""
    acting = parameters_of(name) - (set() if parameters.get("n_prototypes") == "auto" else {"max_prototypes"})
    return LEARNERS[name]().set_params(**{key: value for key, value in parameters.items() if key in acting})


class Calibration:
    """One calibration set, which keeps each learner's fit.

    Each learner takes those of the `parameters` that it has, and those with a loss the samples' `weights`.
    """

    def __init__(
        self,
        values: Floats,
        labels: NDArray[Any],
        C: float,
        seed: int,
        parameters: Mapping[str, Any] | None = None,
        weights: Floats | None = None,
    ) -> None:
        self.values, self.labels, self.weights = values, labels, weights
        self._parameters = {"C": C, "random_state": seed, **(parameters or {})}
        self._fits: dict[str, Fit] = {}

    def unfitted(self, name: str) -> Any:
        separable = name == "kappa-nu-joint" and self.hard_optimum.learner is not None
        return make_learner(name, ({"start": "classes"} if separable else {}) | self._parameters)

    def share_loss(self, names: Collection[str]) -> None:
        """If the hinge collapses for one of these learners, all take the soft-max, and so solve one problem."""
        sharing = [name for name in WITH_A_LOSS if name in names]
        if len(sharing) < 2 or self._parameters.get("loss", "auto") != "auto":
            return
        if any(getattr(self.fit(name).learner, "loss_", None) == "softmax" for name in sharing):
            self._parameters["loss"] = "softmax"
            self._fits = {n: fit for n, fit in self._fits.items() if getattr(fit.learner, "loss_", None) != "hinge"}

    def fit(self, name: str, train: Callable[[Any], Fit] | None = None) -> Fit:
        """`train` fits the learner inside a network whose training values are these."""
        if train or name not in self._fits:
            learner = self.unfitted(name)
            options = fit_options(learner, self.weights if name in WITH_A_LOSS else None, None)
            self._fits[name] = train(learner) if train else timed_fit(learner, self.values, self.labels, **options)
        return self._fits[name]

    @cached_property
    def hard_optimum(self) -> Fit:
        """The exact hard margin with one prototype a class."""
        return timed_fit(ExactClassifier(np.inf), self.values, self.labels)

    def objectives(self, name: str) -> tuple[float, float]:
        """A fitted learner's objective and the exact optimum's; NaN where there is none."""
        learner = self.fit(name).learner
        if isinstance(learner, SpikeNetClassifier):
            return np.nan, np.nan
        if isinstance(learner, KappaNuClassifier):
            reached, exact = learner.criterion_ / 2, self.hard_optimum.learner
        else:
            reached, exact = learner.objective_, self.fit("exact").learner
        return reached, exact.objective_ if exact is not None and exact.converged_ else np.nan
