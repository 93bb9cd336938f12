"""The Brian2 circuit: inputs, proximity neurons, and a winner-take-all of one inhibitory neuron and an output layer.

The clock step is τ. A trial is σ steps of integration and then the race; trials follow one another, and
several copies of the circuit can take trials side by side. Within a step, input spikes arrive, the
potentials advance, and then the proximity, inhibitory and output neurons fire in that order.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from brian2 import NeuronGroup, SpikeGeneratorGroup

from classifier.arrays import Floats
from spiking.brian.runtime import one_thread_at_a_time
from spiking.brian.wiring import run_in_order
from spiking.codes import SpikeCode
from spiking.race import Race
from spiking.spike_bins import Bins
from spiking.winner_take_all import DecidingWiring, Inhibition

_PROXIMITY = """
dv/dt = int(trial_step < n_bins) * current + int(trial_step >= n_bins) * ramp : 1
current : Hz
ramp : Hz
crossing : second  # when the latest spike crossed the threshold, from the start of its race
sensitivity : 1
trial_step = t_in_timesteps % trial_steps : integer (shared)
n_bins : integer (shared, constant)
trial_steps : integer (shared, constant)
bias : 1 (constant)
slope : Hz (constant)
firing_level : 1 (constant)
prototype : integer (constant)
"""


def steps_in_trial(code: SpikeCode, races: Sequence[Race]) -> int:
    return code.sigma_ + max(race.most_steps for race in races)


class Circuit(DecidingWiring):
    """`copies` circuits, in each of which every layer of `races` hears the same inputs.

    Each layer has a winner-take-all for each of `readouts`. Sample s is shown to copy s % copies in trial
    s // copies.
    """

    @one_thread_at_a_time()
    def __init__(
        self,
        code: SpikeCode,
        races: Sequence[Race],
        bins: Bins,
        readouts: Sequence[str],
        copies: int,
        target: Any,
    ) -> None:
        self.copies = copies
        self.trial_steps = steps_in_trial(code, races)
        super().__init__(code, target)
        sizes = [len(race.prototypes.biases) for race in races]
        # For each proximity neuron of all copies:
        self.copy_of = np.repeat(np.arange(copies), sum(sizes))
        self.layer_of = np.tile(np.repeat(np.arange(len(races)), sizes), copies)
        self.prototype_of = np.tile(np.concatenate([np.arange(size) for size in sizes]), copies)

        timetable = self._timetable(bins, self.trial_steps, copies)
        self.proximity = self._proximity_layer(code, races)
        inputs = self._input_layer(copies * bins.shape[1], *timetable)
        self._wire_inputs(inputs, np.vstack([race.prototypes.weights for race in races]))
        self.output = self._winner_take_all(races, readouts)

    def _proximity_layer(self, code: SpikeCode, races: Sequence[Race]) -> NeuronGroup:
        layer = self._neurons(
            "proximity",
            len(self.copy_of),
            _PROXIMITY,
            method="euler",  # exact here, since the slope is constant within a step
            threshold="trial_step >= n_bins and v > firing_level",
            reset="crossing = (trial_step + 1 - n_bins) * dt - (v - firing_level) / slope",
            events={"trial_end": "trial_step == trial_steps - 1"},
        )
        layer.run_on_event("trial_end", "v = -bias; current = 0 * Hz; ramp = slope; sensitivity = 1")
        biases = np.tile(np.concatenate([race.prototypes.biases for race in races]), self.copies)
        layer.n_bins, layer.trial_steps = code.sigma_, self.trial_steps
        layer.bias, layer.v, layer.sensitivity = biases, -biases, 1
        layer.slope = layer.ramp = np.array([race.slope for race in races])[self.layer_of] / self.clock.dt
        layer.firing_level = np.array([race.firing_level for race in races])[self.layer_of]
        layer.prototype = self.prototype_of
        return layer

    def _wire_inputs(self, inputs: SpikeGeneratorGroup, weights: Floats) -> None:
        neurons, width = weights.shape
        # Under the rank code an input shunts a neuron even where its weight is 0.
        mostly_absent = "shunt" not in self._input_pathways and 0 < np.count_nonzero(weights) * 2 < weights.size
        sources, targets = np.nonzero((weights.T != 0) | (not mostly_absent))
        copy = np.arange(self.copies, dtype=np.int32)[:, None]
        all_sources, all_targets = (copy * width + sources).ravel(), (copy * neurons + targets).ravel()
        synapses = self._synapses(
            "weights", inputs, self.proximity, all_sources, all_targets, self._input_pathways, "w : 1"
        )
        synapses.w = np.tile(weights[targets, sources], self.copies)
        run_in_order("before_groups", inputs, *(getattr(synapses, pathway) for pathway in self._input_pathways))

    def _winner_take_all(self, races: Sequence[Race], readouts: Sequence[str]) -> NeuronGroup:
        """Output neuron r·P + p answers for proximity neuron p of P under read-out r."""
        first_readout = self.copy_of * len(races) + self.layer_of
        inhibitors = np.add.outer(np.arange(len(readouts)) * self.copies * len(races), first_readout).ravel()
        resolutions = [np.tile([race.resolution(r) for race in races], self.copies) for r in readouts]
        return self._add_winner_take_all(self.proximity, inhibitors, np.concatenate(resolutions), Inhibition())
