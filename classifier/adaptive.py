"""The paper's adaptivity: samples come and go, and optimisation resumes when there is time."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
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

    def weights_of(self, calibration: CalibrationSet) -> NDArray[np.floating]:
        """How much each sample counts, with the weight of its class."""
        return calibration.weights

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the prototypes from a calibration set."""
        return self.fit_in(None, X, y)

    @all_or_nothing
    def fit_in(
        self,
        substrate: SubstrateMaker | None,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: Any = None,
        groups: Any = None,
    ) -> Self:
        """As `fit`, with the weights held and changed by a `Substrate`, such as a spiking network."""
        calibration = self._calibration_set(X, y, sample_weight, True, groups)
        check_several_classes(calibration.labels[calibration.weights > 0])
        return self._take(calibration, None, self._budget(), substrate)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Add samples, and optimise from the present weights.

        `classes` fixes `classes_`, as in scikit-learn; one that has no sample yet is never predicted. Without it,
        any batch may bring new classes.
        """
        return self._add(X, y, classes)

    def forget(self, rows: ArrayLike) -> Self:
        """Drop samples, numbered as they stand in `calibration_`, and optimise from the present weights."""
        self._check_has_samples()
        count, rows = len(self.calibration_), np.atleast_1d(rows)
        if rows.size and (rows.dtype.kind not in "iu" or rows.min() < -count or rows.max() >= count):
            raise ValueError(f"rows must be whole numbers from 0 to {count - 1}, got {rows!r}.")
        kept = np.delete(np.arange(count), rows.astype(np.intp))
        if not len(kept):
            raise ValueError("That would forget every sample.")
        return self._take(self.calibration_[kept], kept, self._budget())

    def optimise(self, *, steps: int | None = None, seconds: float | None = None) -> Self:
        """Go on optimising, within this budget or else the one that the parameters give."""
        self._check_has_samples()
        given = steps is not None or seconds is not None
        budget = Budget.starting_now(steps, seconds, ("steps", "seconds")) if given else self._budget()
        return self._take(self.calibration_, np.arange(len(self.calibration_)), budget)

    def _check_has_samples(self) -> None:
        check_is_fitted(self, "prototypes_")
        if not hasattr(self, "calibration_"):
            raise ValueError(
                "This model has not kept its training samples, so it cannot go on learning. A model file holds them "
                "only if it was saved with keep_samples=True (hebbspike train --keep-samples), and a model with a "
                "front end never does. Fit it again, on all of the samples."
            )

    @all_or_nothing
    def _add(self, X: ArrayLike, y: ArrayLike, classes: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        if not hasattr(self, "prototypes_"):
            first = self._calibration_set(X, y, sample_weight, True, groups)
            return self._take(first.of_classes(classes), None, self._budget())
        self._check_has_samples()
        joined = self.calibration_.joined(self._calibration_set(X, y, sample_weight, False, groups))
        return self._take(joined.of_classes(classes), np.arange(len(self.calibration_)), self._budget())

    def _class_indices(self, calibration: CalibrationSet) -> tuple[NDArray[Any], Integers]:
        """The classes that have some weight, and each sample's index among them; −1 for one of weight 0."""
        counts = self.weights_of(calibration) > 0
        if not counts.any():
            raise ValueError("Every sample has a weight of zero.")
        classes = np.unique(calibration.labels[counts])
        return classes, np.where(counts, _places(classes, calibration.labels), -1)

    @all_or_nothing
    def _take(
        self,
        calibration: CalibrationSet,
        kept: Integers | None,
        budget: Budget,
        substrate: SubstrateMaker | None = None,
    ) -> Self:
        classes, y = self._class_indices(calibration)
        earlier = None
        if kept is not None:
            former = self.prototypes_
            earlier = Earlier(Prototypes(former.weights, former.biases, _places(classes, self.prototype_labels_)), kept)
        prototypes = self._adapt(calibration, y, earlier, budget, substrate)
        self.classes_ = classes if calibration.classes is None else calibration.classes
        self.prototypes_ = replace(prototypes, classes=np.searchsorted(self.classes_, classes)[prototypes.classes])
        self.calibration_: CalibrationSet = calibration
        return self


def _places(classes: NDArray[Any], labels: NDArray[Any]) -> Integers:
    places = np.minimum(np.searchsorted(classes, labels), len(classes) - 1)
    return np.where(classes[places] == labels, places, -1)
