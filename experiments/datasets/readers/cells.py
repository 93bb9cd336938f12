"""The cells of a text file or a workbook, under the names in its header."""

from __future__ import annotations

import csv
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from experiments.datasets.readers.base import check_cells, read_as
from experiments.datasets.readers.files import check_size, open_text, text_suffix
from experiments.datasets.readers.headers import (
    Row,
    Start,
    start_by_names,
    start_by_shape,
    trimmed,
    with_further_headers,
    with_row_names,
    without_comment_mark,
)
from spiking.encoders.columns import cell_text, listed, numbered

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_USUAL_SUFFIXES = ("", ".csv", ".tsv", ".txt", ".tab", ".dat", ".data")
# The comma comes late, because it may be a decimal mark.
SEPARATORS = ("\t", ";", "|", ",", " ")
_LINES_ABOVE_HEADER = 100


class Cells(NamedTuple):
    table: pd.DataFrame  # text, indexed by line
    separator: str
    notes: tuple[str, ...]


def read_cells(path: Path, names: Sequence[str] = (), sheet: str | None = None) -> Cells:
    """The rows under the header that has most of `names`. Without names, the file may have no header."""
    if path.suffix.lower() in WORKBOOKS:
        return _workbook_cells(path, names, sheet)
    if sheet is not None:
        raise ValueError("--sheet is for Excel and OpenDocument files.")
    file = open_text(path)
    top = list(islice(file, 2 * _LINES_ABOVE_HEADER))
    readings = {
        separator: [row._replace(is_quoted=top[row.line - 1].startswith('"')) for row in _text_rows(top, separator)]
        for separator in SEPARATORS
    }
    try:
        separator, start = _start(readings, names, next((line.strip() for line in top if line.strip()), ""))
        file.seek(0)
        rows = _text_rows(islice(file, start.lines_above, None), separator, start.lines_above, strict=True)
        return Cells(_table(rows, start), separator, start.notes)
    except ValueError as error:
        if text_suffix(path) in _USUAL_SUFFIXES or type(error) is not ValueError:
            raise
        raise ValueError(
            f"the format {text_suffix(path)} is unknown, so it was tried as a table, but {error}"
        ) from None


def _text_rows(lines: Iterable[str], separator: str, above: int = 0, strict: bool = False) -> Iterator[Row]:
    lines = map(str.strip, lines) if separator == " " else lines
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    first = above + 1
    try:
        for cells in reader:
            if strict and above + reader.line_num > first and any(_is_between_dittos(c, separator) for c in cells):
                raise ValueError(f"line {first} has a quotation mark alone in a cell. Write the value out.")
            if any(stripped := list(map(str.strip, cells))):
                yield Row(first, above + reader.line_num, stripped)
            first = above + reader.line_num + 1
    except csv.Error as error:
        # The search for a header tries wrong separators too, and those may fail.
        if strict:
            raise ValueError(f"line {first} has a stray quotation mark, or a huge cell ({error}).") from None


def _is_between_dittos(cell: str, separator: str) -> bool:
    """Two ditto marks quote all the rows between them."""
    ends = (separator, "\n")
    return "\n" in cell and separator != " " and separator in cell and cell.startswith(ends) and cell.endswith(ends)


def _workbook_cells(path: Path, names: Sequence[str], sheet: str | None) -> Cells:
    with read_as("a workbook"):
        check_size(path.stat().st_size)
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                check_size(sum(member.file_size for member in archive.infolist()))
        frames = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine")
    if sheet is not None and sheet not in frames:
        raise ValueError(f"there is no sheet {sheet!r}. The sheets are {listed(frames)}.")
    sheets = {
        name: [row for row in _sheet_rows(frame) if any(row.cells)]
        for name, frame in frames.items()
        if sheet in (None, name) and not frame.empty
    }
    tops = {name: rows[: 2 * _LINES_ABOVE_HEADER] for name, rows in sheets.items() if rows}
    fitting = [name for name, top in tops.items() if not names or start_by_names(top, names)]
    if len(fitting) > 1:
        raise ValueError(f"the sheets {listed(fitting)} could each be the table. Choose one with --sheet.")
    begins = next((", ".join(top[0].cells) for top in tops.values()), "")
    name, start = _start({name: tops[name] for name in fitting}, names, begins)
    table = _table((row for row in sheets[name] if row.line > start.lines_above), start)
    return Cells(table, "", (f"Read the sheet {name!r}.",) * (len(frames) > 1) + start.notes)


def _sheet_rows(frame: pd.DataFrame) -> Iterator[Row]:
    check_cells(*frame.shape)
    return (Row(line, line, list(map(cell_text, cells))) for line, cells in enumerate(frame.to_numpy(), 1))


def _start(readings: dict[str, list[Row]], names: Sequence[str], begins: str) -> tuple[str, Start]:
    """The likeliest reading of the first rows, and where the table starts in it."""
    if not begins:
        raise ValueError("the file is empty.")
    starts = {key: start_by_names(top, names) if names else start_by_shape(top) for key, top in readings.items()}
    found = {key: start for key, start in starts.items() if start is not None}
    if found:
        # A title may hold a column's name among its words, so spaces separate only if nothing else does.
        key, start = max(found.items(), key=lambda item: (item[1].names_found, item[0] != " ", item[1].fit))
        top = readings[key]
        return key, with_further_headers(with_row_names(without_comment_mark(start, top), top, key), top)
    if names:
        advice = " Without a header, give its position, as in --label 1 or --label last." * (len(names) == 1)
        raise ValueError(f"no header row has a column {listed(names)}. The file begins {begins[:200]!r}.{advice}")
    raise ValueError(f"its first rows do not form a table. The file begins {begins[:200]!r}.")


def _table(rows: Iterable[Row], start: Start) -> pd.DataFrame:
    width, source = start.width, "the first row" if start.header is None else "the header"
    least = start.least_width if start.header is None else len(trimmed(start.header))
    lines: list[int] = []
    cells: list[str] = []
    for line, _, row, _ in rows:
        if len(row) != width:
            if len(row) < least or any(row[width:]):
                advice = " Row names need a cell in the header too." * (len(row) == width + 1 and not lines)
                raise ValueError(f"line {line} has {len(row)} cells, but {source} has {width}.{advice}")
            row = (row + [""] * width)[:width]
        lines.append(line)
        cells += row
        check_cells(len(lines), width)
    if not lines:
        raise ValueError("there are no rows under the header.")
    grid = np.array(cells, dtype=object).reshape(len(lines), width)
    if start.header is None:
        # A blank column inside the table keeps its place, since the columns go by position.
        filled = [column for column in range(width) if any(grid[:, column])]
        kept, header = list(range(filled[-1] + 1)), numbered(width)
    else:
        kept, header = [n for n, name in enumerate(start.header) if name or any(grid[:, n])], start.header
    return pd.DataFrame(grid[:, kept], pd.Index(lines, name="line"), [header[n] for n in kept], dtype=object)
