"""The user's data with the encoder that makes numbers of it: what a sweep and `train` both start from."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from classifier import measure_geometry
from experiments.datasets.dataset import Dataset, is_between_objects
from experiments.datasets.notes import describe_images, describe_silences, describe_spikes, describe_table
from experiments.datasets.readers.base import Request, Samples, naming_the_file
from experiments.datasets.readers.files import unpacked_name
from experiments.datasets.readers.groups import NO_GROUPS, with_groups, with_test_groups, without_ignored_arrays
from experiments.datasets.readers.labels import as_integers, respelt
from experiments.datasets.readers.matrices import check_order
from experiments.datasets.readers.registry import bundled_name, read_samples
from experiments.datasets.readers.tables import is_numbered
from spiking.encoders.columns import as_numbers, column_key, find_columns, listed
from spiking.encoders.first_spikes import FirstSpikes
from spiking.encoders.identifiers import Role, role_of
from spiking.encoders.table import TableEncoder

# With fewer, a table of measurements could be a shuffled matrix by chance.
_OBJECTS_TO_JUDGE = 8


class Source(NamedTuple):
    samples: Samples  # as read, with any test set in `samples.test`
    encoder: TableEncoder | FirstSpikes | None  # fitted without the test set; None for images and bundled sets
    dataset: Dataset


def read_source(data: Any, request: Request, test: Any = None) -> Source:
    """See `load_dataset`."""
    if test is not None and bundled_name(data):
        raise ValueError(f"--test does not apply to the bundled set {data}.")
    wants_groups = request.group is None or str(request.group).casefold() != NO_GROUPS
    request = request if wants_groups else replace(request, group=None)
    samples = read_samples(data, request)
    with naming_the_file(data):
        request, settled = without_ignored_arrays(samples, request)
        square = _square_columns(samples, request)
    if wants_groups:
        with naming_the_file(data if request.labels is None else request.labels):
            samples = with_groups(samples, request, square, settled)
    encoder: TableEncoder | FirstSpikes | None
    if request.spike_window is not None:
        encoder = FirstSpikes(tuple(request.spike_window)).fit(samples.X)
        dataset = spike_dataset(_name(data), samples, encoder)
    else:
        with naming_the_file(data):
            encoder, dataset = _encoded(_name(data), samples, request, square)
    if test is not None:
        if samples.test is not None:
            raise ValueError(f"{dataset.name} has a test set of its own, so --test would be a second one.")
        samples = replace(samples, test=_read_test(test, request, samples, encoder))
    if samples.test is not None:
        with naming_the_file(data if test is None else test):
            dataset = _with_test(dataset, with_test_groups(samples, samples.test, request), encoder)
    return Source(samples, encoder, dataset)


def spike_dataset(name: str, samples: Samples, encoder: FirstSpikes) -> Dataset:
    X, (start, stop) = encoder.transform(samples.X), encoder.window_ms_
    notes = (*samples.notes, describe_spikes(encoder, X))
    y = as_integers(np.asarray(samples.y))
    return Dataset(name, X, y, (0.0, 1.0), notes=notes, groups=samples.groups, window_ms=stop - start)


def _name(data: Any) -> str:
    if isinstance(data, pd.DataFrame):
        return "table"
    return bundled_name(data) or (Path(data).resolve().name if Path(data).is_dir() else unpacked_name(Path(data)).stem)


def _encoded(name: str, samples: Samples, request: Request, square: list[str]) -> tuple[TableEncoder | None, Dataset]:
    y = as_integers(np.asarray(samples.y))
    dataset = Dataset(name, samples.X, y, samples.bounds, notes=samples.notes, groups=samples.groups)
    if not isinstance(samples.X, pd.DataFrame):
        return None, replace(dataset, notes=(*samples.notes, *describe_images(samples.X, y)))
    if samples.dissimilarities:
        return None, _as_matrix(replace(dataset, X=samples.X.to_numpy()))
    table, group = samples.X, samples.group_column
    if square:
        encoder = TableEncoder.of_numbers(square, samples.label_column, list(table))
        return encoder, _as_matrix(replace(dataset, X=encoder.transform(table)))
    ignore = [*request.ignore, *samples.dates, *([group] if group is not None and group in table else [])]
    encoder = TableEncoder(samples.label_column, ignore, list(request.categorical), list(request.numeric))
    X = encoder.fit(table, y).transform(table)
    notes = (*samples.notes, *describe_table(encoder, table, X, y, group))
    return encoder, replace(dataset, X=X, notes=notes, feature_names=encoder.get_feature_names_out())


def _square_columns(samples: Samples, request: Request) -> list[str]:
    """The columns that form a matrix between the rows' objects, if there are such."""
    table = samples.X
    if not isinstance(table, pd.DataFrame) or samples.dissimilarities or table.shape[1] < len(table):
        return []
    unread = {samples.label_column, samples.group_column, *find_columns(table, [*request.ignore, *request.categorical])}
    numbers = [(name, column) for name, column in table.items() if name not in unread and _holds_numbers(column)]
    # A matrix's own columns can look like identifiers, or have gaps, and neither may pass.
    counts = [name for name, column in numbers if role_of(column) is not Role.FEATURE]
    for spare in (counts, [], counts[:1]):
        if len(columns := [name for name, _ in numbers if name not in spare]) == len(table):
            values = np.nan_to_num(table[columns].to_numpy(dtype=np.float64))
            for name in table.columns.difference(columns):
                check_order(table[name].tolist(), columns, f"The entries of {name!r}")
            if is_between_objects(values):
                return columns
            nearest = values.argmin(axis=1)
            if len(set(nearest)) == len(table) >= _OBJECTS_TO_JUDGE and is_between_objects(values[:, nearest]):
                raise ValueError("the rows of this matrix are in another order than its columns. Sort them alike.")
    return []


def _holds_numbers(column: pd.Series) -> bool:
    return not isinstance(column.dtype, pd.CategoricalDtype) and not as_numbers(column)[1].any()


def _as_matrix(dataset: Dataset) -> Dataset:
    note = (
        f"Read {dataset.name} as the dissimilarities between {len(dataset.X)} objects: {measure_geometry(dataset.X)}."
    )
    return replace(dataset, notes=(*dataset.notes, note), dissimilarities=True)


def _read_test(test: Any, request: Request, samples: Samples, encoder: Any) -> Samples:
    if request.labels is not None:
        raise ValueError("--test needs data that holds its own labels, and not a second file of them (--labels).")
    if not isinstance(encoder, TableEncoder):
        shape, brightest = (None, None) if encoder else (samples.X.shape[1:], float(np.nanmax(samples.X)))
        return read_samples(test, replace(request, group=None), image_shape=shape, brightest=brightest)
    # Columns go by the names that the training file gave them.
    label = None if samples.label_column else request.label
    other = read_samples(test, Request(label, sheet=request.sheet), like=encoder)
    with naming_the_file(test):
        if other.y is None or (other.y.dtype == object and "" in other.y):
            raise ValueError(f"a test set needs a label in every row, in the column {encoder.label_!r}.")
        known = set(map(column_key, encoder.columns_))
        extra = [name for name in getattr(other.X, "columns", ()) if column_key(name) not in known]
        if extra and not is_numbered(other.X.columns):
            raise ValueError(f"the columns {listed(extra)} are in only one of the two files.")
    return other


def _with_test(dataset: Dataset, test: Samples, encoder: Any) -> Dataset:
    X = np.asarray(test.X) if encoder is None else encoder.transform(test.X)
    classes = np.unique(dataset.y)
    y = respelt(np.asarray(test.y), classes)
    if unknown := set(y) - set(classes.tolist()):
        raise ValueError(f"the test set has labels that {dataset.name} lacks: {listed(sorted(unknown))}.")
    notes = (f"Test set: {note}" for note in (*test.notes, *describe_silences(encoder, test.X)))
    return replace(dataset, test=(X, y.astype(classes.dtype)), test_groups=test.groups, notes=(*dataset.notes, *notes))
