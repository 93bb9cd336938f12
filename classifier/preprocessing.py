"""Appendix B: features with bounds and a finite precision."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from classifier.margins import Floats
from classifier.metric import check_positive_definite
from classifier.ranges import Ranges, feature_ranges
from classifier.rollback import all_or_nothing
from classifier.vectors import check_bounds, check_vector

# Steps in a feature's range when its precision is not given: the σ of a spike code with its default times.
_DEFAULT_SIGMA = 16


class PrecisionScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Centre each feature between its bounds and measure it in units of its precision (appendix B).

    The map is affine: a sample outside the bounds is not clipped.

    Parameters
    ----------
    precision : float, (n,) array or None
        The uncertainty of each feature, in its own unit; by default a sixteenth of its range.
    bounds : (low, high) or None
        For all features or for each, and the calibration set must respect them; by default its own range, without
        extreme values that would squeeze the others together.
    correlation : (n, n) array or None
        The correlations of the features' errors (note 28). The output is then decorrelated, by the symmetric
        inverse square root, so that Euclidean distances in it are Mahalanobis distances in the input.

    Attributes
    ----------
    low_, high_, precision_ : (n,) arrays
    extreme_ : (n,) array
        For each feature, the number of calibration values that the learnt bounds leave out.
    sigma_ : (n,) array
        Each output's range in steps of its precision: within the bounds, it stays within ±σ/2.
    radius_ : float
        The D of eq. 13, which no output within the bounds exceeds in length.

    Examples
    --------
    >>> scaler = PrecisionScaler(precision=[1, 5], bounds=(0, 100)).fit([[10, 10]])
    >>> scaler.transform([[60, 100]]).tolist(), scaler.sigma_.tolist()
    ([[10.0, 10.0]], [100.0, 20.0])
    """

    def __init__(self, precision: Any = None, *, bounds: Any = None, correlation: Any = None) -> None:
        self.precision = precision
        self.bounds = bounds
        self.correlation = correlation

    @all_or_nothing
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Check the settings, and learn those that are not given."""
        samples = validate_data(self, X, dtype=np.float64)
        low, high, self.extreme_ = _bounds_around(samples, y, self.bounds)
        precision = _precisions(self.precision, high - low)
        mixing = None if self.correlation is None else _decorrelation(self.correlation, len(low))
        steps = (high - low) / precision
        self.low_, self.high_, self.precision_, self._mixing = low, high, precision, mixing
        self.sigma_ = steps if mixing is None else steps @ np.abs(mixing)
        self.radius_ = float(np.linalg.norm(self.sigma_)) / 2
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The centred values, whose errors are uncorrelated and of size 1."""
        check_is_fitted(self, "sigma_")
        samples = validate_data(self, X, dtype=np.float64, reset=False)
        rescaled = (samples - (self.low_ + self.high_) / 2) / self.precision_
        return rescaled if self._mixing is None else rescaled @ self._mixing


def _bounds_around(X: Floats, y: Any, bounds: Any) -> Ranges:
    if bounds is None:
        return feature_ranges(X, y)
    low, high = check_bounds(bounds, X.shape[1])
    # Data scaled to the bounds, perhaps in single precision, may pass them by a rounding error.
    slack = 1e-6 * (high - low)
    outside = np.maximum(low - X, X - high) > slack
    if outside.any():
        row, column = np.unravel_index(outside.argmax(), X.shape)
        raise ValueError(
            f"Feature {column} is {X[row, column]:g} in row {row}, counted from 0, which is outside its bounds "
            f"({low[column]:g}, {high[column]:g})."
        )
    return Ranges(low, high, np.zeros(len(low), dtype=np.intp))


def _precisions(precision: Any, ranges: Floats) -> Floats:
    if precision is None:
        return np.where(ranges > 0, ranges / _DEFAULT_SIGMA, 1.0)
    precisions = check_vector("precision", precision, len(ranges), "features")
    if precisions.min() <= 0:
        raise ValueError(f"precision must be above 0, got {precision!r}.")
    return precisions


def _decorrelation(correlation: Any, n_features: int) -> Floats:
    matrix = check_positive_definite("correlation", correlation, n_features)
    if not np.allclose(matrix.diagonal(), 1):
        raise ValueError(
            "correlation must have ones on its diagonal. For a covariance, pass the square roots of its "
            "diagonal as precision, and divide it by their outer product."
        )
    variances, axes = np.linalg.eigh(matrix)
    return axes / np.sqrt(variances) @ axes.T
