"""Rounds of the convergent rule on one calibration set, each ending in a certificate."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.utils import check_random_state

from classifier import contests
from classifier import convergent_rule as rule
from classifier.assignment import Assignment, Memory, Problem, Solution
from classifier.duality import best_rescaling, dual_gain, dual_objective
from classifier.history import History
from classifier.inputs import Inputs
from classifier.limits import Budget
from classifier.margins import Floats, Integers, Prototypes, softmax_objective
from classifier.programme import check_separable
from classifier.substrate import ArraySubstrate, Substrate, SubstrateMaker

# A hard margin that this many epochs have not met may not exist, and the rule alone cannot tell.
_EPOCHS_BEFORE_DOUBT = 100
_MOST_PRESENTATIONS_PER_ROUND = 10**6
_LITTLE_INFLUENCE, _LITTLE_VIOLATION = 0.01, 0.1


def random_generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))


def _typical(violations: Floats) -> float:
    """Their mean, each weighted by itself. Counting those above 0 would let rounding decide."""
    return float(violations @ violations / violations.sum()) if violations.any() else 0.0


def _next_hinge_round(state: rule.RuleState, found: contests.Review) -> tuple[rule.RuleState, NDArray[np.bool_]]:
    """The samples that have something to teach, and the state with their present rivals."""
    # With nothing left to correct, the biases may still have to move.
    pull = state.bias_gain * np.abs(state.imbalance).max()
    reach = max(_typical(np.maximum(found.violations, 0)) / 2, found.headroom.min(), pull) + 1e-9
    shown = found.headroom <= reach
    starts, neurons, traces, last_steps = contests.renewed(state, found, shown, reach)
    most_drift = float(found.headroom.min(where=~shown, initial=np.inf))
    state = state._replace(starts=starts, neurons=neurons, traces=traces, last_steps=last_steps, most_drift=most_drift)
    return state, shown


def _next_softmax_round(
    state: rule.RuleState, found: contests.SoftmaxReview
) -> tuple[rule.RuleState, NDArray[np.bool_]]:
    """Samples sit out if they are won so surely that they hardly move the weights, and add little to the gap."""
    pushes = np.maximum(state.traces[state.starts[:-1]], state.prices * expit(-found.soft_margins))
    influence = pushes * (state.squared_norms + state.bias_gain)
    shown = influence >= min(_LITTLE_INFLUENCE, _LITTLE_INFLUENCE * influence.mean())
    shown |= found.violations > _LITTLE_VIOLATION * found.violations.mean() + 1e-15 * state.prices
    state.last_steps[np.repeat(~shown, np.diff(state.starts))] = 0
    return state, shown


class HebbianTraining:
    """One problem being learnt by `convergent_rule`, in arrays or in another substrate."""

    def __init__(
        self,
        problem: Problem,
        rng: np.random.Generator,
        substrate: SubstrateMaker | None = None,
        inputs: Inputs | None = None,
    ) -> None:
        self.problem, self.rng = problem, rng
        self.inputs = inputs or Inputs(problem.source, problem.rows)
        self.centre = self.inputs.centre
        self.substrate: Substrate = (
            ArraySubstrate(self.inputs) if substrate is None else substrate(problem.rows, self.centre)
        )
        self.history = History("presentations", "duality_gap", "delta", "nu")
        self.presentations = 0
        self._latest: Solution | None = None
        self._wired: NDArray[np.bool_] | None = None
        self._squared_norms = self.inputs.squared_norms(None)

    def rounds(self, assignment: Assignment, earlier: Memory | None) -> Iterator[Solution]:
        """Learn without end, yielding the best certified state at the start and after each round."""
        problem, substrate, own = self.problem, self.substrate, assignment.own
        state, first = self._resumed(assignment, earlier), self.presentations
        separable, lower_bound, lagrangian = not problem.is_hard, 0.0, -np.inf
        while True:
            found = self._reviewed(state, assignment.classes)
            prototypes = Prototypes(substrate.weights, substrate.biases, assignment.classes)
            traces = contests.traces_matrix(state)
            criterion = self.inputs.criterion(prototypes.weights, traces)
            soft_margins = found.soft_margins if state.softmax else None
            if soft_margins is None:
                free = state.traces[state.starts[:-1]] < problem.prices
                upper_bound, factor = best_rescaling(criterion, found.margins, free, problem.prices)
            else:
                upper_bound, factor = softmax_objective(criterion, soft_margins, problem.prices), 1.0
            dual = dual_objective(self.inputs, own, traces, problem.prices, assignment.wired, state.softmax)
            lower_bound = max(lower_bound, dual)
            gap = max(0.0, 1 - lower_bound / upper_bound) if upper_bound > 0 else 0.0
            delta = float(np.abs(state.last_steps).max())
            self.history.record(prototypes, self.presentations, gap, delta, abs(rule.nu_for(state, delta)))
            self._latest = Solution(
                prototypes.scaled(factor).translated(self.centre), traces * factor, found.margins * factor,
                found.best_own, found.best_gain * factor, gap, -(-self.presentations // len(own)), soft_margins,
            )  # fmt: skip
            yield self._latest

            done = self.presentations - first
            separable = separable or found.margins.min() > 0
            if not separable and done > _EPOCHS_BEFORE_DOUBT * len(own):
                check_separable(problem, assignment)
                separable = True
            before, gain = lagrangian, dual_gain(state.starts, state.traces, problem.prices, state.softmax)
            lagrangian = gain - criterion / 2 + float(prototypes.biases @ state.imbalance)
            longest_run = rule.next_longest_run(state, lagrangian < before - 1e-12 * abs(before))
            state = state._replace(longest_run=longest_run, drift=np.zeros_like(state.drift))
            state, shown = (_next_softmax_round if state.softmax else _next_hinge_round)(state, found)
            order = rule.schedule(np.flatnonzero(shown), self._cycles_in_round(int(shown.sum()), done), self.rng)
            substrate.present(state, order)
            self.presentations += order.size

    def solve(self, budget: Budget, assignment: Assignment, earlier: Memory | None, tol: float) -> Solution:
        """The first round that reaches this duality gap, or spends the budget."""
        return next(
            s for s in self.rounds(assignment, earlier) if s.duality_gap <= tol or budget.is_spent(s.iterations)
        )

    def _reviewed(self, state: rule.RuleState, classes: Integers) -> Any:
        found: Any = (contests.SoftmaxReview if state.softmax else contests.Review).empty(len(state.prices))
        offset = 0
        for proximities in self.substrate.proximities():
            (contests.review_softmax if state.softmax else contests.review)(state, classes, offset, proximities, found)
            offset += len(proximities)
        return found

    def _resumed(self, assignment: Assignment, earlier: Memory | None) -> rule.RuleState:
        """Teach afresh the traces of the earlier solution, each sample's own trace now on its new prototype."""
        own, classes, origins, wired = assignment
        pushes: Any = sp.csr_array((len(own), len(classes)))
        biases: Floats = np.zeros(len(classes))
        if earlier is not None:
            inherits = origins >= 0
            # The prototypes into which one was split share what pushed it.
            heirs = np.bincount(origins[inherits], minlength=1)[np.maximum(origins, 0)]
            pushes = (-earlier.multipliers).maximum(0)[:, origins].multiply(inherits / np.maximum(heirs, 1)).tocsr()
            pushes.eliminate_zeros()
            biases = np.where(inherits, earlier.prototypes.translated(-self.centre).biases[origins], 0.0)
        self.history.follow(origins, earlier is not None and earlier is self._latest)
        if wired is not None or self._wired is not None:
            self._wired, self._squared_norms = wired, self.inputs.squared_norms(wired)
        prices, softmax = self.problem.prices, self.problem.loss == "softmax"
        if softmax:
            starts, neurons, traces = contests.full_contests(pushes, own, classes, prices)
            bias_gain = rule.softmax_bias_gain(self._squared_norms, prices, classes[own])
        else:
            starts, neurons, traces = contests.contests_from(pushes, own, prices)
            bias_gain = rule.bias_gain(self._squared_norms, prices)
        imbalance = np.bincount(neurons, traces, len(classes)).astype(np.float64)
        state = rule.RuleState(
            starts, neurons, traces, np.zeros(len(traces)), prices, self._squared_norms,
            bias_gain, imbalance, np.zeros(2), np.inf, np.zeros(len(classes)), np.inf, softmax,
        )  # fmt: skip
        self.substrate.reset(len(classes), wired)
        self.substrate.teach(-contests.traces_matrix(state), -biases)
        return state

    def _cycles_in_round(self, shown: int, done: int) -> int:
        """Enough that the review after a round costs little, and few enough not to overshoot by much."""
        wanted = max(min(4 * len(self.problem.y), done), done // 8)
        affordable = min(_MOST_PRESENTATIONS_PER_ROUND, 10**8 // self.inputs.mean_length)
        return max(1, min(wanted, affordable) // (rule.PASSES * shown))
