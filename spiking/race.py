"""The race to threshold that follows integration, as both engines understand it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from math import floor
from typing import NamedTuple

import numpy as np

from classifier.arrays import Floats, Integers, Samples, chunks_of_rows
from classifier.prototypes import Prototypes

READOUTS = ("ideal", "tau")

# Rounding must not decide on which side of a clock step a crossing falls, nor which of two equals wins.
_THRESHOLD_LIFT = 1e-9
_EQUAL_PROXIMITIES = 1e-10


@dataclass(frozen=True)
class Race:
    """A layer of proximity neurons that climb one ramp. Times are in clock steps of τ."""

    prototypes: Prototypes
    threshold: float
    steps: float  # from a potential of 0 to the threshold
    lowest: float = 0.0  # the largest proximity is never below this; centred weights make it 0

    @classmethod
    def calibrated(cls, prototypes: Prototypes, X: Samples, steps: float) -> Race:
        """The threshold is the calibration set's largest proximity, unless that is mere rounding."""
        largest_possible = float((np.abs(prototypes.weights).sum(axis=1) + np.abs(prototypes.biases)).max())
        threshold = max(float(_largest_proximities(prototypes, X).max()), 1e-5 * largest_possible) or 1.0
        # The largest proximity is at least the mean one, and inputs lie in [0, 1].
        lowest = float(np.minimum(0, prototypes.weights.mean(axis=0)).sum() - prototypes.biases.mean())
        return cls(prototypes, threshold, steps, lowest if lowest < -_THRESHOLD_LIFT * threshold / 2 else 0.0)

    def shortened_for(self, X: Samples) -> Race:
        """The same race, with trials only as long as these inputs need."""
        return replace(self, lowest=min(0.0, float(self.largest_proximities(X).min())))

    def largest_proximities(self, X: Samples) -> Floats:
        return _largest_proximities(self.prototypes, X)

    @property
    def slope(self) -> float:
        return self.threshold / self.steps

    @property
    def firing_level(self) -> float:
        return self.threshold * (1 + _THRESHOLD_LIFT)

    @property
    def most_steps(self) -> int:
        """This many steps always find a winner."""
        return floor(self.steps * (1 + 2 * _THRESHOLD_LIFT) - self.lowest / self.slope) + 1

    def resolution(self, readout: str) -> float:
        """Within the first step that has spikes, crossings this close to the earliest are ties."""
        if readout == "tau":
            return np.inf
        return _EQUAL_PROXIMITIES * min(1.0, self.threshold) / self.slope


def _largest_proximities(prototypes: Prototypes, X: Samples) -> Floats:
    chunks = chunks_of_rows(X, len(prototypes.biases))
    return np.concatenate([prototypes.proximities(X[rows]).max(axis=1) for rows in chunks])


class RaceOutcome(NamedTuple):
    """One layer's spikes over some trials. Crossings count from the start of the race."""

    trials: Integers  # of each proximity spike, ascending
    neurons: Integers
    crossings: Floats  # negative for a neuron that is above threshold when the race starts
    firing_steps: Integers  # for each trial, the race step in which the spikes fell
    winners: dict[str, Integers]  # for each read-out and trial, the output neuron that fired
    potentials: Floats | None  # trials × clock steps × neurons, at the start of each step
