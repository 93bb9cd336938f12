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

from classifier.arrays import Floats
from classifier.validation import all_or_nothing, check_memory
from spiking.encoders.columns import cell_text, listed
from spiking.timing import FLOOR_TOLERANCE, count_bins, milliseconds

# What is left of the rounding of float64 in a time from which an onset, days into a recording, was subtracted.
_LEAST_ERROR_MS = 5e-8
# So that a round onset in a long recording, which float32 also holds exactly, is not taken for imprecise.
_MOST_SUSPECTED_ERROR_MS = 1e-3
_MOST_DECIMALS = 6


class SpikeTimes(np.ndarray):
    """Values (stop − t)/T, marked so that a code rounds them first. Indexing keeps the mark; arithmetic drops it."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = np.asarray(array)
        return plain[()] if return_scalar else plain


class FirstSpikes(TransformerMixin, BaseEstimator):
    """Each unit's first spike from `start` up to, but not including, `stop`, as (stop − t) / (stop − start).

    A unit with no spike there gives NaN. A code that is given these values rounds the times to its τ before it does
    anything else, so `LatencyCode(tau, stop - start)` fires at the nearest multiple of τ from `start` that comes before
    `stop`. τ must divide the window.

    X has one entry per trial: a Neo `Segment`, a list with a `SpikeTrain` or an array of times for each unit, or a
    dictionary from units to their times. Units are matched by name if they have distinct ones, and else by position.

    Parameters
    ----------
    window : (start, stop)
        Plain numbers are milliseconds, here and in X; Neo's and Brian2's quantities are converted.
    from_train_start : bool
        Count each Neo train's times from its own `t_start`, as trials cut from one long recording need.
    tau : float, Brian2 quantity or None
        Round the times here, for steps that come between this one and the code. A `SpikingClassifier` sets it for
        the steps of its own `preprocessing`.

    Attributes
    ----------
    units_ : list of str
    window_ms_ : (start, stop)

    Examples
    --------
    >>> FirstSpikes((100, 200)).fit_transform([{"a": [90, 125, 130], "b": [200]}]).tolist()
    [[0.75, nan]]
    """

    def __init__(self, window: Any = None, from_train_start: bool = False, tau: Any = None) -> None:
        self.window = window
        self.from_train_start = from_train_start
        self.tau = tau

    @all_or_nothing
    def fit(self, X: Iterable[Any], y: Any = None) -> Self:
        """Check the window, and learn the units."""
        start, stop = self.window_ms_ = window_in_ms(self.window)
        if self.tau is not None:
            check_whole_bins(self.tau, stop - start)
        units = {unit for trial in X for unit in _trains(trial)}
        if not units:
            raise ValueError("X holds no spike trains.")
        self.units_ = sorted(units, key=lambda unit: (len(unit), unit))
        return self

    def transform(self, X: Iterable[Any]) -> Floats:
        """Trials × units, from 1 at the window's start towards 0 at its end."""
        times = self.times_ms(X)
        start, stop = self.window_ms_
        values = (stop - times) / (stop - start)
        if self.tau is not None:
            values = rounded_times(values, check_whole_bins(self.tau, stop - start))
        return values.view(SpikeTimes)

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
        (start, stop), (times, errors) = self.window_ms_, _in_ms(train)
        if hasattr(train, "t_start"):
            (began, began_error), (ended, ended_error) = _in_ms(train.t_start), _in_ms(train.t_stop)
            origin, error = (began, began_error) if self.from_train_start else (0, 0)
            times, errors, began, ended = times - origin, errors + error, began - origin, ended - origin
            if start < began - began_error or stop > ended + ended_error + error:
                raise ValueError(
                    f"Trial {trial} was recorded from {began:g} to {ended:g} ms, which does not cover the "
                    f"window from {start:g} to {stop:g} ms. If trials share one clock, pass from_train_start=True."
                )
        if times.ndim != 1 or np.isnan(times).any():
            raise ValueError(f"Trial {trial} must hold one list of spike times, without NaN, for each unit.")
        inside = np.flatnonzero((times >= start - errors) & (times < stop - errors))
        if not len(inside):
            return np.nan
        first = inside[times[inside].argmin()]
        return max(start, _as_written(times[first], errors[first]))


def rounded_times(values: Floats, sigma: int) -> Floats:
    """Values (stop − t)/T, with each t moved to the nearest of the σ multiples of τ before `stop`.

    Were a late spike lost, silence would tell it from an early one even at τ = T.
    """
    return np.where(values > 0, np.maximum(1, np.floor(sigma * values + (0.5 + FLOOR_TOLERANCE))) / sigma, values)


def window_in_ms(window: Any) -> tuple[float, float]:
    try:
        start, stop = (_as_written(*_in_ms(edge)) for edge in window)
    except (TypeError, ValueError):
        start = stop = np.nan
    if not -np.inf < start < stop < np.inf:
        raise ValueError(f"The spike window must be a start and a later stop, such as 80,380 in ms; got {window!r}.")
    return start, stop


def check_whole_bins(tau: Any, window: Any) -> int:
    """σ, if τ divides the window. Otherwise recorded times would be rounded to T/σ and not to τ."""
    tau_ms, window_ms, sigma = milliseconds("tau", tau), milliseconds("window", window), count_bins(tau, window)
    if not isclose(sigma * tau_ms, window_ms, rel_tol=1e-3):
        raise ValueError(
            f"For recorded spikes τ must divide the window, and {tau_ms:g} ms does not divide {window_ms:g} ms. The "
            f"nearest that do are T/{sigma} = {window_ms / sigma:g} and T/{sigma + 1} = {window_ms / (sigma + 1):g} ms."
        )
    return sigma


def _in_ms(times: Any) -> tuple[Floats, Floats]:
    """The times, and how far the rounding of their type may have moved each."""
    scale = 1.0
    if isinstance(times, Quantity):
        if not have_same_dimensions(times, ms):
            raise ValueError(f"Spike times need a unit of time, got {times!r}.")
        scale = 1000.0
    elif hasattr(times, "rescale"):
        scale = float(times.units.rescale("ms"))
    elif isinstance(times, list | tuple) and times and isinstance(times[0], np.ndarray):
        # NumPy would drop the units of a list of quantities.
        values, errors = zip(*map(_in_ms, times), strict=True)
        return np.array(values), np.array(errors)
    stored = np.asarray(times)
    exact = stored.astype(np.float64)
    sizes = np.where(np.isfinite(exact), np.abs(exact), 0)
    single = sizes.astype(np.float32)
    half_steps = scale / 2 * np.spacing(single).astype(np.float64)
    if stored.dtype != np.float32:
        # Multiplying float32 by a unit widens it, and then only its digits tell.
        half_steps = half_steps * ((single == sizes) & (half_steps < _MOST_SUSPECTED_ERROR_MS))
    return scale * exact, half_steps + 4 * scale * np.spacing(sizes) + _LEAST_ERROR_MS


def _as_written(time: Any, error: Any) -> float:
    """The shortest decimal within the error: 80 ms for 0.08 s in float32, which is 79.999998 ms."""
    exact = float(time)
    decimals = (round(exact, places) for places in range(_MOST_DECIMALS + 1))
    return next((decimal for decimal in decimals if abs(decimal - exact) <= error), exact)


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
