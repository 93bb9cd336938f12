"""A sweep in a few small tables, which the terminal, Jupyter and the report all show."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from classifier.svm.selection import NOTABLE_SHARE
from experiments.summary import summarise
from experiments.sweeps.comparisons import CHANCE_LEVEL, coarsest_tau
from experiments.sweeps.series import Row
from experiments.sweeps.table import as_judged, conditions, described, split_count

_MOST_BLOCKS, _MOST_NOTES = 24, 3
# Standard errors by which more rows must have helped: 5% on one side.
_SURE_GAIN = 1.645


class Block(NamedTuple):
    title: str
    table: pd.DataFrame  # of text: a row for each learner
    remarks: list[str]


class Digest(NamedTuple):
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
        notes.append("The optimum has one prototype a class; the (kappa, nu) rule can go below it with more.")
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


def _baselines(optima: pd.DataFrame, answer: pd.Series) -> Iterator[str]:
    optimum, chance = (_both_errors(optima, name) for name in ("error", "chance_error"))
    yield f"Unquantised optimum: {optimum}. Always naming the commonest class: {chance}."
    if pd.notna(answer["beats_chance"]) and not answer["beats_chance"]:
        how = "surely" if answer["chance_p"] > CHANCE_LEVEL + 1e-12 else "by more than the tolerance"
        yield f"The optimum does not beat chance {how} (p = {answer['chance_p']:.2g}), so there is no coarsest tau."


def _both_errors(optima: pd.DataFrame, name: str) -> str:
    plain, balanced = optima.reindex(columns=[name, f"balanced_{name}"]).mean(skipna=False)
    return "none" if np.isnan(plain) else f"{plain:.1%} (balanced {balanced:.1%})"


def _more_rows(optima: pd.DataFrame, tolerance: float) -> Iterator[str]:
    """The splits share their test samples, so their mean is taken to be no surer than one of them."""
    count, gain, variance = optima[["more_rows", "more_rows_gain", "more_rows_variance"]].astype(float).mean()
    if gain > max(tolerance, _SURE_GAIN * np.sqrt(variance)):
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


def _answer(row: Any) -> str:
    if np.isnan(row["difference"]):
        return "-"
    tau, low, high = ("none" if np.isnan(ms) else f"{ms:.3g}" for ms in row[["tau_ms", "tau_low_ms", "tau_high_ms"]])
    marks = "*" * row["lossless"] + "+" * row["coarsest_tried"] + "?" * row["near_ties"]
    return tau + marks if high == "none" else f"{tau}{marks} ({low} to {high})"
