"""Checks on parameters that switch a part on or off, and on those that are then left without effect."""

from collections.abc import Iterable
from inspect import signature
from typing import Any

import numpy as np


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")


def check_unused(estimator: Any, names: Iterable[str], when: str) -> None:
    """Refuse any value but the default for parameters that have no effect `when`. Check the values themselves first."""
    parameters = signature(type(estimator)).parameters
    for name in names:
        if (value := getattr(estimator, name)) != (default := parameters[name].default):
            raise ValueError(f"{name}={value!r} would have no effect {when}. Leave it at {default!r}.")
