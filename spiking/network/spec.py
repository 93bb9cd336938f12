"""The proximity layer as it is really built: rounded weights, uneven delays, dead neurons, and its race."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil, expm1

import numpy as np
from numpy.typing import NDArray

from classifier.arrays import Floats, Integers, Samples
from spiking.network.conditions import Conditions
from spiking.race import Race

# Noise can hold the winner back, so a trial waits for this many race times before it is undecided.
_PATIENCE = 2
# Integrate-and-fire neurons that one volley lifts over the threshold fire in order of overshoot, all but at once.
_STEEP = 1e3
_EQUAL_TIMES = 1e-9
# What a solver leaves of a weight of 0, as a fraction of the largest weight.
_RESIDUE = 1e-9


def rounded_weights(weights: Floats, bits: int) -> Floats:
    """2ᵇ − 1 even levels from −max|w| to max|w|; with one bit, ± the mean size. A weight of 0 is no synapse."""
    if not bits or not weights.any():
        return weights
    if bits == 1:
        wired = np.abs(weights) > _RESIDUE * np.abs(weights).max()
        return wired * np.sign(weights) * np.abs(weights[wired]).mean()
    step = np.abs(weights).max() / (2 ** (bits - 1) - 1)
    return np.rint(weights / step) * step


@dataclass(frozen=True)
class Layer:
    """Times are in clock steps from the opening of the window, and currents in potential a step."""

    conditions: Conditions
    race: Race
    readout: str
    threshold: float
    weights: Floats  # under Dale's law, the excitatory inputs and then the inhibitory ones
    biases: Floats
    delays: Integers | None  # less their mean
    alive: NDArray[np.bool_]

    @classmethod
    def built(cls, conditions: Conditions, race: Race, readout: str, lif_threshold: float | None = None) -> Layer:
        noise = conditions.noise
        alive = conditions.fixed_draws("dead_neurons", len(race.prototypes.biases)) >= noise.dead_neurons
        weights = rounded_weights(race.prototypes.weights, noise.weight_bits) * alive[:, None]
        if conditions.dale:
            weights = np.hstack([np.maximum(weights, 0), np.minimum(weights, 0)])
        delays = None
        if noise.delay_spread:
            uniform = 2 * conditions.fixed_draws("delay_spread", *weights.shape) - 1
            delays = np.rint(conditions.delay_reach * uniform).astype(np.int64)
        threshold = lif_threshold or race.threshold
        return cls(conditions, race, readout, threshold, weights, race.prototypes.biases * alive, delays, alive)

    @property
    def firing_level(self) -> float:
        return self.threshold * self.race.firing_level / self.race.threshold

    @property
    def slope(self) -> float:
        """How fast a potential rises through the threshold."""
        return _STEEP * self.threshold if self.conditions.lif else self.race.slope / self.conditions.substeps

    @property
    def ramp(self) -> Floats:
        """The race's current. It makes up for the leak at the threshold, or a leaky neuron might never get there."""
        return (self.slope + self.firing_level * self.conditions.leak) * self.alive * (not self.conditions.lif)

    @property
    def start(self) -> Floats:
        """The potentials before the window opens, at which a tonic current holds them against the leak."""
        return -self.biases * (not self.conditions.lif)

    @property
    def bias_current(self) -> Floats:
        """An integrate-and-fire neuron starts at 0, and this current brings it to −b at the end of the window."""
        leak = self.conditions.leak
        return self.biases * self.conditions.lif * leak / expm1(-leak * self.conditions.window_steps)

    @property
    def lead(self) -> int:
        """The mean synaptic delay: the window opens this long after the inputs' own."""
        return ceil(self.conditions.delay_reach)

    @property
    def wait(self) -> float:
        """From the first crossing to the inhibition."""
        return self.conditions.noise.readout_precision / self.conditions.step_ms

    @property
    def inhibition_period(self) -> int:
        """The inhibitory neuron can fire at the end of each stretch of this many steps."""
        return self.conditions.substeps if self.readout == "tau" else 1

    @property
    def resolution(self) -> float:
        """Crossings this close to the earliest are ties."""
        if self.conditions.lif:
            return self.wait + _EQUAL_TIMES
        return self.wait + self.race.resolution(self.readout) * self.conditions.substeps

    def deadlines(self, intended: Samples) -> Integers:
        """For each trial, the step from which no neuron fires, given the values that its spikes are meant to carry."""
        if self.race.lowest < 0:  # the weights are not centred, and the winner can start far below 0
            return self._deadlines_from(np.clip(self.race.largest_proximities(intended), self.race.lowest, 0))
        return self._deadlines_from(np.zeros(intended.shape[0]))

    @property
    def longest_trial(self) -> int:
        return self.steps_until(self._deadlines_from(np.array([self.race.lowest])))

    def steps_until(self, deadlines: Integers) -> int:
        """How long it takes for every one of these trials to end."""
        return int(deadlines.max()) + ceil(self.wait) + 1

    def _deadlines_from(self, potentials: Floats) -> Integers:
        race = np.ceil(_PATIENCE * self.race.steps - potentials / self.race.slope) * (not self.conditions.lif)
        return ((self.conditions.code.sigma_ + race) * self.conditions.substeps).astype(np.int64)
