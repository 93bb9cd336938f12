"""Viéville and Crahay's (κ, ν) rule as an estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from classifier.arrays import Floats, Integers, row_groups
from classifier.base import AdaptiveClassifier, Budget, FitTask, History, WeightStoreMaker
from classifier.exceptions import TooLargeError, warn
from classifier.kappa_nu.joint_step import joint_steps
from classifier.kappa_nu.single_step import SCHEDULES, single_steps
from classifier.kappa_nu.state import FeasibleState, StoredState, class_start, nearest_start, repaired
from classifier.prototypes import Prototypes
from classifier.validation import (
    check_choice,
    check_memory,
    check_no_contradiction,
    check_positive,
    check_unused,
    random_generator,
)

# The rule compares every sample with every other, so time and memory grow with M².
_MOST_SAMPLES = 5000
SINGLE_STEP_ONLY = ("schedule", "tol")


class KappaNuClassifier(AdaptiveClassifier):
    """The (κ, ν) rule of Viéville and Crahay (eqs. 6–9), with editing of redundant prototypes.

    It lowers Σ‖aₕ‖² from a start that classifies the calibration set correctly, and every step keeps
    every margin at 1 or more. It therefore cannot set a mislabelled sample aside. The published step
    stops short of the optimum, once several margins are tight; the joint step does not.

    Parameters
    ----------
    step : "single" or "joint"
        The published step, of one neuron along one sample; or all neurons together, which is not local
        and ends at the optimum for its assignment of samples to prototypes.
    schedule : "greedy", "cyclic", "random" or "small"
        For the single step: the pair that gains most; pairs in turn; pairs at random; or pairs in turn
        with κ fixed at 0.001.
    start : "nearest" or "classes"
        One prototype per sample or, on linearly separable data, one per class.
    max_steps : int or None
        Stop, with a warning, after this many steps.
    max_seconds : float or None
        Stop, with a warning, at the first step after this time.
    tol : float
        For the single step: one that lowers the criterion by less than this share is not taken.
    random_state : int, RandomState or None
        Seeds the random schedule and the start from one prototype per class.

    Attributes
    ----------
    history_ : structured array
        `kappa`, `nu`, `criterion` and `n_prototypes` at the start, after the first editing, and after
        each step with its editing.
    weight_history_ : dict
        From some rows of `history_` to the weights of each final prototype on up to 8 evenly spaced inputs.
    n_steps_ : int
    converged_ : bool
        No step is left. For the single step that does not mean optimal.
    assignment_ : (M,) array
        The prototype that answers for each calibration sample.

    Examples
    --------
    >>> X, y = [[-1, -1], [2, -1], [-1, 2]], [0, 1, 2]
    >>> round(27 * KappaNuClassifier().fit(X, y).criterion_, 6)
    16.0
    >>> round(27 * KappaNuClassifier(step="joint").fit(X, y).criterion_, 6)
    12.0
    """

    def __init__(
        self,
        *,
        step: str = "single",
        schedule: str = "greedy",
        start: str = "nearest",
        max_steps: int | None = None,
        max_seconds: float | None = None,
        tol: float = 1e-6,
        random_state: Any = 0,
    ) -> None:
        self.step = step
        self.schedule = schedule
        self.start = start
        self.max_steps = max_steps
        self.max_seconds = max_seconds
        self.tol = tol
        self.random_state = random_state

    def _budget(self) -> Budget:
        return Budget.starting_now(self.max_steps, self.max_seconds, ("max_steps", "max_seconds"))

    def _adapt(self, task: FitTask) -> Prototypes:
        X, y = task.calibration.X, task.y
        self._check(X, y, task.store)
        rng = random_generator(self.random_state)
        centre = (X.min(axis=0) + X.max(axis=0)) / 2  # appendix B
        state, history = self._first_state(task, centre, rng), History("kappa", "nu")
        history.record(state.prototypes, 0.0, 0.0)

        def edit_and_record(kappa: float, nu: float) -> None:
            before = state.origins
            if state.edit():
                history.follow(np.searchsorted(before, state.origins))
            history.record(state.prototypes, kappa, nu)

        edit_and_record(0.0, 0.0)
        joint = self.step == "joint"
        steps = joint_steps(state) if joint else single_steps(state, SCHEDULES[self.schedule], self.tol, rng)
        taken = 0
        while (take_step := next(steps, None) if y.any() else None) is not None and not task.budget.is_spent(taken):
            edit_and_record(*take_step())
            taken += 1

        self.history_, self.weight_history_ = history.table(), history.weights()
        self.n_steps_, self.converged_ = taken, take_step is None
        self.assignment_ = state.prototypes.best_own(state.proximities.T, y)
        if not self.converged_:
            warn(
                f"KappaNuClassifier stopped early, after {taken} steps, at the end of its budget. Every margin "
                "holds, but more steps would lower the criterion.",
                ConvergenceWarning,
            )
        return state.prototypes.centred().translated(centre)

    def _check(self, X: Floats, y: Integers, store: WeightStoreMaker | None) -> None:
        check_choice("step", self.step, ("single", "joint"))
        check_choice("schedule", self.schedule, SCHEDULES)
        check_choice("start", self.start, ("nearest", "classes"))
        check_positive("tol", self.tol)
        if self.step == "joint":
            check_unused(self, SINGLE_STEP_ONLY, "with step='joint', which moves all neurons at once to the optimum")
        if store is not None and self.step == "joint":
            raise ValueError("The joint step is not local, so it cannot be learnt in the network. Use step='single'.")
        if len(X) > _MOST_SAMPLES:
            raise TooLargeError(
                f"The (κ, ν) rule takes at most {_MOST_SAMPLES:,} calibration samples, got {len(X):,}. "
                "Use fewer, or HebbianClassifier."
            )
        check_memory(6 * X.size + 8 * len(X) ** 2, f"The (κ, ν) rule on {len(X):,} samples of {X.shape[1]:,} inputs")
        check_no_contradiction(row_groups(X), y, np.arange(len(y)))

    def _first_state(self, task: FitTask, centre: Floats, rng: np.random.Generator) -> FeasibleState:
        X, y, earlier, store = task.calibration.X, task.y, task.earlier, task.store
        centred = X - centre
        if earlier is not None:
            former = earlier.prototypes.take(np.flatnonzero(earlier.prototypes.classes >= 0))
            return FeasibleState(centred, y, repaired(former.translated(-centre), centred, y).centred())
        start = class_start(X, y, centre, rng, store) if self.start == "classes" else nearest_start(centred, y)
        if store is not None:
            return StoredState(centred, y, start, store(np.arange(len(y)), centre))
        return FeasibleState(centred, y, Prototypes(start.alpha @ centred, start.biases, start.classes))
