"""Between rounds of the convergent rule: who contests each sample, and which samples can sit out."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from classifier.compilation import compiled
from classifier.convergent_rule import RuleState, is_rounding
from classifier.margins import Floats, Integers

# A sample's contest takes in at most this many new rivals a round.
_CHALLENGERS = 9
# Rounding must not decide between equal proximities, or arrays and networks would learn differently.
_EQUAL = 1e-10


class Review(NamedTuple):
    """Where each sample stands."""

    margins: Floats  # of its assigned prototype
    best_own: Integers
    best_gain: Floats  # how much nearer than the assigned prototype that one is
    violations: Floats  # how far its traces are from optimal, in proximity
    headroom: Floats  # how far the proximities may move before its traces must; 0 if they are free to move
    challengers: Integers  # its nearest rivals that have no trace yet, or −1
    distances: Floats  # how far each is from needing one

    @classmethod
    def empty(cls, samples: int) -> "Review":
        margins, gains, violations, headroom = np.empty((4, samples))
        shape = (samples, _CHALLENGERS)
        return cls(
            margins, np.empty(samples, np.intp), gains, violations, headroom, np.full(shape, -1), np.empty(shape)
        )


def traces_matrix(state: RuleState) -> Any:
    """The αₕₖ as a sparse array, one row a sample."""
    shape = (len(state.prices), len(state.imbalance))
    matrix = sp.csr_array((state.traces, state.neurons, state.starts), shape=shape, copy=True)
    matrix.eliminate_zeros()
    return matrix


def contests_from(pushes: Any, own: Integers, prices: Floats) -> tuple[Integers, Integers, Floats]:
    """`starts`, `neurons` and `traces`, from how hard each sample pushes each rival, cut back to its price."""
    totals = pushes.sum(axis=1)
    kept = np.where(totals > prices * (1 - _EQUAL), prices, totals)
    share = np.repeat(np.divide(kept, totals, out=np.ones(len(own)), where=totals > 0), np.diff(pushes.indptr))
    firsts = pushes.indptr[:-1]
    starts = pushes.indptr + np.arange(len(own) + 1)
    return starts, np.insert(pushes.indices.astype(np.intp), firsts, own), np.insert(-pushes.data * share, firsts, kept)


class SoftmaxReview(NamedTuple):
    """Where each sample stands under the soft-max loss. The first three are as in `Review`."""

    margins: Floats
    best_own: Integers
    best_gain: Floats
    soft_margins: Floats  # against the log-sum-exp of the rivals
    violations: Floats  # its share of the duality gap

    @classmethod
    def empty(cls, samples: int) -> "SoftmaxReview":
        margins, gains, soft_margins, violations = np.empty((4, samples))
        return cls(margins, np.empty(samples, np.intp), gains, soft_margins, violations)


def full_contests(pushes: Any, own: Integers, classes: Integers, prices: Floats) -> tuple[Integers, Integers, Floats]:
    """As `contests_from`, with a place for every rival, since each has some probability of winning."""
    samples, rivals = np.nonzero(classes != classes[own][:, None])
    starts = np.searchsorted(samples, np.arange(len(own) + 1))
    return contests_from(sp.csr_array((pushes.toarray()[samples, rivals], rivals, starts), pushes.shape), own, prices)


@compiled(inline="always")
def _review_own_class(classes: Integers, own: int, k: int, scores: Floats, found: Any) -> None:
    """Find sample k's best own prototype, and leave only its rivals in `scores`."""
    best = own
    own_score = best_score = scores[own]
    for h in range(np.searchsorted(classes, classes[own]), np.searchsorted(classes, classes[own], side="right")):
        if scores[h] > best_score + _EQUAL:
            best, best_score = h, scores[h]
        scores[h] = -np.inf
    found.best_own[k], found.best_gain[k] = best, best_score - own_score


@compiled(nogil=True)
def review_softmax(state: RuleState, classes: Integers, offset: int, proximities: Floats, found: SoftmaxReview) -> None:
    """As `review`."""
    for row in range(len(proximities)):
        k, scores = offset + row, proximities[row]
        first, end, price = state.starts[k], state.starts[k + 1], state.prices[k]
        own_score = scores[state.neurons[first]]
        _review_own_class(classes, state.neurons[first], k, scores, found)
        top, total, divergence = scores.max(), 0.0, 0.0
        for entry in range(first + 1, end):
            score, held = scores[state.neurons[entry]], -state.traces[entry] / price
            total += np.exp(score - top)
            if held > 0:
                divergence += held * (np.log(held) + own_score - score)
        found.margins[k] = own_score - top
        found.soft_margins[k] = own_score - top - np.log(total) if total else np.inf
        pushed = state.traces[first] / price
        if pushed < 1:
            divergence += (1 - pushed) * np.log1p(-pushed)
        found.violations[k] = price * (divergence + np.logaddexp(0.0, -found.soft_margins[k]))


@compiled(nogil=True)
def review(state: RuleState, classes: Integers, offset: int, proximities: Floats, found: Review) -> None:
    """Fill in `found` for the samples from `offset` on. Prototypes are sorted by class; `proximities` is used up."""
    for row in range(len(proximities)):
        k, scores = offset + row, proximities[row]
        first, end = state.starts[k], state.starts[k + 1]
        own_score = scores[state.neurons[first]]
        _review_own_class(classes, state.neurons[first], k, scores, found)

        # Of the neurons whose traces have room, the lowest; a rival's score has the margin added.
        own_has_room = state.traces[first] < state.prices[k]
        lowest, with_room, top_rival = own_score if own_has_room else np.inf, int(own_has_room), -np.inf
        for entry in range(first + 1, end):
            if state.traces[entry] < 0:
                h = state.neurons[entry]
                lowest, top_rival = min(lowest, scores[h] + 1), max(top_rival, scores[h])
                scores[h] = -np.inf
                with_room += 1

        challengers, distances = found.challengers[k], found.distances[k]
        distances[:] = np.inf
        farthest, top_idle = np.inf, -np.inf
        for h in range(len(scores)):
            distance = lowest - 1 - scores[h]
            if distance < farthest:
                top_idle = max(top_idle, scores[h])
                place = len(distances) - 1
                while place > 0 and distance < distances[place - 1] - _EQUAL:
                    challengers[place], distances[place] = challengers[place - 1], distances[place - 1]
                    place -= 1
                challengers[place], distances[place] = h, distance
                farthest = distances[-1] - _EQUAL

        top_rival = max(top_rival, top_idle)
        found.margins[k] = own_score - top_rival
        found.violations[k] = max(own_score, top_rival + 1) - lowest
        headroom = distances[0] if own_has_room else min(distances[0], lowest - own_score)
        found.headroom[k] = 0.0 if with_room > 1 else headroom


@compiled()
def renewed(state: RuleState, found: Review, shown: Any, reach: float) -> tuple[Integers, Integers, Floats, Floats]:
    """The contests' arrays, with the rivals that have a trace and, for samples to be shown, those within reach."""
    most = len(state.neurons) + found.challengers.size
    starts, neurons = np.zeros(len(state.starts), np.intp), np.empty(most, np.intp)
    traces, last_steps = np.zeros(most), np.zeros(most)
    size = 0
    for k in range(len(shown)):
        first, momentum = size, shown[k]
        for entry in range(state.starts[k], state.starts[k + 1]):
            if size == first or state.traces[entry] < 0:
                neurons[size], traces[size] = state.neurons[entry], state.traces[entry]
                last_steps[size] = state.last_steps[entry]
                size += 1
            elif not is_rounding(state, k, state.last_steps[entry]):
                momentum = False  # the step ran into a bound, and could not be replayed
        if not momentum:
            last_steps[first:size] = 0
        if size == first + 1:
            traces[first] = 0  # what is left is rounding
        for place in range(found.challengers.shape[1]):
            if shown[k] and found.distances[k, place] <= reach:
                neurons[size] = found.challengers[k, place]
                size += 1
        starts[k + 1] = size
    return starts, neurons[:size], traces[:size], last_steps[:size]
