"""Checks on estimator parameters, with errors that name the parameter and its value."""

from collections.abc import Collection, Iterable
from inspect import signature
from math import isinf
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_positive(name: str, value: Any, *, allow_infinite: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
        raise ValueError(f"{name} must be a number above 0, got {value!r}.")
    if isinf(value) and not allow_infinite:
        raise ValueError(f"{name} must be finite, got {value!r}.")
    return float(value)


def check_count(name: str, value: Any, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}.")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")


def check_unused(estimator: Any, names: Iterable[str], when: str) -> None:
    """Refuse any value but the default for parameters that have no effect `when`. Check the values themselves first."""
    parameters = signature(type(estimator)).parameters
    for name in names:
        if (value := getattr(estimator, name)) != (default := parameters[name].default):
            raise ValueError(f"{name}={value!r} would have no effect {when}. Leave it at {default!r}.")
