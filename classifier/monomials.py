"""Note 23: the rescaled monomials that make a linear classifier a polynomial one."""

from __future__ import annotations

from decimal import Decimal
from itertools import combinations_with_replacement
from math import comb
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.validation import check_is_fitted, validate_data

from classifier.errors import TooLargeError
from classifier.free_memory import free_bytes
from classifier.margins import Floats
from classifier.parameters import check_count
from classifier.precision import PrecisionScaler
from classifier.rollback import all_or_nothing

# The expansion, and the working copies that a code or a learner makes of it; the rank code makes most.
_COPIES = 8


class RescaledMonomials(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Every monomial of degree 1 to `degree`, each in units of its own precision (note 23).

    With the features rescaled as by `PrecisionScaler`, the monomial of exponents α is σᵅ·∏(xⱼ/(σⱼ/2))^αⱼ, where
    1/σᵅ = Σαⱼ/(σⱼ/2). Within the bounds it stays within ±σᵅ, and an error of one precision in every feature
    moves it by at most 1. The paper's further exponent αⱼ on σⱼ/2 in that sum is a slip, and is left out.

    An expansion that would leave no memory to learn from it raises `TooLargeError`, before it is built.

    Parameters
    ----------
    degree : int
    precision, bounds, correlation
        As in `PrecisionScaler`. A feature without range has no precision to offer: its monomials are 0. One that had
        extreme values in `fit` saturates at its bounds, since their powers would swamp all other samples.

    Attributes
    ----------
    scaler_ : PrecisionScaler
    half_ranges_ : array
        Each monomial's σᵅ.

    Examples
    --------
    >>> monomials = RescaledMonomials(2, precision=1, bounds=(-8, 8)).fit([[0, 0]])
    >>> monomials.get_feature_names_out().tolist(), monomials.transform([[8, -4]]).tolist()
    (['x0', 'x1', 'x0^2', 'x0 x1', 'x1^2'], [[8.0, -4.0, 4.0, -2.0, 1.0]])
    """

    def __init__(self, degree: int = 2, *, precision: Any = None, bounds: Any = None, correlation: Any = None) -> None:
        self.degree = degree
        self.precision = precision
        self.bounds = bounds
        self.correlation = correlation

    @all_or_nothing
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn the bounds, and each monomial's range."""
        degree = check_count("degree", self.degree)
        samples = validate_data(self, X, dtype=np.float64)
        check_expansion_fits(samples, degree)
        scaler = PrecisionScaler(self.precision, bounds=self.bounds, correlation=self.correlation)
        self.scaler_ = scaler.set_output(transform="default").fit(samples, y)
        self._products = PolynomialFeatures(degree, include_bias=False).set_output(transform="default").fit(samples)
        self.half_ranges_ = _half_ranges(self.scaler_.sigma_, degree)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """The monomials, by increasing degree."""
        check_is_fitted(self, "half_ranges_")
        samples = validate_data(self, X, dtype=np.float64, reset=False)
        check_expansion_fits(samples, self._products.degree)
        scaler, halves = self.scaler_, self.scaler_.sigma_ / 2
        if scaler.extreme_.any():
            samples = np.where(scaler.extreme_ > 0, samples.clip(scaler.low_, scaler.high_), samples)
        monomials = self._products.transform(scaler.transform(samples) / np.where(halves > 0, halves, np.inf))
        monomials *= self.half_ranges_
        return monomials

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Names such as 'x0 x1^2'."""
        names = super().get_feature_names_out(input_features)
        return self._products.get_feature_names_out(names)


def check_expansion_fits(X: Floats, degree: int) -> None:
    """Refuse an expansion that the free memory cannot hold, with its size."""
    n_samples, n_features = X.shape
    count = comb(n_features + degree, degree) - 1
    size, free = 8 * n_samples * count, free_bytes()
    if _COPIES * size > free:
        # Decimal, because these numbers can be too large for a float.
        shown = f"{count:,}" if count < 10**15 else f"{Decimal(count):.2e}"
        raise TooLargeError(
            f"Degree {degree} on {n_features:,} features gives {shown} monomials, or {Decimal(size) / 10**9:,.3g} GB "
            f"for {n_samples:,} samples. Learning may take {_COPIES} times that, and {free / 1e9:.3g} GB of "
            "memory is free. Use a lower degree, fewer features, or fewer samples at a time."
        )


def _half_ranges(sigma: Floats, degree: int) -> Floats:
    """σᵅ = 1/Σαⱼ/(σⱼ/2), in the order of scikit-learn's monomials."""
    with np.errstate(divide="ignore"):
        steps = (2 / sigma).tolist()
    sums = (sum(factors) for size in range(1, degree + 1) for factors in combinations_with_replacement(steps, size))
    return 1 / np.fromiter(sums, dtype=np.float64)
