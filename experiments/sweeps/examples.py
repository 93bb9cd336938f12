"""The one cell of each data set that a run shows in detail, as a raster and a confusion matrix."""

from __future__ import annotations

from collections.abc import Sequence
from textwrap import fill
from typing import NamedTuple

import pandas as pd
from matplotlib.axes import Axes

from experiments import defaults
from experiments.sweeps.cells import UNDECIDED, calibrate, network_with
from experiments.sweeps.plan import Plan
from experiments.sweeps.series import Row, Series
from experiments.sweeps.table import described

_MOST_CLASSES = 50
_TITLE_WIDTH = 70


class Confusion(NamedTuple):
    title: str
    counts: pd.DataFrame  # a row for each true class


def example_rows(rows: Sequence[Row]) -> list[Row]:
    """For each data set, the first tested row near the usual σ, of the Hebbian rule if there is one."""
    tested = [row for row in rows if "confusion" in row]
    return [
        min(
            (row for row in tested if row["data"] == data),
            key=lambda row: (abs(row["sigma"] - defaults.EXAMPLE_SIGMA), row["learner"] != "hebbian"),
        )
        for data in dict.fromkeys(row["data"] for row in tested)
    ]


def confusion(plan: Plan, rows: Sequence[Row], example: Row) -> Confusion:
    """The example's decisions, summed over the splits."""
    keys = ["data", "code", "learner", "tau_ms", "window_ms", *plan.axes]
    alike = [row for row in rows if "confusion" in row and all(row[key] == example[key] for key in keys)]
    entries = pd.DataFrame([entry for row in alike for entry in row["confusion"]], columns=["true", "given", "count"])
    classes = [str(name) for name in _series_of(plan, example).samples.classes]
    title = f"{', '.join(described(example, keys))}. Summed over {len(alike)} split(s)."
    kept = list(range(len(classes)))
    if len(classes) > _MOST_CLASSES:
        mistakes = entries.assign(count=entries["count"] * (entries["true"] != entries["given"]))
        kept = sorted(mistakes.groupby("true")["count"].sum().nlargest(_MOST_CLASSES).index)
        title += f" Only the {len(kept)} of {len(classes)} classes with the most mistakes."
    given = kept + [UNDECIDED] * bool((entries["given"] == UNDECIDED).any())
    entries = entries[entries["true"].isin(kept) & entries["given"].isin(given)]
    counts = entries.pivot_table("count", "true", "given", "sum", 0).reindex(index=kept, columns=given, fill_value=0)
    names = dict(enumerate(classes)) | {UNDECIDED: "(undecided)"}
    return Confusion(title, counts.rename(index=names, columns=names))


def raster(plan: Plan, example: Row) -> Axes:
    """The first test sample in the example's network."""
    samples, recipe = _series_of(plan, example)[:2]
    choice = {"C": example["C"], "loss": example["loss_used"]} if example["loss_used"] else {"C": defaults.C}
    probe, calibration, _ = calibrate(samples, recipe, example["tau_ms"], choice)
    model = network_with(example["learner"], probe, calibration, samples, recipe)
    if model is None:
        raise ValueError(calibration.fit(example["learner"]).reason)
    ax = model.simulate(samples.split.X_test[:1]).plot_raster()
    parts = ", ".join(described(example, ["data", "code", "learner", "tau_ms", *plan.axes]))
    title = fill(f"Test sample of class {samples.split.y_test[0]}: {parts}", _TITLE_WIDTH, max_lines=3)
    ax.set_title(title, pad=32, parse_math=False, fontsize="medium")
    return ax


def _series_of(plan: Plan, row: Row) -> Series:
    return next(series for series in plan.series if all(row[name] == value for name, value in series.columns.items()))
