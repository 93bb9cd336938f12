"""Recorded spike times are limited to τ before any step of a model sees them."""

from __future__ import annotations

from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from spiking.codes import LatencyCode, SpikeCode
from spiking.encoders.first_spikes import FirstSpikes, SpikeTimes, check_whole_bins, window_in_ms
from spiking.timing import FLOOR_TOLERANCE, milliseconds


def limit_recorded_times(code: SpikeCode, preprocessing: Any, X: Any, train_on: str) -> Any:
    """An unfitted copy of `preprocessing`, or None. It, or else `code`, is set to round any recorded times first."""
    steps = None if preprocessing is None else clone(preprocessing)
    parts = [] if steps is None else [steps, *steps.get_params().values()]
    readers = [part for part in parts if isinstance(part, FirstSpikes)]
    if not (readers or code.recorded or isinstance(X, SpikeTimes)):
        return steps
    sigma, lengths = check_whole_bins(code.tau, code.window), [_length_ms(reader, code) for reader in readers]
    code_is_first = steps is None or isinstance(_last_step(steps), FirstSpikes)
    code.set_params(recorded=code_is_first)
    if code_is_first:
        return steps
    if train_on == "unquantised":
        raise ValueError(
            "Recorded times are rounded to τ before the preprocessing, so train_on='unquantised' has no exact values "
            "to learn from. Use train_on='quantised', or let the times go straight to the code."
        )
    if not readers:
        return Pipeline([("rounding", LatencyCode(code.tau, code.window, recorded=True)), ("preprocessing", steps)])
    for reader, length in zip(readers, lengths, strict=True):
        if reader.tau is None or milliseconds("tau", reader.tau) < length / sigma:
            reader.set_params(tau=length / sigma)
    return steps


def _length_ms(reader: FirstSpikes, code: SpikeCode) -> float:
    """The length of the recorded window, which the code's σ bins share."""
    (start, stop), window = window_in_ms(reader.window), milliseconds("window", code.window)
    if window > (stop - start) * (1 + FLOOR_TOLERANCE):
        raise ValueError(
            f"The code's window is {window:g} ms and the spikes are read from one of {stop - start:g} ms, so their "
            f"times would be resolved more finely than τ. Give the code window={stop - start:g}."
        )
    return stop - start


def _last_step(steps: Any) -> Any:
    return _last_step(steps[-1]) if isinstance(steps, Pipeline) else steps
