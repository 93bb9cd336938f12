"""From the fields of an older model file to today's."""

from __future__ import annotations

from typing import Any

import numpy as np

from spiking.io.formats import FIELDS

# The loss "auto" is the old hinge, unless further learning would collapse. Without a temperature, `predict_proba` asks
# for a new fit.
_MARGIN = {"loss": "auto", "loss_": "hinge", "C_": lambda old: old["C"], "temperature_": None}
_BOUNDS = {"extreme_": lambda old: np.zeros(len(old["low_"]), dtype=np.intp)}
# The weights were learnt from recorded times that were not rounded first, so they must go on getting such times.
_CODE = _BOUNDS | {"recorded": False, "recorded_": False}

# For each class, the fields that format 1 lacks, each with the value under which an old model behaves as it did.
# A function makes the value from the old fields.
ADDED_IN_FORMAT_2: dict[str, dict[str, Any]] = {
    "HebbianClassifier": _MARGIN,
    "ExactClassifier": _MARGIN,
    "CalibrationSet": {"groups": None, "classes": None},
    "PrecisionScaler": _BOUNDS,
    "FirstSpikes": {"tau": None},
    "SpikingClassifier": {"temperature_": None, "inputs_": None},
    "TableEncoder": {"numeric": ()},
    "LatencyCode": _CODE,
    "RankOrderCode": _CODE,
    "PoissonRateCode": _CODE,
}


def from_format_1(kind: str, old: dict[str, Any]) -> dict[str, Any]:
    """The fields of one object in format 2. Nothing is dropped, so it keeps its training samples."""
    fields, added = FIELDS[kind], ADDED_IN_FORMAT_2.get(kind, {})
    if too_new := sorted(old.keys() & added.keys()):
        raise ValueError(f"{kind} has the field {too_new[0]!r}, which is unknown in format 1")
    due = added.keys() if fields.is_fitted(old) else added.keys() - f"{fields.fitted} {fields.samples}".split()
    if mismatch := fields.mismatch([*old, *due]):
        raise ValueError(f"{kind} {mismatch}")
    return old | {name: value(old) if callable(value) else value for name, value in added.items() if name in due}


def without_failed_fits(packed: dict[str, Any]) -> dict[str, Any]:
    """An object of a format-1 manifest, less what a failed `fit` had left on the estimators among its parameters."""
    state = dict(packed["state"])
    for name in FIELDS[packed["type"]].parameters.split():
        part = state.get(name)
        if isinstance(part, dict) and part["type"] in FIELDS:
            fitted = set(FIELDS[part["type"]].fitted.split()) - ADDED_IN_FORMAT_2.get(part["type"], {}).keys()
            if not fitted <= part["state"].keys():
                state[name] = part | {"state": {key: item for key, item in part["state"].items() if key not in fitted}}
    return packed | {"state": state}
