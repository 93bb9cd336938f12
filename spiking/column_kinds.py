"""Telling measurements from categories and free text."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from classifier.errors import TooLargeError
from classifier.margins import Floats
from spiking.encoders.columns import DIFFER_SLIGHTLY, as_text, listed, place, spelt_alike

MOST_CATEGORIES = 1_000
_FEW_CATEGORIES = 10
_DRESSED_NUMBER = re.compile(r"[$€£<>≤≥~(]? ?[-+]?\d[\d.,'’\s]*(%|[$€£)]|[a-zµ°][a-zA-Z/]{0,4})?")
_REMEDY = "Correct it, or name the column with --ignore or --categorical (in Python, ignore= or categorical=)."


def holds_names(column: pd.Series, values: Floats, is_text: NDArray[np.bool_]) -> bool:
    """Whether a column with text has a different one for most rows. Text that may be meant as a number is refused."""
    distinct = pd.unique(as_text(column)[is_text])
    if np.isnan(values).all() and not all(map(_DRESSED_NUMBER.fullmatch, distinct)):
        return mostly_differ(len(distinct), int(is_text.sum()))
    if np.isnan(values).all() and len(distinct) <= _FEW_CATEGORIES and not re.search(r"[.,%$€£]", "".join(distinct)):
        return False
    raise ValueError(f"{place(column, int(is_text.argmax()))} is not a plain, finite number. {_REMEDY}")


def mostly_differ(distinct: int, cells: int) -> bool:
    return distinct > max(_FEW_CATEGORIES, cells / 2)


def categories_of(column: pd.Series) -> list[str]:
    categories = sorted(set(as_text(column)) - {""})
    if len(categories) > MOST_CATEGORIES:
        raise TooLargeError(
            f"column {column.name!r} has {len(categories):,} categories; the limit is {MOST_CATEGORIES:,}. "
            "Leave it out with --ignore."
        )
    return categories


def unambiguous(name: str, categories: list[str]) -> list[str]:
    if alike := spelt_alike(categories):
        raise ValueError(f"in column {name!r}, {listed(alike)} {DIFFER_SLIGHTLY}. {_REMEDY}")
    return categories
