"""Where a table starts among a file's first rows, and whether it has a header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice, zip_longest
from math import isnan
from typing import NamedTuple

from spiking.encoders.columns import MISSING, column_key, number_in

_LETTER = re.compile(r"[^\W\d]")
# 1/s is a unit.
_BEGINS_AS_A_NUMBER = re.compile(r"[<>~]?[-+−]?\.?\d(?!/)")
_ROW_NUMBER = re.compile(r"\d+(\.\d+)?")
_MOST_FURTHER_HEADERS = 3


class Row(NamedTuple):
    line: int
    last_line: int  # a quoted cell may hold line breaks
    cells: list[str]
    is_quoted: bool = False  # its first cell


class Start(NamedTuple):
    lines_above: int  # before the first row of data
    header: list[str] | None
    width: int
    least_width: int = 0
    names_found: int = 0
    fit: int = 0
    notes: tuple[str, ...] = ()


def start_by_names(top: list[Row], names: Sequence[str]) -> Start | None:
    """The header is the first of the widest rows that have most of these names."""
    keys = set(map(column_key, names))
    # In a wide table, it pays to pass over the numbers.
    may_match = _LETTER.search if all(map(_LETTER.search, keys)) else None
    scores = [
        (len(keys.intersection(map(column_key, filter(may_match, row.cells)))), len(trimmed(row.cells))) for row in top
    ]
    found, width = max(scores, default=(0, 0))
    if not found:
        return None
    header = top[scores.index((found, width))]
    return Start(header.last_line, header.cells, len(header.cells), names_found=found, fit=width)


def start_by_shape(top: list[Row]) -> Start | None:
    """The table is the rows of the usual width, and its first is a header if it is unlike the others."""
    if not top:
        return None
    width = max(Counter(len(row.cells) for row in top).most_common(), key=lambda item: item[::-1])[0]
    if width == 1:
        # One column of numbers, which any real separator outranks.
        is_column = all(is_number(row.cells[0]) for row in top)
        return Start(0, None, 1, 1, names_found=-1) if is_column else None
    filled = max(len(trimmed(row.cells)) for row in top if len(row.cells) == width)
    titles = next((n for n, row in enumerate(top) if not _is_title(row.cells, filled)), len(top))
    if titles == len(top):
        return None
    first, *rest = top[titles:]
    notes = (f"Passed over the title above line {first.line}.",) if titles else ()
    if _is_header(first.cells, [row.cells for row in rest]):
        return Start(
            first.last_line, first.cells, len(first.cells), notes=(*notes, f"Line {first.line} is the header.")
        )
    if titles and len((above := top[titles - 1]).cells) == width - 1 > 1:
        start = Start(above.last_line, above.cells, width - 1, notes=(f"Line {above.line} is the header.",))
        if all(above.cells) and _has_row_names(top[titles:], width - 1):
            return start
    return Start(first.line - 1, None, width, filled, notes=(*notes, "There is no header."))


def without_comment_mark(start: Start, top: list[Row]) -> Start:
    """np.savetxt puts # before its header, and between spaces that is a cell."""
    widths = {len(row.cells) for row in top if row.line > start.lines_above}
    if start.header is None or start.header[0] != "#" or widths != {start.width - 1}:
        return start
    return start._replace(header=start.header[1:], width=start.width - 1)


def with_row_names(start: Start, top: list[Row], separator: str) -> Start:
    """R's write.table gives the column of row names no cell in the header."""
    rows = [row for row in top if row.line > start.lines_above]
    if start.header is None or not _has_row_names(rows, start.width):
        return start
    firsts = [row.cells[0] for row in rows]
    # Between commas, a decimal comma gives each row one cell too many as well.
    if separator == "," and not rows[0].is_quoted and all(map(is_number, firsts)) and not is_count(firsts):
        return start
    return start._replace(header=["", *start.header], width=start.width + 1)


def with_further_headers(start: Start, top: list[Row]) -> Start:
    """Pass over rows of units or subheadings under the header. They complete the names that would not be distinct."""
    rows = [row for row in top if row.line > start.lines_above]
    if start.header is None or not rows:
        return start
    if (named := _with_index_names(start, rows[0], may_replace=False)) is not start:
        return named
    for count in range(1, _MOST_FURTHER_HEADERS + 1):
        heads, below = rows[:count], [row.cells for row in rows[count:]]
        if len(below) < 2 or any(_BEGINS_AS_A_NUMBER.match(cell) for cell in heads[-1].cells):
            break
        if all(_is_subheading(row.cells, below) for row in heads):
            times = Counter(start.header)
            names = [
                " ".join(filter(None, cells)) if times[cells[0]] > 1 else cells[0]
                for cells in islice(zip_longest(start.header, *(row.cells for row in heads), fillvalue=""), start.width)
            ]
            notes = (f"Line {row.line} is part of the header." for row in heads)
            start = start._replace(lines_above=heads[-1].last_line, header=names, notes=(*start.notes, *notes))
            return _with_index_names(start, rows[count], may_replace=True)
    return start


def trimmed(cells: list[str]) -> list[str]:
    """Without the blank cells at the end."""
    return cells[: next((n for n in range(len(cells), 0, -1) if cells[n - 1]), 0)]


def is_number(cell: str) -> bool:
    return not isnan(number_in(cell.replace(",", ".").replace("−", "-")))


def is_count(cells: list[str]) -> bool:
    return any(cells == [str(n) for n in range(first, first + len(cells))] for first in (0, 1))


def _has_row_names(rows: list[Row], named: int) -> bool:
    firsts = {row.cells[0] for row in rows} - {""}
    return (
        all(len(row.cells) == named + 1 for row in rows)
        and any(row.cells[-1] for row in rows)
        and len(firsts) == len(rows)
        and (_are_quoted(rows) or all(cell.isdecimal() or not is_number(cell) for cell in firsts))
    )


def _are_quoted(rows: list[Row]) -> bool:
    """As R quotes row names, even those such as 7.1 for a copy of row 7."""
    return all(row.is_quoted and _ROW_NUMBER.fullmatch(row.cells[0]) for row in rows)


def _with_index_names(start: Start, row: Row, may_replace: bool) -> Start:
    """Under several header rows, pandas names the index in a row that is otherwise blank."""
    header, names = start.header or [], trimmed(row.cells)
    is_free = may_replace or not any(header[: len(names)])
    if not is_free or not all(names) or len(names) > start.width / 2 or any(map(is_number, names)):
        return start
    notes = (*start.notes, f"Line {row.line} is part of the header.")
    return start._replace(lines_above=row.last_line, header=[*names, *header[len(names) :]], notes=notes)


def _is_subheading(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row has words above numbers, and nothing that comes again."""
    columns = zip(cells, zip(*below, strict=False), strict=False)
    pairs = [(cell, column) for cell, column in columns if cell.casefold() not in MISSING]
    return not any(cell in column for cell, column in pairs) and any(
        any(map(is_number, column)) and all(is_number(other) or other.casefold() in MISSING for other in column)
        for _, column in pairs
    )


def _is_title(cells: list[str], width: int) -> bool:
    words = trimmed(cells)
    is_short = len(cells) < width or len(words) < width / 2 or len(words) == 1
    return is_short and sum(map(is_number, words)) <= len(words) // 2


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    named = [cell for cell in first if cell]
    if len(named) > 3 and is_count(named):
        return True
    columns = [[cell for cell in column if cell.casefold() not in MISSING] for column in zip(*rest, strict=False)]
    pairs = [(cell, below) for cell, below in zip(first, columns, strict=False) if below]
    over_numbers = [cell for cell, below in pairs if all(map(is_number, below)) and cell.casefold() not in MISSING]
    if over_numbers:
        return 2 * sum(map(is_number, over_numbers)) <= len(over_numbers)
    return bool(pairs) and all(cell.casefold() not in MISSING and cell not in below for cell, below in pairs)
