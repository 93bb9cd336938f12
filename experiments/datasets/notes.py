"""What a run says that it did to the user's data."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from classifier.margins import Floats
from spiking.encoders.columns import listed
from spiking.encoders.first_spikes import FirstSpikes
from spiking.encoders.identifiers import is_measure, words_of
from spiking.encoders.table import TableEncoder

# Among this many rows, a measurement in whole numbers nearly always repeats.
_ROWS_TO_SUSPECT = 30
_MOST_NOTES_OF_A_KIND = 10


def describe_table(
    encoder: TableEncoder, table: pd.DataFrame, X: Floats, y: NDArray[Any], group: str | None
) -> Iterator[str]:
    for name in encoder.identifiers_:
        note = f"Left out the column {name!r}, which identifies rows, sessions or subjects."
        if not name:
            yield "Left out the row names."
        elif table[name].nunique() == 1:
            yield f"Left out the column {name!r}, which has one value, so the results hold for that one alone."
        elif group is not None or table[name].is_unique:
            yield note
        else:
            yield f"{note} To keep rows with one value together, name it with --group; as a feature, --categorical."
    for name, categories in list(encoder.categories_.items())[:_MOST_NOTES_OF_A_KIND]:
        yield f"The column {name!r} has one input neuron for each of its categories: {listed(categories)}."
    if others := list(encoder.categories_)[_MOST_NOTES_OF_A_KIND:]:
        yield f"So have the columns {listed(others)}."
    yield from describe_silences(encoder, table)
    if encoder.gapped_:
        yield f"To tell a gap from the lowest value, a second neuron fires where {listed(encoder.gapped_)} are known."
    if len(X) >= _ROWS_TO_SUSPECT:
        columns = zip(encoder.get_feature_names_out(), X.T, strict=True)
        if suspects := [name for name, values in columns if _may_identify(name, values)]:
            yield f"Kept {listed(suspects)}, with a different whole number in each row. Name identifiers with --ignore."
    source = "" if encoder.label_ is None else f" in {encoder.label_!r}"
    yield (
        f"Read {len(X):,} rows of {len(np.unique(y)):,} classes{source}. "
        f"The {X.shape[1]:,} input neurons come from {listed(encoder.features_)}."
    )


def describe_silences(encoder: Any, X: Any) -> Iterator[str]:
    if isinstance(encoder, FirstSpikes) and (new := {unit for trial in X for unit in trial} - set(encoder.units_)):
        yield f"Passed over the units {listed(sorted(new))}, which training did not have."
    if isinstance(encoder, TableEncoder):
        causes = {"missing": "Missing values", "new": "Categories that training did not have"}
        for kind, counts in encoder.silences(X).items():
            if counts.any():
                yield f"{causes[kind]} are silent neurons: {counts.sum():,} in {listed(counts.index[counts > 0])}."


def describe_images(X: NDArray[Any], y: NDArray[Any]) -> Iterator[str]:
    if X.ndim > 2:
        yield f"Read {len(X):,} images of {len(np.unique(y)):,} classes, as {'×'.join(map(str, X.shape[1:]))} values."


def describe_spikes(encoder: FirstSpikes, X: Floats) -> str:
    start, stop = encoder.window_ms_
    return (
        f"Kept the first spike from {start:g} to {stop:g} ms of {X.shape[1]:,} units in {len(X):,} trials. "
        f"{np.isnan(X).mean():.0%} of them have none, and are silent."
    )


def _may_identify(name: str, values: Floats) -> bool:
    return (
        len(set(values[:_ROWS_TO_SUSPECT])) == _ROWS_TO_SUSPECT
        and not (values % 1).any()
        and pd.Index(values).is_unique
        and not is_measure(words_of(name))
    )
