"""The threshold of the ordinary integrate-and-fire winner-take-all, chosen on the training set."""

from dataclasses import replace

import numpy as np
from sklearn.utils import gen_batches

from classifier.arrays import Floats, Integers
from spiking.network.closed_form import integration
from spiking.network.conditions import Conditions
from spiking.network.spec import Layer
from spiking.network.spikes import fired
from spiking.race import Race
from spiking.spike_bins import Bins

# In units of the race's threshold. Within the window, a potential can rise far above where it ends.
_CANDIDATES = np.geomspace(0.01, 100, 1001)
_MOST_SAMPLES = 5000
_POTENTIALS_AT_ONCE = 4_000_000


def best_lif_threshold(conditions: Conditions, race: Race, bins: Bins, classes: Integers, weights: Floats) -> float:
    """The one with the fewest errors: too low, and the first spikes decide; too high, and no neuron fires."""
    rows = np.sort(np.random.default_rng(0).permutation(len(classes))[:_MOST_SAMPLES])
    spikes = fired(conditions, bins[rows], draw=1)
    # The training spikes have had their delays.
    layer = replace(Layer.built(conditions, race, "ideal"), delays=None)
    per_trial = (layer.lead + conditions.window_steps) * len(layer.biases)
    thresholds, changes = race.threshold * _CANDIDATES, np.zeros(len(_CANDIDATES) + 1)
    for chunk in gen_batches(len(rows), max(1, _POTENTIALS_AT_ONCE // per_trial)):
        potentials = integration(layer, spikes.of_trials(chunk))
        leads_rightly = race.prototypes.classes[potentials.argmax(axis=2)] == classes[rows[chunk], None]
        # A step decides the trial for those thresholds that it is the first to pass.
        passed = np.searchsorted(thresholds, np.maximum.accumulate(potentials.max(axis=2), axis=1))
        gains = leads_rightly[:, 1:] * weights[rows[chunk], None]
        np.add.at(changes, passed[:, :-1], gains)
        np.add.at(changes, passed[:, 1:], -gains)
    right = changes.cumsum()[:-1]
    best = np.flatnonzero(right >= right.max() - 1e-9 * weights.sum())
    return float(thresholds[best[len(best) // 2]])
