"""The time bins of a layer's spikes, one row a trial: dense with −1 for silence, or sparse with stored spikes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from classifier.arrays import Integers

Bins = Any
SILENT = -1
_NUMBERS_AT_ONCE = 2**22


def spike_list(bins: Bins) -> tuple[Integers, Integers, Integers]:
    """Each spike's trial, neuron and bin, sorted by trial and neuron."""
    if sp.issparse(bins):
        return np.repeat(np.arange(bins.shape[0]), spike_counts(bins)), bins.indices, bins.data
    trials, neurons = np.nonzero(bins != SILENT)
    return trials, neurons, bins[trials, neurons]


def spike_counts(bins: Bins) -> Integers:
    return np.diff(bins.indptr) if sp.issparse(bins) else np.count_nonzero(bins != SILENT, axis=1)


def row_by_row(function: Callable[[Any], NDArray[Any]], rows: Any, absent: float, silent: float) -> Any:
    """Apply a function of dense rows, in which order and `absent` values do not matter, to dense or CSR rows.

    A sparse result stores the values other than `silent`.
    """
    if not sp.issparse(rows):
        return function(rows)
    counts = np.diff(rows.indptr)
    widest, results = max(1, counts.max()), []
    for batch in gen_batches(len(counts), max(1, _NUMBERS_AT_ONCE // widest)):
        stored = np.arange(max(1, counts[batch].max())) < counts[batch, None]
        padded = np.full(stored.shape, absent, dtype=rows.dtype)
        padded[stored] = rows.data[rows.indptr[batch.start] : rows.indptr[batch.stop]]
        results.append(function(padded)[stored])
    values = np.concatenate(results)
    kept = values != silent
    return sp.csr_array((values[kept], rows.indices[kept], np.append(0, kept.cumsum())[rows.indptr]), shape=rows.shape)
