"""Numbers written with decimal points or decimal commas."""

from __future__ import annotations

import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from classifier.margins import Floats
from spiking.encoders.columns import MISSING, as_numbers, place

_MARKED = {mark: re.compile(rf"^[-+−]?\d*[{mark}]\d+([eE][-+−]?\d+)?$", re.M) for mark in ",."}
_NO_THOUSANDS = re.compile(r"^(?![-+−]?[1-9]\d{0,2}[.,]\d{3}$)[-+−]?\d*[.,]\d+([eE][-+−]?\d+)?$", re.M)
_HUNDREDS = re.compile(r"^[-+−]?\d{2,3}$", re.M)
_NUMBER = re.compile(r"[-+−]?(\d*[.,])?\d+([eE][-+−]?\d+)?")
_PLAIN_SIGNS = str.maketrans(",−", ".-")


def with_numbers(cells: pd.DataFrame, separator: str, verbatim: Collection[Any] = ()) -> pd.DataFrame:
    """The table with each column of numbers parsed, except those in `verbatim`. A doubtful decimal mark is refused."""
    marked: dict[str, pd.Series] = {}
    columns, is_decided, has_hundreds = [], False, False
    for name, column in cells.items():
        if name in verbatim:
            columns.append(column.to_numpy())
            continue
        text = "\n".join(column.to_numpy())
        marks = [mark for mark, pattern in _MARKED.items() if mark in text and pattern.search(text)]
        marked = dict.fromkeys(marks, column) | marked
        is_decided = is_decided or (bool(marks) and _NO_THOUSANDS.search(text) is not None)
        # 950 beside 3.151 suggests thousands.
        has_hundreds = has_hundreds or (bool(marks) and not is_decided and _HUNDREDS.search(text) is not None)
        columns.append(_parsed(column, text, "," in marks or "−" in text))
    if len(marked) == 2:
        raise ValueError(
            f"{_first_with(',', marked)} has a comma, but {_first_with('.', marked)} has a point. "
            "Use one decimal mark and no thousands separators."
        )
    if not is_decided and ("," in marked or (marked and separator == ";") or (has_hundreds and separator != ",")):
        raise ValueError(
            f"{_first_with(next(iter(marked)), marked)} may have a decimal mark or a thousands separator. "
            "Save it with commas between cells and decimal points."
        )
    return pd.DataFrame(dict(enumerate(columns)), cells.index).set_axis(cells.columns, axis=1)


def only_numbers(cells: pd.DataFrame, separator: str, remedy: str) -> Floats:
    """`remedy` is the advice for a cell that holds no number."""
    values = np.column_stack([as_numbers(column)[0] for _, column in with_numbers(cells, separator).items()])
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        is_missing = cells.iat[row, column].casefold() in MISSING
        cause = "a missing value (NaN)" if is_missing else "not a plain, finite number"
        raise ValueError(f"{place(cells.iloc[:, column], row)} is {cause}. {remedy}")
    return values


def _with_point(cell: str) -> str:
    return cell.translate(_PLAIN_SIGNS) if _NUMBER.fullmatch(cell) else cell


def _parsed(column: pd.Series, text: str, has_other_signs: bool) -> NDArray[Any]:
    """`text` is the column with a line a cell. Most columns are all numbers or blanks, and take the quick way."""
    if "_" not in text and text.count("\n") == len(column) - 1:
        cells = text.translate(_PLAIN_SIGNS).split("\n") if has_other_signs else column.tolist()
        with suppress(ValueError):
            return np.array([cell or "nan" for cell in cells], dtype=np.float64)
    column = column.map(_with_point) if has_other_signs else column
    values, is_text = as_numbers(column)
    return column.to_numpy() if is_text.any() else values


def _first_with(mark: str, marked: dict[str, pd.Series]) -> str:
    return place(marked[mark], next(row for row, cell in enumerate(marked[mark]) if _MARKED[mark].search(cell)))
