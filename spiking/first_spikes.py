"""Recorded spikes as input: each unit's first spike in a window."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import isclose
from typing import Any, Self

import numpy as np
from brian2 import Quantity, have_same_dimensions, ms
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from classifier.limits import check_memory
from classifier.margins import Floats
from classifier.rollback import all_or_nothing
from spiking.columns import cell_text, listed
from spiking.timing import count_bins, milliseconds

# 0.08 s is 80 ms, although 0.08 × 1000 may fall just short of it.
_DECIMALS_OF_A_MS = 9


class FirstSpikes(TransformerMixin, BaseEstimator):
    """Each unit's first spike from `start` up to, but not including, `stop`, as (stop − t) / (stop − start).

    A unit with no spike there gives NaN. `LatencyCode(tau, stop - start, bounds=(0, 1), missing="silent")` then fires
    at the recorded time, rounded to a multiple of τ from `start`, if τ divides the window. A spike that rounds to
    `stop` is lost.

    X has one entry a trial: a Neo `Segment`, a list with a `SpikeTrain` or an array of times for each unit, or a
    dictionary from units to their times. Units are matched by name if they have distinct ones, and else by position.

    Parameters
    ----------
    window : (start, stop)
        Plain numbers are milliseconds, here and in X; Neo's and Brian2's quantities are converted.
    from_train_start : bool
        Count each Neo train's times from its own `t_start`, as trials cut from one long recording need.

    Attributes
    ----------
    units_ : list of str
    window_ms_ : (start, stop)

    Examples
    --------
    >>> FirstSpikes((100, 200)).fit_transform([{"a": [90, 125, 130], "b": [200]}]).tolist()
    [[0.75, nan]]
    """

    def __init__(self, window: Any = None, from_train_start: bool = False) -> None:
        self.window = window
        self.from_train_start = from_train_start

    @all_or_nothing
    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Check the window, and learn the units."""
        self.window_ms_ = window_in_ms(self.window)
        units = {unit for trial in X for unit in _trains(trial)}
        if not units:
            raise ValueError("X holds no spike trains.")
        self.units_ = sorted(units, key=lambda unit: (len(unit), unit))
        return self

    def transform(self, X: Iterable[Any]) -> Floats:
        """Trials × units, from 1 at the window's start towards 0 at its end."""
        times = self.times_ms(X)
        start, stop = self.window_ms_
        return (stop - times) / (stop - start)

    def times_ms(self, X: Iterable[Any]) -> Floats:
        """Trials × units: the first spikes' times. Units that `fit` did not see have no neuron, and are passed over."""
        check_is_fitted(self, "units_")
        trials, columns = list(X), {unit: column for column, unit in enumerate(self.units_)}
        check_memory(len(trials) * len(columns), f"A table of {len(trials):,} trials and {len(columns):,} units")
        firsts, known = np.full((len(trials), len(columns)), np.nan), False
        for row, trial in enumerate(trials):
            trains = _trains(trial)
            if _are_positional(trial, trains) and len(trains) != len(columns):
                raise ValueError(
                    f"Trial {row} has {len(trains)} unnamed spike trains, and there are {len(columns)} units."
                )
            for unit in trains.keys() & columns.keys():
                firsts[row, columns[unit]], known = self._first(trains[unit], row), True
        if not known and any(map(_trains, trials)):
            raise ValueError(f"None of these trials has one of the model's units, {listed(self.units_)}.")
        return firsts

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        check_is_fitted(self, "units_")
        return np.array(self.units_, dtype=object)

    def _first(self, train: Any, trial: int) -> float:
        (start, stop), times = self.window_ms_, _in_ms(train)
        if hasattr(train, "t_start"):
            recorded = np.array([_in_ms(train.t_start), _in_ms(train.t_stop)])
            origin = recorded[0] if self.from_train_start else 0
            times, recorded = ((values - origin).round(_DECIMALS_OF_A_MS) for values in (times, recorded))
            if start < recorded[0] or stop > recorded[1]:
                raise ValueError(
                    f"Trial {trial} was recorded from {recorded[0]:g} to {recorded[1]:g} ms, which does not cover the "
                    f"window from {start:g} to {stop:g} ms. If trials share one clock, pass from_train_start=True."
                )
        if times.ndim != 1 or np.isnan(times).any():
            raise ValueError(f"Trial {trial} must hold one list of spike times, without NaN, for each unit.")
        first = times.min(initial=stop, where=times >= start)
        return first if first < stop else np.nan


def window_in_ms(window: Any) -> tuple[float, float]:
    try:
        start, stop = (float(_in_ms(edge)) for edge in window)
    except (TypeError, ValueError):
        start = stop = np.nan
    if not -np.inf < start < stop < np.inf:
        raise ValueError(f"The spike window must be a start and a later stop, such as 80,380 in ms; got {window!r}.")
    return start, stop


def check_whole_bins(tau: Any, window: Any) -> None:
    """A code spreads its σ bins over all values, so recorded times would be rounded to T/σ and not to τ."""
    tau_ms, window_ms, sigma = milliseconds("tau", tau), milliseconds("window", window), count_bins(tau, window)
    if not isclose(sigma * tau_ms, window_ms, rel_tol=1e-3):
        raise ValueError(
            f"For recorded spikes τ must divide the window, and {tau_ms:g} ms does not divide {window_ms:g} ms. The "
            f"nearest that do are T/{sigma} = {window_ms / sigma:g} and T/{sigma + 1} = {window_ms / (sigma + 1):g} ms."
        )


def _in_ms(times: Any) -> Floats:
    if isinstance(times, Quantity):
        if not have_same_dimensions(times, ms):
            raise ValueError(f"Spike times need a unit of time, got {times!r}.")
        return np.round(np.asarray(times / ms), _DECIMALS_OF_A_MS)
    if hasattr(times, "rescale"):
        scale = float(times.units.rescale("ms"))
        return np.round(np.asarray(times.magnitude, dtype=np.float64) * scale, _DECIMALS_OF_A_MS)
    if isinstance(times, list | tuple) and times and isinstance(times[0], np.ndarray):
        # NumPy would drop the units of a list of quantities.
        return np.array([_in_ms(time) for time in times])
    return np.asarray(times, dtype=np.float64)


def _trains(trial: Any) -> dict[str, Any]:
    if isinstance(trial, Mapping):
        return {cell_text(unit): times for unit, times in trial.items()}
    if isinstance(trial, str) or not isinstance(trains := getattr(trial, "spiketrains", trial), Iterable):
        raise ValueError(f"A trial must be a Neo Segment, or a list or dictionary of spike trains; got {trial!r}.")
    names = [getattr(train, "name", None) for train in trains]
    named = all(names) and len(set(names)) == len(names)
    return {str(name if named else n): train for n, (name, train) in enumerate(zip(names, trains, strict=True))}


def _are_positional(trial: Any, trains: dict[str, Any]) -> bool:
    return not isinstance(trial, Mapping) and any(
        unit != getattr(train, "name", None) for unit, train in trains.items()
    )
