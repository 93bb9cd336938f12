"""A fitted `SpikingClassifier`'s trials, in the ideal network or in the one that its settings describe."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from brian2 import Network
from numpy.typing import NDArray
from sklearn.utils import indexable

from classifier.arrays import Floats, Samples
from classifier.prototypes import NEVER_WINS
from spiking.batches import in_threads
from spiking.brian.circuit import Circuit, steps_in_trial
from spiking.brian.runtime import code_object_class
from spiking.network.closed_form import potentials_at_the_end
from spiking.network.engine import chunks_of_trials, run_races
from spiking.network.spec import Layer
from spiking.nonideal import engines as nonideal
from spiking.plotting.raster import TRIALS_IN_A_RASTER
from spiking.settings import testing_conditions
from spiking.simulation import Simulation
from spiking.spike_bins import Bins

if TYPE_CHECKING:
    from spiking.model import SpikingClassifier

_LEAST_LEAD = 1e-6


def simulate(model: SpikingClassifier, bins: Bins, potentials: bool | None) -> Simulation:
    if potentials is None:
        potentials = bins.shape[0] <= TRIALS_IN_A_RASTER
    labels = model.learner_.prototype_labels_
    if not model.is_ideal:
        return nonideal.simulate(model.engine, _layer(model), labels, bins, potentials)
    (outcome,) = run_races(model.engine, model.code_, [model.race_], bins, [model.readout], potentials)
    return Simulation(model.code_, model.race_, model.readout, labels, bins, outcome)


def predict(model: SpikingClassifier, samples: Samples) -> NDArray[Any]:
    """The ideal network keeps only the labels of each chunk, so its memory does not grow with the samples."""
    (samples,) = indexable(samples)

    def labels(rows: slice) -> NDArray[Any]:
        return simulate(model, model.code_.encode(samples[rows]), False).labels

    if not model.is_ideal:
        return labels(slice(None))
    chunks = chunks_of_trials(model.engine, model.code_, [model.race_], samples)
    if model.engine == "brian2":
        return np.concatenate(list(map(labels, chunks)))
    with in_threads(labels, chunks) as parts:
        return np.concatenate(list(parts))


def class_scores(model: SpikingClassifier, bins: Bins) -> Floats:
    """Each class's highest potential, as far as the read-out tells them apart. The largest is the class that wins."""
    race, count = model.race_, len(model.classes_)
    if model.is_ideal:
        chunks = chunks_of_trials("analytic", model.code_, [race], bins)
        scores = np.vstack([race.prototypes.by_class(model.code_.carried(bins[rows]), count) for rows in chunks])
        return _as_read_out(model, scores)

    layer = _layer(model)
    stepped = bool(layer.conditions.without_closed_form)
    labels = model.learner_.prototype_labels_
    trials = nonideal.simulate(model.engine if stepped else "analytic", layer, labels, bins, stepped)
    if stepped:
        potentials = np.array([trials.potentials_until_inhibition(trial)[1][-1] for trial in range(len(trials))])
    else:
        potentials = potentials_at_the_end(layer, trials.inputs)
    potentials[:, ~layer.alive] = NEVER_WINS
    scores = _as_read_out(model, race.prototypes.best_of_each_class(potentials, count))
    # Of several neurons that reach the threshold within one step, the first wins.
    winners = race.prototypes.classes[trials.winners]
    late = np.flatnonzero(scores.argmax(axis=1) != winners)
    scores[late, winners[late]] = scores[late].max(axis=1) + _LEAST_LEAD * race.threshold
    scores[trials.undecided] = 0
    return scores


def _as_read_out(model: SpikingClassifier, scores: Floats) -> Floats:
    """A read-out that is limited to τ knows only the bin in which each neuron would fire."""
    race = model.race_
    if model.readout != "tau":
        return scores
    return race.firing_level - race.slope * np.floor(np.maximum(race.firing_level - scores, 0) / race.slope)


def network(model: SpikingClassifier, bins: Bins) -> Network:
    target = code_object_class(work=0)
    if model.is_ideal:
        return Circuit(model.code_, [model.race_], bins, [model.readout], 1, target).network
    return nonideal.network(_layer(model), bins, target)


def trial_ms(model: SpikingClassifier) -> float:
    if model.is_ideal:
        return steps_in_trial(model.code_, [model.race_]) * model.code_.tau_ms_
    layer = _layer(model)
    return (layer.lead + layer.longest_trial) * layer.conditions.step_ms


def _layer(model: SpikingClassifier) -> Layer:
    conditions = testing_conditions(model, model.code_)
    if conditions.lif and model.lif_threshold_ is None:
        raise ValueError("decision='lif' was set after fit, which chooses its threshold. Fit the model again.")
    return Layer.built(conditions, model.race_, model.readout, model.lif_threshold_ if conditions.lif else None)
