"""The samples that the models in tests/formats learnt, and how to question them. No sample or model may change."""

import json

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial.distance import cdist


def inputs():
    row = np.arange(9)
    labels = np.array(["a", "b", "c"])[row % 3]
    vectors = np.column_stack([row % 3 + row / 20, (row % 3 == 1) + row / 30])
    table = pd.DataFrame({"mass": np.where(row == 4, np.nan, vectors[:, 0]), "site": np.where(row % 3, "hill", "bay")})
    images = np.zeros((6, 20, 20))
    for n, image in enumerate(images):
        (image if n % 2 else image.T)[6 + n : 9 + n, 3:17] = 1
    return {"table": (table, labels), "vectors": (vectors, labels), "images": (images, np.arange(6) % 2)}


def _waves(rows, columns):
    """Irregular numbers from 0 to 1 that need no random generator."""
    return np.round((1 + np.sin(np.outer(rows + 1, np.arange(columns) + 1.7) ** 1.5)) / 2, 4)


def _overlapping(rows):
    return _waves(rows, 4) + 0.8 * np.eye(4)[rows % 3]


def _trials(rows):
    times = 100 + 70 * _waves(rows, 3) + 40 * np.eye(3)[rows % 3]
    return [{f"unit {unit}": [90.0, time, time + 7] for unit, time in enumerate(trial)} for trial in times]


def _frame(rows):
    values = _overlapping(rows)
    columns = {"id": rows + 1, "mass": np.where(rows % 7 == 4, np.nan, values[:, 0]), "höhe": values[:, 1]}
    return pd.DataFrame(columns | {"site": np.array(["bay", "hill", "é"])[rows // 2 % 3]})


def _pictures(rows):
    pictures = 0.2 * _waves(rows, 144).reshape(-1, 12, 12)
    for row, picture in zip(rows, pictures, strict=True):
        picture[(np.s_[4:7, 1:11], np.s_[1:11, 4:7], np.s_[2:7, 2:7])[row % 3]] += 0.8
    return pictures


_MAKERS = {
    "numbers": _overlapping,
    "named": lambda rows: pd.DataFrame(_overlapping(rows), columns=list("wxyz")),
    "sparse": lambda rows: sp.csr_array(np.maximum(0, _overlapping(rows) - 0.4)),
    # One row lies far outside the others, and the stored bounds reach it.
    "heavy tail": lambda rows: _overlapping(rows) * np.where(rows % 18 == 17, 1000, 1)[:, None],
    "distances": lambda rows: cdist(_overlapping(rows), _overlapping(np.arange(18))),
    "words": lambda rows: ["x" * (1 + 6 * (row % 3) + row % 4) for row in rows],
    "trials": _trials,
    "frame": _frame,
    "pictures": _pictures,
}


def training_set(kind):
    rows = np.arange(18)
    return _MAKERS[kind](rows), np.array(["a", "b", "c"])[rows % 3]


def new_samples(kind):
    return _MAKERS[kind](np.arange(30, 36))


def length_difference(a, b):
    return abs(len(a) - len(b))


def metric_of(name):
    return length_difference if name == "metric" else None


# What a stored model is asked about `new_samples`, each with the method that it takes.
QUESTIONS = {
    "labels": ("predict", lambda model, X: model.predict(X)),
    "scores": ("decision_function", lambda model, X: model.decision_function(X)),
    "probabilities": ("predict_proba", lambda model, X: model.predict_proba(X)),
    "values": ("transform", lambda model, X: np.asarray(model.transform(X))),
    "decision_times_ms": ("simulate", lambda model, X: model.simulate(X).decision_times_ms),
}


def contents(path):
    """A model file's manifest, and its other arrays."""
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("manifest").item()), arrays


def stored_objects(packed):
    """Every estimator and record in a manifest."""
    if isinstance(packed, dict) and "state" in packed:
        yield packed
    if isinstance(packed, dict | list):
        for item in packed.values() if isinstance(packed, dict) else packed:
            yield from stored_objects(item)
