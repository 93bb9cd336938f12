"""Inner products with dense rows in which most inputs are silent."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifier.compilation import compiled

# Outside these, BLAS is faster.
_MOST_ACTIVE, _FEWEST_ROWS, _FEWEST_NEURONS, _MOST_WEIGHTS = 0.25, 200, 32, 2**18
_ROWS_SAMPLED = 16


def worth_skipping_zeros(X: Any, neurons: int) -> bool:
    if not isinstance(X, np.ndarray) or X.ndim != 2 or X.dtype != np.float64 or not X.flags.c_contiguous:
        return False
    if len(X) < _FEWEST_ROWS or not _FEWEST_NEURONS <= neurons <= _MOST_WEIGHTS / X.shape[1]:
        return False
    return bool(np.mean(X[:: len(X) // _ROWS_SAMPLED] != 0) < _MOST_ACTIVE)


@compiled(nogil=True, fastmath={"contract"})
def products_skipping_zeros(X: NDArray[Any], columns: NDArray[Any], start: NDArray[Any]) -> NDArray[Any]:
    """start + X @ columns."""
    sums, active = np.empty((len(X), len(start))), np.empty(X.shape[1] + 1, dtype=np.uint32)
    for row in range(len(X)):
        x, total, count = X[row], sums[row], 0
        for k in range(len(x)):
            active[count] = k
            count += x[k] != 0
        total[:] = start
        # Four inputs at a time, so that the sums are read and written less often.
        for first in range(0, count - 3, 4):
            a, b, c, d = active[first], active[first + 1], active[first + 2], active[first + 3]
            xa, xb, xc, xd = x[a], x[b], x[c], x[d]
            for h in range(len(total)):
                total[h] += xa * columns[a, h] + xb * columns[b, h] + xc * columns[c, h] + xd * columns[d, h]
        for k in active[count - count % 4 : count]:
            for h in range(len(total)):
                total[h] += x[k] * columns[k, h]
    return sums
