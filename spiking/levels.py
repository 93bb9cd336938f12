"""From values to strengths, to the latency code's time bins, and back, each in one compiled pass."""

import numpy as np

from classifier.arrays import Floats, Integers, compiled
from spiking.spike_bins import SILENT
from spiking.timing import FLOOR_TOLERANCE


@compiled(nogil=True, error_model="numpy")
def saturated(values: Floats, low: Floats, span: Floats) -> Floats:
    """Each column scaled by its bounds and clipped to [0, 1], with NaN as 0."""
    strengths = np.empty(values.shape)
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            scaled = (values[row, column] - low[column]) / span[column]
            strengths[row, column] = min(scaled, 1.0) if scaled > 0 else 0.0
    return strengths


@compiled(nogil=True)
def latency_bins(strengths: Floats, sigma: int) -> Integers:
    flat, bins = strengths.ravel(), np.empty(strengths.size, dtype=np.int32)
    for k in range(len(flat)):
        level = np.int32(sigma * flat[k] + (0.5 + FLOOR_TOLERANCE))
        bins[k] = sigma - level if level > 0 else SILENT
    return bins.reshape(strengths.shape)


@compiled(nogil=True, error_model="numpy")
def latency_values(bins: Integers, sigma: int) -> Floats:
    flat, values = bins.ravel(), np.empty(bins.size)
    for k in range(len(flat)):
        values[k] = (0 if flat[k] == SILENT else sigma - flat[k]) / sigma
    return values.reshape(bins.shape)
