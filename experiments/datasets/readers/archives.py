"""Weka's ARFF, dense or sparse. SciPy's reader lacks strings, sparse rows and weights."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from classifier.limits import check_memory
from experiments.datasets.readers.base import Request, Samples, check_cells
from experiments.datasets.readers.files import open_text
from experiments.datasets.readers.tables import TABLE_OPTIONS, table_samples
from spiking.encoders.columns import as_numbers, check_distinct, find_columns, listed, place
from spiking.encoders.table import TableEncoder

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}]+""")
_NUMERIC, _TEXT = ("numeric", "integer", "real"), ("string", "date")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class Attribute(NamedTuple):
    name: str
    kind: str
    values: list[str]  # of a nominal one


def read_arff(path: Path, request: Request, like: TableEncoder | None = None) -> Samples:
    """The label is the last attribute unless the request names one. Nominal attributes are categories."""
    request.allow_only(*TABLE_OPTIONS, kind="an ARFF file")
    lines = ((number, tokens) for number, line in enumerate(open_text(path), 1) if (tokens := _tokens(line)))
    attributes = _attributes(lines)
    check_distinct(names := [attribute.name for attribute in attributes])
    rows, weights = {}, set()
    for number, tokens in lines:
        is_weighted = len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}"
        weights.add(tokens[-2] if is_weighted else "1")
        rows[number] = _row(tokens[:-3] if is_weighted else tokens, attributes, number)
        check_cells(len(rows), len(names))
        if tokens[0] == "{" and len(rows) % 1000 == 0:
            check_memory(3 * len(rows) * len(names), f"A table of {len(rows):,} rows and {len(names):,} attributes")
    if not rows:
        raise ValueError("there are no rows under @data.")
    cells = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="line"), names, dtype=object)
    table = pd.DataFrame({attribute.name: _typed(cells[attribute.name], attribute) for attribute in attributes})
    if like is None and request.label is None:
        if attributes[-1].kind != "nominal":
            raise ValueError(
                f"its last attribute, {names[-1]!r}, is not nominal. Name the classes' attribute with --label."
            )
        request = replace(request, label=names[-1])
    notes = ("Passed over the rows' weights: each row counts once.",) if len(weights) > 1 else ()
    samples = table_samples(table, request, like, notes=notes)
    if like is not None:
        return samples
    taken = {samples.label_column, *find_columns(table, [*request.categorical, *request.numeric])}
    dates = tuple(name for name, kind, _ in attributes if kind == "date" and name not in taken)
    return replace(samples, dates=dates, notes=notes + (f"Left out the dates in {listed(dates)}.",) * bool(dates))


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _unquoted(token: str) -> str:
    if token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _attributes(lines: Iterator[tuple[int, list[str]]]) -> list[Attribute]:
    attributes: list[Attribute] = []
    for number, (keyword, *rest) in lines:
        if keyword.lower() == "@data" and attributes:
            return attributes
        if keyword.lower() == "@relation":
            continue
        if keyword.lower() != "@attribute" or len(rest) < 2:
            raise ValueError(f"it cannot be read as ARFF: line {number} is not an @attribute with a name and a type.")
        name, kind = _unquoted(rest[0]), rest[1].lower()
        if kind == "{" and rest[-1] == "}":
            attributes.append(Attribute(name, "nominal", list(map(_unquoted, rest[2:-1]))))
        elif kind in _NUMERIC + _TEXT:
            attributes.append(Attribute(name, kind, []))
        else:
            raise ValueError(f"line {number}: {name!r} is {kind!r}, and not numeric, nominal, a string or a date.")
    raise ValueError("it cannot be read as ARFF: there is no line @data.")


def _row(tokens: list[str], attributes: list[Attribute], number: int) -> list[str]:
    if tokens[0] != "{":
        if len(tokens) != len(attributes):
            raise ValueError(f"line {number} has {len(tokens)} values, but there are {len(attributes)} attributes.")
        return list(map(_unquoted, tokens))
    indices, values = tokens[1:-1:2], tokens[2:-1:2]
    if tokens[-1] != "}" or len(tokens) % 2 or not all(n.isdecimal() and int(n) < len(attributes) for n in indices):
        raise ValueError(f"line {number} is not a sparse row of pairs: an index below {len(attributes)} and a value.")
    # What a sparse row leaves out is 0, which for a nominal attribute is its first value.
    row = [attribute.values[0] if attribute.values else "0" for attribute in attributes]
    for index, value in zip(indices, values, strict=True):
        row[int(index)] = _unquoted(value)
    return row


def _typed(cells: pd.Series, attribute: Attribute) -> pd.Series:
    if attribute.kind in _TEXT:
        return cells
    if attribute.kind == "nominal":
        is_wrong = ~cells.isin([*attribute.values, "?"]).to_numpy()
        column, expected = cells.astype("category"), "among the attribute's values"
    else:
        numbers, is_wrong = as_numbers(cells)
        column, expected = pd.Series(numbers, cells.index), "a plain, finite number"
    if is_wrong.any():
        raise ValueError(f"{place(cells, int(is_wrong.argmax()))} is not {expected}.")
    return column
