"""The IDX format, in which MNIST and its relatives come."""

from __future__ import annotations

import lzma
import zlib
from math import prod
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifier.validation import check_memory
from experiments.datasets.readers.base import open_bytes

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: str | PathLike[str]) -> NDArray[Any]:
    """The array in an IDX file, which may be compressed."""
    try:
        with open_bytes(Path(path)) as file:
            magic = file.read(4)
            if len(magic) < 4 or magic[:2] != b"\0\0" or magic[2] not in _TYPES or not magic[3]:
                raise OSError("it does not start as one")
            sizes = file.read(4 * magic[3])
            if len(sizes) < 4 * magic[3]:
                raise OSError("its header is cut short")
            shape, stored = np.frombuffer(sizes, ">u4").tolist(), np.dtype(_TYPES[magic[2]])
            expected = prod(shape) * stored.itemsize
            check_memory(expected / 4, f"Reading {path}")
            data = file.read(expected + 1)
            if len(data) != expected:
                found = "more" if len(data) > expected else f"{len(data):,}"
                raise OSError(f"its header promises {expected:,} bytes of data, and it has {found}")
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{path} cannot be read as an IDX file: {error}.") from None
    return np.frombuffer(data, stored).reshape(shape).astype(stored.newbyteorder("="))
