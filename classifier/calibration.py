"""The calibration set that a learner remembers, and the identical rows in it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from classifier.compilation import compiled
from classifier.errors import NotSeparableError
from classifier.margins import Floats, Integers, Samples


@dataclass(frozen=True)
class CalibrationSet:
    X: Samples
    labels: NDArray[Any]
    weights: Floats
    groups: NDArray[Any] | None = None  # as text; samples of one group stay on one side of each split
    classes: NDArray[Any] | None = None  # those that `partial_fit` was told of; no others may come

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Integers) -> CalibrationSet:
        groups = None if self.groups is None else self.groups[rows]
        return CalibrationSet(self.X[rows], self.labels[rows], self.weights[rows], groups, self.classes)

    def joined(self, more: CalibrationSet) -> CalibrationSet:
        if isinstance(self.labels[0], str) != isinstance(more.labels[0], str):
            raise ValueError(f"The labels mix text and numbers: {self.labels[0]!r} and {more.labels[0]!r}.")
        groups = None
        if self.groups is not None or more.groups is not None:
            groups = np.append(self._group_names(0), more._group_names(len(self)))
        labels, weights = np.append(self.labels, more.labels), np.append(self.weights, more.weights)
        return CalibrationSet(stacked(self.X, more.X), labels, weights, groups, self.classes)

    def _group_names(self, first_row: int) -> NDArray[Any]:
        """Without groups, each row is one of its own."""
        if self.groups is not None:
            return self.groups
        return np.char.add("row ", np.arange(first_row, first_row + len(self)).astype(str))

    def of_classes(self, classes: Any) -> CalibrationSet:
        """With the `classes` of `partial_fit`, which hold every label and, once given, stay as they are."""
        declared = self.classes if classes is None else np.unique(classes)
        if declared is None:
            return self
        if self.classes is not None and not np.array_equal(declared, self.classes):
            raise ValueError(
                f"classes={declared.tolist()} is not the same as in an earlier call, {self.classes.tolist()}."
            )
        if unknown := set(self.labels.tolist()) - set(declared.tolist()):
            raise ValueError(f"y has the label {min(unknown)!r}, which is not in classes={declared.tolist()}.")
        return replace(self, classes=declared)


class DistinctSamples(NamedTuple):
    """Identical samples of one class, as one of their summed weight. That makes the order of the rows irrelevant."""

    X: Samples  # the whole calibration set
    rows: Integers  # where each first stands in it
    y: Integers
    weights: Floats
    copies: Floats  # how many rows each stands for; weights that are whole numbers count rows
    shares: Any  # a sparse array of rows × distinct samples: the row's share of the sample's weight

    @classmethod
    def of(cls, calibration: CalibrationSet, y: Integers, weights: Floats, hard: bool) -> DistinctSamples:
        """From the rows whose class index in `y` is not −1. `weights` may hold those of the classes too."""
        used = np.flatnonzero(y >= 0)
        inputs, given = row_groups(calibration.X)[used], calibration.weights[used]
        if hard:
            check_no_contradiction(inputs, y[used], used)
        _, first, merged = np.unique(y[used] * len(y) + inputs, return_index=True, return_inverse=True)
        totals = np.bincount(merged, weights[used]).astype(np.float64)
        are_counts = not (given % 1).any() and given.sum() < 2**53
        copies = np.bincount(merged, given if are_counts else None).astype(np.int64)
        shares = sp.csr_array((weights[used] / totals[merged], (used, merged)), shape=(len(y), len(first)))
        return cls(calibration.X, used[first], y[used[first]], totals, copies / np.gcd.reduce(copies), shares)


def stacked(*parts: Samples) -> Samples:
    """Their rows in turn, sparse if any part is."""
    if any(map(sp.issparse, parts)):
        return sp.vstack(list(map(sp.csr_array, parts)), format="csr")
    return np.vstack(parts)


def row_groups(X: Samples) -> Integers:
    """A number for each row, equal for identical rows, in an order that does not depend on that of the rows."""
    if sp.issparse(X):
        prints = _fingerprints(X.data, X.indptr.astype(np.intp), X.indices)
    else:
        prints = _fingerprints(X.ravel(), np.arange(len(X) + 1) * X.shape[1], None)
    order = np.lexsort(prints.T)
    groups = np.empty(len(order), dtype=np.intp)
    groups[order] = np.append(0, np.diff(prints[order], axis=0).any(axis=1).cumsum())
    return groups


@compiled(nogil=True)
def _fingerprints(values: NDArray[Any], starts: Integers, columns: Integers | None) -> NDArray[np.uint64]:
    """128 bits a row, the same for any type and storage: two sums of scrambled (value, column) over its nonzeros."""
    prints = np.zeros((len(starts) - 1, 2), dtype=np.uint64)
    row = np.empty(np.diff(starts).max())
    bits = row.view(np.uint64)
    for k in range(len(prints)):
        stored, low, high = values[starts[k] : starts[k + 1]], np.uint64(0), np.uint64(0)
        for i in range(len(stored)):
            row[i] = stored[i]
        for i in range(len(stored)):
            if row[i] != 0:
                column = np.uint64(i if columns is None else columns[starts[k] + i])
                once = _scrambled(_scrambled(bits[i]) + column)
                low, high = low + once, high + _scrambled(once ^ bits[i])
        prints[k, 0], prints[k, 1] = low, high
    return prints


@compiled(inline="always")
def _scrambled(bits: Any) -> Any:
    """SplitMix64's finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def check_no_contradiction(groups: Integers, y: Integers, rows: Integers) -> None:
    """Refuse identical inputs with different labels, which no hard margin separates. `rows` are their names."""
    _, first, group = np.unique(groups, return_index=True, return_inverse=True)
    twin = first[group]
    clashing = np.flatnonzero(y != y[twin])
    if len(clashing):
        pairs = ", ".join(f"{rows[twin[k]]} and {rows[k]}" for k in clashing[:3])
        more = f" ({len(clashing) - 3} more such pairs)" if len(clashing) > 3 else ""
        raise NotSeparableError(
            f"A hard margin cannot be met: rows {pairs}{more}, counted from 0, have identical inputs but "
            "different labels. Use a soft margin (a learner with a finite C) or more precise inputs."
        )
