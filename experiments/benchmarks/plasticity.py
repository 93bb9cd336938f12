"""Learning inside Brian2, and sparse input at the paper's scale. These have no peer."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import load_digits, make_blobs

from classifier import HebbianClassifier, KappaNuClassifier
from experiments.benchmarks.harness import Contest
from spiking import LatencyCode, SpikingClassifier

_INPUTS, _ACTIVE, _SAMPLES, _CLASSES = 100_000, 1000, 1000, 10


def contests(data: Path | None) -> Iterator[Contest]:
    points = make_blobs(45, centers=[[0, 0], [5, 1], [1, 5]], random_state=0)
    yield _in_the_network("(κ, ν) rule in Brian2, 45 points", KappaNuClassifier(), *points)
    digits, labels = load_digits(return_X_y=True)
    work = "Convergent rule in Brian2, 300 digits, to a gap of 1e-3"
    yield _in_the_network(work, HebbianClassifier(tol=1e-3), digits[:300], labels[:300])
    X, y = _sparse_patterns()
    for engine in ("analytic", "brian2"):
        yield Contest(
            f"Fit {_SAMPLES:,} samples with {_ACTIVE:,} of {_INPUTS:,} inputs active, and test as many: {engine}",
            partial(
                _held_out_accuracy,
                SpikingClassifier(LatencyCode(bounds=(0, 1)), HebbianClassifier(), engine=engine),
                X,
                y,
            ),
            lambda accuracy, _: (accuracy > 0.9, f"accuracy {accuracy:.1%}"),
        )


def _in_the_network(work: str, learner: Any, X: Any, y: Any) -> Contest:
    model = SpikingClassifier(LatencyCode(), learner)

    def check(taught: SpikingClassifier, _: None) -> tuple[bool, str]:
        difference = np.abs(taught.learner_.weights_ - model.fit(X, y).learner_.weights_).max()
        return difference < 1e-9, f"weights differ from those in arrays by {difference:.0e}"

    return Contest(work, lambda: clone(model).set_params(learn_in_network=True).fit(X, y), check)


def _held_out_accuracy(model: SpikingClassifier, X: Any, y: Any) -> float:
    return float(model.fit(X[:_SAMPLES], y[:_SAMPLES]).score(X[_SAMPLES:], y[_SAMPLES:]))


def _sparse_patterns() -> tuple[Any, Any]:
    """A tenth of a sample's active inputs come from a pool that belongs to its class."""
    rng, y = np.random.default_rng(0), np.arange(2 * _SAMPLES) % _CLASSES
    pooled = _CLASSES * _ACTIVE
    columns = np.array(
        [
            np.append(
                label * _ACTIVE + rng.choice(_ACTIVE, _ACTIVE // 10, replace=False),
                pooled + rng.choice(_INPUTS - pooled, _ACTIVE - _ACTIVE // 10, replace=False),
            )
            for label in y
        ]
    )
    parts = rng.uniform(0.1, 1, columns.size), columns.ravel(), np.arange(len(y) + 1) * _ACTIVE
    return sp.csr_array(parts, shape=(len(y), _INPUTS)), y
