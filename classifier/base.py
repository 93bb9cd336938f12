"""What every prototype classifier shares: validation, proximities and the arg-max of eq. 1."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from classifier.calibration import CalibrationSet
from classifier.margins import Floats, Integers, Prototypes, Samples
from classifier.probabilities import decision_values
from classifier.rollback import all_or_nothing


def check_several_classes(labels: NDArray[Any]) -> None:
    if len(labels) and (labels == labels[0]).all():
        raise ValueError(f"y has one class ({labels[:1].tolist()[0]!r}); a classifier needs at least two.")


def checked_weights(sample_weight: Any, count: int) -> Floats:
    if sample_weight is None:
        return np.ones(count)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight")
    if weights.shape != (count,) or weights.min() < 0:
        raise ValueError(f"sample_weight must hold one number of at least 0 for each of {count} samples.")
    return weights


def checked_groups(groups: Any, count: int) -> NDArray[np.str_] | None:
    if groups is None:
        return None
    names = np.asarray(groups, dtype=object)
    if names.shape != (count,) or pd.isna(names).any():
        raise ValueError(f"groups must name one group for each of {count} samples.")
    return names.astype(str)


def canonical(X: Any) -> Samples:
    """Dense samples as they are; sparse ones as a CSR array of their own, sorted and without stored zeros."""
    if not sp.issparse(X):
        return X
    X = sp.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    return X


class PrototypeClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that gives a sample the label of its largest proximity aₕ·x − bₕ.

    Attributes
    ----------
    weights_ : (N, n) array
        The aₕ, centred (eq. 12) and sorted by class.
    biases_ : (N,) array
        The bₕ, centred.
    prototype_labels_ : (N,) array
    criterion_ : float
        Σ‖aₕ‖².
    prototypes_ : Prototypes
        The same, as one object with the geometry of eq. 5.
    """

    # The types that X may keep; others become the first.
    _dtypes: tuple[type, ...] = (np.float64,)

    prototypes_: Prototypes
    classes_: NDArray[Any]

    @abstractmethod
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the prototypes from a calibration set."""

    @property
    def weights_(self) -> Floats:
        return self.prototypes_.weights

    @property
    def biases_(self) -> Floats:
        return self.prototypes_.biases

    @property
    def prototype_labels_(self) -> NDArray[Any]:
        return self.classes_[self.prototypes_.classes]

    @property
    def criterion_(self) -> float:
        return self.prototypes_.criterion

    def proximities(self, X: ArrayLike) -> Floats:
        """X·weights_ᵀ − biases_, one column a prototype."""
        samples = self._validated(X)
        return self.prototypes_.proximities(samples)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each class's best proximity; with two classes, the second's minus the first's."""
        return decision_values(self._class_proximities(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label of the largest proximity (eq. 1)."""
        best = self._class_proximities(X).argmax(axis=1)
        return self.classes_[best]

    def margins(self, X: ArrayLike, y: ArrayLike) -> Floats:
        """Each sample's best own proximity minus its best rival's; negative for a mistake."""
        samples = self._validated(X)
        return self.prototypes_.margins(samples, self.class_indices(y))

    def class_indices(self, y: ArrayLike) -> Integers:
        """The position of each label in `classes_`."""
        labels = np.asarray(y).ravel()
        unknown = labels[~np.isin(labels, self.classes_)]
        if len(unknown):
            raise ValueError(f"The label {unknown.tolist()[0]!r} was not among those seen in fit.")
        return np.searchsorted(self.classes_, labels)

    def _calibration_set(
        self, X: ArrayLike, y: ArrayLike, sample_weight: Any, reset: bool, groups: Any = None
    ) -> CalibrationSet:
        """A checked copy, safe from what the caller does to its arrays later."""
        samples, labels = validate_data(self, X, y, reset=reset, order="C", copy=True, **self._array_options())
        check_classification_targets(labels)
        weights, groups = checked_weights(sample_weight, len(labels)), checked_groups(groups, len(labels))
        return CalibrationSet(canonical(samples), labels.copy(), weights, groups)

    def _validated(self, X: ArrayLike) -> Samples:
        check_is_fitted(self, "prototypes_")
        return validate_data(self, X, reset=False, **self._array_options())

    def _array_options(self) -> dict[str, Any]:
        return {"dtype": self._dtypes, "accept_sparse": "csr" if get_tags(self).input_tags.sparse else False}

    def _class_proximities(self, X: ArrayLike) -> Floats:
        samples = self._validated(X)
        return self.prototypes_.by_class(samples, len(self.classes_))


class DirectClassifier(PrototypeClassifier):
    """A classifier whose prototypes follow from the calibration set at once, without optimisation."""

    @abstractmethod
    def _learn(self, X: Samples, y: Integers) -> Prototypes:
        """Prototypes sorted by class, from valid samples and class indices."""

    @all_or_nothing
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn the prototypes from a calibration set."""
        calibration = self._calibration_set(X, y, None, reset=True)
        check_several_classes(calibration.labels)
        classes, indices = np.unique(calibration.labels, return_inverse=True)
        self.prototypes_ = self._learn(calibration.X, indices).centred()
        self.classes_ = classes
        return self
