"""Duin's baselines: the nearest-neighbour rule on objects, whole or condensed."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state

from classifier.dissimilarities import Metric
from classifier.margins import Floats, Integers
from classifier.object_base import ObjectClassifier
from classifier.parameters import check_flag
from classifier.rollback import all_or_nothing


def condense(D: Floats, y: Integers, order: Integers) -> Integers:
    """Hart's rule: go through the objects, keeping each that those kept so far get wrong, until none is added."""
    kept = np.zeros(len(y), dtype=bool)
    nearest, least = np.full(len(y), -1), np.full(len(y), np.inf)
    growing = True
    while growing:
        growing = False
        for k in order:
            if not kept[k] and (nearest[k] < 0 or y[nearest[k]] != y[k]):
                kept[k] = growing = True
                # Ties go to the lowest index, as they will in `predict`.
                nearer = (D[:, k] < least) | ((D[:, k] == least) & (k < nearest))
                nearest[nearer], least[nearer] = k, D[nearer, k]
    return np.flatnonzero(kept)


class NearestObjectClassifier(ObjectClassifier):
    """The label of the nearest training object (the first, if several tie).

    See `ObjectClassifier` for `metric`, `similarity` and the attributes.

    Parameters
    ----------
    condensed : bool
        Keep only enough objects to classify the training set correctly. That usually costs test accuracy.
    random_state : int, RandomState or None
        Seeds the order in which condensing visits the objects.

    Examples
    --------
    >>> model = NearestObjectClassifier("euclidean", condensed=True).fit([[0], [1], [8], [9]], list("aabb"))
    >>> model.support_labels_.tolist(), model.predict([[2]]).tolist()
    (['a', 'b'], ['a'])
    """

    def __init__(
        self,
        metric: Metric = "precomputed",
        *,
        similarity: bool = False,
        condensed: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.metric = metric
        self.similarity = similarity
        self.condensed = condensed
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: Any, y: ArrayLike) -> Self:
        """Keep the training objects, or a condensed set of them."""
        check_flag("condensed", self.condensed)
        rng = check_random_state(self.random_state)
        objects, matrix, indices = self._training_set(X, y)
        kept: Integers = np.arange(len(indices))
        if self.condensed:
            kept = condense(self._remoteness(matrix), indices, rng.permutation(kept))
        self._keep(kept, objects, indices)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """The label of the nearest object that was kept."""
        nearest = self._remoteness(self._compared_with_support(X)).argmin(axis=1)
        return self.support_labels_[nearest]

    def _remoteness(self, matrix: Floats) -> Floats:
        return -matrix if self.similarity else matrix
