"""When a neuron fires: it integrates for one window, and in the next its threshold falls to meet its potential.

A spike in bin t has the level σ − t, and silence the level 0.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import pi
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifier.arrays import Floats, Integers, compiled
from spiking.spike_bins import SILENT

# Most potentials are whole numbers. No threshold may be one, or rounding would decide between two bins.
_OFF_THE_GRID = 1 + pi * 1e-7


class Precision(NamedTuple):
    sigma: int
    rounded: bool = True  # or else levels take any value from 0 to σ


def bins_of(levels: NDArray[Any], sigma: int) -> Integers:
    """One row a sample."""
    whole = levels.reshape(len(levels), -1).astype(np.int32)
    return np.where(whole > 0, sigma - whole, SILENT)


@dataclass(frozen=True)
class Firing:
    """A mark falls from σ by 1 a bin, and the threshold is `full` · (mark − ½) / σ, the fraction squared if `concave`.

    The first spike at a place fires its inhibitory neuron, and the mark there then falls by only 1 − `inhibition`.
    For the later neurons, that subtracts this share of the first one's level, and stretches what is left.
    """

    full: float
    concave: bool
    inhibition: float = 0.0

    @classmethod
    def calibrated(cls, potentials: Floats, saturated: float, concave: bool, inhibition: float = 0.0) -> Firing:
        """The share `saturated` of the positive potentials exceed `full`."""
        positive = potentials[potentials > 0]
        full = float(np.quantile(positive, 1 - saturated)) if len(positive) else 1.0
        return cls(full * _OFF_THE_GRID, concave, inhibition)

    def levels(self, potentials: Floats, precision: Precision) -> Floats:
        """Overwrites the potentials, whose last axis holds the neurons of one place."""
        places = np.ascontiguousarray(potentials).reshape(
            -1, potentials.shape[-1] if self.inhibition else potentials.size
        )
        _fire(places, 1 / self.full, self.concave, 1 / (1 - self.inhibition), float(precision.sigma), precision.rounded)
        return places.reshape(potentials.shape)


@compiled(inline="always")
def _mark(potential: float, gain: float, concave: bool, top: float, rounded: bool) -> float:
    """The mark at which the threshold meets this potential."""
    share = max(potential * gain, 0.0)
    return top * (np.sqrt(share) if concave else share) + 0.5 * rounded


@compiled(nogil=True, fastmath=True, error_model="numpy")
def _fire(places: Floats, gain: float, concave: bool, slowing: float, top: float, rounded: bool) -> None:
    for place in range(len(places)):
        neurons = places[place]
        first = min(_mark(_largest(neurons), gain, concave, top, rounded), top)
        first = np.floor(first) if rounded else first
        if first == 0:
            neurons[:] = 0
            continue
        for k in range(len(neurons)):
            level = first - (first - _mark(neurons[k], gain, concave, top, rounded)) * slowing
            neurons[k] = max(0.0, min(first, np.floor(level) if rounded else level))


@compiled(inline="always")
def _largest(values: Floats) -> float:
    """Or 0. Positive floats sort as their bits do, and a maximum of integers is vectorised."""
    bits: Any = 0
    for k in range(len(values)):
        bits = max(bits, np.float64(values[k]).view(np.int64))
    return np.int64(bits).view(np.float64)
