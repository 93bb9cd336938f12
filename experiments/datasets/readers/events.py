"""Recorded spikes as a table with a row for each: its trial, its unit and its time."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from classifier.arrays import Floats
from experiments.datasets.readers.base import RawData, ReadOptions, naming_the_file
from experiments.datasets.readers.cells import read_cells, with_numbers
from experiments.datasets.readers.labels import parse_groups, parse_labels
from spiking.encoders.columns import as_numbers, as_table, as_text, column_key, counterparts, find_column, listed, place
from spiking.encoders.first_spikes import window_in_ms
from spiking.encoders.identifiers import names_subjects_or_sessions

_NAMES = {
    "trial": ("trial", "trial_id", "trial_number"),
    "unit": ("unit", "unit_id", "neuron", "neuron_id", "cluster", "cluster_id"),
    "time_ms": ("time_ms", "time_s", "time", "spike_time_ms", "spike_time_s", "spike_time"),
}


class EventReader:
    """One dictionary of spike times per trial. The labels are a column here, or in the table of trials `labels`."""

    kind = "recorded spikes"
    applicable: Collection[str] = ("label", "labels", "group", "spike_window", "sheet")

    def accepts(self, path: Path, options: ReadOptions) -> bool:
        return options.spike_window is not None

    def read(self, path: Path | pd.DataFrame, options: ReadOptions) -> RawData:
        table, separator = _table(path, options.sheet)
        trial, unit = (_column(table, role) for role in ("trial", "unit"))
        times = _times_ms(_column(table, "time_ms"), separator, window_in_ms(options.spike_window))
        fired, recorded = ~np.isnan(times), parse_groups(trial)
        spikes, times = pd.DataFrame({"trial": recorded[fired], "unit": parse_groups(unit[fired])}), times[fired]
        sources = _sources(table, recorded, unit)
        with naming_the_file(path if options.labels is None else options.labels):
            samples = _trials(table if options.labels is None else _table(options.labels, None)[0], options, sources)
            by_trial: dict[str, dict[str, Floats]] = {name: {} for name in samples.X}
            notes = _unmatched(set(recorded), set(by_trial))
        for (name, neuron), rows in spikes.groupby(["trial", "unit"], sort=False).indices.items():
            by_trial.get(name, {})[neuron] = times[rows]
        return replace(samples, X=list(by_trial.values()), notes=notes)


def _table(source: Any, sheet: str | None) -> tuple[pd.DataFrame, str | None]:
    if isinstance(source, pd.DataFrame):
        return as_table(source), None
    return read_cells(Path(source), [name for names in _NAMES.values() for name in names], sheet)[:2]


def _column(table: pd.DataFrame, role: str) -> pd.Series:
    found = [name for name in table if column_key(name) in _NAMES[role]]
    if len(found) != 1:
        raise ValueError(f"it needs exactly one of the columns {listed(_NAMES[role])}, and has {listed(table, 30)}.")
    return table[found[0]]


def _times_ms(column: pd.Series, separator: str | None, window: tuple[float, float]) -> Floats:
    """A row with no time stands for a trial with no spike."""
    times, is_text = as_numbers(column if separator is None else with_numbers(column.to_frame(), separator).iloc[:, 0])
    if is_text.any():
        raise ValueError(f"{place(column, int(is_text.argmax()))} is not a time.")
    (start, stop), key = window, column_key(column.name)
    times = (1000 * times).round(9) if key.endswith("_s") else times
    if np.isnan(times).all():
        raise ValueError("there are no spikes.")
    extent = f"the times run from {np.nanmin(times):g} to {np.nanmax(times):g} ms"
    units = "The window is in ms from each trial's onset, and a column of seconds must be called time_s."
    if not ((times >= start) & (times < stop)).any():
        raise ValueError(f"no spike is in the window from {start:g} to {stop:g} ms: {extent}. {units}")
    if key.endswith("time") and np.nanmax(np.abs(times)) < (stop - start) / 20:
        raise ValueError(f"{extent}, so they may be seconds. Call the column time_s or time_ms.")
    return times


def _sources(table: pd.DataFrame, trials: NDArray[Any], unit: pd.Series | None = None) -> pd.DataFrame:
    """Each trial's subject and session, by its name. Numbering that restarts would merge different trials."""
    found = {}
    for name, column in table.items():
        if names_subjects_or_sessions(column):
            cells = pd.Series(as_text(column))
            if (varies := cells.groupby(trials).nunique() > 1).any():
                # Units from several animals or sessions may be pooled into one trial on purpose.
                if unit is not None and (cells.groupby(as_text(unit)).nunique() == 1).all():
                    continue
                raise ValueError(
                    f"trial {varies.idxmax()} occurs with several values of {name!r}. Give each trial its own name."
                )
            found[name] = cells.groupby(trials).first()
    return pd.DataFrame(found)


def _trials(table: pd.DataFrame, options: ReadOptions, sources: pd.DataFrame) -> RawData:
    """Each trial once, in the table's order, with its label and whatever else holds for all of its rows."""
    if options.label is None and options.need_labels:
        raise ValueError(
            f"name the column of classes with --label, and their table with --labels if it is another. "
            f"The columns are {listed(table, 30)}."
        )
    trial = _column(table, "trial")
    codes, names = pd.factorize(parse_groups(trial))
    firsts = np.unique(codes, return_index=True)[1]

    def of_each_trial(wanted: str | int) -> pd.Series:
        column = table[find_column(table, wanted)]
        texts = as_text(column)
        if (differs := texts != texts[firsts][codes]).any():
            row = int(differs.argmax())
            raise ValueError(f"{place(column, row)} differs from an earlier row of trial {names[codes[row]]}.")
        return column.iloc[firsts]

    label = None if options.label is None else find_column(table, options.label)
    y = None if options.label is None else parse_labels(of_each_trial(options.label))
    if options.labels is not None:
        _sources(table, names[codes])
    texts = ((name, as_text(column)) for name, column in table.items() if name not in (label, trial.name))
    about = sources.reindex(names).drop(columns=[label], errors="ignore")
    about = about.assign(**{name: cells[firsts] for name, cells in texts if (cells == cells[firsts][codes]).all()})
    about = about.assign(**{trial.name: names}).rename_axis("trial")
    group = None
    if options.group is not None:
        group = counterparts(about, [str(options.group)]).get(str(options.group)) or of_each_trial(options.group).name
    return RawData(list(names), y, names=pd.DataFrame({trial.name: names}), about=about, group_column=group)


def _unmatched(recorded: set[str], labelled: set[str]) -> tuple[str, ...]:
    unlisted, empty = sorted(recorded - labelled), sorted(labelled - recorded)
    if unlisted and empty:
        raise ValueError(
            f"it lacks the trials {listed(unlisted)}, which have spikes, and lists {listed(empty)}, which have none. "
            "Do the two tables number their trials alike?"
        )
    if unlisted:
        return (f"Left out the trials {listed(unlisted)}, which are not in the table of trials.",)
    return (f"The trials {listed(empty)} have no spikes.",) if empty else ()
