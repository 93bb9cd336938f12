"""From a name, a file, a data frame or spike trains to a `Dataset`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from experiments.datasets.dataset import Dataset
from experiments.datasets.loading import read_source, spike_dataset
from experiments.datasets.readers.base import Request, Samples
from spiking.encoders.first_spikes import FirstSpikes


def load_dataset(
    data: str | Path | pd.DataFrame,
    label: str | int | None = None,
    *,
    ignore: Sequence[str | int] = (),
    test: str | Path | pd.DataFrame | None = None,
    labels: str | Path | pd.DataFrame | None = None,
    group: str | int | None = None,
    categorical: Sequence[str | int] = (),
    spike_window: Any = None,
    sheet: str | None = None,
    numeric: Sequence[str | int] = (),
) -> Dataset:
    """Read samples and their classes. The result's `notes` say what was done; what is ambiguous is refused.

    Parameters
    ----------
    data
        A bundled or named set; a CSV, TSV, Excel, ARFF, LIBSVM, UCR, NPZ, MAT or IDX file; a folder of images; or a
        data frame. Numbers that form a square, symmetric or zero on the diagonal, are dissimilarities.
    label
        The column of classes: its name, its position from 1, "first" or "last". In NPZ and MAT files, an array.
    ignore, categorical, numeric
        Columns to leave out, and columns to read as categories or as numbers, whatever they are called.
    test
        A separate test set, whose columns are matched by name.
    labels
        A second file with the classes: of a dissimilarity matrix's objects, of recorded trials, or of image files.
    group
        A column whose samples stay on one side of each split, and which is no feature. By default it is the one that
        names the animal or subject; "none" lets a split part any samples.
    spike_window
        (start, stop) in ms. `data` is then recorded spikes, with the columns trial, unit and time_ms or time_s.
    sheet
        The sheet of a workbook, if several hold such a table.
    """
    ignore, categorical, numeric = (
        [names] if isinstance(names, str | int) else list(names) for names in (ignore, categorical, numeric)
    )
    request = Request(label, labels, ignore, group, categorical, spike_window, sheet, numeric)
    return read_source(data, request, test).dataset


def load_spike_trains(
    trials: Iterable[Any],
    labels: ArrayLike,
    window: Any,
    *,
    groups: ArrayLike | None = None,
    from_train_start: bool = False,
    name: str = "spikes",
) -> Dataset:
    """Each unit's first spike in `window`, from a Neo `Block` or a list of trials as `spiking.FirstSpikes` takes."""
    trials, y = list(getattr(trials, "segments", trials)), np.asarray(labels)
    if y.shape != (len(trials),):
        raise ValueError(f"There are {len(trials)} trials, but labels has the shape {y.shape}.")
    samples = Samples(trials, y, None if groups is None else np.asarray(groups))
    return spike_dataset(name, samples, FirstSpikes(window, from_train_start).fit(trials))
