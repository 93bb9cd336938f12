"""The optimizer and the (κ, ν) rule as one would first write them."""

from __future__ import annotations

import clarabel
import numpy as np
import scipy.sparse as sp

from classifier.arrays import Floats, Integers, compiled
from classifier.kappa_nu.state import FeasibleState, nearest_start
from classifier.prototypes import Prototypes

_HALVINGS = 20
_LEAST_GAIN = 1e-6


def whole_programme(X: Floats, y: Integers) -> float:
    """The least Σ‖aₕ‖² with a hard margin, from every constraint at once."""
    classes, inputs = y.max() + 1, sp.csr_array(np.column_stack([X, -np.ones(len(X))]))
    samples, rivals = np.nonzero(y[:, None] != np.arange(classes))
    signs = np.eye(classes)[rivals] - np.eye(classes)[y[samples]]
    A = sp.csc_matrix(sp.hstack([inputs[samples] * signs[:, [h]] for h in range(classes)]))
    A.eliminate_zeros()
    P = sp.csc_matrix(sp.diags_array(np.tile(np.append(np.ones(X.shape[1]), 0), classes)))
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    cones = [clarabel.NonnegativeConeT(len(samples))]
    return (
        2 * clarabel.DefaultSolver(P, np.zeros(A.shape[1]), A, -np.ones(len(samples)), cones, settings).solve().obj_val
    )


def kappa_nu_by_dichotomy(X: Floats, y: Integers, greedy: bool) -> float:
    """The final criterion. Only the search for κ is its own; the start, the step and the editing are ours."""
    X = X - (X.min(axis=0) + X.max(axis=0)) / 2
    start, gram, pair = nearest_start(X, y), X @ X.T, -1
    state = FeasibleState(X, y, Prototypes(start.alpha @ X, start.biases, start.classes))
    while True:
        state.edit()
        own, least = state.classes[:, None] == y, _LEAST_GAIN * state.prototypes.criterion
        pair, delta, nu = _search(state.room, own, gram, state.drives, pair + 1, greedy, least)
        if pair < 0:
            return state.prototypes.criterion
        neuron, sample = divmod(pair, len(y))
        state.move_one(neuron, sample, delta, nu, gram[sample])


@compiled()
def _search(
    room: Floats, own: Integers, gram: Floats, drives: Floats, first: int, greedy: bool, least: float
) -> tuple[int, float, float]:
    best = (-1, 0.0, 0.0)
    for turn in range(room.size):
        pair = (first + turn) % room.size
        h, sample = divmod(pair, room.shape[1])
        allowed, refused, kappa, nu = 0.0, 0.5, 0.5, 0.0
        per_kappa = 2 * drives[h, sample] / gram[sample, sample]
        for _ in range(_HALVINGS):
            low, high = -np.inf, np.inf
            for k in range(room.shape[1]):
                change = kappa * per_kappa * gram[sample, k]
                low = max(low, change - room[h, k] if own[h, k] else -np.inf)
                high = min(high, np.inf if own[h, k] else change + room[h, k])
            if low <= high:
                allowed, nu = kappa, (low + high) / 2
            else:
                refused = kappa
            if allowed == 0.5:
                break
            kappa = (allowed + refused) / 2
        gain = 2 * allowed * (1 - allowed) * drives[h, sample] * per_kappa
        if gain > least:
            best, least = (pair, allowed * per_kappa, nu), gain
            if not greedy:
                break
    return best
