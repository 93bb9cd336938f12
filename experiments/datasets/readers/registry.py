"""Choosing the reader for a name, a file or a data frame."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import sklearn.datasets

from experiments import defaults
from experiments.datasets.readers.archives import is_libsvm, read_arff, read_libsvm, read_time_series
from experiments.datasets.readers.arrays import ARRAY_FILES, read_arrays
from experiments.datasets.readers.base import RawData, ReadOptions, naming_the_file, text_suffix
from experiments.datasets.readers.events import read_events
from experiments.datasets.readers.images import holds_images, read_pictures
from experiments.datasets.readers.matrices import read_matrix, with_labels
from experiments.datasets.readers.tables import TABLE_OPTIONS, read_table, table_samples
from experiments.image_sets import NAMES
from spiking.encoders.columns import as_table
from spiking.encoders.table import TableEncoder

# The pixels share one scale of grey levels.
_KNOWN_BOUNDS = {"digits": (0.0, 16.0)}
_TEXT_READERS = {".arff": read_arff, ".ts": read_time_series}


def bundled_name(data: Any) -> str | None:
    if not isinstance(data, str | PathLike | pd.DataFrame):
        raise ValueError(f"Give a name, a path or a data frame, not {type(data).__name__}. For arrays, use Dataset.")
    if isinstance(data, pd.DataFrame) or Path(data).is_file():
        return None
    name = str(data).lower().replace("-", "_")
    return name if name in defaults.BUNDLED else None


def read_samples(
    data: Any,
    options: ReadOptions,
    *,
    like: TableEncoder | None = None,
    image_shape: tuple[int, ...] | None = None,
    brightest: float | None = None,
    need_labels: bool = True,
) -> RawData:
    """`like`, `image_shape` and the `brightest` pixel describe the training data, if these samples are to match it."""
    if name := bundled_name(data):
        options.allow_only(kind=f"the bundled set {name}")
        X, y = getattr(sklearn.datasets, f"load_{name}")(return_X_y=True)
        return RawData(X, y, bounds=_KNOWN_BOUNDS.get(name))
    if isinstance(data, pd.DataFrame):
        if options.spike_window is not None:
            return read_events(data, options, need_labels)
        options.allow_only(*TABLE_OPTIONS, kind="a data frame")
        # As in pandas, 2 then means the column called 2, and not the second.
        return table_samples(as_table(data.rename(columns=str)), options, like)
    path = Path(data)
    if options.spike_window is not None and (holds_images(path) or path.suffix.lower() in ARRAY_FILES):
        raise ValueError(f"Recorded spikes must be a table in text or a workbook, and {path.name} is neither.")
    if holds_images(path):
        return read_pictures(path, options, image_shape, need_labels, brightest)
    if not path.is_file():
        names = ", ".join((*defaults.BUNDLED, *NAMES))
        raise ValueError(f"{str(data)!r} is neither a file nor a bundled set, a named set or a folder ({names}).")
    if options.spike_window is not None:
        return read_events(path, options, need_labels)
    if image_shape is not None and path.suffix.lower() not in ARRAY_FILES:
        raise ValueError(f"{path.name} is in no known format of images, and the model learnt from images.")
    if options.labels is None:
        return _read_file(path, options, like, need_labels)
    if like is None:
        return read_matrix(path, options)
    samples = _read_file(path, replace(options, label=None, labels=None), like, False)
    return with_labels(samples, options, path.name, [])


def _read_file(path: Path, options: ReadOptions, like: TableEncoder | None, need_labels: bool) -> RawData:
    with naming_the_file(path):
        if path.suffix.lower() in ARRAY_FILES:
            return read_arrays(path, options, need_labels)
        reader = _TEXT_READERS.get(text_suffix(path)) or (read_libsvm if is_libsvm(path) else read_table)
        return reader(path, options, like)
