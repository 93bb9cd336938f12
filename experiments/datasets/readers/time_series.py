"""The .ts files of the UCR and UEA time series archives."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import pandas as pd

from experiments.datasets.readers.base import Request, Samples, check_cells
from experiments.datasets.readers.files import open_text
from experiments.datasets.readers.tables import TABLE_OPTIONS, table_samples
from spiking.encoders.columns import listed
from spiking.encoders.table import TableEncoder


def read_time_series(path: Path, request: Request, like: TableEncoder | None = None) -> Samples:
    """The columns are "step 1", "step 2", … or, with several dimensions, "series 1 step 1", …; and then "label"."""
    request.allow_only(*TABLE_OPTIONS, kind="a .ts file")
    lines = ((n, text) for n, line in enumerate(open_text(path), 1) if (text := line.strip()) and text[0] not in "#%")
    header: dict[str, list[str]] = {}
    for _, text in lines:
        keyword, *words = text.lower().split()
        header[keyword] = words
        if keyword == "@data":
            break
    else:
        raise ValueError("it cannot be read as a UCR .ts file: there is no line @data.")
    if header.get("@timestamps") == ["true"]:
        raise ValueError("its series have time stamps. Resample them at equal steps.")
    has_labels, *classes = header.get("@classlabel") or ["false"]
    if has_labels != "true" and (like is None or header.get("@targetlabel") == ["true"]):
        raise ValueError("its series have no classes (@classLabel true).")
    rows, lengths = {}, list[int]()
    for number, text in lines:
        parts = text.split(":")
        label = [parts.pop().strip()] if has_labels == "true" else []
        if label and classes and label[0].lower() not in classes:
            raise ValueError(f"line {number} ends in {label[0][:60]!r}, and not in a class: {listed(classes)}.")
        series = [part.split(",") for part in parts]
        lengths = lengths or list(map(len, series))
        if list(map(len, series)) != lengths:
            raise ValueError(f"line {number} differs in length from the first series. Resample them to one length.")
        rows[number] = [cell.strip() for part in series for cell in part] + label
        check_cells(len(rows), sum(lengths))
    if not lengths:
        raise ValueError("there are no series under @data.")
    names = [
        f"series {series} " * (len(lengths) > 1) + f"step {step}"
        for series, length in enumerate(lengths, 1)
        for step in range(1, length + 1)
    ]
    if like is not None and len(names) > len(like.columns_) - (like.label_ is not None):
        raise ValueError(f"its series have {len(names):,} values, which is more than those of training had.")
    names += ["label"] * (has_labels == "true")
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="line"), names, dtype=object)
    if request.label is None and has_labels == "true":
        request = replace(request, label="label")
    return table_samples(table, request, like, ",")
