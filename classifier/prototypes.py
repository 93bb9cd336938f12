"""Prototypes, and the margins and objective of eq. 5."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from classifier.mostly_zero import products_skipping_zeros, worth_skipping_zeros

Floats = NDArray[np.floating]
Integers = NDArray[np.integer]
Samples = Any  # a 2-D array of floats, dense or CSR

# The score of a class that cannot win. scikit-learn's metrics refuse −∞.
NEVER_WINS = -1e30
_NUMBERS_IN_A_CHUNK = 2**20


@dataclass(frozen=True)
class Prototypes:
    """N linear proximities aₕ·x − bₕ (eq. 11), each with the index of its class."""

    weights: Floats
    biases: Floats
    classes: Integers

    @property
    def criterion(self) -> float:
        """Σ‖aₕ‖², which eq. 5 minimises."""
        return float(np.vdot(self.weights, self.weights))

    def proximities(self, X: Samples) -> Floats:
        if worth_skipping_zeros(X, len(self.biases)):
            return products_skipping_zeros(X, np.ascontiguousarray(self.weights.T), -self.biases)
        return X @ self.weights.T - self.biases

    def by_class(self, X: Samples, count: int | None = None) -> Floats:
        """Each class's best proximity, for prototypes that are sorted by class; see `best_of_each_class`."""
        chunks = (self.proximities(X[rows]) for rows in chunks_of_rows(X, len(self.biases)))
        return np.vstack([self.best_of_each_class(chunk, count) for chunk in chunks])

    def best_of_each_class(self, scores: Floats, count: int | None = None) -> Floats:
        """From a column for each prototype to one for each class. Of `count` classes, some may have no prototype."""
        present, firsts = np.unique(self.classes, return_index=True)
        best = np.full((len(scores), count or present[-1] + 1), NEVER_WINS)
        best[:, present] = np.maximum.reduceat(scores, firsts, axis=1)
        return best

    def centred(self) -> Prototypes:
        """The same decisions with Σaₕ = 0 and Σbₕ = 0 (eq. 12)."""
        return Prototypes(self.weights - self.weights.mean(axis=0), self.biases - self.biases.mean(), self.classes)

    def scaled(self, factor: float) -> Prototypes:
        return Prototypes(self.weights * factor, self.biases * factor, self.classes)

    def translated(self, offset: Floats) -> Prototypes:
        """The prototypes that answer to x + offset as these do to x."""
        return Prototypes(self.weights, self.biases + self.weights @ offset, self.classes)

    def best_own(self, proximities: Floats, y: Integers) -> Integers:
        """For each sample, the nearest prototype of its own class."""
        return np.where(self.classes == y[:, None], proximities, -np.inf).argmax(axis=1)

    def leads(self, proximities: Floats, own: Integers) -> Floats:
        """How far each sample's `own` prototype is ahead of each rival; ∞ within its class."""
        lead = proximities[np.arange(len(own)), own][:, None] - proximities
        lead[self.classes == self.classes[own][:, None]] = np.inf
        return lead

    def margins(self, X: Samples, y: Integers) -> Floats:
        """Best own proximity − best rival proximity, which eq. 5 holds at 1 or more."""
        found = []
        for rows in chunks_of_rows(X, len(self.classes)):
            proximities, own = self.proximities(X[rows]), self.classes == y[rows, None]
            best_own, best_rival = (proximities.max(axis=1, where=side, initial=-np.inf) for side in (own, ~own))
            found.append(best_own - best_rival)
        return np.concatenate(found)

    def take(self, indices: Integers) -> Prototypes:
        return Prototypes(self.weights[indices], self.biases[indices], self.classes[indices])


def objective(criterion: float, margins: Floats, prices: Floats) -> float:
    """½Σ‖aₕ‖² + ΣCₖξₖ. Under a hard margin the caller has made every ξₖ zero."""
    return criterion / 2 + (float(prices @ np.maximum(0.0, 1.0 - margins)) if np.isfinite(prices[0]) else 0.0)


def softmax_objective(criterion: float, soft_margins: Floats, prices: Floats) -> float:
    """½Σ‖aₕ‖² − ΣCₖ log pₖ, where pₖ is the probability that sample k's own prototype beats its rivals."""
    return criterion / 2 + float(prices @ np.logaddexp(0.0, -soft_margins))


def chunks_of_rows(X: Samples, neurons: int) -> Iterator[slice]:
    """Slices of X whose values and proximities take little memory."""
    return gen_batches(X.shape[0], max(1, _NUMBERS_IN_A_CHUNK // (neurons + X.size // X.shape[0])))
