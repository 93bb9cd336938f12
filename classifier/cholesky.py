"""A Cholesky factor that gains and loses one row at a time, which SciPy does not offer."""

import numpy as np

from classifier.compilation import compiled
from classifier.margins import Floats

_FAST = {"reassoc", "contract"}
_DEPENDENT = 1e-14


class GrowingCholesky:
    """L with L·Lᵀ the Gram matrix of a changing list of vectors."""

    def __init__(self) -> None:
        self._lower = np.zeros((16, 16))
        self._size = 0

    def append(self, overlaps: Floats, squared_length: float) -> bool:
        """Add a vector, given its inner products with the others, unless it depends on them."""
        size = self._size
        if size == len(self._lower):
            self._lower = np.pad(self._lower, (0, size // 2))
        row = _forward(self._lower, overlaps)
        remainder = squared_length - row @ row
        if remainder <= _DEPENDENT * squared_length:
            return False
        self._lower[size, :size], self._lower[size, size] = row, np.sqrt(remainder)
        self._size += 1
        return True

    def delete(self, index: int) -> None:
        _delete(self._lower, self._size, index)
        self._size -= 1

    def solve(self, right: Floats) -> Floats:
        return _backward(self._lower, _forward(self._lower, right))


@compiled(fastmath=_FAST)
def _forward(lower: Floats, right: Floats) -> Floats:
    solution = np.empty(len(right))
    for row in range(len(right)):
        total = 0.0
        for column in range(row):
            total += lower[row, column] * solution[column]
        solution[row] = (right[row] - total) / lower[row, row]
    return solution


@compiled(fastmath=_FAST)
def _backward(lower: Floats, values: Floats) -> Floats:
    for row in range(len(values) - 1, -1, -1):
        value = values[row] = values[row] / lower[row, row]
        for column in range(row):
            values[column] -= lower[row, column] * value
    return values


@compiled()
def _delete(lower: Floats, size: int, index: int) -> None:
    """Move the later rows up, and make them triangular again by Givens rotations."""
    cosines, sines = np.empty(size), np.empty(size)
    for row in range(index, size - 1):
        source, target = lower[row + 1], lower[row]
        for column in range(index):
            target[column] = source[column]
        carried = source[index]
        for column in range(index, row):
            target[column] = cosines[column] * carried + sines[column] * source[column + 1]
            carried = cosines[column] * source[column + 1] - sines[column] * carried
        target[row] = np.hypot(carried, source[row + 1])
        cosines[row], sines[row] = carried / target[row], source[row + 1] / target[row]
