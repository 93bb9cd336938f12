"""What the two learners of ½Σ‖aₕ‖² + C·Σξₖ share: everything but the solver for one assignment."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.class_weight import compute_class_weight

from classifier.adaptive import AdaptiveClassifier, Earlier
from classifier.assignment import Memory, Problem, Start, first_assignment
from classifier.calibration import CalibrationSet, check_no_contradiction, row_groups
from classifier.errors import NotSeparableError, warn
from classifier.limits import Budget, check_memory
from classifier.margins import Floats, Integers, Prototypes, chunks_of_rows, objective
from classifier.near_ties import tied_share
from classifier.parameters import check_count, check_positive
from classifier.search import Search, Solver, interim_gap
from classifier.substrate import SubstrateMaker

# C times the inputs' variance, for a margin that is nearly hard.
_STIFF = 1000.0
# The default ceiling on growth: one prototype for this many samples, but at least this many a class.
_SAMPLES_PER_PROTOTYPE, _PROTOTYPES_PER_CLASS = 20, 4


class MarginClassifier(AdaptiveClassifier):
    """Alternates a solver for a fixed assignment with reassigning the samples.

    Attributes
    ----------
    objective_ : float
        ½Σ‖aₕ‖² + C·Σξₖ on the calibration set, each ξₖ times its sample's weight.
    duality_gap_ : float
        A proven bound on (objective − optimum) / objective, for `assignment_`.
    assignment_ : (M,) array
        The prototype that answers for each calibration sample; −1 for one of weight 0.
    tied_share_ : float
        The share of calibration samples whose two best classes are nearly tied; above a quarter, `fit` warns.
    converged_ : bool
    n_iter_ : int
    """

    # Many samples of few levels might not fit in memory as doubles.
    _dtypes = (np.float64, np.float32, np.uint8)

    C: float
    n_prototypes: int | str
    max_prototypes: int | None
    class_weight: Any
    random_state: Any

    @abstractmethod
    def _search(self, problem: Problem, start: Start, budget: Budget, substrate: SubstrateMaker | None) -> Search:
        """The finished search; see `_run`."""

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the prototypes. A sample's weight multiplies the price of its slack."""
        return self.fit_in(None, X, y, sample_weight)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Add samples, of known or new classes, and optimise from the present weights."""
        return self._add(X, y, sample_weight)

    @property
    def dual_coef_(self) -> Floats:
        """The αₕₖ of appendix C, one row a sample. Columns sum to 0, and `dual_coef_.T @ X` tends to `weights_`."""
        return self.multipliers_.toarray()

    def _weights(self, calibration: CalibrationSet) -> Floats:
        weights = calibration.weights
        if self.class_weight is None or not weights.any():
            return weights
        classes, y = np.unique(calibration.labels, return_inverse=True)
        totals = np.bincount(y, weights)
        if self.class_weight == "balanced":
            return weights * totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)[y]
        by_class = compute_class_weight(self.class_weight, classes=classes, y=calibration.labels)
        if not (np.isfinite(by_class) & (by_class >= 0)).all():
            raise ValueError(f"class_weight must hold finite numbers of at least 0, got {self.class_weight!r}.")
        return weights * by_class[y]

    def _adapt(
        self,
        calibration: CalibrationSet,
        y: Integers,
        earlier: Earlier | None,
        budget: Budget,
        substrate: SubstrateMaker | None,
    ) -> Prototypes:
        C = check_positive("C", self.C, allow_infinite=True)
        used = np.flatnonzero(y >= 0)
        weights = self._weights(calibration)[used]
        if np.isinf(C) and np.ptp(weights) > 0:
            raise ValueError("A hard margin has no slack to weigh: sample_weight and class_weight need a finite C.")
        neurons = self._most_prototypes(len(used), y.max() + 1)
        X = calibration.X
        check_memory(
            (2 * X.size if sp.issparse(X) else 0) + neurons * (6 * X.shape[1] + 3 * neurons),
            f"Fitting {neurons:,} prototypes to {X.shape[0]:,} samples of {X.shape[1]:,} inputs",
        )

        # Identical samples are one sample at their summed price, which also makes the order of rows irrelevant.
        groups = row_groups(X)[used]
        if np.isinf(C):
            check_no_contradiction(groups, y[used], used)
        _, first, merged = np.unique(y[used] * len(y) + groups, return_index=True, return_inverse=True)
        totals = np.bincount(merged, weights)
        problem = Problem(X, y[used[first]], C * totals, used[first])
        membership = sp.csr_array((np.ones(len(used)), (used, merged)), shape=(len(y), len(first)))

        start = self._first_start(problem) if earlier is None else self._warm_start(problem, earlier, membership)
        search = self._search(problem, start, budget, substrate)
        solution = search.solution
        # Centring would give every neuron the synapses of all the others.
        prototypes = solution.prototypes.centred() if search.assignment.wired is None else solution.prototypes
        margins = solution.margins + solution.best_gain
        feasible = np.isfinite(C) or margins.min() > 1 - 1e-9
        self.objective_ = objective(prototypes.criterion, margins, problem.prices) if feasible else np.inf
        self.assignment_: Integers = np.full(len(y), -1)
        self.assignment_[used] = search.assignment.own[merged]
        shares = sp.csr_array((weights / totals[merged], (used, merged)), shape=membership.shape)
        self.multipliers_: Any = shares @ solution.multipliers
        self.duality_gap_, self.n_iter_ = solution.duality_gap, max(1, solution.iterations)
        self.converged_ = bool(solution.duality_gap <= search.tol)
        if not self.converged_:
            warn(
                f"{type(self).__name__} stopped early, at a duality gap of {solution.duality_gap:.1e}, above "
                f"{search.tol:.1e}. Features on one scale, a smaller C or a larger budget will help.",
                ConvergenceWarning,
            )
        self.tied_share_ = tied_share(prototypes, X) if self.converged_ else np.nan
        return prototypes

    def _run(self, problem: Problem, start: Start, solver_for: Any, budget: Budget, tol: float) -> Search:
        """Grow if asked, and settle. `solver_for` gives a `Solver` for a problem."""

        def searched(problem: Problem, start: Start, grow: bool) -> Search:
            solver: Solver = solver_for(problem)
            search = Search(problem, solver, budget, tol, start[0], solver(*start, max(tol, interim_gap(start[0]))))
            if grow:
                search.grow(self._most_prototypes(len(problem.y), problem.y.max() + 1), self.random_state)
            search.settle()
            return search

        grows = self.n_prototypes == "auto"
        try:
            return searched(problem, start, grows and not problem.is_hard)
        except NotSeparableError:
            if self.n_prototypes == 1:
                raise
        # The first assignment knew nothing of the other classes; a nearly hard margin may find one that works.
        X = problem.samples()
        variance = float((X * X).mean(axis=0).sum() - np.square(X.mean(axis=0)).sum()) or 1.0
        stiff = searched(replace(problem, prices=np.full(len(problem.y), _STIFF / variance)), (start[0], None), grows)
        return searched(
            problem, (stiff.assignment._replace(origins=np.full(len(stiff.assignment.classes), -1)), None), False
        )

    def _per_class(self) -> int:
        if isinstance(self.n_prototypes, str) and self.n_prototypes == "auto":
            return 1
        return check_count('n_prototypes, unless "auto",', self.n_prototypes)

    def _most_prototypes(self, samples: int, classes: int) -> int:
        if self.n_prototypes != "auto":
            return min(samples, self._per_class() * classes)
        if self.max_prototypes is not None:
            return min(samples, check_count("max_prototypes", self.max_prototypes, least=classes))
        if np.isinf(self.C):
            return min(samples, 1000 + classes)
        return min(samples, max(samples // _SAMPLES_PER_PROTOTYPE, _PROTOTYPES_PER_CLASS * classes))

    def _first_start(self, problem: Problem) -> Start:
        return first_assignment(problem, self._per_class(), self.random_state), None

    def _warm_start(self, problem: Problem, earlier: Earlier, membership: Any) -> Start:
        """Samples keep their prototypes and multipliers; new ones go to the nearest of their class."""
        former, fresh = earlier.prototypes, self._first_start(problem)[0]
        own = np.concatenate(
            [
                former.best_own(former.proximities(problem.samples(r)), problem.y[r])
                for r in chunks_of_rows(problem.source, len(former.classes))
            ]
        )
        known = np.flatnonzero(problem.rows < len(earlier.rows))
        assigned = self.assignment_[earlier.rows[problem.rows[known]]]
        own[known] = np.where(assigned >= 0, assigned, own[known])
        # A class that has had fewer prototypes than asked for, or none, starts afresh.
        count = problem.y.max() + 1
        had = np.bincount(former.classes[former.classes >= 0], minlength=count)
        grew = np.bincount(problem.y[problem.rows >= len(earlier.rows)], minlength=count) > 0
        afresh = (had == 0) | (grew & (had < np.bincount(fresh.classes)))
        assignment = fresh.moved(
            np.where(afresh[problem.y], len(former.classes) + fresh.own, own),
            np.append(former.classes, fresh.classes),
            np.append(np.arange(len(former.classes)), fresh.origins),
        )
        multipliers = membership[: len(earlier.rows)].T @ self.multipliers_[earlier.rows]
        return assignment, Memory(former, sp.csr_array(multipliers))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
