"""Times: milliseconds at the edge, whole bins inside."""

from math import floor
from numbers import Real
from typing import Any

import numpy as np
from brian2 import Hz, Quantity, have_same_dimensions, ms

from classifier.exceptions import TooLargeError
from classifier.validation import check_positive

# Brian2 takes 2σ clock steps for each trial.
MOST_BINS = 100_000
# So that 0.3 / 0.1, which is 2.9999999999999996 in binary, floors to 3.
FLOOR_TOLERANCE = 1e-9


def milliseconds(name: str, value: Any, *, allow_zero: bool = False) -> float:
    """A duration in ms, from a plain number (already ms) or a Brian2 quantity."""
    return _in_unit(name, value, ms, "time", allow_zero)


def hertz(name: str, value: Any) -> float:
    """A rate of 0 or more in Hz, from a plain number (already Hz) or a Brian2 quantity."""
    return _in_unit(name, value, Hz, "rate", allow_zero=True)


def _in_unit(name: str, value: Any, unit: Any, kind: str, allow_zero: bool) -> float:
    if isinstance(value, Quantity):
        if not have_same_dimensions(value, unit) or value.shape:
            raise ValueError(f"{name} must be one {kind}, in {unit} or with a Brian2 unit of {kind}, got {value!r}.")
        value = float(value / unit)
    if isinstance(value, np.float32 | np.float16):
        value = float(str(value))  # 0.1 as typed, not 0.10000000149, of which 16 ms holds only 159
    if allow_zero and isinstance(value, Real) and value == 0:
        return 0.0
    return check_positive(f"{name}, unless 0," if allow_zero else name, value)


def count_bins(tau: Any, window: Any) -> int:
    """σ = ⌊T/τ⌋."""
    tau_ms, window_ms = milliseconds("tau", tau), milliseconds("window", window)
    bins = window_ms / tau_ms + FLOOR_TOLERANCE
    if bins < 1:
        raise ValueError(f"tau ({tau_ms:g} ms) must not be longer than the window ({window_ms:g} ms).")
    if bins >= MOST_BINS + 1:
        raise TooLargeError(
            f"window / tau is {bins:,.0f} bins ({window_ms:g} ms / {tau_ms:g} ms); the limit is {MOST_BINS:,}. "
            "Plain numbers are milliseconds."
        )
    return floor(bins)
