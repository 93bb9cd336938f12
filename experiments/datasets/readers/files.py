"""A file's bytes and text, whatever its compression and encoding."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import chardet

from classifier.errors import TooLargeError
from classifier.limits import check_memory
from experiments.datasets.readers.base import read_as

MOST_BYTES = 1_000_000_000
UNKNOWN_FORMAT = (
    "its format is unknown. hebbspike reads tables as text (plain, .gz, .bz2 or .xz), workbooks, ARFF, LIBSVM, "
    "UCR .ts, NPZ, MAT, IDX and images."
)
_OPENERS: dict[bytes, Callable[..., Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
# Among more encodings than these, a short file with one µ or é is often taken for another.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_JSON_OR_MARKUP = re.compile(r'\s*(\{\s*"|\[\s*[\[{]|<[?!]|<\w+[^<>\n]*>\s*<)')
_NUMBERS_HELD_FOR_A_BYTE = 2
_BYTES_AT_ONCE = 2**24


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".bz2", ".xz") else path


def text_suffix(path: Path) -> str:
    return unpacked_name(path).suffix.lower()


def open_bytes(path: Path) -> BinaryIO:
    """Unpacked if need be. The suffix cannot tell, since browsers unpack files and keep their names."""
    with path.open("rb") as file:
        start = file.read(8)
    return next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), open)(path, "rb")


def open_text(path: Path) -> TextIO:
    check_size(path.stat().st_size)
    with open_bytes(path) as file, read_as("a compressed file"):
        size = 0
        while size <= MOST_BYTES and (chunk := file.read(_BYTES_AT_ONCE)):
            size += len(chunk)
        check_size(size)
        file.seek(0)
        data = file.read()
    encoding = chardet.detect(data, max_bytes=size + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None or _JSON_OR_MARKUP.match(data[:1000].decode(encoding, "ignore")):
        raise ValueError(UNKNOWN_FORMAT)
    return io.TextIOWrapper(io.BytesIO(data), encoding)


def check_size(size: int) -> None:
    """`size` counts the bytes when unpacked."""
    if size > MOST_BYTES:
        raise TooLargeError(f"it holds {size / 1e9:.2f} GB or more; the limit for a table is {MOST_BYTES / 1e9:g} GB.")
    check_memory(_NUMBERS_HELD_FOR_A_BYTE * size, "Reading it")
