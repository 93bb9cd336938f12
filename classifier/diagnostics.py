"""Measures of a classifier's complexity: geometric margins, Guermeur's Yg (eq. 4) and the VC bound (eqs. 10, 14)."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, inf
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from sklearn.utils import check_array, check_consistent_length

from classifier.base import PrototypeClassifier
from classifier.margins import Floats
from classifier.metric import Metric
from classifier.qp_solver import solve_quadratic

_POINTS_ADDED_PER_ROUND = 60


@dataclass(frozen=True)
class Capacity:
    """What a fitted classifier's complexity is on its calibration set."""

    radius: float  # D
    margin: float  # ρ; 0 when a sample is misclassified
    radius_margin_ratio: float  # D²/ρ²
    yg: float
    vc_bound: int


def enclosing_radius(X: ArrayLike) -> float:
    """D, the radius of the smallest ball that contains every row of X."""
    points = check_array(X, dtype=np.float64)
    points = points - points.mean(axis=0)
    size = float(np.linalg.norm(points, axis=1).max())
    if size == 0:
        return 0.0
    points /= size
    core, squared_radius = np.empty(0, dtype=np.intp), 0.0
    squared = np.square(points).sum(axis=1)
    while squared.max() > squared_radius * (1 + 1e-8):
        wider = np.union1d(core, np.argsort(squared)[-_POINTS_ADDED_PER_ROUND:])
        if len(wider) == len(core):
            break
        # The centre is the mixture of points with the largest variance.
        core, gram = wider, points[wider] @ points[wider].T
        simplex = sp.vstack([np.ones((1, len(core))), -sp.eye_array(len(core))])
        result = solve_quadratic(2 * gram, -gram.diagonal(), simplex, np.eye(1, len(core) + 1)[0], equalities=1)
        squared_radius = -result.obj_val
        squared = np.square(points - np.asarray(result.x) @ points[core]).sum(axis=1)
    return size * float(np.sqrt(squared_radius))


def geometric_margins(
    model: PrototypeClassifier, X: ArrayLike, y: ArrayLike | None = None, *, metric: Any = None
) -> Floats:
    """Each sample's least distance to a frontier between its best own prototype and a rival (note 22).

    It is negative for a mistake. Without `y`, a sample's own class is the predicted one. Distances are in the
    `metric` Λ, by default Euclidean. With several prototypes a class, the label may change only farther away.

    >>> from classifier import NearestNeighbourClassifier
    >>> geometric_margins(NearestNeighbourClassifier().fit([[0], [4]], [0, 1]), [[-1], [3]], [0, 0]).tolist()
    [3.0, -1.0]
    """
    if not isinstance(model, PrototypeClassifier):
        raise ValueError(f"model must be a fitted learner from classifier, got a {type(model).__name__}.")
    proximities, prototypes = model.proximities(X), model.prototypes_
    check_consistent_length(proximities, y)
    own = proximities.argmax(axis=1) if y is None else prototypes.best_own(proximities, model.class_indices(y))
    leads = prototypes.leads(proximities, own)
    weights = Metric(metric, model.n_features_in_).dual(prototypes.weights)
    used, position = np.unique(own, return_inverse=True)
    # Equal weights have no frontier: one prototype leads everywhere, or they tie everywhere.
    with np.errstate(divide="ignore"):
        return np.divide(leads, cdist(weights[used], weights)[position], out=leads, where=leads != 0).min(axis=1)


def geometric_margin(model: PrototypeClassifier, X: ArrayLike, y: ArrayLike) -> float:
    """ρ, the least of the `geometric_margins`; 0 when a sample is misclassified."""
    return max(0.0, float(geometric_margins(model, X, y).min()))


def guermeur_criterion(model: PrototypeClassifier, radius: float) -> float:
    """Yg = D²·N²(N − 1)/2·Σ‖aₕ‖² (eq. 4). It presumes weights scaled to a margin of 1."""
    count = len(model.biases_)
    return radius**2 * count**2 * (count - 1) / 2 * model.criterion_


def unit_margin_yg(model: PrototypeClassifier, X: ArrayLike, y: ArrayLike) -> float:
    """Yg with the weights rescaled to a least margin of 1, as eq. 5 demands; ∞ if a sample is misclassified.

    Models can be compared by it, whereas a soft margin lowers the plain Yg just by shrinking its weights.
    """
    least = float(model.margins(X, y).min())
    return guermeur_criterion(model, enclosing_radius(X) / least) if least > 0 else inf


def vc_bound(radius_margin_ratio: float, n_features: int) -> int:
    """min(⌈D²/ρ²⌉, n) + 1 (eq. 10). It is a theorem only for two classes and one frontier."""
    # A ratio that is a whole number but for the solver's rounding must not count as the next one.
    return ceil(min(radius_margin_ratio * (1 - 1e-7), n_features)) + 1


def nominal_vc_bound(sigma: float, n_features: int) -> int:
    """Eq. 10 with D²/ρ² = σ²/4 (eq. 14), which presumes a margin that quantisation does not give."""
    return vc_bound(sigma**2 / 4, n_features)


def measure_capacity(model: PrototypeClassifier, X: ArrayLike, y: ArrayLike, radius: float | None = None) -> Capacity:
    """Yg and the measured VC bound of a fitted model. Pass `radius` if D is already known.

    >>> from classifier import ExactClassifier
    >>> X, y = [[-3], [-1], [1], [3]], [0, 0, 1, 1]
    >>> round(measure_capacity(ExactClassifier().fit(X, y), X, y).radius_margin_ratio, 5)
    9.0
    """
    radius = enclosing_radius(X) if radius is None else radius
    margin = geometric_margin(model, X, y)
    ratio = (radius / margin) ** 2 if margin > 0 else inf
    return Capacity(radius, margin, ratio, guermeur_criterion(model, radius), vc_bound(ratio, model.n_features_in_))
