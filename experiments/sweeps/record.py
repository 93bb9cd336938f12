"""What a run must share with another to be the same run: its settings, data and software."""

from __future__ import annotations

import hashlib
import json
import platform
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np

import classifier
import experiments
import spiking
from experiments.datasets.dataset import Dataset
from experiments.sweeps.axes import label

_LIBRARIES = ("hebbspike", "brian2", "clarabel", "numba", "numpy", "pandas", "scikit-learn", "scipy")


@cache
def versions() -> dict[str, str]:
    """`source` is a hash of hebbspike's own code, which can change while its version does not."""
    digest = hashlib.sha256()
    for package in (classifier, spiking, experiments):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_text("utf-8").encode())
    python = ".".join(platform.python_version_tuple()[:2])
    return {"python": python, **{name: version(name) for name in _LIBRARIES}, "source": digest.hexdigest()[:16]}


def run_record(datasets: Sequence[Dataset], settings: dict[str, Any]) -> dict[str, Any]:
    seeds = {"seeds": list(range(settings["seeds"]))}
    return {"settings": _recordable(settings | seeds), "data": list(map(_describe, datasets)), "versions": versions()}


def _describe(dataset: Dataset) -> dict[str, Any]:
    """The hash covers all that a sweep reads: values, labels, groups, bounds and the test set."""
    X, X_test, y, y_test = dataset.arrays
    digest = hashlib.sha256(json.dumps([y.tolist(), y_test.tolist(), dataset.dissimilarities], default=str).encode())
    bounds = () if dataset.bounds is None else dataset.bounds
    for values in (X, X_test, dataset.group_numbers, dataset.test_group_numbers, *bounds):
        if values is not None:
            array = np.ascontiguousarray(values)
            digest.update(f"{array.shape}{array.dtype}".encode())
            digest.update(array.reshape(-1).view(np.uint8).data)
    return {
        "name": dataset.name,
        "sha256": digest.hexdigest(),
        "shape": list(X.shape),
        "classes": len(np.unique(y)),
        "test_samples": len(y_test),
        "groups": None if dataset.group_numbers is None else int(dataset.group_numbers.max()) + 1,
    }


def _recordable(value: Any) -> Any:
    """Settings as strict JSON. An object gets a hash, since its repr may be cut short."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {str(name): _recordable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_recordable(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    return value if isinstance(value, str | int | None) else f"{label(value)} #{joblib.hash(value)[:12]}"
