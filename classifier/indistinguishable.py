"""Appendix B: samples of different classes that the features' precision cannot tell apart."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import pairwise_distances_chunked
from sklearn.utils import check_X_y
from sklearn.utils.multiclass import check_classification_targets

from classifier.margins import Floats, Integers
from classifier.precision import PrecisionScaler

_MEBIBYTES_AT_ONCE = 8
# Data on a grid has pairs exactly at the limit, and rounding must not push them over it.
_ROUNDING = 1e-9
# Distances by matrix products are fast, but lose the limit's digits beyond this many times its length.
_FARTHEST_FOR_PRODUCTS = 300
_PAIRS_SHOWN = 5


@dataclass(frozen=True)
class Indistinguishable:
    """Which samples lie within the precision of a rival, a sample of another class. Print it for a summary."""

    limit: float  # 2√n, in units of precision
    rival_counts: Integers  # for each sample, the rivals within the limit
    nearest_rivals: Integers  # for each sample, the row of its nearest rival
    distances: Floats  # to that rival, in units of precision

    @property
    def n_pairs(self) -> int:
        return int(self.rival_counts.sum()) // 2

    @property
    def rows(self) -> Integers:
        """The samples that have a rival within the limit."""
        return np.flatnonzero(self.rival_counts)

    def __str__(self) -> str:
        summary = (
            f"Pairs of different classes within 2 sqrt(n) = {self.limit:.3g} precisions: {self.n_pairs:,}, among "
            f"{len(self.rows):,} of the {len(self.distances):,} samples. Nearest rivals (rows from 0): "
        )
        closest = np.argsort(self.distances, kind="stable")[: 2 * _PAIRS_SHOWN]
        pairs = {tuple(sorted((row, self.nearest_rivals[row]))): self.distances[row] for row in closest}
        shown = [f"{first} and {second} at {distance:.3g}" for (first, second), distance in pairs.items()]
        return summary + ", ".join(shown[:_PAIRS_SHOWN]) + "."


def find_indistinguishable(X: ArrayLike, y: ArrayLike, precision: Any, *, correlation: Any = None) -> Indistinguishable:
    """Count the pairs of different classes that are no more than 2√n precisions apart (appendix B).

    `precision` and `correlation` are as in `PrecisionScaler`. Time grows with the square of the number of
    samples, but memory only in proportion to it.

    >>> report = find_indistinguishable([[0], [1], [9]], ["a", "b", "b"], precision=0.5)
    >>> report.n_pairs, report.rows.tolist()
    (1, [0, 1])
    """
    samples, labels = check_X_y(X, y, dtype=np.float64)
    check_classification_targets(labels)
    classes, indices = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has one class, so no sample has a rival.")
    points = np.asarray(PrecisionScaler(precision, correlation=correlation).fit_transform(samples))
    limit = 2 * float(np.sqrt(points.shape[1]))

    def summarise(distances: Floats, start: int) -> tuple[Integers, Integers]:
        distances[indices[start : start + len(distances), None] == indices] = np.inf
        return np.count_nonzero(distances <= limit * (1 + _ROUNDING), axis=1), distances.argmin(axis=1)

    # Minkowski's distance is the Euclidean one too, but computed from differences.
    metric = "euclidean" if np.linalg.norm(points, axis=1).max() < _FARTHEST_FOR_PRODUCTS * limit else "minkowski"
    chunks = pairwise_distances_chunked(
        points, reduce_func=summarise, metric=metric, working_memory=max(_MEBIBYTES_AT_ONCE, len(points) / 2**12)
    )
    counts, nearest = map(np.concatenate, zip(*chunks, strict=True))
    return Indistinguishable(limit, counts, nearest, np.linalg.norm(points - points[nearest], axis=1))
