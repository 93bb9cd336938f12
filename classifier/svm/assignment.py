"""½Σ‖aₕ‖² + ΣCₖξₖ is convex once each sample is assigned to one prototype: the problem, and its assignments."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from classifier.margins import Floats, Integers, Prototypes, Samples

# A prototype must be nearer by this much of the margin to take a sample, or rounding would move it.
_REASSIGNMENT_GAIN = 1e-6


@dataclass(frozen=True)
class Problem:
    """Distinct samples, their class indices, and the price Cₖ of each one's slack."""

    source: Samples  # the whole calibration set, in its own type
    y: Integers
    prices: Floats
    rows: Integers  # where each stands in `source`
    loss: str = "hinge"

    def samples(self, chosen: Any = slice(None)) -> Samples:
        """A copy of these samples, in double precision."""
        return self.source[self.rows[chosen]].astype(np.float64, copy=False)

    @property
    def is_hard(self) -> bool:
        return bool(np.isinf(self.prices[0]))


class Assignment(NamedTuple):
    own: Integers  # each sample's prototype
    classes: Integers  # each prototype's class, ascending
    origins: Integers  # the prototype of the solution before that each continues, or −1
    wired: NDArray[np.bool_] | None = None  # the synapses that exist, if not all

    def moved(self, own: Integers, classes: Integers, origins: Integers) -> Assignment:
        """Samples go to `own` among candidate prototypes; those left without a sample are deleted."""
        used = np.unique(own)
        kept = used[np.argsort(classes[used], kind="stable")]
        new_index = np.zeros(len(classes), dtype=np.intp)
        new_index[kept] = np.arange(len(kept))
        wired = None if self.wired is None else self.wired[origins[kept]]
        return Assignment(new_index[own], classes[kept], origins[kept], wired)


@dataclass(frozen=True)
class Memory:
    """What a solver can resume from."""

    prototypes: Prototypes
    multipliers: Any  # the αₕₖ of appendix C: a sparse array, one row a sample


Start = tuple[Assignment, Memory | None]


@dataclass(frozen=True)
class Solution(Memory):
    """A solver's prototypes for one assignment, with the relative duality gap that certifies them."""

    margins: Floats  # of each sample's assigned prototype
    best_own: Integers
    best_gain: Floats  # how much nearer than the assigned prototype the best own one is
    duality_gap: float
    iterations: int
    soft_margins: Floats | None = None  # under the soft-max: as `margins`, against the log-sum-exp of the rivals


def first_assignment(problem: Problem, per_class: int, random_state: Any) -> Assignment:
    """Prototypes from k-means within each class."""
    y = problem.y
    cluster = np.zeros_like(y)
    for index in range(y.max() + 1 if per_class > 1 else 0):
        members = np.flatnonzero(y == index)
        cluster[members] = clusters(problem.samples(members), per_class, random_state)
    used, own = np.unique(y * per_class + cluster, return_inverse=True)
    return Assignment(own, used // per_class, np.full(len(used), -1))


def clusters(X: Samples, count: int, random_state: Any) -> Integers:
    if sp.issparse(X):  # k-means takes only 32-bit indices
        X = sp.csr_array((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), shape=X.shape)
    return KMeans(min(count, X.shape[0]), n_init=1, random_state=random_state).fit_predict(X)


def reassigned(assignment: Assignment, solution: Solution) -> Assignment:
    """Each sample moved to its best own prototype."""
    own = np.where(solution.best_gain > _REASSIGNMENT_GAIN, solution.best_own, assignment.own)
    return assignment.moved(own, assignment.classes, np.arange(len(assignment.classes)))
