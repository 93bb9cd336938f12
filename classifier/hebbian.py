"""The convergent Hebbian rule as an estimator."""

from __future__ import annotations

from functools import partial
from typing import Any

from classifier.assignment import Problem, Start
from classifier.limits import Budget
from classifier.margin_learner import MarginClassifier
from classifier.parameters import check_count, check_positive
from classifier.search import Search, Solver
from classifier.substrate import SubstrateMaker
from classifier.training import HebbianTraining, random_generator


class HebbianClassifier(MarginClassifier):
    """Minimise ½Σ‖aₕ‖² + C·Σ(loss) by local Hebbian steps (eq. 6) that converge to the optimum.

    Features of very different scales slow it down. With several prototypes a class, or few synapses, the problem is
    not convex, and the gap holds only for the assignment and the synapses that it ended with.

    Parameters
    ----------
    C : float or "auto"
        The penalty on a unit of loss; `np.inf` is the paper's hard margin. "auto" chooses it, and the loss, by
        cross-validation inside the training data.
    loss : "auto", "hinge" or "softmax"
        The slack ξₖ of eq. 5, or −log of the probability that the sample's own prototype wins. Beside a number for C,
        "auto" is the hinge, unless the classes overlap so much that its optimum collapses.
    n_prototypes : int or "auto"
        Prototypes a class to start with; "auto" starts with one and splits them while that removes mistakes.
        One that loses all its samples to the others is deleted.
    max_prototypes : int or None
        The ceiling on all prototypes under "auto". By default one for 20 samples, and at least 4 a class; for a
        hard margin, about 1,000.
    n_synapses : int or None
        Keep this many synapses a neuron, by pruning the weakest as it learns. The weights are then not centred.
    class_weight : dict, "balanced" or None
        Multiplies each class's loss.
    tol : float
        Stop at this relative duality gap.
    max_iter : int
        Stop, with a warning, after about this many epochs of one presentation a sample.
    max_seconds : float or None
        Stop, with a warning, at the end of the first round after this time.
    random_state : int, RandomState or None
        Seeds the order of presentation, the assignments and the folds.

    Attributes
    ----------
    history_ : structured array
        For each round: `presentations` so far, `duality_gap`, the largest `delta` and `nu` of its last cycle,
        `criterion` and `n_prototypes`.
    weight_history_ : dict
        From some rounds to the weights of each final prototype on up to 8 evenly spaced inputs.

    Examples
    --------
    >>> model = HebbianClassifier(C=float("inf"), tol=1e-8).fit([[-1, -1], [2, -1], [-1, 2]], [0, 1, 2])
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
        n_synapses: int | None = None,
        class_weight: Any = None,
        tol: float = 1e-4,
        max_iter: int = 200_000,
        max_seconds: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.C = C
        self.loss = loss
        self.n_prototypes = n_prototypes
        self.max_prototypes = max_prototypes
        self.n_synapses = n_synapses
        self.class_weight = class_weight
        self.tol = tol
        self.max_iter = max_iter
        self.max_seconds = max_seconds
        self.random_state = random_state

    def _budget(self) -> Budget:
        return Budget.starting_now(self.max_iter, self.max_seconds, ("max_iter", "max_seconds"))

    def _search(self, problem: Problem, start: Start, budget: Budget, substrate: SubstrateMaker | None) -> Search:
        tol, rng = check_positive("tol", self.tol), random_generator(self.random_state)
        synapses = None if self.n_synapses is None else check_count("n_synapses", self.n_synapses)
        trainings = []

        def solver_for(problem: Problem) -> Solver:
            training = HebbianTraining(problem, rng, substrate)
            trainings.append(training)
            return partial(training.solve, budget)

        search = self._run(problem, start, solver_for, budget, tol)
        if synapses is not None:
            search.prune(synapses)
            search.settle()
        self.history_, self.weight_history_ = trainings[-1].history.table(), trainings[-1].history.weights()
        return search
