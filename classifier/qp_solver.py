"""Clarabel, behind one call that returns a solution or raises."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from typing import Any

import clarabel
import numpy as np
import scipy.sparse as sp
from scipy.optimize import nnls

from classifier.margins import Floats

_SOLVED = (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved)
# Constraints on inputs of about 1 that cancel to within the first of these do so but for rounding.
_CANCELLED, _NEARLY_CANCELLED = 1e-13, 1e-7


class SolverError(ValueError):
    """The solver found no solution."""


class InfeasibleError(SolverError):
    """The solver's proof that there is no solution has been checked."""


def solve_quadratic(P: Any, q: Floats, A: Any, b: Floats, equalities: int = 0, regularisation: float = 1e-8) -> Any:
    """Minimise ½zᵀPz + qᵀz subject to Az ≤ b, the first `equalities` rows with equality.

    Curvature below `regularisation` is lost on the solver, and with less of it the solver is less stable.
    """
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.direct_solve_method = "faer"
    settings.max_threads = 1
    settings.tol_gap_rel = settings.tol_feas = 1e-10
    settings.tol_gap_abs = 1e-12
    # By default, any problem whose solution is larger than 10⁸ is called infeasible.
    settings.tol_infeas_rel = settings.reduced_tol_infeas_rel = _CANCELLED / 100
    settings.static_regularization_constant = regularisation
    cones = [clarabel.ZeroConeT(equalities), clarabel.NonnegativeConeT(len(b) - equalities)]
    upper, A = sp.csc_matrix(sp.triu(sp.coo_array(P))), sp.csc_matrix(A)
    result = _interruptibly(clarabel.DefaultSolver(upper, q, A, b, cones, settings))
    if result.status in _SOLVED:
        return result
    if _proves_infeasible(np.asarray(result.z), A, b):
        raise InfeasibleError("The constraints of the quadratic program contradict each other.")
    raise SolverError(f"The QP solver found no solution: it ended with the status {result.status}.")


def dual_bound(result: Any, diagonal: Floats, q: Floats, A: Any, b: Floats) -> float:
    """A lower bound for a program with a diagonal P and no equalities: the least of its Lagrangian.

    The solver's own dual objective is a bound only within its tolerances, which large multipliers magnify.
    """
    x, z, curved = np.asarray(result.x), np.asarray(result.z), diagonal > 0
    slopes = q + A.T @ z
    return float(-b @ z - (slopes[curved] ** 2 / diagonal[curved]).sum() / 2 - abs(slopes @ (x * ~curved)))


def _interruptibly(solver: Any) -> Any:
    """Compiled code does not hear Ctrl-C, so it runs in a thread, which then stops at its next iteration."""
    abandoned, thread = Event(), ThreadPoolExecutor(1)
    solver.set_termination_callback(lambda progress: abandoned.is_set())
    try:
        return thread.submit(solver.solve).result()
    finally:
        abandoned.set()
        thread.shutdown(wait=False)


def _proves_infeasible(mixture: Floats, A: Any, b: Floats) -> bool:
    """Farkas's lemma: whether this mixture of the constraints, or a refinement of it, reads 0 ≤ −1."""

    def cancels(shares: Floats, within: float) -> bool:
        return bool((shares >= 0).all() and np.abs(A.T @ shares).max() < -within * (b @ shares))

    if cancels(mixture, _NEARLY_CANCELLED) and not cancels(mixture, _CANCELLED):
        used, mixture = np.flatnonzero(mixture > _CANCELLED * mixture.max()), np.zeros(len(b))
        columns = np.column_stack([A[used].toarray(), b[used]]).T
        with suppress(RuntimeError):  # out of iterations, which proves nothing
            mixture[used] = nnls(columns, np.append(np.zeros(A.shape[1]), -1.0))[0]
    return cancels(mixture, _CANCELLED)
