"""Training a `SpikingClassifier`'s learner on what the spikes carry, and calibrating the layer that it yields."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import _safe_indexing, column_or_1d, get_tags, indexable

from classifier.arrays import Samples, canonical, sampled_rows
from classifier.base import CalibrationSet
from classifier.exceptions import warn
from classifier.prototypes import Prototypes, fitted_temperature
from classifier.svm.estimators import MarginClassifier
from classifier.validation import check_memory, checked_weights
from spiking.brian.plasticity import LearningTrial, fit_in_network
from spiking.codes import SpikeCode
from spiking.network.closed_form import heard_values
from spiking.network.neurons import best_lif_threshold
from spiking.network.spec import rounded_weights
from spiking.network.spikes import fired
from spiking.race import Race
from spiking.settings import training_conditions
from spiking.spike_bins import Bins

if TYPE_CHECKING:
    from spiking.model import SpikingClassifier

_MOST_OUTSIDE = 0.25


def training_values(model: SpikingClassifier, code: SpikeCode, samples: Samples, batch: int = 1) -> Samples:
    """What the learner is given for these samples. Each batch, from 1 on, has its own noise."""
    if model.train_on == "unquantised":
        return code.unquantised(samples)
    return _heard(model, code, code.encode(samples, batch), batch)


def fit_options(learner: Any, sample_weight: Any, groups: Any) -> dict[str, Any]:
    """What the learner's `fit` takes beside the samples. The other learners split nothing, and so need no groups."""
    if isinstance(learner, MarginClassifier):
        return {"sample_weight": sample_weight, "groups": groups}
    if sample_weight is not None:
        raise ValueError(f"{type(learner).__name__} takes sample_weight in fit only.")
    return {}


def without_faulty_rows(code: SpikeCode, samples: Samples, y: ArrayLike, sample_weight: Any = None) -> Any:
    """The weights of the samples that `code` was fitted to, with 0 for its `faulty_rows`."""
    if not len(faulty := code.faulty_rows(samples, y)):
        return sample_weight
    weights = checked_weights(sample_weight, len(np.ravel(y)))
    weights[faulty] = 0
    return weights


def repeated(learner: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any]:
    """For a learner that has no loss to weigh: each sample, as many times as its weight says."""
    X, y = indexable(X, column_or_1d(y))
    counts = checked_weights(sample_weight, len(y))
    if (counts % 1).any() or get_tags(learner).input_tags.pairwise:
        raise ValueError(
            f"{type(learner).__name__} has no loss to weigh, so sample_weight can only repeat samples: "
            "it must hold whole numbers, and X must not be a precomputed matrix. HebbianClassifier and "
            "ExactClassifier take any weights."
        )
    if not counts.any():
        raise ValueError("Every sample has a weight of zero.")
    check_memory(counts.sum() * getattr(X, "size", len(y)) / len(y), f"Repeating the samples {counts.sum():,.0f} times")
    rows = np.repeat(np.arange(len(y)), counts.astype(np.intp))
    return _safe_indexing(X, rows), y[rows]


def train(
    model: SpikingClassifier, code: SpikeCode, learner: Any, bins: Bins, y: ArrayLike, **options: Any
) -> tuple[Samples, LearningTrial | None]:
    """Fit the learner to inputs that are meant to fire in `bins`. Returns its values, and a trial in the network."""
    values = _heard(model, code, bins, 1)
    if not model.learn_in_network:
        learner.fit(values, y, **options)
        return values, None
    conditions, substeps = training_conditions(model, code), 1
    if conditions.disturbs_spikes:
        bins, substeps = fired(conditions, bins, 1).bins(sp.issparse(bins)), conditions.substeps
    return values, fit_in_network(learner, code, bins, y, values=values, substeps=substeps, **options)


def calibrated_race(
    model: SpikingClassifier, code: SpikeCode, prototypes: Prototypes, values: Samples, steps: float
) -> Race:
    """With `weight_bits` in training, each bias takes up the mean error that rounding leaves on the training set."""
    if bits := training_conditions(model, code).noise.weight_bits:
        weights = rounded_weights(prototypes.weights, bits)
        errors = (weights - prototypes.weights) @ values.mean(axis=0)
        prototypes = Prototypes(weights, prototypes.biases + errors, prototypes.classes)
    return Race.calibrated(prototypes, values, steps)


def temperature(model: SpikingClassifier, values: Samples, y: ArrayLike) -> float | None:
    """The learner's own, or else that of its training values."""
    if isinstance(model.learner_, MarginClassifier):
        return model.learner_.temperature_
    labels, prototypes = np.asarray(y).ravel(), model.race_.prototypes
    rows, present = sampled_rows(len(labels)), np.unique(prototypes.classes)
    scores = prototypes.by_class(values[rows])
    return fitted_temperature(
        scores[:, present], np.searchsorted(model.classes_[present], labels[rows]), np.ones(len(rows))
    )


def lif_threshold(model: SpikingClassifier, bins: Bins, y: ArrayLike, sample_weight: Any) -> float:
    """The best threshold for a fitted model's training set."""
    labels = np.asarray(y).ravel()
    weights = checked_weights(sample_weight, len(labels))
    if isinstance(model.learner_, MarginClassifier):
        weights = model.learner_.weights_of(CalibrationSet(None, labels, weights))
    known = np.flatnonzero(weights)
    classes = np.searchsorted(model.classes_, labels[known])
    return best_lif_threshold(
        training_conditions(model, model.code_), model.race_, bins[known], classes, weights[known]
    )


def _heard(model: SpikingClassifier, code: SpikeCode, bins: Bins, batch: int) -> Samples:
    conditions = training_conditions(model, code)
    if not conditions.changes_values:
        return code.carried(bins)
    values = heard_values(conditions, fired(conditions, bins, batch))
    return canonical(values) if sp.issparse(bins) else values.toarray()


def with_new_bounds(model: SpikingClassifier, y: Any = None, sample_weight: Any = None) -> tuple[SpikeCode, Any]:
    """The code and the learner for `inputs_`, which has lost rows, or gained a batch y that is yet to be learnt.

    If that moves the bounds, these are a new code and a copy of the learner with its samples coded anew.
    """
    inputs: Samples = model.inputs_
    known = model.learner_.calibration_
    weights = np.append(known.weights, checked_weights(sample_weight, inputs.shape[0] - len(known)))
    code = clone(model.code_).fit(inputs, known.labels if y is None else np.append(known.labels, y), weights)
    if np.array_equal([code.low_, code.high_], [model.code_.low_, model.code_.high_]):
        return model.code_, model.learner_
    learner = copy(model.learner_)
    learner.calibration_ = replace(known, X=canonical(training_values(model, code, inputs[: len(known)])))
    if hasattr(model.code_, "feature_names_in_"):
        code.feature_names_in_ = model.code_.feature_names_in_
    return code, learner


def warn_if_outside_bounds(code: SpikeCode, samples: Samples) -> None:
    """A model file of format 1 has only what the spikes carried, so its bounds cannot follow later samples."""
    if code.bounds is None and code.saturated_share(samples) > _MOST_OUTSIDE:
        warn("Many of these values are outside the bounds of this saved model, and saturate. Fit it again.")
