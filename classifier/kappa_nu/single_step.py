"""The published (κ, ν) step, eqs. 6–9: one neuron moves along one sample, and every margin is kept.

Moving neuron h by −δxₗ and its bias by −ν changes its proximity to sample k by ν − δxₗ·xₖ. `room[h, k]`
is how far that proximity may fall (own samples) or rise (rivals) before the margin of k drops below 1.
"""

from typing import NamedTuple

import numpy as np
from numba import uint32

from classifier.compilation import compiled
from classifier.margins import Floats, Integers

# Rounding must not decide between equals, or arrays and networks would learn differently.
_EQUAL = 1e-10


class Step(NamedTuple):
    neuron: int  # −1 where no step is allowed
    position: int  # of the sample, in the order
    kappa: float
    delta: float
    nu: float


@compiled()
def fill_room(drives: Floats, biases: Floats, classes: Integers, y: Integers, room: Floats) -> None:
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
            relies = (w == best[k]) & (second[k] < rival[k] + 1 - _EQUAL)
            if_own = max(0.0, w - rival[k] - 1) if relies else np.inf
            room[h, k] = if_own if label == y[k] else max(0.0, best[k] - 1 - w)


@compiled()
def redundant_prototype(room: Floats, classes: Integers, y: Integers, weights: Floats) -> int:
    """The longest prototype on which no sample relies (the paper's editing), or −1."""
    found, longest = -1, -1.0
    for h in range(len(classes) if len(classes) > 1 else 0):
        for k in range(len(y)):
            if classes[h] == y[k] and room[h, k] < np.inf:
                break
        else:
            length = np.dot(weights[h], weights[h])
            if length > longest * (1 + _EQUAL):
                found, longest = h, length
    return found


@compiled()
def _nu_bounds(room: Floats, label: int, y: Integers, overlaps: Floats, delta: float) -> tuple[float, float, int, int]:
    """νmin and νmax of eq. 9, and the samples that set them."""
    low, high, own, rival = -np.inf, np.inf, 0, 0
    for k in range(len(y)):
        # Classes come in no order, so a branch on them would often be mispredicted.
        change, is_own = delta * overlaps[k], y[k] == label
        floor, ceiling = change - (room[k] if is_own else np.inf), change + (np.inf if is_own else room[k])
        if floor > low:
            low, own = floor, k
        if ceiling < high:
            high, rival = ceiling, k
    return low, high, own, rival


@compiled()
def _count_blocked(
    room: Floats,
    drives: Floats,
    blockers: Integers,
    slopes: Floats,
    norms: Floats,
    samples: Integers,
    least_gain: float,
) -> int:
    """How many of the first samples cannot give one neuron this gain."""
    for place in range(len(samples)):
        k = uint32(samples[place])
        drive = drives[k]
        # The gain is at most drive²/‖x‖². It is also below 2δ·drive, and the two blockers cap δ.
        slack = room[blockers[k, 0]] + room[blockers[k, 1]]
        if (drive * drive > least_gain * norms[k]) & (2 * slack * drive * drive >= least_gain * drive * slopes[k]):
            return place
    return len(samples)


@compiled()
def choose_step(
    room: Floats,
    classes: Integers,
    y: Integers,
    gram: Floats,
    drives: Floats,
    blockers: Integers,
    blocker_slopes: Floats,
    order: Integers,
    start: int,
    greedy: bool,
    fixed_kappa: float,
    least_gain: float,
) -> Step:
    """The allowed step that lowers ‖aₕ‖² most or, unless `greedy`, the first in the order of pairs.

    Pair number i is neuron i // M and sample order[i % M]; the search begins at `start`. κ is the largest
    allowed up to ½ or, if above 0, exactly `fixed_kappa`. `drives` holds aₕ·xₗ.

    νmin − νmax is convex and piecewise linear in κ, so Newton's method lands exactly on the κ that the
    paper finds by dichotomy. Any own and rival sample bound κ from above; `blockers` remembers the two that
    did so last (and `blocker_slopes` their difference along xₗ), which rules out most pairs at a glance.
    """
    neurons, samples = drives.shape
    chosen = Step(-1, 0, 0.0, 0.0, 0.0)
    pair, end, norms = start, start + neurons * samples, np.diag(gram)
    while pair < end:
        h, first = pair // samples % neurons, pair % samples
        rest = order[first : min(samples, first + end - pair)]
        skipped = _count_blocked(room[h], drives[h], blockers[h], blocker_slopes[h], norms, rest, least_gain)
        pair += min(skipped + 1, len(rest))
        if skipped == len(rest):
            continue
        position, sample = first + skipped, rest[skipped]
        drive = drives[h, sample]
        own, rival = blockers[h, sample, 0], blockers[h, sample, 1]
        delta_per_kappa = 2 * drive / gram[sample, sample]
        kappa = fixed_kappa if fixed_kappa > 0 else 0.5
        checked = False
        while True:
            apart = gram[sample, own] - gram[sample, rival]
            slope, slack = delta_per_kappa * apart, room[h, own] + room[h, rival]
            if slack < kappa * slope and slack / slope < kappa:
                kappa, checked = slack / slope, False
                blockers[h, sample, 0], blockers[h, sample, 1], blocker_slopes[h, sample] = own, rival, apart
            gain = 2 * kappa * (1 - kappa) * drive * delta_per_kappa
            if checked or gain <= least_gain or kappa < fixed_kappa:
                break
            low, high, own, rival = _nu_bounds(room[h], classes[h], y, gram[sample], kappa * delta_per_kappa)
            checked = True
        if checked:
            chosen = Step(h, position, kappa, kappa * delta_per_kappa, (low + high) / 2)
            if not greedy:
                break
            least_gain = gain * (1 + 100 * _EQUAL)
    return chosen


@compiled()
def apply_step(neuron: int, change: Floats, rows: Floats) -> None:
    """Eq. 6: take `change` from one row, and share it among all so that they stay centred."""
    share = change / len(rows)
    for h in range(len(rows)):
        for i in range(len(share)):
            rows[h, i] += share[i]
    rows[neuron] -= change
