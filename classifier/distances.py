"""Duin's two distances between characters, as fast matrices: Hamming, and modified Hausdorff on contours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from sklearn.utils import gen_batches

from classifier.compilation import compiled
from classifier.margins import Floats

# Few enough to stay in the cache, and to let Ctrl-C be heard between batches.
_OBJECTS_AT_ONCE = 64


def hamming_distances(A: ArrayLike, B: ArrayLike | None = None) -> Floats:
    """The number of places in which each array of A differs from each of B (by default, of A).

    It is a count, as in Duin's paper; SciPy's "hamming" is that count over the size. Binary images are fastest.

    >>> hamming_distances([[0, 1, 1], [1, 1, 0]], [[0, 0, 0]]).tolist()
    [[2.0], [2.0]]
    """
    first = _stacked(A)
    second = first if B is None else _stacked(B)
    if first.shape[1:] != second.shape[1:]:
        raise ValueError(
            f"The Hamming distance needs objects of one shape, got {first.shape[1:]} and {second.shape[1:]}."
        )
    first, second = first.reshape(len(first), -1), second.reshape(len(second), -1)
    count: Any = _count_different_values
    if _is_binary(first) and _is_binary(second):
        first, second, count = _packed(first), _packed(second), _count_different_bits
    else:
        first, second = first.astype(np.float64), second.astype(np.float64)
    return np.hstack([count(first, second[batch]) for batch in gen_batches(len(second), _OBJECTS_AT_ONCE)])


def _stacked(objects: Any) -> NDArray[Any]:
    shapes = {np.shape(item) for item in objects}
    if len(shapes) != 1:
        raise ValueError(f"The Hamming distance needs objects of one shape, got {sorted(shapes)[:3]}.")
    stack = np.asarray(objects)
    if stack.dtype.kind not in "biuf":
        raise ValueError("The Hamming distance needs arrays of numbers. For strings, pass a function as the metric.")
    if stack.dtype.kind == "f" and not np.isfinite(stack).all():
        raise ValueError("An object contains NaN or infinity.")
    return stack


def _is_binary(rows: NDArray[Any]) -> bool:
    return rows.dtype == bool or np.count_nonzero(rows) == np.count_nonzero(rows == 1)


def _packed(rows: NDArray[Any]) -> NDArray[np.uint64]:
    octets = np.packbits(rows.astype(bool, copy=False), axis=1)
    return np.ascontiguousarray(np.pad(octets, ((0, 0), (0, -octets.shape[1] % 8)))).view(np.uint64)


@compiled(nogil=True)
def _count_different_bits(A: NDArray[np.uint64], B: NDArray[np.uint64]) -> Floats:
    counts = np.empty((len(A), len(B)))
    for i in range(len(A)):
        for j in range(len(B)):
            total = np.uint64(0)
            for k in range(A.shape[1]):
                # LLVM turns this sum over ever wider fields into the processor's bit count.
                bits = A[i, k] ^ B[j, k]
                bits -= (bits >> np.uint64(1)) & np.uint64(0x5555555555555555)
                bits = (bits & np.uint64(0x3333333333333333)) + ((bits >> np.uint64(2)) & np.uint64(0x3333333333333333))
                bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
                total += (bits * np.uint64(0x0101010101010101)) >> np.uint64(56)
            counts[i, j] = total
    return counts


@compiled(nogil=True)
def _count_different_values(A: Floats, B: Floats) -> Floats:
    counts = np.empty((len(A), len(B)))
    for i in range(len(A)):
        for j in range(len(B)):
            total = 0
            for k in range(A.shape[1]):
                total += A[i, k] != B[j, k]
            counts[i, j] = total
    return counts


def contour_points(image: ArrayLike) -> Floats:
    """The (row, column) of each pixel of a binary image's ink that has background above, below or beside it.

    >>> len(contour_points(np.ones((3, 3))))
    8
    """
    pixels = np.asarray(image)
    if pixels.ndim != 2 or not _is_binary(pixels):
        raise ValueError("A contour needs a 2-D image of 0 (background) and 1 (ink). Threshold it first.")
    ink = pixels.astype(bool)
    if not ink.any():
        raise ValueError("A blank image has no contour.")
    return np.argwhere(ink & ~ndimage.binary_erosion(ink)).astype(np.float64)


def modified_hausdorff_distances(A: Sequence[ArrayLike], B: Sequence[ArrayLike] | None = None) -> Floats:
    """Between each contour of A and each of B (by default, of A), the larger of the two mean distances from a
    point of one to the nearest point of the other. It breaks the triangle inequality.

    A contour is an array of points in the plane, one a row. Contours on one pixel grid are much the fastest,
    because a point that several share is looked up once.

    >>> modified_hausdorff_distances([[[0, 0], [0, 4]]], [[[0, 0]]]).tolist()
    [[2.0]]
    """
    first = _checked_contours(A)
    second = first if B is None else _checked_contours(B)
    forward = _mean_nearest_distances(first, second)
    return np.maximum(forward, (forward if B is None else _mean_nearest_distances(second, first)).T)


def _checked_contours(contours: Sequence[ArrayLike]) -> list[Floats]:
    checked: list[Floats] = [np.ascontiguousarray(contour, dtype=np.float64) for contour in contours]
    for index, points in enumerate(checked):
        if points.shape[1:] != (2,) or not len(points):
            raise ValueError(
                f"Contour {index} has shape {points.shape}, but must be one or more rows of two coordinates. "
                "contour_points(image) makes one from an image."
            )
        if not np.isfinite(points).all():
            raise ValueError(f"Contour {index} contains NaN or infinity.")
    return checked


def _mean_nearest_distances(sources: list[Floats], targets: list[Floats]) -> Floats:
    sizes = np.array([len(points) for points in sources])
    places, place_of_point = np.unique(np.vstack(sources) @ [1, 1j], return_inverse=True)
    visits = sp.csr_array((np.ones(sizes.sum()), place_of_point, np.append(0, sizes.cumsum())))
    x, y = places.real.copy(), places.imag.copy()
    totals = [
        visits @ np.column_stack([_nearest_distances(x, y, points) for points in targets[batch]])
        for batch in gen_batches(len(targets), _OBJECTS_AT_ONCE // 4)
    ]
    return np.hstack(totals) / sizes[:, None]


@compiled(nogil=True)
def _nearest_distances(x: Floats, y: Floats, points: Floats) -> Floats:
    squared = np.full(len(x), np.inf)
    for k in range(len(points)):
        to_x, to_y = points[k, 0], points[k, 1]
        for i in range(len(x)):
            squared[i] = min(squared[i], (x[i] - to_x) ** 2 + (y[i] - to_y) ** 2)
    return np.sqrt(squared)
