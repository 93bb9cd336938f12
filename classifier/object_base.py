"""What the classifiers on objects share: from objects, or a precomputed matrix, to checked comparisons."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from classifier.dissimilarities import (
    METRICS,
    MOST_DEFINITE_OBJECTS,
    VECTOR_METRICS,
    Metric,
    as_objects,
    check_entries,
    check_object_count,
    checked_square,
    distance_matrix,
    warn_if_reversed,
)
from classifier.margins import Floats, Integers
from classifier.parameters import check_choice, check_flag


class ObjectClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that compares an object with some of its training objects, and with those alone.

    Parameters
    ----------
    metric : "precomputed", a name, or a function of two objects
        With "precomputed", X has a row for each object and a column for each training object. The names are
        "hamming" (arrays of one shape), "modified_hausdorff" (contours) and SciPy's for vectors, such as
        "euclidean". A function gets the object to classify first, and takes objects of any kind.
    similarity : bool
        Whether the matrix or function gives similarities, which are larger for nearer objects.

    Attributes
    ----------
    support_ : (nₛ,) array
        The positions of the support objects in the training set, ascending.
    support_objects_ : list, array or None
        The objects themselves; None for a precomputed matrix.
    support_labels_ : (nₛ,) array
    """

    metric: Metric
    similarity: bool

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.metric == "precomputed"
        tags.input_tags.positive_only = self.metric == "precomputed" and not self.similarity
        return tags

    def _training_set(self, X: Any, y: ArrayLike) -> tuple[Any, Floats, Integers]:
        """The objects, the matrix between them, and their class indices. Sets `classes_`."""
        self._check_metric()
        labels = column_or_1d(validate_data(self, y=y), warn=True)
        objects = self._validated(X, reset=True)
        check_classification_targets(labels)
        if len(labels) != len(objects):
            raise ValueError(f"X has {len(objects)} objects (rows), but y has {len(labels)} labels.")
        self._check_size(len(objects), len(np.unique(labels)))
        matrix = objects if self.metric == "precomputed" else distance_matrix(objects, metric=self.metric)
        matrix = checked_square(matrix, self.similarity)
        classes, indices = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"There is only one class in y, {classes.tolist()[0]!r}, and so nothing to tell apart.")
        warn_if_reversed(matrix, indices, self.similarity)
        self.classes_ = classes
        return objects, matrix, indices

    def _check_size(self, objects: int, classes: int) -> None:
        check_object_count(objects, MOST_DEFINITE_OBJECTS)

    def _keep(self, support: Integers, objects: Any, y: Integers) -> None:
        self.support_ = support
        self.support_labels_ = self.classes_[y[support]]
        self.support_objects_: Any = None
        if self.metric != "precomputed":
            is_array = isinstance(objects, np.ndarray)
            self.support_objects_ = objects[support] if is_array else [objects[index] for index in support]

    def _compared_with_support(self, X: Any) -> Floats:
        check_is_fitted(self, "support_")
        objects = self._validated(X, reset=False)
        if self.metric == "precomputed":
            check_entries(objects, self.similarity)
            return objects[:, self.support_]
        matrix = distance_matrix(objects, self.support_objects_, metric=self.metric)
        check_entries(matrix, self.similarity)
        return matrix

    def _check_metric(self) -> None:
        if not callable(self.metric):
            check_choice("metric", self.metric, ("precomputed", *METRICS))
        check_flag("similarity", self.similarity)
        if self.similarity and self.metric in METRICS:
            raise ValueError(f"similarity must be False for the metric {self.metric!r}, which is a distance.")

    def _validated(self, X: Any, reset: bool) -> Any:
        if self.metric == "precomputed":
            try:
                return validate_data(self, X, dtype=np.float64, ensure_all_finite=not reset, reset=reset)
            except ValueError as error:
                raise ValueError(
                    f"{error}\nWith metric='precomputed', X is a matrix of numbers whose shape is (objects, training "
                    "objects). For other input, pass a metric."
                ) from None
        if self.metric in VECTOR_METRICS:
            return validate_data(self, X, dtype=np.float64, reset=reset)
        if hasattr(X, "columns"):
            validate_data(self, X, skip_check_array=True, reset=reset)
        return as_objects(X)
