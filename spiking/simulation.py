"""The record of a simulation, in milliseconds and labels."""

from __future__ import annotations

from dataclasses import dataclass
from math import floor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from classifier.arrays import Floats, Integers
from spiking.codes import RankOrderCode, SpikeCode
from spiking.io import nir as exchange
from spiking.plotting.raster import plot_raster
from spiking.race import Race, RaceOutcome
from spiking.spike_bins import Bins, spike_counts, spike_list
from spiking.undecided import NO_WINNER, labels_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TRIALS_SHOWN = 10


class Spikes(NamedTuple):
    """One layer's spikes. Times count from the start of each trial."""

    trial: Integers
    neuron: Integers
    time_ms: Floats


@dataclass(frozen=True, repr=False)
class Simulation:
    """What the network did, one trial a sample."""

    code: SpikeCode
    race: Race
    readout: str
    prototype_labels: NDArray[Any]
    input_bins: Bins
    outcome: RaceOutcome

    def __len__(self) -> int:
        return self.input_bins.shape[0]

    def __repr__(self) -> str:
        return f"<{self._summary()}>"

    def _repr_html_(self) -> str:
        shown = self.trial_table().to_html(max_rows=_TRIALS_SHOWN, float_format="{:.2f}".format, na_rep="", border=0)
        # Labels are text, also to MathJax.
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{self._summary()}</p>{shown}</div>'

    def trial_table(self) -> pd.DataFrame:
        """One row a trial: its label, winner, decision time and spikes, and whether it was tied or undecided."""
        columns = {
            "label": self.labels,
            "winner": self.winners,
            "decision_time_ms": self.decision_times_ms,
            "spikes": self.spike_counts,
            "tied": self.tied,
            "undecided": self.undecided,
        }
        return pd.DataFrame(columns).rename_axis("trial")

    @property
    def n_inputs(self) -> int:
        return self.input_bins.shape[1]

    @property
    def layer_sizes(self) -> dict[str, int]:
        """The number of neurons in each layer of `spikes`."""
        neurons = len(self.prototype_labels)
        return {"input": self.n_inputs, "proximity": neurons, "inhibition": 1, "output": neurons}

    @property
    def threshold(self) -> float:
        return self.race.threshold

    @property
    def dt_ms(self) -> float:
        """The clock step."""
        return self.code.tau_ms_

    @property
    def winners(self) -> Integers:
        """The output neuron that fired, whose index is the prototype's; −1 if none did."""
        return self.outcome.winners[self.readout]

    @property
    def undecided(self) -> NDArray[np.bool_]:
        """Whether no output neuron fired. That never happens in the ideal network."""
        return self.winners == NO_WINNER

    @property
    def labels(self) -> NDArray[Any]:
        """The winner's class or, in an undecided trial, the model's `undecided_label_`."""
        return labels_of(self.winners, self.prototype_labels)

    @property
    def decision_times_ms(self) -> Floats:
        """When the output neuron fired, or NaN: at the first crossing, or as late as a limited read-out makes it."""
        return np.where(self.undecided, np.nan, self._inhibition_times_ms)

    @property
    def tied(self) -> NDArray[np.bool_]:
        """Whether the read-out could not tell apart the first neurons of two classes."""
        level = self.outcome.crossings <= self._earliest[self.outcome.trials] + self._resolution
        trials, classes = self.outcome.trials[level], self.race.prototypes.classes[self.outcome.neurons[level]]
        rivals = (np.diff(trials) == 0) & (np.diff(classes) != 0)
        return np.bincount(trials[1:][rivals], minlength=len(self)) > 0

    @property
    def spike_counts(self) -> Integers:
        """The spikes of all four layers in each trial."""
        racers = np.bincount(self.outcome.trials, minlength=len(self))
        return self._input_counts + racers + (racers > 0) + ~self.undecided

    @property
    def spikes(self) -> dict[str, Spikes]:
        """The spikes of the "input", "proximity", "inhibition" and "output" layers."""
        times = self._inhibition_times_ms
        inhibited, decided = np.flatnonzero(~np.isnan(times)), np.flatnonzero(~self.undecided)
        return {
            "input": self._input_spikes,
            "proximity": Spikes(self.outcome.trials, self.outcome.neurons, self._race_time(self.outcome.crossings)),
            "inhibition": Spikes(inhibited, np.zeros_like(inhibited), times[inhibited]),
            "output": Spikes(decided, self.winners[decided], times[decided]),
        }

    @property
    def potentials(self) -> Floats | None:
        """Trials × `times_ms` × proximity neurons, if they were asked for."""
        return self.outcome.potentials

    @property
    def times_ms(self) -> Floats:
        """The start of each clock step, before that step's spikes arrive."""
        race_steps = max(floor(self.race.steps) + 1, self.outcome.firing_steps.max() + 1)
        steps = self.code.sigma_ + race_steps if self.potentials is None else self.potentials.shape[1]
        return np.arange(steps) * self.code.tau_ms_

    def plot_raster(self, trial: int | None = None, *, ax: Axes | None = None) -> Axes:
        """Draw one trial or, by default, the first few in a row. See `spiking.plot_raster`."""
        return plot_raster(self, trial, ax=ax)

    def to_frame(self) -> pd.DataFrame:
        """One row a spike: `trial`, `layer`, `neuron` and `time_ms`."""
        return exchange.to_frame(self)

    def to_neo(self) -> Any:
        """A `neo.Block` with a segment for each trial and a spike train for each neuron."""
        return exchange.to_neo(self)

    def potentials_until_inhibition(self, trial: int) -> tuple[Floats, Floats]:
        """Times and one trial's recorded potentials, with the ramp carried on to the moment of inhibition."""
        sigma, tau, recorded = self.code.sigma_, self.code.tau_ms_, self._recorded(trial)
        steps = np.arange(sigma + self.outcome.firing_steps[trial] + 1)
        times = steps * tau
        if isinstance(self.code, RankOrderCode):
            # Under this code a spike makes the potential jump at the start of its bin.
            times = np.concatenate([np.repeat(times[:sigma], 2), times[sigma:]])
            steps = np.concatenate([(np.arange(2 * sigma) + 1) // 2, steps[sigma:]])
        decided = self.decision_times_ms[trial]
        last = recorded[steps[-1]] + self.race.slope * (decided - times[-1]) / tau
        return np.append(times, decided), np.vstack([recorded[steps], last])

    def _recorded(self, trial: int) -> Floats:
        if self.potentials is None:
            raise ValueError("The potentials were not recorded. Simulate with potentials=True.")
        return self.potentials[trial]

    def _summary(self) -> str:
        times, undecided = self.decision_times_ms[~self.undecided], self.undecided.sum()
        summary = f"Simulation of {len(self)} trials: {self.spike_counts.mean():.1f} spikes"
        summary += f" and {times.mean():.1f} ms a decision" if len(times) else " a trial"
        return f"{summary}, {undecided} undecided" if undecided else summary

    @property
    def _input_spikes(self) -> Spikes:
        trials, inputs, bins = spike_list(self.input_bins)
        return Spikes(trials, inputs, bins * self.code.tau_ms_)

    @property
    def _input_counts(self) -> Integers:
        return spike_counts(self.input_bins)

    @property
    def _resolution(self) -> float:
        return self.race.resolution(self.readout)

    @property
    def _inhibition_times_ms(self) -> Floats:
        return self._race_time(self.outcome.firing_steps + 1.0 if self.readout == "tau" else self._earliest)

    @property
    def _earliest(self) -> Floats:
        earliest = np.full(len(self), np.inf)
        np.minimum.at(earliest, self.outcome.trials, self.outcome.crossings)
        return earliest

    def _race_time(self, steps: Floats) -> Floats:
        return (self.code.sigma_ + np.maximum(steps, 0)) * self.code.tau_ms_
