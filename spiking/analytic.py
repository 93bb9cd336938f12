"""The closed form of the ideal network."""

from collections.abc import Sequence

import numpy as np

from classifier.arrays import Floats, Samples
from spiking.codes import LatencyCode, SpikeCode
from spiking.race import Race, RaceOutcome
from spiking.spike_bins import Bins, spike_list


def run_analytic(
    code: SpikeCode, races: Sequence[Race], bins: Bins, readouts: Sequence[str], potentials: bool
) -> list[RaceOutcome]:
    """What each layer of `races` does when the inputs fire in `bins`."""
    values = code.carried(bins)
    outcomes = []
    for race in races:
        proximities = race.prototypes.proximities(values)
        crossings = (race.firing_level - proximities) / race.slope
        earliest = crossings.min(axis=1, keepdims=True)
        steps = np.floor(np.maximum(earliest, 0))
        fired = crossings < steps + 1
        winners = {r: (fired & (crossings <= earliest + race.resolution(r))).argmax(axis=1) for r in readouts}
        trace = _potentials(code, race, bins, values, steps) if potentials else None
        trials, neurons = np.nonzero(fired)
        outcomes.append(RaceOutcome(trials, neurons, crossings[fired], steps[:, 0].astype(np.intp), winners, trace))
    return outcomes


def _potentials(code: SpikeCode, race: Race, bins: Bins, values: Samples, firing_steps: Floats) -> Floats:
    weights, sigma = race.prototypes.weights, code.sigma_
    trials, inputs, steps = spike_list(bins)
    rises = np.zeros((bins.shape[0], sigma + 1, len(weights)))
    arrivals = (trials, steps + 1)
    if isinstance(code, LatencyCode):
        np.add.at(rises, arrivals, weights.T[inputs] / sigma)
        rises = rises.cumsum(axis=1)  # a current stays on
    else:
        np.add.at(
            rises, arrivals, weights.T[inputs] * np.reshape(values[trials, inputs] if len(trials) else [], (-1, 1))
        )
    integration = rises.cumsum(axis=1) - race.prototypes.biases
    climbed = np.arange(1, race.most_steps)
    ramp = integration[:, -1:] + race.slope * climbed[:, None]
    return np.concatenate([integration, ramp * (climbed <= firing_steps)[:, :, None]], axis=1)
