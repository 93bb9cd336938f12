"""Duin's eq. 2.5 where the potentials are inner products: the convergent rule then needs no basis."""

from __future__ import annotations

import numpy as np
from scipy.linalg.lapack import dpotrf
from sklearn.exceptions import ConvergenceWarning

from classifier.assignment import Problem, first_assignment
from classifier.dissimilarities import MOST_OBJECTS, largest_asymmetry
from classifier.errors import warn
from classifier.hebbian import HebbianClassifier
from classifier.inputs import GramInputs
from classifier.margins import Floats, Integers, Prototypes
from classifier.training import HebbianTraining, random_generator

_ROUNDING = 1e-11
_SAMPLED_OBJECTS = 2000


def seems_definite(K: Floats) -> bool:
    """Whether K is symmetric and positive semi-definite. That takes cubic time, so a huge K is only sampled."""
    stride, rounding = (
        1 if len(K) <= MOST_OBJECTS else len(K) // _SAMPLED_OBJECTS,
        _ROUNDING * float(K.diagonal().max()),
    )
    sample = K[::stride, ::stride].copy(order="F")
    sample[np.diag_indices_from(sample)] += rounding
    definite = dpotrf(sample, clean=False, overwrite_a=True)[1] == 0
    return bool(definite and largest_asymmetry(K) <= rounding)


def solve_definite_programme(K: Floats, y: Integers, settings: HebbianClassifier) -> tuple[Integers, Prototypes, float]:
    """The support objects, the weights on their potentials, and the duality gap."""
    problem, inputs = Problem(K, y, np.full(len(y), settings.C), np.arange(len(y))), GramInputs(K)
    training = HebbianTraining(problem, random_generator(settings.random_state), inputs=inputs)
    rounds = training.rounds(first_assignment(problem, 1, None), None)
    solution = next(s for s in rounds if s.duality_gap <= settings.tol or s.iterations >= settings.max_iter)
    if solution.duality_gap > settings.tol:
        message = f"The Hebbian rule stopped at a duality gap of {solution.duality_gap:.1e}. A smaller C will help."
        warn(message, ConvergenceWarning)
    alpha = solution.multipliers.toarray()
    support = np.flatnonzero(alpha.any(axis=1))
    biases = solution.prototypes.translated(-inputs.centre).biases + inputs.centre @ alpha
    return support, Prototypes(alpha[support].T, biases, solution.prototypes.classes).centred(), solution.duality_gap
