"""Images: folders, named sets, IDX files and single files."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from experiments.datasets.readers.base import RawData, ReadOptions, naming_the_file
from experiments.datasets.readers.cells import read_cells
from experiments.datasets.readers.idx import read_idx
from experiments.datasets.readers.labels import parse_labels
from experiments.image_sets import LONGEST_SIDE, NAMES, load_image_set, stacked
from experiments.images import is_image_name, load_images, read_images
from spiking.encoders.columns import as_table, column_key, find_column, listed
from spiking.vision.pixels import common_shape

_IDX = re.compile(r"[-._](idx\d?(-\w+)?|ubyte)(\.gz)?$", re.I)
_FILE_COLUMNS = ("file", "filename", "file_name", "path", "image")


def holds_images(path: Path) -> bool:
    if not path.exists():
        return str(path).lower().replace("_", "-") in NAMES
    return path.is_dir() or bool(_IDX.search(path.name)) or is_image_name(path)


def read_pictures(
    path: Path, options: ReadOptions, shape: tuple[int, ...] | None, need_labels: bool, brightest: float | None = None
) -> RawData:
    """Image files are brought to `shape`, if there is one. Of a set with a test part, that is then the one to read."""
    if path.is_file() and _IDX.search(path.name):
        return _read_idx(path, options, need_labels)
    if options.labels is None:
        options.allow_only(kind="images without a table of their files (--labels)")
        if _is_whole_set(path) or (shape is None and path.is_dir()):
            return _read_set(path, shape, brightest)
    options.allow_only("labels", "label", "group", "sheet", kind="images")
    if path.is_dir():
        images, folders, paths = load_images(path, LONGEST_SIDE, colour=True, brightest=brightest)
        files = [file.relative_to(path).as_posix() for file in paths]
    else:
        images, folders, files = read_images([path], LONGEST_SIDE, True, brightest), np.array([""]), [path.name]
    shape = shape or common_shape(images)
    odd = sum(image.shape[:2] != shape[:2] for image in images)
    notes = (f"Resized {odd:,} images to {shape[0]}×{shape[1]}.",) if odd else ()
    samples = RawData(stacked(images, shape), names=pd.DataFrame({"file": files}), notes=notes)
    if "" not in folders:
        samples = replace(samples, y=folders)
    if options.labels is not None:
        with naming_the_file(Path(options.labels)):
            samples = _with_index(samples, files, options)
    if need_labels and samples.y is None:
        raise ValueError(f"The images of {path} need a subfolder for each class, or --labels FILE with --label.")
    return samples


def _is_whole_set(path: Path) -> bool:
    has_parts = (path / "train").is_dir() and (path / "test").is_dir()
    return not path.exists() or has_parts or any(_IDX.search(file.name) for file in path.glob("*"))


def _read_set(path: Path, shape: tuple[int, ...] | None, brightest: float | None) -> RawData:
    found = load_image_set(path)
    test = None if found.test is None else RawData(*found.test)
    if shape is not None and test is not None:
        if (path / "test").is_dir():
            test = read_pictures(path / "test", ReadOptions(), shape, False, brightest)
        return replace(test, notes=(*test.notes, f"Read the test part of {path.name}."))
    return RawData(found.X, found.y, notes=found.notes, test=test, bounds=found.bounds)


def _read_idx(path: Path, options: ReadOptions, need_labels: bool) -> RawData:
    options.allow_only("labels", kind="an IDX file")
    X = read_idx(path)
    if X.ndim == 1:
        raise ValueError(f"{path.name} holds labels. Give the file of images, or their folder.")
    beside = path.with_name(re.sub(r"idx\d", "idx1", path.name.replace("images", "labels")))
    labels = Path(options.labels) if options.labels else beside if beside != path and beside.is_file() else None
    if labels is None and need_labels:
        raise ValueError(f"{path.name} has no file of labels beside it. Name one with --labels.")
    y = None if labels is None else read_idx(labels)
    if y is not None and y.shape != X.shape[:1]:
        raise ValueError(f"{path.name} has {len(X):,} samples, but {labels} has the shape {y.shape}.")
    return RawData(X if X.ndim > 2 else as_table(X), y)


def _with_index(samples: RawData, files: list[str], options: ReadOptions) -> RawData:
    """Labels and groups from a table with a row for each file."""
    index = read_cells(Path(str(options.labels)), _FILE_COLUMNS, options.sheet).table
    column = index[next(name for name in index if column_key(name) in _FILE_COLUMNS)]
    listed_files = pd.Index([PurePosixPath(name.replace("\\", "/")).as_posix() for name in column])
    if listed_files.has_duplicates:
        raise ValueError(f"it lists {listed(listed_files[listed_files.duplicated()])} twice.")
    rows = listed_files.get_indexer(files)
    if absent := [file for file, row in zip(files, rows, strict=True) if row < 0]:
        raise ValueError(f"it has no row for {listed(absent)}. Paths count from the folder of images.")
    index = index.iloc[rows]
    label, group = (None if name is None else find_column(index, name) for name in (options.label, options.group))
    y = samples.y if label is None else parse_labels(index[label])
    return replace(samples, y=y, about=index.loc[:, index.columns != label], group_column=group)
