"""The arrays in a MAT file of any version. Those inside structs have names such as `data.X`."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
import scipy.sparse as sp
from numpy.typing import NDArray

from classifier.limits import check_memory
from experiments.datasets.readers.base import read_as

_HEADER_BYTES, _COMPRESSED = 128, 15
_CLASSES_OF_NUMBERS = ("double", "single", "logical", "int", "uint")


def read_matlab(path: Path) -> dict[str, Any]:
    """Objects, such as tables and strings, are in a form that MATLAB does not publish. They are None."""
    with read_as("a MAT file"):
        version = scipy.io.matlab.matfile_version(str(path))[0]
        if version == 2:
            with h5py.File(path) as file:
                sizes: list[int] = []
                file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
                check_memory(sum(sizes) / 2, "Reading it")
                variables = {name: _from_hdf5(item) for name, item in file.items() if not name.startswith("#")}
        else:
            check_memory((sum(_unpacked_sizes(path)) if version else path.stat().st_size) / 2, "Reading it")
            variables = {name: _from_scipy(item) for name, item in scipy.io.loadmat(path).items() if name[:2] != "__"}
        return dict(_flattened(variables))


def _unpacked_sizes(path: Path) -> Iterator[int]:
    """Each variable's bytes, from its tag. SciPy's `whosmat` does not look inside structs and cells."""
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(_HEADER_BYTES).endswith(b"IM") else ">II")
        while len(head := file.read(tag.size)) == tag.size:
            kind, size = tag.unpack(head)
            end = file.tell() + size
            yield (
                tag.unpack(zlib.decompressobj().decompress(file.read(1024), tag.size))[1]
                if kind == _COMPRESSED
                else size
            )
            file.seek(end)


def _from_scipy(item: Any) -> Any:
    if isinstance(item, scipy.io.matlab.MatlabOpaque | scipy.io.matlab.MatlabFunction):
        return None
    if sp.issparse(item) or not item.dtype.names:
        return item
    return {field: _joined([_from_scipy(each) for each in item[field].ravel()]) for field in item.dtype.names}


def _from_hdf5(item: Any) -> Any:
    """As SciPy gives the earlier versions. HDF5 holds MATLAB's axes in reverse."""
    kind = np.bytes_(item.attrs.get("MATLAB_class", "")).decode()
    if "MATLAB_sparse" in item.attrs:
        shape = (int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1)
        return sp.csc_array((item["data"], item["ir"], item["jc"]), shape) if "data" in item else sp.csc_array(shape)
    if kind not in ("", "struct", "cell", "char") and not kind.startswith(_CLASSES_OF_NUMBERS):
        return None
    if isinstance(item, h5py.Group):
        return {name: _from_hdf5(member) for name, member in item.items()}
    if item.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    array = np.asarray(item).T
    if kind == "char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in np.atleast_2d(array)])
    if not h5py.check_dtype(ref=item.dtype):
        return array
    members = [_from_hdf5(item.file[reference]) for reference in array.ravel()]
    # A field of a struct array is a list of references too, but has no class.
    return _cells(members).reshape(array.shape) if kind == "cell" else _joined(members)


def _joined(members: list[Any]) -> Any:
    """One field of all the elements of a struct array, such as trials(i).rates, with the element as the first axis."""
    if len(members) == 1:
        return members[0]
    if all(isinstance(member, np.ndarray) for member in members) and len({member.shape for member in members}) == 1:
        return np.array([member.squeeze() for member in members])
    return _cells(members)


def _cells(members: list[Any]) -> NDArray[np.object_]:
    return np.fromiter(members, object, len(members))


def _flattened(variables: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in variables.items():
        yield from _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
