"""The figures of a sweep: curves along τ, and heat maps over two axes."""

from __future__ import annotations

from itertools import cycle
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator

from experiments.models import LEARNERS
from experiments.sweeps.results import conditions, described, main_error, shown, split_count, summarise, varied_axes
from spiking.plotting.style import SKY_BLUE, VERMILION, YELLOW, axes_or_new, despine, file_figure, log_x_axis

# For learners whose entry has no style, or that this process has not registered.
_SPARE_STYLES = ((SKY_BLUE, "P"), ("0.5", "X"), (YELLOW, "*"), (VERMILION, "p"))
_MEASURES = {
    "error": "Test error (%)\ntrained quantised",
    "error_test_only": "Test error (%)\nquantised in test only",
    "error_tau_readout": "Test error (%)\nread-out limited to τ",
    "balanced_error": "Balanced error (%)\ntrained quantised",
    "balanced_error_test_only": "Balanced error (%)\nquantised in test only",
    "balanced_error_tau_readout": "Balanced error (%)\nread-out limited to τ",
    "ties_tau_readout": "Ties (%)\nread-out limited to τ",
    "undecided": "Undecided (%)\ncounted as errors",
    "objective_ratio": "Optimality gap\nobjective / optimum",
}
_MOST_COLUMNS = 8
_BIOLOGICAL_SIGMAS = (10, 20)
_BIOLOGICAL: dict[str, Any] = {"color": "0.88", "linewidth": 0, "label": "Biological range, σ = 10 to 20"}
_OPTIMUM: dict[str, Any] = {
    "color": VERMILION,
    "linestyle": "--",
    "linewidth": 1,
    "label": "Unquantised optimum",
}
_CHANCE: dict[str, Any] = {"color": "0.35", "linestyle": ":", "linewidth": 1, "label": "Always the commonest class"}
_LOSSLESS: dict[str, Any] = {
    "facecolor": "none",
    "edgecolor": "0.7",
    "hatch": "////",
    "linewidth": 0,
    "label": "Input coded without loss",
}
# Heat maps.
_MOST_PANELS, _PANELS_PER_ROW = 24, 5
_MOST_NUMBERS_PER_SIDE = 12
_LABELS = {"sigma": "σ = T/τ", "tau_ms": "τ (ms)", "window_ms": "T (ms)"}
_UNITS = dict.fromkeys(
    ["jitter", "delay_spread", "leak_time", "readout_precision", "race_time", "dt"], " (ms)"
) | {"spurious_rate": " (Hz)"}  # fmt: skip


def plot_sweep(results: pd.DataFrame, *, figure: Figure | None = None) -> Figure:
    """A column for each data set, code and value of the other axes; a row for each kind of test and for the gap.

    If that makes more than eight columns, the other axes stay at their first values. An empty `figure` is filled and
    resized; by default it is a new one of pyplot's.
    """
    keys, axes = conditions(results), varied_axes(results)
    if results.groupby(keys).ngroups > _MOST_COLUMNS:
        results = results[(results[axes] == results[axes].iloc[0]).all(axis=1)]
    panels = [rows for _, rows in results.groupby(keys, sort=False)]
    measures = _measures_shown(results)
    with plt.rc_context({"font.size": 8}):
        figure = figure or plt.figure(layout="constrained")
        figure.set_size_inches(max(5.0, 0.6 + 1.75 * len(panels)), 1.35 + 1.45 * len(measures))
        grid = figure.subplots(len(measures), len(panels), squeeze=False)
        for column, rows in zip(grid.T, panels, strict=True):
            for ax, measure in zip(column, measures, strict=True):
                plot_measure(rows, measure, ax=ax)
                if column[0] is not grid[0, 0]:
                    ax.set_ylabel("")
                if ax is not column[-1]:
                    ax.set_xlabel("")
            column[0].set_title("\n".join(described(rows.iloc[0], ["data", "code", *axes])), parse_math=False)
        drawn = set(results.loc[results["tau_ms"] > 0, "learner"])
        learners = [Line2D([], [], linewidth=1, **style) for name, style in _styles(results).items() if name in drawn]
        lines = [Line2D([], [], **style) for style in [_OPTIMUM] + [_CHANCE] * ("chance_error" in results)]
        marks = [*lines, Patch(**_BIOLOGICAL), Patch(**_LOSSLESS)]
        splits = split_count(results)
        figure.legend(
            handles=learners + marks, loc="outside lower center", ncols=4 if len(panels) > 3 else 2, frameon=False,
            title=f"Means of {splits} splits, with 95% intervals" if splits > 1 else "One split",
        )  # fmt: skip
        figure.align_ylabels()
    return figure


def plot_measure(results: pd.DataFrame, measure: str | None = None, *, ax: Axes | None = None) -> Axes:
    """One column of a sweep against τ/T, with 95% intervals over splits, for one data set and code.

    By default it is the error on which the answer rests.
    """
    measure = measure or main_error(results)
    if len(results[conditions(results)].drop_duplicates()) != 1:
        raise ValueError(
            f"plot_measure draws one value each of {', '.join(conditions(results))}; select those rows, or use "
            "plot_sweep."
        )
    ax = axes_or_new(ax)
    cells = summarise(results, measure)
    quantised = cells[np.isfinite(cells["sigma"])].sort_values("sigma")
    is_error = measure.startswith(("error", "balanced_error"))
    scale = 100 if is_error or measure.startswith(("ties", "undecided")) else 1
    for name, style in _styles(results).items():
        curve = quantised[quantised["learner"] == name]
        if curve["mean"].notna().any():
            x, (mean, low, high) = 1 / curve["sigma"], (scale * curve[c] for c in ("mean", "low", "high"))
            ax.fill_between(x, low, high, color=style["color"], alpha=0.15, linewidth=0)
            ax.plot(x, mean, linewidth=1, **style)
    if is_error:
        kind = "balanced_" * measure.startswith("balanced")
        for optimum in summarise(results[np.isinf(results["sigma"])], f"{kind}error")["mean"].dropna():
            ax.axhline(100 * optimum, zorder=1.5, **_OPTIMUM)
        if f"{kind}chance_error" in results:
            ax.axhline(100 * results[f"{kind}chance_error"].mean(), zorder=1.5, **_CHANCE)
    if is_error or measure == "objective_ratio":
        # An interval that reaches far must not flatten the curves.
        top = np.minimum(3 * quantised["mean"], 1 if is_error else np.inf)
        reach = [*np.maximum(quantised["low"], quantised["mean"] / 3), *np.minimum(quantised["high"], top)]
        _use_logarithmic_axis(ax, scale * np.array(reach), linear_below=1 if is_error else 1e-3)
    elif scale == 100:
        ax.set_ylim(-3, 103)
    ax.set_ylabel(_MEASURES.get(measure, measure))
    _draw_precision_axis(ax, quantised.groupby("sigma")["lossless"].all())
    return ax


def _measures_shown(results: pd.DataFrame) -> list[str]:
    """Both kinds of test error, with the answer's first, and the other measures that the sweep has."""
    main = main_error(results)
    errors = [name for name in dict.fromkeys([main, "error", "balanced_error"]) if name in results]
    others = [f"{main}_test_only", f"{main}_tau_readout", "ties_tau_readout", "undecided", "objective_ratio"]
    return errors + [name for name in others if results.loc[results["tau_ms"] > 0, name].any()]


def _styles(results: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """That of each learner's curve, in the order of drawing. A table may name learners that are not registered."""
    names, spare = results["learner"].unique(), cycle(_SPARE_STYLES)
    given = {name: entry.style for name, entry in LEARNERS.items() if name in names}
    styles = {}
    for name in dict.fromkeys([*given, *names]):
        own = given.get(name, {})
        colour, marker = (None, "o") if "color" in own else next(spare)
        styles[name] = {"label": name, "color": colour, "marker": marker, "markersize": 4, **own}
    return styles


def _use_logarithmic_axis(ax: Axes, intervals: np.ndarray, linear_below: float) -> None:
    """Small errors are the interesting ones, and the axis must still be able to show an error of 0."""
    drawn = np.concatenate([intervals, *(line.get_ydata() for line in ax.lines)])
    low, high = (np.nanmin(drawn) / 1.15, np.nanmax(drawn) * 1.15) if np.isfinite(drawn).any() else (0.5, 2)
    ax.set_yscale("symlog", linthresh=linear_below, linscale=0.3)
    steps = [1, 2, 3, 5, 7] if high < 8 * low else [1, 2, 5] if high < 200 * max(low, linear_below) else [1]
    ticks = [0, *np.outer(linear_below * 10.0 ** np.arange(12), steps).ravel()]
    ax.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_ylim(low or -0.1 * linear_below, max(high, linear_below))
    ax.yaxis.set_minor_locator(NullLocator())


def _draw_precision_axis(ax: Axes, lossless: pd.Series) -> None:
    coarsest, finest = min(lossless.index.min(), 10), max(lossless.index.max(), 20)
    sigmas = np.unique(np.geomspace(coarsest, finest, 4).round())
    log_x_axis(ax, 1 / sigmas, ["1" if sigma == 1 else f"1/{sigma:g}" for sigma in sigmas])
    ax.set(xlim=(0.85 / finest, 1.18 / coarsest), xlabel="τ/T")
    ax.axvspan(1 / _BIOLOGICAL_SIGMAS[1], 1 / _BIOLOGICAL_SIGMAS[0], zorder=0, **_BIOLOGICAL)
    settled = lossless[::-1].cummin()
    if settled.any():
        ax.axvspan(0.85 / finest, 1.08 / settled[settled].index.min(), zorder=0.5, **_LOSSLESS)
    despine(ax)


def plot_heat_maps(results: pd.DataFrame) -> Figure:
    """Test error over the first two axes that vary, with a panel for each value of the others."""
    x, y, *others = dict.fromkeys([*_varied(results), "learner", "code", "data"])
    others = sorted(others, key=lambda name: {"data": 0, "code": 1, "learner": 3}.get(name, 2))
    cells = _means(results, main_error(results))
    panels = [rows for _, rows in cells.groupby(others, sort=False)]
    count = min(len(panels), _MOST_PANELS)
    columns = min(count, cells["learner"].nunique() if "learner" in others and count > 4 else 0) or count
    columns = min(columns if columns > 1 else count, _PANELS_PER_ROW)
    height = 1.1 + 0.24 * min(cells[y].nunique(), _MOST_NUMBERS_PER_SIDE)
    width = max(2.6, 0.9 + 0.33 * min(cells[x].nunique(), _MOST_NUMBERS_PER_SIDE))
    with plt.rc_context({"font.size": 8}):
        lines = ceil(count / columns)
        figure = file_figure((0.9 + width * columns, 0.3 + height * lines))
        grid = figure.subplots(lines, columns, squeeze=False)
        scale = Normalize(*cells["mean"].agg(["min", "max"]).fillna(0))
        for ax, rows in zip(grid.flat, panels[:count], strict=False):
            image = _draw_heat_map(ax, rows, x, y, scale)
            ax.set_title(", ".join(described(rows.iloc[0], others)), fontsize=8, parse_math=False)
        for ax in grid.flat[count:]:
            ax.set_axis_off()
        figure.colorbar(image, ax=grid, label=_colour_bar_label(main_error(results)), aspect=15 * lines)
        if count < len(panels):
            figure.suptitle(f"The first {count} of {len(panels)} panels")
    return figure


def plot_heat_map(
    results: pd.DataFrame,
    x: str | None = None,
    y: str | None = None,
    measure: str | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """The mean of a column over two axes, by default the first two that vary. Select one value of each other axis.

    The default column is the error on which the answer rests.
    """
    varied, measure = _varied(results), measure or main_error(results)
    spare = (name for name in dict.fromkeys([*varied, "sigma", "learner", "code"]) if name not in (x, y))
    x, y = x or next(spare), y or next(spare)
    cells = _means(results, measure)
    if x == y or not {x, y} <= set(cells):
        raise ValueError(f"x and y must be two of the axes that vary ({', '.join(varied)}); got {x} and {y}.")
    if cells.duplicated([x, y]).any():
        others = ", ".join(name for name in varied if name not in (x, y))
        raise ValueError(f"A heat map of {x} and {y} needs one value of {others}; select those rows.")
    ax = axes_or_new(ax)
    ax.figure.colorbar(_draw_heat_map(ax, cells, x, y, Normalize()), ax=ax, label=_colour_bar_label(measure))
    return ax


def _varied(results: pd.DataFrame) -> list[str]:
    rows = results[np.isfinite(results["sigma"])]
    precision = "sigma" if rows["sigma"].nunique() <= rows["tau_ms"].nunique() else "tau_ms"
    if rows.groupby(["sigma", "window_ms"])["tau_ms"].nunique().max() > 1:
        precision = "tau_ms"
    return [name for name in (precision, *varied_axes(rows), "learner", "code", "data") if rows[name].nunique() > 1]


def _means(results: pd.DataFrame, measure: str) -> pd.DataFrame:
    cells = summarise(results, measure)
    cells = cells.loc[np.isfinite(cells["sigma"]), [*conditions(results), "learner", "sigma", "tau_ms", "mean"]]
    return cells.assign(mean=cells["mean"] * (100 if _is_share(measure) else 1))


def _is_share(measure: str) -> bool:
    return any(word in measure for word in ("error", "ties", "undecided", "discordance"))


def _colour_bar_label(measure: str) -> str:
    names = {"error": "Test error", "balanced_error": "Balanced error"}
    return names.get(measure, measure) + " (%)" * _is_share(measure)


def _draw_heat_map(ax: Axes, cells: pd.DataFrame, x: str, y: str, scale: Normalize) -> Any:
    (across, x_values), (up, y_values) = (pd.factorize(cells[n], sort=cells[n].dtype.kind in "iuf") for n in (x, y))
    grid = np.full((len(y_values), len(x_values)), np.nan)
    grid[up, across] = cells["mean"]
    image = ax.imshow(grid, origin="lower", aspect="auto", cmap="viridis", norm=scale)
    for axis, name, values in ((ax.xaxis, x, x_values), (ax.yaxis, y, y_values)):
        every = ceil(len(values) / _MOST_NUMBERS_PER_SIDE)
        axis.set_ticks(range(len(values))[::every], [shown(value)[:30] for value in values[::every]], parse_math=False)
        axis.set_label_text(_LABELS.get(name, name + _UNITS.get(name.rpartition("__")[2], "")))
    if max(grid.shape) <= _MOST_NUMBERS_PER_SIDE:
        for (row, column), value in np.ndenumerate(grid):
            text, colour = ("-", "0") if np.isnan(value) else (f"{value:.1f}", "1" if scale(value) < 0.6 else "0")
            ax.text(column, row, text, color=colour, ha="center", va="center", fontsize="small")
    return image
