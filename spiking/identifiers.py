"""Columns that name subjects, sessions or rows, and the one whose rows a split must keep together.

As a feature, such a column gives the label away in a table that is sorted by class or has several rows a subject.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from classifier.margins import Floats
from spiking.column_names import (
    POSSIBLE_SESSIONS,
    POSSIBLE_SUBJECTS,
    SAMPLES,
    SESSIONS,
    SUBJECTS,
    Named,
    is_measure,
    what_is_identified,
    words_of,
)
from spiking.columns import as_numbers, as_text, cell_text, listed

# Fewer rows than this run 1, 2, 3, … by chance.
_ROWS_TO_JUDGE = 10
_NEARLY_ALL = 0.9
_ANSWERS = ({"yes", "no"}, {"true", "false"})
_ANSWERS_OR_NAMES = ({"0", "1"}, {"y", "n"})
_KIND_OF_SUBJECT = re.compile(rf"{SUBJECTS}|{POSSIBLE_SUBJECTS}|control|healthy")
_BARE_ID = re.compile(r"[psu]?id(_?(no|nr|num|number|code))?|uuid|identifier|ear_?tag")
_ANY_ID = re.compile(r".*_(id|uid|uuid|guid)")
_NAMES_ITSELF = re.compile(rf"({SUBJECTS}|sub|ses|{SESSIONS})[-_ ]?\d+", re.I)
_DATE = re.compile(r"(\d{4}([-/])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d{4})([ T]\d.*)?")
_ROW_NAMES = re.compile(r"\s*|row[._ ]?names?|unnamed: \d+", re.I)
_SERIAL = re.compile(r"index|idx|row|(.*_)?(no|nr)|(row|serial|ring|tag|accession)_?(index|num|number)")
_POSITION = re.compile(r"n|line|obs|observation|item|entry|serial|seq|.*(id|idx|index|no|nr|num|number|order|code)")


class Role(Enum):
    FEATURE = auto()
    SUBJECT = auto()
    IDENTIFIER = auto()  # of a session, a trial, a row or anything else
    SUBJECT_OR_FEATURE = auto()
    IDENTIFIER_OR_FEATURE = auto()


def role_of(column: pd.Series) -> Role:
    """What a column is, by its name and its values."""
    role = _role_by_name(column)
    if role is not Role.FEATURE or isinstance(column.dtype, pd.CategoricalDtype):
        return role
    values, is_text = as_numbers(column)
    if (values % 1 > 0).any():
        return role
    if is_text.any():
        return Role.IDENTIFIER if _ROW_NAMES.fullmatch(str(column.name)) else role
    return _role_of_whole_numbers(str(column.name), values[~np.isnan(values)])


def unclear(name: str, role: Role) -> ValueError:
    """The question that a column of an uncertain role raises, with the options that answer it."""
    if role is Role.SUBJECT_OR_FEATURE:
        doubt = f"may name the animal or subject. If it does, give --group {name!r}; to leave it out, --ignore"
    else:
        doubt = "may number the rows. If it does, name it with --ignore"
    return ValueError(
        f"the column {name!r} {doubt}. If it is a feature, name it with --numeric or --categorical. "
        "In Python, these options are keyword arguments."
    )


def grouping_column(table: pd.DataFrame, y: ArrayLike, settled: Collection[str] = ()) -> str | None:
    """The column whose equal values must stay on one side of a split. `settled` columns raise no doubt.

    It is the subject's. Failing that, it is a session's or the like in which each value has a single class, since a
    learner could then recognise the session and not the class.
    """
    roles = {name: _role_by_name(column) for name, column in table.items()}
    texts = {name: as_text(column) for name, column in table.items() if roles[name] in (Role.SUBJECT, Role.IDENTIFIER)}
    texts = {name: cells for name, cells in texts.items() if _distinct(cells) > 1}
    subjects = [name for name in texts if roles[name] is Role.SUBJECT]
    repeating = [name for name in subjects if _distinct(texts[name]) < np.count_nonzero(texts[name] != "")]
    if not subjects:
        for name, role in roles.items():
            if role is Role.SUBJECT_OR_FEATURE and name not in settled:
                raise unclear(name, role)
        repeating = [name for name in texts if _BARE_ID.fullmatch(words_of(name)) and _often_repeats(texts[name])]
    y = np.asarray(y)
    if repeating:
        return _only_subject({name: texts[name] for name in repeating}, y)
    complete = {name: cells for name, cells in texts.items() if (cells != "").all()}
    sessions = [
        name
        for name, cells in complete.items()
        if _often_repeats(cells) and _decides(cells, y) and not _decides(y, cells)
    ]
    if sessions:
        return min(sessions, key=lambda name: _distinct(texts[name]))
    return next((name for name in subjects if name in complete), None)


def names_subjects_or_sessions(column: pd.Series) -> bool:
    named = what_is_identified(words_of(column.name))
    is_session = named is not None and named.is_among(SESSIONS) and named.noun != "trial"
    return is_session or _role_by_name(column) is Role.SUBJECT


def _only_subject(candidates: dict[str, NDArray[Any]], y: NDArray[Any]) -> str:
    (name, cells), *others = candidates.items()
    options = "--group none lets a split part any rows"
    if not all(_decides(cells, other) and _decides(other, cells) for _, other in others):
        raise ValueError(
            f"the columns {listed(candidates)} could each name the subject. Choose with --group; {options}."
        )
    if (cells == "").any():
        raise ValueError(f"{name!r} names the subject in only some rows. Fill it in, or give --group; {options}.")
    if _decides(y, cells):
        raise ValueError(
            f"each class has a single {name!r}, so none can be tested on a subject that was not learnt. "
            f"To tell these very subjects apart, give another column as --group; {options}."
        )
    return name


def _role_by_name(column: pd.Series) -> Role:
    words = words_of(column.name)
    named = what_is_identified(words) or _named_in_cells(column)
    is_id = _BARE_ID.fullmatch(words) or _ANY_ID.fullmatch(words) or (words[:3] == "id_" and not is_measure(words))
    if named is None and not is_id:
        return Role.IDENTIFIER if _all_match(column, _DATE) else Role.FEATURE
    cells = as_text(column)
    cells = cells[cells != ""]
    distinct = {text.casefold() for text in pd.unique(cells)}
    has_decimals = bool((as_numbers(column)[0] % 1 > 0).any())
    if distinct in _ANSWERS:
        return Role.FEATURE
    if has_decimals and not _are_names_with_decimals(named, cells):
        return Role.FEATURE
    if named is None or named.is_among(SESSIONS):
        return Role.IDENTIFIER
    if named.is_among(f"{SAMPLES}|{POSSIBLE_SESSIONS}"):
        return Role.IDENTIFIER if _names_occasions(named, cells, distinct) else Role.FEATURE
    return _subject_role(named, cells, distinct)


def _are_names_with_decimals(named: Named | None, cells: NDArray[Any]) -> bool:
    """As when mouse 12.1 is the first of litter 12."""
    if named is None:
        return _lies_in_runs(cells)
    return named.is_named or (named.is_among(f"{SUBJECTS}|{SESSIONS}") and _often_repeats(cells))


def _names_occasions(named: Named, cells: NDArray[Any], distinct: set[str]) -> bool:
    if named.is_named or named.is_numbered or _are_codes(distinct):
        return True
    if distinct == {"0", "1"} or is_measure(named.noun) or not _are_numbers(distinct):
        return False
    return named.is_among(SAMPLES) or _lies_in_runs(cells) or _are_equally_common(cells)


def _subject_role(named: Named, cells: NDArray[Any], distinct: set[str]) -> Role:
    is_certain, is_marked = named.is_among(SUBJECTS), named.is_named or named.is_numbered
    if sum(_KIND_OF_SUBJECT.fullmatch(text) is not None for text in distinct) > len(distinct) / 4:
        return Role.SUBJECT_OR_FEATURE if is_certain else Role.FEATURE
    if distinct in _ANSWERS_OR_NAMES and not is_marked:
        return Role.SUBJECT_OR_FEATURE if is_certain else Role.FEATURE
    if is_certain or (named.is_named and named.noun != "cat"):
        return Role.SUBJECT
    is_numbered, counts = _are_numbers(distinct), pd.Series(cells).value_counts()
    is_even = _are_equally_common(cells)
    # Counts, unlike the numbers of subjects, have zeros or grow rarer as they grow larger.
    if is_numbered and not is_even and ("0" in distinct or counts.max() > 3 * counts.median()):
        return Role.SUBJECT_OR_FEATURE if _lies_in_runs(cells) else Role.FEATURE
    if _are_codes(distinct) or (is_numbered and (is_even or _lies_in_runs(cells))):
        # A "cat" is usually a category, and "patients" a count.
        return Role.SUBJECT_OR_FEATURE if named.is_among("cat|animals|patients|mice|rats|monkeys") else Role.SUBJECT
    is_feature = named.noun == "cat" or len(distinct) <= 2 or not _often_repeats(cells)
    return Role.FEATURE if is_feature else Role.SUBJECT_OR_FEATURE


def _role_of_whole_numbers(name: str, known: Floats) -> Role:
    words = words_of(name)
    # R calls a column of row names X.
    is_position = bool(_POSITION.fullmatch(words) or what_is_identified(words) or re.fullmatch(r"X(\.\d)?", name))
    if is_measure(words) and name != "X":
        return Role.FEATURE
    is_unique = len(np.unique(known)) >= _NEARLY_ALL * len(known)
    is_serial = _SERIAL.fullmatch(words) or _ROW_NAMES.fullmatch(name)
    if is_serial and is_unique:
        return Role.IDENTIFIER
    if len(known) < _ROWS_TO_JUDGE:
        return Role.FEATURE
    # A count of rows keeps most of its steps of 1 when it restarts or has a slip, or when rows are shuffled or deleted.
    steps, from_start = np.diff(np.sort(known)), known.min() in (0, 1)
    in_order, is_dense = np.mean(np.diff(known) == 1) >= _NEARLY_ALL, (steps > 0).all() and np.median(steps) == 1
    if (in_order or is_dense) and (is_position or is_serial or (words == "column_1" and from_start)):
        return Role.IDENTIFIER
    is_doubtful = is_unique and (in_order or (is_dense and from_start) or words.endswith("_number"))
    return Role.IDENTIFIER_OR_FEATURE if is_doubtful else Role.FEATURE


def _named_in_cells(column: pd.Series) -> Named | None:
    """Cells such as sub-01 and Mouse 3 say what they are, whatever stands above them."""
    match = _all_match(column, _NAMES_ITSELF)
    return Named(match[1].casefold(), True, False) if match else None


def _all_match(column: pd.Series, pattern: re.Pattern[str]) -> re.Match[str] | None:
    """The first cell's match, if every cell that is filled has one."""
    match = pattern.fullmatch(cell_text(column.iloc[0])) if column.dtype.kind not in "biuf" else None
    return match if match and all(map(pattern.fullmatch, set(as_text(column)) - {""})) else None


def _distinct(cells: NDArray[Any]) -> int:
    return len(set(cells) - {""})


def _often_repeats(cells: NDArray[Any]) -> bool:
    return _distinct(cells) < _NEARLY_ALL * int(np.count_nonzero(cells != ""))


def _decides(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Whether rows that agree in the first also agree in the second."""
    return len(set(zip(first, second, strict=True))) == len(set(first))


def _are_numbers(distinct: set[str]) -> bool:
    return all(re.fullmatch(r"[\d.]+", text) for text in distinct)


def _are_codes(distinct: set[str]) -> bool:
    return all(re.match(r"[^\W\d]\D*\d", text) for text in distinct)


def _lies_in_runs(cells: NDArray[Any]) -> bool:
    """Whether values repeat, and equal ones are neighbours."""
    return _distinct(cells) == 1 + int(np.count_nonzero(cells[1:] != cells[:-1])) <= len(cells) / 2


def _are_equally_common(cells: NDArray[Any]) -> bool:
    counts = pd.Series(cells).value_counts()
    return bool(counts.min() > max(1, _NEARLY_ALL * counts.max()))
