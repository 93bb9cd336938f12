"""Duin's eq. 2.5 as he poses it, over the multipliers, for an interior-point QP solver.

`ExactClassifier` finds the same optimum over the weights. With as many dense inputs as objects, that is far slower.
"""

from __future__ import annotations

from contextlib import suppress
from typing import Self

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from classifier.assignment import Problem, first_assignment
from classifier.errors import warn
from classifier.margins import Floats, Integers, Prototypes, objective
from classifier.programme import solve_programme
from classifier.qp_solver import SolverError, solve_quadratic

_CONVERGED_GAP = 1e-6


class DualProgramme:
    """Maximise Σₖα(own)ₖ − ½Σₕ αₕᵀSαₕ, with S = XXᵀ. The results are named as `HebbianClassifier`'s are."""

    def __init__(self, C: float) -> None:
        self.C = C

    def fit(self, X: Floats, y: Integers) -> Self:
        """Solve for class indices y."""
        with suppress(SolverError):
            if self._solve_dual(X, y):
                return self
        # The form over the weights copes with any C, and can prove that there is no hard margin.
        problem = Problem(X, y, np.full(len(y), self.C), np.arange(len(y)))
        solution = solve_programme(problem, first_assignment(problem, 1, None))
        self.prototypes_, self.dual_coef_ = solution.prototypes.centred(), solution.multipliers.toarray()
        self.duality_gap_ = solution.duality_gap
        if not self.duality_gap_ <= _CONVERGED_GAP:
            message = f"The QP solver stopped at a duality gap of {self.duality_gap_:.1e}. A smaller C will help."
            warn(message, ConvergenceWarning)
        return self

    def _solve_dual(self, X: Floats, y: Integers) -> bool:
        """Set the results, and say whether they are the optimum."""
        hard, count, classes = np.isinf(self.C), len(y), int(y.max()) + 1
        centre = X.mean(axis=0)
        gram = (X - centre) @ (X - centre).T
        size = float(gram.diagonal().mean()) or 1.0
        # The multipliers are solved for in this unit, which suits the solver's tolerances.
        unit = min(self.C, 1 / size)
        own = np.eye(classes, dtype=bool)[:, y].ravel()
        # An object's multipliers sum to 0, and so do a neuron's; the last neuron's follow from the others'.
        sums = sp.vstack(
            [
                sp.kron(sp.eye_array(classes - 1, classes), np.ones((1, count))),
                sp.hstack([sp.eye_array(count)] * classes),
            ]
        )
        capped = ~own if hard else np.ones_like(own)
        result = solve_quadratic(
            sp.block_diag([unit * gram] * classes),
            -own.astype(float),
            sp.vstack([sums, sp.eye_array(len(own), format="csr")[capped]]),
            np.append(np.zeros(sums.shape[0]), np.where(own, self.C / unit, 0.0)[capped]),
            equalities=sums.shape[0],
        )

        multipliers = unit * np.reshape(result.x, (classes, count)).T
        biases = -np.append(result.z[: classes - 1], 0.0)
        prototypes = Prototypes(multipliers.T @ (X - centre), biases, np.arange(classes)).translated(centre).centred()
        margins = prototypes.margins(X, y)
        # An interior point leaves a trace on every object; only those with no room to spare keep theirs.
        pushes = multipliers[np.arange(count), y]
        self.dual_coef_ = multipliers * (pushes / pushes.max() > 1e-3 * (margins - 1))[:, None]
        self.prototypes_ = prototypes
        self.duality_gap_ = abs(
            1 + unit * result.obj_val / objective(prototypes.criterion, margins, np.full(count, self.C))
        )
        return bool(self.duality_gap_ <= _CONVERGED_GAP and not (hard and margins.min() < 1 - _CONVERGED_GAP))
