"""The exact optimizer, against which the Hebbian rules are measured."""

from typing import Any

from classifier.assignment import Problem, Start
from classifier.limits import Budget
from classifier.margin_learner import MarginClassifier
from classifier.newton import solve_softmax
from classifier.programme import solve_programme
from classifier.search import Search, Solver
from classifier.substrate import SubstrateMaker

_TOLERANCE = 1e-6
# The weights are right to about the square root of this, and the last few digits cost one or two steps.
_NEWTON_GAP = 1e-14


class ExactClassifier(MarginClassifier):
    """Minimise ½Σ‖aₕ‖² + C·Σ(loss): the hinge of eq. 5 with a QP solver, and the soft-max by Newton's method.

    It shares no iteration with the Hebbian rules. With several prototypes a class the problem is not
    convex, and the result is exact for `assignment_` only.

    Parameters
    ----------
    C, loss, n_prototypes, max_prototypes, class_weight, random_state
        As in `HebbianClassifier`.

    Examples
    --------
    >>> model = ExactClassifier(C=float("inf")).fit([[-1, -1], [2, -1], [-1, 2]], [0, 1, 2])
    >>> round(9 * model.criterion_, 6)
    4.0
    """

    def __init__(
        self,
        C: float | str = 1.0,
        *,
        loss: str = "auto",
        n_prototypes: int | str = 1,
        max_prototypes: int | None = None,
        class_weight: Any = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.loss = loss
        self.n_prototypes = n_prototypes
        self.max_prototypes = max_prototypes
        self.class_weight = class_weight
        self.random_state = random_state

    def _budget(self) -> Budget:
        return Budget()

    def _search(self, problem: Problem, start: Start, budget: Budget, substrate: SubstrateMaker | None) -> Search:
        def solver_for(problem: Problem) -> Solver:
            if problem.loss == "softmax":
                return lambda assignment, earlier, tol: solve_softmax(problem, assignment, earlier, _NEWTON_GAP)
            return lambda assignment, earlier, tol: solve_programme(problem, assignment)

        return self._run(problem, start, solver_for, budget, _TOLERANCE)
