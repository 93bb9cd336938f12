"""The record of a simulation from pixels to the winner."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from classifier.arrays import Floats, Integers
from spiking.simulation import Simulation, Spikes
from spiking.spike_bins import SILENT, spike_counts, spike_list
from spiking.vision.circuit import fan_outs
from spiking.vision.layers import Stack
from spiking.vision.raster import plot_layers

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class VisionSimulation(Simulation):
    """Times count from the moment the image appears, and `spikes` and `spike_counts` cover the front end too.

    `layer_bins` holds, for each layer up to "input", trials × neurons: the bin in that layer's window, or −1.
    """

    stack: Stack
    layer_bins: dict[str, Integers]

    @property
    def lead_ms(self) -> float:
        """When the window of the "input" layer opens."""
        return self.stack.lead_steps * self.dt_ms

    @property
    def layer_sizes(self) -> dict[str, int]:
        return {name: bins.shape[1] for name, bins in self.layer_bins.items()} | super().layer_sizes

    @property
    def spikes(self) -> dict[str, Spikes]:
        return {name: self._layer_spikes(name) for name in self.layer_bins} | super().spikes

    @property
    def synaptic_events(self) -> Integers:
        """In each trial, the spikes that arrive at synapses, from the retina's to those of the winner-take-all."""
        neurons = len(self.prototype_labels)
        # The inhibitory neuron hears each racer, and reaches every proximity and output neuron.
        events = np.bincount(self.outcome.trials, minlength=len(self)) + 2 * neurons
        for name, synapses in fan_outs(self.stack, neurons).items():
            events += [synapses[bins != SILENT].sum() for bins in self.layer_bins[name]]
        return events

    @property
    def potentials(self) -> Floats | None:
        recorded = self.outcome.potentials
        return None if recorded is None else np.pad(recorded, ((0, 0), (self.stack.lead_steps, 0), (0, 0)), "edge")

    @property
    def times_ms(self) -> Floats:
        return np.arange(self.stack.lead_steps + len(self._last_window.times_ms)) * self.dt_ms

    def trial_table(self) -> pd.DataFrame:
        return super().trial_table().assign(synaptic_events=self.synaptic_events)

    def plot_raster(self, trial: int | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw one trial, by default the first, through all the layers."""
        return plot_layers(self, trial or 0, ax=ax)

    def potentials_until_inhibition(self, trial: int) -> tuple[Floats, Floats]:
        times, potentials = self._last_window.potentials_until_inhibition(trial)
        return np.append(0, times + self.lead_ms), np.vstack([potentials[0], potentials])

    @property
    def _last_window(self) -> Simulation:
        return Simulation(*(getattr(self, field.name) for field in fields(Simulation)))

    def _layer_spikes(self, name: str) -> Spikes:
        trials, neurons, bins = spike_list(self.layer_bins[name])
        return Spikes(trials, neurons, (bins + float(self.stack.window_of(name) * self.code.sigma_)) * self.dt_ms)

    @property
    def _input_spikes(self) -> Spikes:
        return self._layer_spikes("input")

    @property
    def _input_counts(self) -> Integers:
        return np.sum([spike_counts(bins) for bins in self.layer_bins.values()], axis=0)

    def _race_time(self, steps: Floats) -> Floats:
        return super()._race_time(steps) + self.lead_ms
