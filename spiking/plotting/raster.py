"""The raster: every layer's spikes and the racing potentials, in bands over one time axis."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from spiking.bands import Band, Row, draw_bands

if TYPE_CHECKING:
    from spiking.simulation import Simulation

TRIALS_IN_A_RASTER = 5
_WINNER, _RIVAL, _INPUT, _INHIBITION = "#D55E00", "#0072B2", "#222222", "#009E73"


def plot_raster(simulation: Simulation, trial: int | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw one trial or, by default, the first five in a row, with each winner marked and named, if there is one.

    The potentials are drawn if the simulation recorded them. The race is shaded.
    """
    if trial is not None and not 0 <= trial < len(simulation):
        raise ValueError(f"trial must be from 0 to {len(simulation) - 1}, got {trial}.")
    trials = list(range(min(len(simulation), TRIALS_IN_A_RASTER))) if trial is None else [trial]
    if ax is None:
        ax = plt.subplots(figsize=(min(12, 5.5 + 1.5 * len(trials)), 5.5), layout="constrained")[1]
    bands = _draw_bands(ax, simulation, trials)
    tau, spikes = simulation.code.tau_ms_, simulation.spikes
    window, length = simulation.code.sigma_ * tau, len(simulation.times_ms) * simulation.dt_ms
    styles: dict[str, dict[str, Any]] = {
        "input": {"marker": "|", "color": _INPUT, "s": 14},
        "proximity": {"marker": "|", "color": _RIVAL, "s": 45},
        "inhibition": {"marker": "v", "color": _INHIBITION, "s": 35},
        "output": {"marker": "*", "color": _WINNER, "s": 110},
    }
    for position, shown in enumerate(trials):
        start = position * length
        ax.axvspan(start + window, start + length, color="0.94", linewidth=0, zorder=0)
        for layer, style in styles.items():
            _, neurons, times = (values[spikes[layer].trial == shown] for values in spikes[layer])
            ax.scatter(start + times, bands[layer].y(neurons), label=layer, zorder=3, clip_on=False, **style)
        winner, decided = simulation.winners[shown], simulation.decision_times_ms[shown]
        verdict, colour = f"winner: {simulation.labels[shown]}\nafter {decided:.3g} ms", _WINNER
        if simulation.undecided[shown]:
            verdict, colour = f"undecided:\n{'a tie' if simulation.tied[shown] else 'no neuron fired'}", _INPUT
        else:
            ax.axvline(start + decided, color=_WINNER, linewidth=0.6, linestyle=":")
        ax.text(
            start + length / 2, 1.01, verdict,
            transform=ax.get_xaxis_transform(), ha="center", va="bottom", color=colour, parse_math=False,
        )  # fmt: skip
        if simulation.potentials is not None:
            times, potentials = simulation.potentials_until_inhibition(shown)
            lines = [np.column_stack([start + times, bands["potential"].y(v)]) for v in potentials.T]
            ax.add_collection(LineCollection(lines, colors=_RIVAL, linewidths=0.7, alpha=0.6))
            if not simulation.undecided[shown]:
                ax.plot(*lines[winner].T, color=_WINNER, linewidth=1.8)
    ax.set(xlim=(-0.01 * length, len(trials) * length), xlabel="Time (ms)")
    return ax


def _draw_bands(ax: Axes, simulation: Simulation, trials: list[int]) -> dict[str, Band]:
    neurons, threshold = len(simulation.prototype_labels), simulation.threshold
    rows = [
        Row.of_neurons("input", 3, simulation.n_inputs),
        Row.of_neurons("proximity", 1.2, neurons),
        Row("inhibition", 0.3, -1, 1, {}),
        Row.of_neurons("output", 1.2, neurons),
    ]
    if simulation.potentials is None:
        return draw_bands(ax, rows)
    recorded = simulation.potentials[trials]
    top = max(threshold, recorded.max()) + 0.05 * threshold
    rows.insert(1, Row("potential", 3.5, min(0, recorded.min()), top, {0: "0", threshold: f"θ = {threshold:.3g}"}))
    bands = draw_bands(ax, rows)
    ax.axhline(bands["potential"].y(threshold), color="0.3", linewidth=0.8, linestyle="--")
    return bands
