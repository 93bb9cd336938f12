"""LIBSVM's sparse text format."""

from __future__ import annotations

import io
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_file

from classifier.limits import check_memory
from experiments.datasets.readers.base import Request, Samples, check_cells, read_as
from experiments.datasets.readers.files import open_bytes, open_text, text_suffix
from experiments.datasets.readers.tables import table_samples
from spiking.encoders.table import TableEncoder

_LIBSVM_SUFFIXES = (".libsvm", ".svm", ".svmlight")
_LIBSVM_LINE = re.compile(rb"^[ \t]*[-+]?[\d.]+([ \t]+\w+:[-+\d.eE]+)+[ \t]*(#.*)?$", re.M)
_FEATURE = re.compile(r"feature (\d+)")


def is_libsvm(path: Path) -> bool:
    """Such files often have no suffix."""
    if text_suffix(path) in (".csv", ".tsv", *_LIBSVM_SUFFIXES):
        return text_suffix(path) in _LIBSVM_SUFFIXES
    with open_bytes(path) as file, read_as("a compressed file"):
        # Without its zeros, such text in UTF-16 is ASCII.
        return _LIBSVM_LINE.search(file.read(1_000_000).replace(b"\r", b"\n").replace(b"\0", b"")) is not None


def read_libsvm(path: Path, request: Request, like: TableEncoder | None = None) -> Samples:
    """The columns are "feature 1", "feature 2", … by the file's own indices, and "label". An absent entry is 0."""
    request.allow_only("ignore", "group", "categorical", "numeric", kind="a LIBSVM file, whose labels start each line")
    text = open_text(path).read()
    with read_as("LIBSVM"):
        # Guessing the first index from each file could shift the columns of a test file.
        X, _ = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    labels = {n: words[0] for n, line in enumerate(text.split("\n"), 1) if (words := line.split("#")[0].split(None, 1))}
    if not labels:
        raise ValueError("the file is empty.")
    first, stop = int(X.indices.min(initial=1)), X.shape[1]
    if like is not None:
        known = [int(match[1]) for match in map(_FEATURE.fullmatch, like.columns_) if match]
        first, stop = (known[0], known[-1] + 1) if known else (first, first + len(like.features_))
    check_cells(len(labels), stop - first)
    check_memory(3 * len(labels) * stop, f"A table of {len(labels):,} rows and {stop - first:,} features")
    strays = np.count_nonzero((X.indices < first) | (X.indices >= stop))
    X.resize(len(labels), stop)
    names = like.features_ if like is not None and not known else [f"feature {n}" for n in range(first, stop)]
    table = pd.DataFrame(X[:, first:].toarray(), pd.Index(list(labels), name="line"), names)
    table = pd.concat([table, pd.Series(labels, name="label", dtype=object)], axis=1).rename_axis("line")
    notes = (f"Passed over {strays:,} entries of features that training did not have.",) if strays else ()
    return table_samples(table, replace(request, label="label"), like, notes=notes)
