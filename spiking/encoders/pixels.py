"""Images as rows of pixels."""

from __future__ import annotations

from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from classifier.arrays import Floats
from classifier.validation import all_or_nothing


class PixelEncoder(TransformerMixin, BaseEstimator):
    """One input neuron per pixel and colour, for images of the one size that `fit` saw."""

    @all_or_nothing
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        self.shape_ = np.shape(X)[1:]
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "shape_")
        images = np.asarray(X, dtype=np.float64)
        if images.shape[1:] not in (self.shape_, (prod(self.shape_),)):
            raise ValueError(f"The images have the shape {images.shape[1:]}, but the model learnt from {self.shape_}.")
        return images.reshape(len(images), -1)
