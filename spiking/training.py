"""Training a `SpikingClassifier`'s learner on what the spikes carry, and calibrating the layer that it yields."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from classifier.base import canonical
from classifier.errors import warn
from classifier.margins import Prototypes, Samples
from spiking.codes import SpikeCode
from spiking.nonideal.closed_form import heard_values
from spiking.nonideal.inputs import fired
from spiking.nonideal.layer import rounded_weights
from spiking.nonideal.lif_threshold import best_lif_threshold
from spiking.plastic_circuit import LearningTrial
from spiking.plasticity import fit_in_network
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


def train(
    model: SpikingClassifier, code: SpikeCode, learner: Any, bins: Bins, y: ArrayLike
) -> tuple[Samples, LearningTrial | None]:
    """Fit the learner to inputs that are meant to fire in `bins`. Returns its values, and a trial in the network."""
    values = _heard(model, code, bins, 1)
    if not model.learn_in_network:
        learner.fit(values, y)
        return values, None
    conditions, substeps = training_conditions(model, code), 1
    if conditions.disturbs_spikes:
        bins, substeps = fired(conditions, bins, 1).bins(sp.issparse(bins)), conditions.substeps
    return values, fit_in_network(learner, code, bins, y, values=values, substeps=substeps)


def calibrated_race(
    model: SpikingClassifier, code: SpikeCode, prototypes: Prototypes, values: Samples, steps: float
) -> Race:
    """With `weight_bits` in training, each bias takes up the mean error that rounding leaves on the training set."""
    if bits := training_conditions(model, code).noise.weight_bits:
        weights = rounded_weights(prototypes.weights, bits)
        errors = (weights - prototypes.weights) @ values.mean(axis=0)
        prototypes = Prototypes(weights, prototypes.biases + errors, prototypes.classes)
    return Race.calibrated(prototypes, values, steps)


def lif_threshold(model: SpikingClassifier, bins: Bins, y: ArrayLike) -> float:
    """The best threshold for a fitted model's training set."""
    labels = np.asarray(y).ravel()
    known = np.flatnonzero(np.isin(labels, model.classes_))  # a class of weight 0 is not learnt
    classes = np.searchsorted(model.classes_, labels[known])
    return best_lif_threshold(training_conditions(model, model.code_), model.race_, bins[known], classes)


def _heard(model: SpikingClassifier, code: SpikeCode, bins: Bins, batch: int) -> Samples:
    conditions = training_conditions(model, code)
    if not conditions.changes_values:
        return code.carried(bins)
    values = heard_values(conditions, fired(conditions, bins, batch))
    return canonical(values) if sp.issparse(bins) else values.toarray()


def warn_if_outside_bounds(code: SpikeCode, samples: Samples) -> None:
    """Bounds that were learnt from a first, small batch may not hold the later ones."""
    if code.bounds is not None:
        return
    stored = sp.coo_array(samples) if sp.issparse(samples) else None
    values, columns = (np.asarray(samples), slice(None)) if stored is None else (stored.data, stored.col)
    if values.size and np.mean((values < code.low_[columns]) | (values > code.high_[columns])) > _MOST_OUTSIDE:
        warn(
            "Many of these values are outside the bounds that the code learnt from its first samples, and saturate. "
            "Start again, and give the code bounds=(low, high)."
        )
