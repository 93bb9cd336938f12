"""What a finished sweep shows: its digest in the terminal and in Jupyter, and the files of its folder."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from textwrap import fill
from typing import Any, NamedTuple

import jinja2
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from classifier.svm.selection import NOTABLE_SHARE
from experiments import defaults
from experiments.output import csv_text, write_figure, write_text
from experiments.statistics import is_significant, is_sure_gain
from experiments.sweeps.cells import UNDECIDED, calibrate, network_of
from experiments.sweeps.figures import plot_heat_maps, plot_sweep
from experiments.sweeps.folder import RunFolder
from experiments.sweeps.plan import Plan
from experiments.sweeps.results import (
    as_judged,
    coarsest_tau,
    conditions,
    described,
    paired_differences,
    shown,
    split_count,
    summarise,
    varied_axes,
)
from experiments.sweeps.series import Row, Series
from experiments.widgets import raster_figure
from spiking.inference import ENGINES
from spiking.plotting.style import file_figure

_MOST_BLOCKS, _MOST_NOTES = 24, 3
_MOST_CLASSES = 50
_TITLE_WIDTH = 70
_MOST_ROWS = 2000


class SweepResults(pd.DataFrame):
    """A data frame that Jupyter shows with its summary. What is derived from it is a plain one."""

    def _repr_html_(self) -> str | None:
        rows = super()._repr_html_()
        # Its owner may have taken away what the summary needs.
        with suppress(KeyError, ValueError, IndexError):
            summary = digest(self, self.attrs.get("tolerance", defaults.TOLERANCE))
            return _templates().get_template("notebook.html").render(digest=summary, rows=rows, count=len(self))
        return rows


class Block(NamedTuple):
    """One condition of a `Digest`."""

    title: str
    table: pd.DataFrame  # of text: a row for each learner
    remarks: list[str]


class Digest(NamedTuple):
    """A sweep in a few small tables, which the terminal, Jupyter and the report all show."""

    blocks: list[Block]
    notes: list[str]

    def __str__(self) -> str:
        parts = [[title, table.to_string(), *remarks] for title, table, remarks in self.blocks]
        return "\n\n".join("\n".join(lines) for lines in [*parts, self.notes])


def digest(results: pd.DataFrame, tolerance: float) -> Digest:
    """Test error by learner and τ, each learner's median objective over the optimum's, and its coarsest τ."""
    keys, errors, answers = conditions(results), summarise(as_judged(results)), coarsest_tau(results, tolerance)
    parts = [dict(list(table.groupby(keys, sort=False))) for table in (results, errors, answers)]
    blocks = [_block(keys, *(part[key] for part in parts)) for key in list(parts[0])[:_MOST_BLOCKS]]
    notes = [
        f"Test error in %, the mean of {split_count(results)} split(s); sigma = T/tau. The ratio is a median.",
        f"Coarsest tau: up to it the error stays within {100 * tolerance:g} point(s) of the unquantised optimum's.",
        "In brackets: up to where it surely does, and up to where it may (95% paired intervals).",
        "The balanced error is the mean of the classes' own errors.",
    ]
    if answers["coarsest_tried"].any():
        notes.append("+ No coarser tau was tried.")
    if errors.loc[np.isfinite(errors["sigma"]), "lossless"].any():
        notes.append("* These bins merge no two values of the data, so a good result there is no finding.")
    if (results["objective_ratio"] < 0.999).any():
        notes.append("The optimum has one prototype per class; the (kappa, nu) rule can go below it with more.")
    if tied := int((results["train_near_ties"] > NOTABLE_SHARE).sum()):
        notes.append(
            f"? {tied} optimum(s) leave over {NOTABLE_SHARE:.0%} of the calibration samples nearly tied "
            "(train_near_ties), so rounding can decide their errors."
        )
    if results["undecided"].any():
        notes.append(f"Up to {results['undecided'].max():.1%} of the trials were undecided. They count as errors.")
    if failed := int((~results["fitted"]).sum()):
        notes.append(f"- Not fitted on every split. {failed} row(s) of the results give the reason.")
    if early := int((results["fitted"] & ~results["converged"]).sum()):
        notes.append(f"Warning: {early} fit(s) stopped before converging; see the column reason.")
    if len(parts[0]) > len(blocks):
        notes.append(f"These are the first {len(blocks)} of {len(parts[0])} conditions; the results have them all.")
    return Digest(blocks, notes)


def _block(keys: list[str], rows: pd.DataFrame, errors: pd.DataFrame, answers: pd.DataFrame) -> Block:
    quantised = errors[np.isfinite(errors["sigma"])]
    columns = {
        (f"{sigma:g}{'*' * bool(cells['lossless'].all())}", f"{tau:.3g}"): cells.set_index("learner")["mean"].map(
            lambda error: f"{100 * error:.1f}", na_action="ignore"
        )
        for (sigma, tau), cells in quantised.groupby(["sigma", "tau_ms"], sort=False)
    }
    ratios = rows[np.isfinite(rows["sigma"])].groupby("learner")["objective_ratio"].median().dropna()
    if len(ratios):
        columns["objective/", "optimum"] = ratios.map("{:.3f}".format)
    columns["coarsest", "tau (ms)"] = answers.set_index("learner").apply(_answer, axis=1)
    table = pd.DataFrame(columns, index=quantised["learner"].unique()).astype(object).fillna("-")
    optima, answer = rows[np.isinf(rows["sigma"])], answers.iloc[0]
    sizes = [" to ".join(map(str, sorted({rows[name].min(), rows[name].max()}))) for name in ("n_train", "n_test")]
    return Block(
        f"{', '.join(described(rows.iloc[0], keys))}, {sizes[0]} calibration and {sizes[1]} test samples."
        + " The table and the coarsest tau rest on the balanced error." * bool(answer["balanced"]),
        table.rename_axis(columns=["sigma", "tau (ms)"]),
        [*_baselines(optima, answer), *_more_rows(optima, answer["tolerance"]), *_outside_bounds(optima)],
    )


def _answer(row: Any) -> str:
    if np.isnan(row["difference"]):
        return "-"
    tau, low, high = ("none" if np.isnan(ms) else f"{ms:.3g}" for ms in row[["tau_ms", "tau_low_ms", "tau_high_ms"]])
    marks = "*" * row["lossless"] + "+" * row["coarsest_tried"] + "?" * row["near_ties"]
    return tau + marks if high == "none" else f"{tau}{marks} ({low} to {high})"


def _baselines(optima: pd.DataFrame, answer: pd.Series) -> Iterator[str]:
    optimum, chance = (_both_errors(optima, name) for name in ("error", "chance_error"))
    yield f"Unquantised optimum: {optimum}. Always naming the commonest class: {chance}."
    if pd.notna(answer["beats_chance"]) and not answer["beats_chance"]:
        how = "by more than the tolerance" if is_significant(answer["chance_p"]) else "surely"
        yield f"The optimum does not beat chance {how} (p = {answer['chance_p']:.2g}), so there is no coarsest tau."


def _both_errors(optima: pd.DataFrame, name: str) -> str:
    plain, balanced = optima.reindex(columns=[name, f"balanced_{name}"]).mean(skipna=False)
    return "none" if np.isnan(plain) else f"{plain:.1%} (balanced {balanced:.1%})"


def _more_rows(optima: pd.DataFrame, tolerance: float) -> Iterator[str]:
    """The splits share their test samples, so their mean is taken to be no surer than one of them."""
    count, gain, variance = optima[["more_rows", "more_rows_gain", "more_rows_variance"]].astype(float).mean()
    if gain > tolerance and is_sure_gain(gain, variance):
        yield (
            f"More rows would have helped: with {count:,.0f} calibration samples, the optimum's error was "
            f"{100 * gain:.1f} points lower. See --train-size and --folds."
        )


def _outside_bounds(optima: pd.DataFrame) -> Iterator[str]:
    extreme, share = optima["extreme_values"].astype(float).max(), optima["saturated"].mean()
    if extreme > 0:
        yield f"A split set aside up to {extreme:,.0f} calibration value(s) as extreme."
    if share > 0:
        yield f"{100 * share:.3g}% of the test values lay outside the code's bounds, and saturated."


def cell_notes(rows: Sequence[Row]) -> Iterator[str]:
    """What the first few splits of each data set have to say, such as which of their values are extreme."""
    found: dict[str, dict[str, Row]] = {}
    for row in rows:
        for note in row.get("notes", ()):
            found.setdefault(row["data"], {}).setdefault(note, row)
    for data, notes in found.items():
        for note, row in list(notes.items())[:_MOST_NOTES]:
            fold = f", fold {row['fold']}" * any(other["fold"] for other in rows)
            yield f"{data}, seed {row['seed']}{fold}: {note}"
        if len(notes) > _MOST_NOTES:
            yield f"Other splits of {data} set aside other values, which the column extreme_values counts."


class Confusion(NamedTuple):
    title: str
    counts: pd.DataFrame  # a row for each true class


def write_files(folder: RunFolder, plan: Plan, rows: Sequence[Row], results: pd.DataFrame, notes: list[str]) -> None:
    """The tables, figures and report.html. Each is written whole, so one that exists stays as it is."""
    folder.check_still_ours()
    tables = {
        "results": results,
        "coarsest_tau": coarsest_tau(results, folder.record["settings"]["tolerance"]),
        "differences": paired_differences(results),
    }
    for name, table in tables.items():
        if len(table) and not (path := folder.path / f"{name}.csv").exists():
            write_text(csv_text(table), path)

    def draw(name: str, plot: Callable[[], Any], *suffixes: str) -> None:
        if paths := [path for suffix in suffixes if not (path := folder.path / f"{name}.{suffix}").exists()]:
            figure = plot()
            for path in paths:
                write_figure(figure, path)

    if examples := _example_rows(rows):
        draw("sweep", lambda: plot_sweep(results, figure=file_figure()), "png", "pdf")
        if varied_axes(results):
            draw("heatmap", lambda: plot_heat_maps(results), "png", "pdf")
        try:
            draw("raster", lambda: _raster(plan, examples[0]).figure, "png")
        except ValueError as error:
            notes = [*notes, f"There is no raster. {error}"]
    if not (path := folder.path / "report.html").exists():
        figures = [png for name in ("sweep", "heatmap", "raster") if (png := folder.path / f"{name}.png").exists()]
        confusions = [_confusion(plan, rows, example) for example in examples]
        write_text(_page(results, folder.record, tables, figures, confusions, notes), path)
    if not folder.is_finished:
        folder.finish()


def _example_rows(rows: Sequence[Row]) -> list[Row]:
    """For each data set, the first tested row near the usual σ, of the Hebbian rule if there is one."""
    tested = [row for row in rows if "confusion" in row]
    return [
        min(
            (row for row in tested if row["data"] == data),
            key=lambda row: (abs(row["sigma"] - defaults.SIGMA), row["learner"] != defaults.LEARNER),
        )
        for data in dict.fromkeys(row["data"] for row in tested)
    ]


def _series_of(plan: Plan, row: Row) -> Series:
    return next(series for series in plan.series if all(row[name] == value for name, value in series.columns.items()))


def _raster(plan: Plan, example: Row) -> Axes:
    """The first test sample in the example's network."""
    samples, recipe = _series_of(plan, example)[:2]
    choice = {"C": example["C"], "loss": example["loss_used"]} if example["loss_used"] else {"C": defaults.C}
    training, calibration, _ = calibrate(samples, recipe, example["tau_ms"], choice)
    spec = network_of(example["learner"], training, calibration)
    if spec is None:
        raise ValueError(calibration.fit(example["learner"]).reason)
    parts = ", ".join(described(example, ["data", "code", "learner", "tau_ms", *plan.axes]))
    title = fill(f"Test sample of class {samples.split.y_test[0]}: {parts}", _TITLE_WIDTH, max_lines=3)
    engine = ENGINES[training.settings.engine]
    spikes = training.stage.spikes(samples.split.X_test[:1], engine.simulates)
    return raster_figure(engine.run([spec], spikes, record=True)[0], title, fontsize="medium")


def _confusion(plan: Plan, rows: Sequence[Row], example: Row) -> Confusion:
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


def _page(
    results: pd.DataFrame,
    record: Mapping[str, Any],
    tables: Mapping[str, pd.DataFrame],
    figures: Sequence[Path],
    confusions: Sequence[Confusion],
    notes: Sequence[str],
) -> str:
    reasons = (
        results[results["reason"] != ""].groupby(["data", "code", "learner", "sigma", "reason"], sort=False).size()
    )
    page = _templates().get_template("report.html")
    return page.render(
        record=record,
        notes=notes,
        digest=digest(results, record["settings"]["tolerance"]),
        tables={**tables, "reasons": reasons.reset_index(name="rows")},
        figures={path.stem: b64encode(path.read_bytes()).decode() for path in figures},
        confusions=confusions,
        most_rows=_MOST_ROWS,
    )


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("experiments.sweeps")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    templates.filters["shown"] = _as_text
    return templates


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return "–" if pd.isna(value) else shown(value)
