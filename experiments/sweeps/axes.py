"""The axes of a sweep: which parameter a name stands for, and whether it can have an effect."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from brian2 import Quantity, have_same_dimensions, ms
from sklearn.base import BaseEstimator

from experiments.learners import CODES, LEARNERS
from spiking import Noise, SpikingClassifier

_SET_BY = {
    "code": "code",
    "learner": "learner",
    "code__tau": "tau or sigma",
    "code__window": "window",
    "learner__C": "C",
    "front_end__sigma": "tau or sigma",
    "front_end__progress": "progress",
    "front_end__kind": "front_end",
    "code__missing": "the data",
    "code__recorded": "the data",
    "train_on": "the sweep, whose columns error and error_test_only are its two values",
    "learner__step": "learner (kappa-nu or kappa-nu-joint)",
}


class Axis(NamedTuple):
    name: str  # of its column
    path: str  # among the nested parameters of `SpikingClassifier`
    values: list[Any]


def listed(value: Any) -> list[Any]:
    """One value or several, as a list."""
    single = isinstance(value, str | Number | Mapping | BaseEstimator) or getattr(value, "ndim", 1) == 0
    return [value] if single or not isinstance(value, Iterable) else list(value)


def label(value: Any) -> Any:
    """The value as a table holds it: a number, a truth value or text."""
    if value is None:
        return "none"
    return value if isinstance(value, str | int | float) else " ".join(repr(value).split())


def distinct(name: str, given: Any) -> list[Any]:
    """The values in plain Python, each once. Times with a unit become ms."""
    found: dict[Any, Any] = {}
    for value in listed(given):
        if isinstance(value, Quantity) and not value.shape and have_same_dimensions(value, ms):
            value = float(value / ms)
        value = value.item() if isinstance(value, np.generic) else value
        found.setdefault(label(value), value)
    if not found:
        raise ValueError(f"Give at least one value of {name}.")
    return list(found.values())


def parameter_axes(
    given: Mapping[str, Any], codes: Sequence[str], learners: Sequence[str], parts: Mapping[str, Sequence[Any]]
) -> tuple[list[Axis], list[str]]:
    """The axes that these names stand for, and notes on those that only some of the networks have.

    `parts` are the estimators that the sweep itself puts into the network.
    """
    values = {name: distinct(name, value) for name, value in given.items()}
    present: dict[str, dict[str, Any]] = {
        "code": {name: CODES[name]() for name in codes},
        "learner": {name: LEARNERS[name]() for name in learners},
        "noise": {"noise": Noise()},
    }
    own = SpikingClassifier().get_params()
    for part, options in {**{name: values[name] for name in values if name in own}, **parts}.items():
        if part in ("noise", *parts) or any(isinstance(option, BaseEstimator) for option in options):
            present[part] = {label(option): option for option in options}
    holders: dict[str, list[str]] = _holders(present) | {name: [] for name in own}

    axes: list[Axis] = []
    notes = []
    for name in values:
        path = _path(name, holders)
        if path in _SET_BY or path.endswith("random_state"):
            raise ValueError(f"{name} is not an axis of its own. It is set by {_SET_BY.get(path, 'seeds')}.")
        if twice := [axis.name for axis in axes if axis.path == path]:
            raise ValueError(f"{twice[0]} and {name} are the same parameter.")
        if holders[path] and len(holders[path]) < len(present[path.partition("__")[0]]):
            notes.append(f"{name} is a parameter of {' and '.join(holders[path])} only.")
        axes.append(Axis(name, path, values[name]))
    return axes, notes


def _holders(parts: Mapping[str, Mapping[str, Any]]) -> dict[str, list[str]]:
    """For each nested parameter, the names of the estimators that have it."""
    holders: dict[str, list[str]] = {}
    for part, options in parts.items():
        for option, estimator in options.items():
            for parameter in estimator.get_params() if isinstance(estimator, BaseEstimator) else ():
                holders.setdefault(f"{part}__{parameter}", []).append(option)
    return holders


def _matches(name: str, paths: Iterable[str]) -> list[str]:
    return [name] if name in paths else [path for path in paths if path.endswith(f"__{name}")]


def _path(name: str, holders: Mapping[str, list[str]]) -> str:
    matches = _matches(name, holders)
    if len(matches) == 1 or (matches and name == "random_state"):
        return matches[0]
    if matches:
        raise ValueError(f"{name} can mean {' or '.join(matches)}. Give the full name.")
    others = _holders({"code": _all(CODES), "learner": _all(LEARNERS)})
    if elsewhere := _matches(name, others):
        raise ValueError(
            f"{name} would have no effect: it is a parameter of {' and '.join(others[elsewhere[0]])}, "
            "which this sweep leaves out."
        )
    names = sorted({path.rpartition("__")[2] for path in holders} - {"random_state", "step"})
    close = get_close_matches(name, names, 1)
    advice = f"Did you mean {close[0]}?" if close else f"They have {', '.join(names)}."
    raise ValueError(f"{name} is not a parameter of the networks in this sweep. {advice}")


def _all(makers: Mapping[str, Any]) -> dict[str, Any]:
    return {name: make() for name, make in makers.items()}


def check_effects(axes: Sequence[Axis], learners: Sequence[str]) -> None:
    """Refuse a parameter that acts only together with something that this sweep lacks."""
    values = {axis.path: axis.values for axis in axes}
    quiet = Noise().get_params()
    noisy = any(values.get("noise", [])) or any(
        value != default
        for name, default in quiet.items()
        if name != "during"
        for value in values.get(f"noise__{name}", [])
    )
    lacking = {
        "noise__during": not noisy and "some noise, such as jitter",
        "learner__max_prototypes": "auto" not in values.get("learner__n_prototypes", []) and "n_prototypes=auto",
        "learner__schedule": "kappa-nu" not in learners and "the learner kappa-nu",
        "learner__tol": {"kappa-nu", "hebbian"}.isdisjoint(learners) and "the learner kappa-nu or hebbian",
    }
    for axis in axes:
        if needed := lacking.get(axis.path):
            raise ValueError(f"{axis.name} would have no effect without {needed}.")
