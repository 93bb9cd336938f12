"""Classifiers that meet every margin of eq. 5: how the (κ, ν) rule finds a first one, and the moves that keep it so."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from classifier.arrays import Floats, Integers, compiled
from classifier.base import EQUAL, WeightStore, WeightStoreMaker
from classifier.neighbors import least_squared_distance_across_classes, nearest_neighbour_prototypes
from classifier.prototypes import Prototypes
from classifier.svm.active_set import HebbianTraining
from classifier.svm.assignment import Problem, first_assignment

# Takes a step that was found, and returns its κ and ν.
Move = Callable[[], tuple[float, float]]

_EPOCHS_TO_SEPARATE = 200_000
_ROUNDING = 1e-9


class FeasibleState:
    """Centred prototypes on centred samples, with what eq. 8 needs kept up to date. Rows are neurons."""

    def __init__(self, X: Floats, y: Integers, start: Prototypes) -> None:
        self.X, self.y = X, y
        self.weights, self.biases, self.classes = start.weights.copy(), start.biases.copy(), start.classes
        self.origins: Integers = np.arange(len(start.classes))  # each prototype's place in `start`
        self.drives: Floats = self.weights @ X.T
        self.room = np.empty_like(self.drives)
        self._refresh()

    @property
    def prototypes(self) -> Prototypes:
        return Prototypes(self.weights, self.biases, self.classes)

    @property
    def proximities(self) -> Floats:
        return self.drives - self.biases[:, None]

    def move_one(self, neuron: int, sample: int, delta: float, nu: float, overlaps: Floats) -> None:
        """Eq. 6. `overlaps` are the inner products of the sample with all samples."""
        _apply_step(neuron, delta * self.X[sample], self.weights)
        _apply_step(neuron, delta * overlaps, self.drives)
        self.biases += nu / len(self.biases)
        self.biases[neuron] -= nu
        self._refresh()

    def move_all(self, weight_change: Floats, bias_change: Floats) -> None:
        self.weights += weight_change
        self.biases += bias_change
        self.drives = self.weights @ self.X.T
        self._refresh()

    def edit(self) -> bool:
        """Delete redundant prototypes one at a time, and say whether there were any."""
        before = len(self.classes)
        while (h := _redundant_prototype(self.room, self.classes, self.y, self.weights)) >= 0:
            self._delete(h)
        return len(self.classes) < before

    def _delete(self, h: int) -> None:
        self.classes, self.origins = np.delete(self.classes, h), np.delete(self.origins, h)
        self.weights, self.biases, self.drives = (
            _without(rows, h) for rows in (self.weights, self.biases, self.drives)
        )
        self.room = self.room[:-1]
        self._refresh()

    def _refresh(self) -> None:
        _fill_room(self.drives, self.biases, self.classes, self.y, self.room)


class StoredState(FeasibleState):
    """The same, with the weights in a weight store: each move is a Hebbian step there, then a replay of all samples."""

    def __init__(self, X: Floats, y: Integers, start: HebbianSums, store: WeightStore) -> None:
        self.store, self.alpha = store, start.alpha.copy()
        store.reset(len(start.classes))
        store.teach(sp.csr_array(-start.alpha.T), -start.biases)
        super().__init__(X, y, Prototypes(store.weights, store.biases, start.classes))
        self._replay()

    def move_one(self, neuron: int, sample: int, delta: float, nu: float, overlaps: Floats) -> None:
        shares = (np.arange(len(self.classes)) == neuron) - 1 / len(self.classes)
        self._teach(np.outer(delta * shares, np.arange(len(self.y)) == sample), nu * shares)
        self._replay()

    def edit(self) -> bool:
        """Deleted neurons stay in the weight store, and are ignored. The others are centred again by teaching."""
        if deleted := super().edit():
            live = np.ones(len(self.classes))
            self._teach(np.outer(live, self.alpha.mean(axis=0)), live * self.store.biases[self.origins].mean())
            self._replay()
        return deleted

    def _delete(self, h: int) -> None:
        self.alpha = np.delete(self.alpha, h, axis=0)
        super()._delete(h)

    def _teach(self, delta: Floats, nu: Floats) -> None:
        self.alpha -= delta
        placed = sp.eye_array(len(self.store.biases), format="csr")[self.origins]
        self.store.teach(sp.csr_array(delta.T) @ placed, nu @ placed)

    def _replay(self) -> None:
        proximities = np.vstack(list(self.store.proximities()))
        self.weights, self.biases = self.store.weights[self.origins], self.store.biases[self.origins]
        self.drives = proximities.T[self.origins] + self.biases[:, None]
        self._refresh()


def _without(rows: Floats, index: int) -> Floats:
    """The other rows, centred again."""
    others = np.delete(rows, index, axis=0)
    others -= others.mean(axis=0)
    return others


@compiled()
def _fill_room(drives: Floats, biases: Floats, classes: Integers, y: Integers, room: Floats) -> None:
    """Eq. 8: wₖ − vₖ for own samples that rely on h (∞ for those that do not), uₖ − wₖ for rivals."""
    neurons, samples = drives.shape
    best, second, rival = np.full(samples, -np.inf), np.full(samples, -np.inf), np.full(samples, -np.inf)
    for h in range(neurons):
        label, bias = classes[h], biases[h]
        for k in range(samples):
            w = drives[h, k] - bias
            own = w if label == y[k] else -np.inf
            rival[k] = max(rival[k], -np.inf if label == y[k] else w)
            second[k] = max(second[k], min(best[k], own))
            best[k] = max(best[k], own)
    for h in range(neurons):
        label, bias = classes[h], biases[h]
        for k in range(samples):
            w = drives[h, k] - bias
            relies = (w == best[k]) & (second[k] < rival[k] + 1 - EQUAL)
            if_own = max(0.0, w - rival[k] - 1) if relies else np.inf
            room[h, k] = if_own if label == y[k] else max(0.0, best[k] - 1 - w)


@compiled()
def _redundant_prototype(room: Floats, classes: Integers, y: Integers, weights: Floats) -> int:
    """The longest prototype on which no sample relies (the paper's editing), or −1."""
    found, longest = -1, -1.0
    for h in range(len(classes) if len(classes) > 1 else 0):
        for k in range(len(y)):
            if classes[h] == y[k] and room[h, k] < np.inf:
                break
        else:
            length = np.dot(weights[h], weights[h])
            if length > longest * (1 + EQUAL):
                found, longest = h, length
    return found


@compiled()
def _apply_step(neuron: int, change: Floats, rows: Floats) -> None:
    """Eq. 6: take `change` from one row, and share it among all so that they stay centred."""
    share = change / len(rows)
    for h in range(len(rows)):
        for i in range(len(share)):
            rows[h, i] += share[i]
    rows[neuron] -= change


class HebbianSums(NamedTuple):
    """Prototypes as Hebbian sums aₕ = Σₖαₕₖxₖ over the centred samples. Rows are neurons."""

    alpha: Floats
    biases: Floats
    classes: Integers


def nearest_start(X: Floats, y: Integers) -> HebbianSums:
    """One prototype per sample (eq. 11)."""
    found, scale = nearest_neighbour_prototypes(X, y)
    return HebbianSums(
        2 / scale * (np.eye(len(y))[np.argsort(y, kind="stable")] - 1 / len(y)), found.biases, found.classes
    )


def class_start(
    X: Floats, y: Integers, centre: Floats, rng: np.random.Generator, store: WeightStoreMaker | None
) -> HebbianSums:
    """One prototype per class: the first state of the convergent rule that makes no mistake."""
    problem = Problem.of_all_rows(X, y, np.inf)
    rounds = HebbianTraining(problem, rng, store).rounds(first_assignment(problem), None)
    while (solution := next(rounds)).iterations < _EPOCHS_TO_SEPARATE:
        if solution.margins.min() > 1 - _ROUNDING:
            alpha, found = solution.multipliers.toarray().T, solution.prototypes.translated(-centre).centred()
            # That rule centres the samples on their mean, which centring its multipliers does for any centre.
            return HebbianSums(alpha - alpha.mean(axis=1, keepdims=True), found.biases, found.classes)
    raise ValueError(
        "No start with one prototype per class was found: the classes are barely separable. "
        "Put the features on one scale, or use start='nearest'."
    )


def repaired(former: Prototypes, X: Floats, y: Integers) -> Prototypes:
    """`former`, with a prototype for each sample that lacks its margin and for each sample that those take.

    Each new prototype is the tangent, at its sample, to the best former proximity plus 1 plus a paraboloid. It
    leads the former ones there by at least 1, and the other new ones by the paraboloid's curvature times a squared
    distance, as in the nearest-neighbour classifier.
    """
    added = former.margins(X, y) < 1 - _ROUNDING
    if not added.any():
        return former
    beneath, apex = former.take(former.proximities(X).argmax(axis=1)), X[added].mean(axis=0)
    while True:
        points, base = X[added], beneath.take(np.flatnonzero(added))
        # Twice what the new prototypes need among themselves, so that each also serves its neighbours.
        curvature = 2 / least_squared_distance_across_classes(points, y[added]) if len(set(y[added])) > 1 else 0.0
        weights = np.vstack([former.weights, base.weights + 2 * curvature * (points - apex)])
        lift = 1 + curvature * (apex @ apex - np.square(points).sum(axis=1))
        classes = np.append(former.classes, y[added])
        whole = Prototypes(weights, np.append(former.biases, base.biases - lift), classes)
        taken = ~added & (whole.margins(X, y) < 1 - _ROUNDING)
        if not taken.any():
            return whole.take(np.argsort(classes, kind="stable"))
        # The nearest first: each one restored may give others their margin back.
        distances = np.where(taken, np.square(X - apex).sum(axis=1), np.inf)
        added[np.argsort(distances)[: 1 + taken.sum() // 16]] = True
