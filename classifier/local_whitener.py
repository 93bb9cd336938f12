"""A precision that is measured, not given: how far neighbouring samples of one class lie apart."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from classifier.limits import check_memory
from classifier.margins import Floats
from classifier.parameters import check_count
from classifier.rollback import all_or_nothing

# A direction in which neighbours never differ must not be stretched without bound.
_RIDGE = 1e-3


class LocalWhitener(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Make the differences between neighbours of one class uncorrelated and of one size (note 28).

    The output is centred, with a mean squared length of 1, which suits a polynomial expansion and a C near 1.
    Before neighbours are found, a feature whose range is less than half the widest is stretched to match it.

    Parameters
    ----------
    n_neighbours : int

    Attributes
    ----------
    mean_ : (n,) array
    mixing_ : (n, n) array
        The output is (x − mean_) @ mixing_, so the metric Λ of appendix A is mixing_ @ mixing_.T.
    """

    def __init__(self, n_neighbours: int = 5) -> None:
        self.n_neighbours = n_neighbours

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Measure the covariance of the differences between each sample and its nearest of the same class."""
        wanted = check_count("n_neighbours", self.n_neighbours)
        samples, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        width = samples.shape[1]
        check_memory(4 * width**2, f"Whitening {width:,} features")
        scatter, ranges = np.zeros((width, width)), np.ptp(samples, axis=0)
        stretch = np.divide(ranges.max(), ranges, out=np.ones(width), where=(ranges > 0) & (ranges < ranges.max() / 2))
        for members in (samples[labels == label] * stretch for label in np.unique(labels)):
            if len(members) > 1:
                search = NearestNeighbors(n_neighbors=min(wanted, len(members) - 1)).fit(members)
                for neighbours in search.kneighbors(return_distance=False).T:
                    differences = members[neighbours] - members
                    scatter += differences.T @ differences
        variances, axes = np.linalg.eigh(scatter)
        mixing = axes / np.sqrt(np.maximum(variances, _RIDGE * variances.mean() or 1.0)) @ axes.T * stretch[:, None]
        self.mean_ = samples.mean(axis=0)
        self.mixing_ = mixing / (np.sqrt((samples @ mixing).var(axis=0).sum()) or 1.0)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "mixing_")
        return (validate_data(self, X, dtype=np.float64, reset=False) - self.mean_) @ self.mixing_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
