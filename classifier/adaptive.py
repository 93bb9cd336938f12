"""The paper's adaptivity: samples come and go, and optimisation resumes when there is time."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from classifier.base import PrototypeClassifier, check_several_classes
from classifier.calibration import CalibrationSet
from classifier.limits import Budget
from classifier.margins import Integers, Prototypes
from classifier.rollback import all_or_nothing
from classifier.substrate import SubstrateMaker


class Earlier(NamedTuple):
    """What was learnt before the calibration set changed."""

    prototypes: Prototypes  # with today's class indices; −1 for a class that is gone
    rows: Integers  # the former places of the samples that now come first


class AdaptiveClassifier(PrototypeClassifier):
    """A learner that remembers its calibration set, as `calibration_`, so that it can go on learning."""

    @abstractmethod
    def _adapt(
        self,
        calibration: CalibrationSet,
        y: Integers,
        earlier: Earlier | None,
        budget: Budget,
        substrate: SubstrateMaker | None,
    ) -> Prototypes:
        """Learn from the samples whose class index in `y` is not −1. Set nothing unless it succeeds."""

    @abstractmethod
    def _budget(self) -> Budget:
        """The budget that the parameters give."""

    def _weights(self, calibration: CalibrationSet) -> NDArray[np.floating]:
        return calibration.weights

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the prototypes from a calibration set."""
        return self.fit_in(None, X, y)

    @all_or_nothing
    def fit_in(self, substrate: SubstrateMaker | None, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> Self:
        """As `fit`, with the weights held and changed by a `Substrate`, such as a spiking network."""
        calibration = self._calibration_set(X, y, sample_weight, reset=True)
        check_several_classes(calibration.labels[calibration.weights > 0])
        return self._take(calibration, None, self._budget(), substrate)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Add samples, of known or new classes, and optimise from the present weights.

        `classes` is accepted as scikit-learn passes it, but `classes_` holds only those that have samples.
        """
        return self._add(X, y, None)

    def forget(self, rows: ArrayLike) -> Self:
        """Drop samples, numbered as they stand in `calibration_`, and optimise from the present weights."""
        check_is_fitted(self, "prototypes_")
        count, rows = len(self.calibration_), np.atleast_1d(rows)
        if rows.size and (rows.dtype.kind not in "iu" or rows.min() < -count or rows.max() >= count):
            raise ValueError(f"rows must be whole numbers from 0 to {count - 1}, got {rows!r}.")
        kept = np.delete(np.arange(count), rows.astype(np.intp))
        if not len(kept):
            raise ValueError("That would forget every sample.")
        return self._take(self.calibration_[kept], kept, self._budget())

    def optimise(self, *, steps: int | None = None, seconds: float | None = None) -> Self:
        """Go on optimising, within this budget or else the one that the parameters give."""
        check_is_fitted(self, "prototypes_")
        given = steps is not None or seconds is not None
        budget = Budget.starting_now(steps, seconds, ("steps", "seconds")) if given else self._budget()
        return self._take(self.calibration_, np.arange(len(self.calibration_)), budget)

    @all_or_nothing
    def _add(self, X: ArrayLike, y: ArrayLike, sample_weight: Any) -> Self:
        if not hasattr(self, "calibration_"):
            return self._take(self._calibration_set(X, y, sample_weight, reset=True), None, self._budget())
        more = self._calibration_set(X, y, sample_weight, reset=False)
        return self._take(self.calibration_.joined(more), np.arange(len(self.calibration_)), self._budget())

    @all_or_nothing
    def _take(
        self,
        calibration: CalibrationSet,
        kept: Integers | None,
        budget: Budget,
        substrate: SubstrateMaker | None = None,
    ) -> Self:
        counts = self._weights(calibration) > 0
        if not counts.any():
            raise ValueError("Every sample has a weight of zero.")
        classes = np.unique(calibration.labels[counts])
        earlier = None
        if kept is not None:
            former = self.prototypes_
            earlier = Earlier(Prototypes(former.weights, former.biases, _places(classes, self.prototype_labels_)), kept)
        y = np.where(counts, _places(classes, calibration.labels), -1)
        self.prototypes_ = self._adapt(calibration, y, earlier, budget, substrate)
        self.classes_ = classes
        self.calibration_: CalibrationSet = calibration
        return self


def _places(classes: NDArray[Any], labels: NDArray[Any]) -> Integers:
    places = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    return np.where(classes[places] == labels, places, -1)
