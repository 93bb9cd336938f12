"""How a split's test samples count: in the plain error, the balanced error, and the error of chance."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from classifier.arrays import Floats, Integers

_DOMINANT_SHARE, _UNEQUAL_RATIO = 0.8, 5
# A smaller class is a few stray rows, on which the answer for all others should not rest.
_MEASURABLE_ROWS = 10


def are_very_unequal(counts: Integers) -> bool:
    """Whether the plain error of classes of these sizes would hardly notice one of them."""
    rarest = counts.min(where=counts >= _MEASURABLE_ROWS, initial=counts.max())
    return bool(counts.max() >= _DOMINANT_SHARE * counts.sum() or counts.max() >= _UNEQUAL_RATIO * rarest)


def stray_classes(counts: Integers) -> NDArray[np.bool_]:
    """Those too small to measure, beside two that are far larger. A balanced error would be mostly their luck."""
    return (counts < _MEASURABLE_ROWS) & (_UNEQUAL_RATIO * counts <= np.sort(counts)[-2])


@dataclass(frozen=True, eq=False)
class Scoring:
    """The test samples of one split."""

    y: Integers  # the classes' indices
    groups: Integers  # without groups, each sample is one
    balanced: bool  # whether the answer rests on the balanced error
    class_weights: Floats  # of one sample of each class, in the balanced error
    commonest: int
    folds: int
    stray: NDArray[np.bool_]  # for each class, whether the balanced error leaves it out

    @classmethod
    def of(
        cls, ys: Sequence[Integers], groups: Sequence[Integers], balanced: bool, stray: NDArray[np.bool_]
    ) -> list[Scoring]:
        """For one test set, or for the folds of one cross-validation.

        A class that only some folds test counts for more in those, so that all count alike in the mean over the folds.
        """
        counts = np.array([np.bincount(y, minlength=len(stray)) for y in ys])
        counts = counts * ~stray if counts[:, ~stray].any() else counts
        tested, commonest = np.count_nonzero(counts, axis=0), int(counts.sum(axis=0).argmax())
        weights = len(ys) / np.count_nonzero(tested) / np.where(counts > 0, tested * counts, np.inf)
        return [
            cls(y, of_y, balanced, row, commonest, len(ys), stray)
            for y, of_y, row in zip(ys, groups, weights, strict=True)
        ]

    @property
    def weights(self) -> Floats:
        """Each sample's part in the error on which the answer rests."""
        return self.class_weights[self.y] if self.balanced else np.full(len(self.y), 1 / len(self.y))

    def errors(self, decisions: Integers, name: str = "error") -> dict[str, float]:
        """The columns `name` and `balanced_name`."""
        wrong = decisions != self.y
        return {name: float(wrong.mean()), f"balanced_{name}": float(self.class_weights[self.y] @ wrong)}

    def chance_errors(self) -> dict[str, float]:
        """Those of always naming the commonest class."""
        return self.errors(np.full(len(self.y), self.commonest), "chance_error")

    def disagreement(self, ours: Integers, theirs: Integers, suffix: str = "") -> dict[str, float]:
        """The columns that compare two sets of decisions."""
        return {
            f"discordance{suffix}": float(np.mean(self.differences(ours, theirs) != 0)),
            f"paired_variance{suffix}": self.variance(ours, theirs),
        }

    def differences(self, ours: Integers, theirs: Integers) -> NDArray[np.int_]:
        """1 where only we are wrong, and −1 where only they are."""
        return (ours != self.y).astype(int) - (theirs != self.y)

    def variance(self, ours: Integers, theirs: Integers) -> float:
        """The variance that these test samples give the difference in error, or add to its mean over the folds.

        The samples of a group may err together. One made-up discordant sample of the rarest class keeps a tie from
        being certain.
        """
        differences, strata, weights = self.differences(ours, theirs), self.y * self.balanced, self.weights / self.folds
        means = np.bincount(strata, differences)[strata] / np.bincount(strata)[strata]
        parts = weights * (differences - means)
        spread = max(np.square(parts).sum(), np.square(np.bincount(self.groups, parts)).sum())
        return float(spread + weights.max() ** 2 / self.folds)
