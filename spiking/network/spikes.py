"""The input spikes as they are really fired: moved, lost and added, on a clock finer than τ."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from classifier.arrays import Integers, Samples
from classifier.validation import check_memory
from spiking.codes import PoissonRateCode
from spiking.draws import Seeds, generators, trial_seeds
from spiking.network.conditions import Conditions
from spiking.spike_bins import SILENT, Bins, spike_list

_NUMBERS_A_SPIKE = 12


class InputSpikes(NamedTuple):
    """Sorted by trial and neuron. Steps count from the opening of the window, and lie within it."""

    trials: Integers
    neurons: Integers
    steps: Integers
    width: int
    seeds: Seeds  # one a trial

    def of_trials(self, chunk: slice) -> InputSpikes:
        kept = slice(*np.searchsorted(self.trials, [chunk.start, chunk.stop]))
        return InputSpikes(
            self.trials[kept] - chunk.start, self.neurons[kept], self.steps[kept], self.width, self.seeds[chunk]
        )

    def matrix(self, values: np.ndarray) -> Samples:
        """Trials × neurons, sparse, with the sum of a value for each spike."""
        return sp.csr_array((values, (self.trials, self.neurons)), shape=(len(self.seeds), self.width))

    def bins(self, sparse: bool) -> Bins:
        """The steps as the bins of a single-spike code."""
        if sparse:
            return self.matrix(self.steps)
        return self.matrix(self.steps - SILENT).toarray() + SILENT


def fired(conditions: Conditions, bins: Bins, draw: int = 0) -> InputSpikes:
    """What the input neurons do when they are meant to fire in `bins`. Draw 0 is for testing, the others for training.

    A spike that comes before the window acts from its opening, and one that comes after it is lost. The learner hears
    one value from each input, not one at each synapse, so in training each spike takes a delay of its own.
    """
    code, noise = conditions.code, conditions.noise
    count, features = bins.shape
    trials, neurons, values = spike_list(bins)
    seeds = trial_seeds(count, trials, neurons, values, conditions.seed, draw)
    width, substeps, window = features * conditions.populations, conditions.substeps, conditions.window_steps
    by_rate = isinstance(code, PoissonRateCode)
    spurious = noise.spurious_rate * conditions.window_ms / 1000 * width
    intended = conditions.populations * (values.sum() if by_rate else len(values))
    check_memory(_NUMBERS_A_SPIKE * (intended + spurious * count), f"Drawing the input spikes of {count:,} trials")

    jitter, reach = noise.jitter / conditions.step_ms, conditions.delay_reach * (draw > 0)
    alive = np.tile(conditions.fixed_draws("dead_inputs", features) >= noise.dead_inputs, conditions.populations)
    starts, spikes = np.searchsorted(trials, np.arange(count + 1)), []
    for trial, rng in enumerate(generators(seeds)):
        who, when = (column[starts[trial] : starts[trial + 1]].astype(np.int64) for column in (neurons, values))
        if by_rate:
            who, when = np.repeat(who, when), rng.integers(code.sigma_, size=when.sum())
        if conditions.dale:
            who, when = np.append(who, who + features), np.append(when, when)
        # Drawn at any level, so that the points of a curve differ by the level alone.
        shifts = jitter * rng.standard_normal(len(who)) + reach * rng.uniform(-1, 1, len(who))
        when = np.maximum(0, np.rint(when * substeps + shifts))
        kept = (rng.random(len(who)) >= noise.spike_loss) & (when < window)
        keys = who[kept] * window + when[kept].astype(np.int64)
        if spurious:
            keys = np.append(keys, rng.integers(width * window, size=rng.poisson(spurious)))
        spikes.append(np.sort(keys) + trial * width * window)

    lines, steps = np.divmod(np.concatenate(spikes), window)
    trials, neurons = np.divmod(lines, width)
    # A single-spike neuron is refractory for the rest of the trial.
    kept = alive[neurons] & (by_rate | (np.diff(lines, prepend=-1) > 0))
    return InputSpikes(trials[kept], neurons[kept], steps[kept], width, seeds)
