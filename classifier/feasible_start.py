"""Classifiers that meet every margin, for the (κ, ν) rule to start from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from classifier.assignment import Problem, first_assignment
from classifier.baselines import least_squared_distance_across_classes, nearest_neighbour_prototypes
from classifier.margins import Floats, Integers, Prototypes
from classifier.substrate import SubstrateMaker
from classifier.training import HebbianTraining

_EPOCHS_TO_SEPARATE = 200_000
_ROUNDING = 1e-9


class Imprint(NamedTuple):
    """Prototypes as Hebbian sums aₕ = Σₖαₕₖxₖ over the centred samples. Rows are neurons."""

    alpha: Floats
    biases: Floats
    classes: Integers


def nearest_start(X: Floats, y: Integers) -> Imprint:
    """One prototype a sample (eq. 11)."""
    found, scale = nearest_neighbour_prototypes(X, y)
    return Imprint(2 / scale * (np.eye(len(y))[np.argsort(y, kind="stable")] - 1 / len(y)), found.biases, found.classes)


def class_start(
    problem: Problem, centre: Floats, rng: np.random.Generator, substrate: SubstrateMaker | None
) -> Imprint:
    """One prototype a class: the first state of the convergent rule that makes no mistake."""
    rounds = HebbianTraining(problem, rng, substrate).rounds(first_assignment(problem, 1, None), None)
    while (solution := next(rounds)).iterations < _EPOCHS_TO_SEPARATE:
        if solution.margins.min() > 1 - _ROUNDING:
            alpha, found = solution.multipliers.toarray().T, solution.prototypes.translated(-centre).centred()
            # That rule centres the samples on their mean, which centring its multipliers does for any centre.
            return Imprint(alpha - alpha.mean(axis=1, keepdims=True), found.biases, found.classes)
    raise ValueError(
        "No start with one prototype a class was found: the classes are barely separable. "
        "Put the features on one scale, or use start='nearest'."
    )


def repaired(former: Prototypes, X: Floats, y: Integers) -> Prototypes:
    """`former`, with a prototype for each sample that lacks its margin and for each sample that those take.

    Each new prototype is the tangent, at its sample, to the best former proximity plus 1 plus a paraboloid. It
    leads the former ones there by at least 1, and the other new ones by the paraboloid's curvature times a squared
    distance, as in the nearest-neighbour classifier.
    """
    added = former.margins(X, y) < 1 - _ROUNDING
    if not added.any():
        return former
    beneath, apex = former.take(former.proximities(X).argmax(axis=1)), X[added].mean(axis=0)
    while True:
        points, base = X[added], beneath.take(np.flatnonzero(added))
        # Twice what the new prototypes need among themselves, so that each also serves its neighbours.
        curvature = 2 / least_squared_distance_across_classes(points, y[added]) if len(set(y[added])) > 1 else 0.0
        weights = np.vstack([former.weights, base.weights + 2 * curvature * (points - apex)])
        lift = 1 + curvature * (apex @ apex - np.square(points).sum(axis=1))
        classes = np.append(former.classes, y[added])
        whole = Prototypes(weights, np.append(former.biases, base.biases - lift), classes)
        taken = ~added & (whole.margins(X, y) < 1 - _ROUNDING)
        if not taken.any():
            return whole.take(np.argsort(classes, kind="stable"))
        # The nearest first: each one restored may give others their margin back.
        distances = np.where(taken, np.square(X - apex).sum(axis=1), np.inf)
        added[np.argsort(distances)[: 1 + taken.sum() // 16]] = True
