"""The closed form of the non-ideal network, as far as it has one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.signal import lfilter

from classifier.arrays import Floats, Integers, Samples
from spiking.brian.wiring import shunt_lag
from spiking.codes import LatencyCode, PoissonRateCode, RankOrderCode
from spiking.network.conditions import Conditions
from spiking.network.spec import Layer
from spiking.network.spikes import InputSpikes
from spiking.race import RaceOutcome
from spiking.undecided import NO_WINNER


def heard_values(conditions: Conditions, spikes: InputSpikes) -> Samples:
    """What each input has added to a potential at the end of the window, for a weight of 1. Sparse."""
    return spikes.matrix(_left_at_the_end(conditions, spikes, spikes.steps))


def integration(layer: Layer, spikes: InputSpikes) -> Floats:
    """Trials × steps × neurons: the potentials at the start of each step of the window, and at its end."""
    conditions, count = layer.conditions, len(spikes.seeds)
    decay, charge = np.exp(-conditions.leak), _charge(conditions, 1)
    steps = layer.lead + conditions.window_steps + 1
    rises = np.zeros((len(layer.biases), count, steps))
    for neuron, arrivals in enumerate(_arrivals(layer, spikes)):
        sizes = layer.weights[neuron, spikes.neurons] * _sizes(conditions, spikes, arrivals)
        if isinstance(conditions.code, LatencyCode):
            arrivals = np.maximum(arrivals, 0)
        np.add.at(rises[neuron], (spikes.trials, np.minimum(layer.lead + arrivals + 1, steps - 1)), sizes)
    rises = charge * rises.cumsum(axis=2) if isinstance(conditions.code, LatencyCode) else decay * rises
    rises[:, :, layer.lead + 1 :] += charge * layer.bias_current[:, None, None]
    return lfilter([1], [1, -decay], rises)[:, :, layer.lead :].transpose(1, 2, 0) + layer.start


def compute(layer: Layer, spikes: InputSpikes, deadlines: Integers, recorded_steps: int) -> RaceOutcome:
    """The race, for a layer without membrane noise."""
    conditions, window, leak = layer.conditions, layer.conditions.window_steps, layer.conditions.leak
    proximities = potentials_at_the_end(layer, spikes)
    gaps = (layer.firing_level - proximities) / layer.slope
    crossings = window + np.where(gaps > 0, np.log1p(leak * np.maximum(gaps, 0)) / leak, gaps)
    crossings[~layer.alive | (crossings >= deadlines[:, None])] = np.inf
    earliest = crossings.min(axis=1, keepdims=True)
    last_steps = np.floor(np.maximum(earliest + layer.wait, window))
    last_steps = np.ceil((last_steps + 1) / layer.inhibition_period) * layer.inhibition_period - 1
    fired = crossings < last_steps + 1
    tied, classes = fired & (crossings <= earliest + layer.resolution), layer.race.prototypes.classes
    winners = tied.argmax(axis=1)
    contested = (tied & (classes != classes[winners, None])).any(axis=1) & (layer.wait > 0)
    winners[contested | ~tied.any(axis=1)] = NO_WINNER

    potentials = None
    if recorded_steps:
        climbed = np.arange(1, recorded_steps - window)[:, None]
        ramp = proximities[:, None] * np.exp(-leak * climbed) + layer.ramp * _charge(conditions, climbed)
        racing = window + climbed <= last_steps[:, None]
        potentials = np.concatenate([integration(layer, spikes), ramp * racing], axis=1)
    trials, neurons = np.nonzero(fired)
    inhibited = np.where(fired.any(axis=1), last_steps[:, 0], -1).astype(np.intp)
    return RaceOutcome(trials, neurons, crossings[fired], inhibited, {layer.readout: winners}, potentials)


def potentials_at_the_end(layer: Layer, spikes: InputSpikes) -> Floats:
    if layer.delays is None:
        return heard_values(layer.conditions, spikes) @ layer.weights.T - layer.biases
    sums = [
        spikes.matrix(_left_at_the_end(layer.conditions, spikes, arrivals)) @ weights
        for weights, arrivals in zip(layer.weights, _arrivals(layer, spikes), strict=True)
    ]
    return np.column_stack(sums) - layer.biases


def _arrivals(layer: Layer, spikes: InputSpikes) -> Iterator[Integers]:
    """For each proximity neuron, the step at which each spike reaches it."""
    for neuron in range(len(layer.biases)):
        yield spikes.steps if layer.delays is None else spikes.steps + layer.delays[neuron, spikes.neurons]


def _sizes(conditions: Conditions, spikes: InputSpikes, arrivals: Integers) -> Floats:
    """The current that each spike switches on, or the jump that it makes, for a weight of 1."""
    code, in_time = conditions.code, arrivals < conditions.window_steps
    if isinstance(code, PoissonRateCode):
        return in_time / code.gain_
    if not isinstance(code, RankOrderCode):
        return in_time / conditions.window_steps
    since_first = arrivals - arrivals.min(initial=0)
    offsets = spikes.trials * (since_first.max(initial=0) + 1)
    heard = offsets + np.maximum(0, since_first - shunt_lag(conditions.substeps))
    earlier = np.searchsorted(np.sort(offsets + since_first), heard) - np.searchsorted(spikes.trials, spikes.trials)
    return in_time * code.mod_ ** (earlier / conditions.populations)


def _left_at_the_end(conditions: Conditions, spikes: InputSpikes, arrivals: Integers) -> Floats:
    sizes, remaining = _sizes(conditions, spikes, arrivals), np.maximum(0, conditions.window_steps - arrivals)
    if isinstance(conditions.code, LatencyCode):
        return sizes * _charge(conditions, np.minimum(remaining, conditions.window_steps))
    return sizes * np.exp(-conditions.leak * remaining)


def _charge(conditions: Conditions, steps: Integers | int) -> Floats:
    """The potential that a current of 1 builds up against the leak."""
    return -np.expm1(-conditions.leak * steps) / conditions.leak
