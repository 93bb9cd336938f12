"""The record of a non-ideal network's trials."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from classifier.arrays import Floats, Integers
from spiking.network.spec import Layer
from spiking.network.spikes import InputSpikes
from spiking.simulation import Simulation, Spikes


@dataclass(frozen=True, repr=False)
class NonIdealSimulation(Simulation):
    """`input_bins` are the spikes as the code meant them, and `spikes["input"]` those that were fired.

    The outcome's `firing_steps` are the inhibitory spikes' clock steps from the opening of the window, or −1.
    """

    layer: Layer
    inputs: InputSpikes

    @property
    def n_inputs(self) -> int:
        return self.inputs.width

    @property
    def threshold(self) -> float:
        return self.layer.threshold

    @property
    def dt_ms(self) -> float:
        return self.layer.conditions.step_ms

    @property
    def times_ms(self) -> Floats:
        conditions = self.layer.conditions
        usual = conditions.window_steps + (not conditions.lif) * self.race.steps * conditions.substeps
        steps = max(int(usual), self.outcome.firing_steps.max()) + 1
        return np.arange(steps if self.potentials is None else self.potentials.shape[1]) * self.dt_ms

    def potentials_until_inhibition(self, trial: int) -> tuple[Floats, Floats]:
        recorded, last_step = self._recorded(trial), self.outcome.firing_steps[trial]
        if last_step < 0:
            return self.times_ms, recorded
        # The step that ends the trial also resets the potentials, so its rise is known only for those that fired.
        moment, fired = self._inhibition_times_ms[trial], self.outcome.neurons[self.outcome.trials == trial]
        last = recorded[last_step].copy()
        if not self.layer.conditions.lif:
            last += self.layer.slope * (moment / self.dt_ms - last_step) * self.layer.alive
        last[fired] = np.maximum(last[fired], self.threshold)
        return np.append(self.times_ms[: last_step + 1], moment), np.vstack([recorded[: last_step + 1], last])

    @property
    def _input_spikes(self) -> Spikes:
        return Spikes(self.inputs.trials, self.inputs.neurons, self.inputs.steps * self.dt_ms)

    @property
    def _input_counts(self) -> Integers:
        return np.bincount(self.inputs.trials, minlength=len(self))

    @property
    def _resolution(self) -> float:
        return self.layer.resolution / self.layer.conditions.substeps

    @property
    def _inhibition_times_ms(self) -> Floats:
        steps = self.outcome.firing_steps
        if self.readout == "tau":
            return np.where(steps < 0, np.nan, (steps + 1) * self.dt_ms)
        return np.where(
            steps < 0, np.nan, self._race_time(self._earliest + self.layer.wait / self.layer.conditions.substeps)
        )

    def _race_time(self, steps: Floats) -> Floats:
        if self.layer.conditions.lif:
            return np.maximum(self.code.sigma_ + steps, 0) * self.code.tau_ms_
        return super()._race_time(steps)
