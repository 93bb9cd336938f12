"""What a column's values say about it: whether they are numbering, and whether they give the class away."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

NEARLY_ALL = 0.9
MOST = 0.75
# Few categories have this many values.
MANY = 8
# Below this many expected disagreements, there may be none by chance.
_DISAGREEMENTS_TO_JUDGE = 8


def count_distinct(cells: NDArray[Any]) -> int:
    return len(set(cells) - {""})


def often_repeats(cells: NDArray[Any]) -> bool:
    return count_distinct(cells) < NEARLY_ALL * int(np.count_nonzero(cells != ""))


def decides(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Whether rows that agree in the first also agree in the second."""
    return len(set(zip(first, second, strict=True))) == len(set(first))


def class_mixing(values: NDArray[Any], y: NDArray[Any]) -> float:
    """How often two rows with one value differ in class: 0 if never, and 1 if as often as any two rows.

    It is also 1 where too few values repeat to tell.
    """
    codes, classes = (pd.factorize(each, use_na_sentinel=False)[0] for each in (values, y))
    pairs = pd.factorize(codes * len(classes) + classes)[0]
    peers, agreeing = np.bincount(codes)[codes] - 1, np.bincount(pairs)[pairs] - 1
    if not (shared := peers > 0).any():
        return 1.0
    expected = shared.sum() * (1 - ((np.bincount(classes[shared]) / shared.sum()) ** 2).sum())
    return (
        float((1 - agreeing[shared] / peers[shared]).sum() / expected) if expected >= _DISAGREEMENTS_TO_JUDGE else 1.0
    )


def lies_in_runs(values: NDArray[Any]) -> bool:
    """Whether values repeat, and equal ones are neighbours."""
    return len(pd.unique(values)) == 1 + int(np.count_nonzero(values[1:] != values[:-1])) <= len(values) / 2


def are_equally_common(values: NDArray[Any]) -> bool:
    """As in a planned experiment, where a few subjects may have lost rows."""
    counts = pd.Series(values).value_counts()
    return bool(counts.median() > 1 and (counts == counts.median()).mean() >= MOST)


def may_be_numbering(numbers: NDArray[Any]) -> bool:
    """A measurement is scattered over the rows, and has rare values at its ends."""
    counts = pd.Series(numbers).value_counts()
    is_flat = len(counts) >= MANY and counts.iloc[-2] > max(1, counts.median() / 4)
    return bool(is_flat) or lies_in_runs(numbers) or are_equally_common(numbers)


def is_numbering(numbers: NDArray[Any]) -> bool:
    """Whether whole numbers were surely handed out one after another, and not counted or measured."""
    distinct, counts = np.unique(numbers, return_counts=True)
    if len(distinct) < 2 or np.median(np.diff(distinct)) != 1:
        return False
    if len(distinct) >= NEARLY_ALL * len(numbers) or are_equally_common(numbers):
        return True
    if distinct[0] > 1:
        return False
    if counts.min() > NEARLY_ALL * counts.max():
        return True
    if lies_in_runs(numbers):
        # Sorted counts have zeros, or grow rarer as they grow larger.
        return bool(distinct[0] == 1 and counts.max() <= 3 * np.median(counts))
    steps = np.diff(numbers)
    return len(distinct) > 2 and bool(((steps == 1) | (numbers[1:] == distinct[0]))[steps != 0].mean() >= NEARLY_ALL)


def are_resampled_rows(numbers: NDArray[Any]) -> bool:
    """R names the copies of row 7 as 7.1, 7.2 and so on."""
    whole = np.floor(numbers)
    return bool((numbers > whole).any() and np.isin(whole, numbers).all() and not often_repeats(numbers.astype(str)))
