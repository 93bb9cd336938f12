"""What a reader is asked for, and what it returns."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from classifier.errors import TooLargeError

MOST_CELLS = 200_000_000
NEEDS_A_WINDOW = "its columns are those of recorded spikes. Give their window, as in --spike-window 80,380."


@dataclass(frozen=True)
class Request:
    """How to read a file. `load_dataset` explains each field."""

    label: str | int | None = None
    labels: Any = None
    ignore: Sequence[str | int] = ()
    group: str | int | None = None
    categorical: Sequence[str | int] = ()
    spike_window: Any = None
    sheet: str | None = None
    numeric: Sequence[str | int] = ()

    def allow_only(self, *allowed: str, kind: str) -> None:
        """An option that does nothing would leave its user believing that it had."""
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name not in allowed and value is not None and (field.default is None or len(value)):
                raise ValueError(f"--{field.name.replace('_', '-')} does not apply to {kind}.")


@dataclass(frozen=True)
class Samples:
    """One file's samples, before an encoder makes numbers of them."""

    X: Any  # a data frame, an array, or a list of trials
    y: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None
    names: pd.DataFrame | None = None  # the columns by which the user knows each sample
    notes: tuple[str, ...] = ()
    test: Samples | None = None  # a test set that came with it
    bounds: Any = None
    dissimilarities: bool = False
    label_column: str | None = None  # where X holds it
    about: pd.DataFrame | None = None  # a row a sample, in which its subject or group may be named
    group_column: str | None = None  # the column of `about` that gives the groups
    dates: tuple[str, ...] = ()  # the columns that the file declares to be dates, and the user not to be features


@contextmanager
def naming_the_file(source: Any) -> Iterator[None]:
    """Say in which file a problem was found."""
    name = "The data frame" if isinstance(source, pd.DataFrame) else Path(source).name
    try:
        yield
    except UnicodeDecodeError:
        raise ValueError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as 'CSV UTF-8'.") from None
    except (ValueError, EOFError, csv.Error) as error:
        kind = TooLargeError if isinstance(error, TooLargeError) else ValueError
        raise kind(f"{name}: {error}") from None


@contextmanager
def read_as(kind: str) -> Iterator[None]:
    """Around one call to another library's reader, which may raise anything on a damaged file."""
    try:
        yield
    except (TooLargeError, UnicodeDecodeError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"it cannot be read as {kind}: {error}") from None


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MOST_CELLS:
        raise TooLargeError(f"there are about {rows:,} rows of {columns:,} cells; the limit is {MOST_CELLS:,} cells.")
