"""Both engines, against the same network written by hand in Brian2 and in snnTorch."""

from __future__ import annotations

from collections.abc import Iterator
from copy import copy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from classifier import HebbianClassifier
from classifier.arrays import Floats, Integers
from experiments.benchmarks import plain_networks, sources
from experiments.benchmarks.harness import Contest
from spiking import LatencyCode, SpikingClassifier

_TRAINING_IMAGES, _LOOPED_IMAGES = 3000, 10


def contests(data: Path | None) -> Iterator[Contest]:
    X, X_test, y, _ = sources.mnist(data)
    learner = HebbianClassifier(0.1, n_prototypes=10, tol=0.1)
    simulated = SpikingClassifier(LatencyCode(bounds=(0, 1)), learner).fit(X[:_TRAINING_IMAGES], y[:_TRAINING_IMAGES])
    analytic = copy(simulated).set_params(engine="analytic")
    labels = simulated.learner_.prototype_labels_

    def same(ours: Any, winners: Integers) -> tuple[bool, str]:
        differing = np.count_nonzero(ours[: len(winners)] != labels[winners])
        return differing == 0, f"{differing} of {len(winners):,} labels differ"

    def contest(model: SpikingClassifier, name: str, peer: Any, images: int = len(X_test)) -> Contest:
        work = f"engine={model.engine!r}, {len(X_test):,} MNIST images, 784 × {len(labels)}, σ = 16"
        ours, theirs = partial(model.predict, X_test), partial(peer, model, X_test[:images])
        return Contest(work, ours, same, name, theirs, images / len(X_test))

    for model, other in ((analytic, simulated), (simulated, analytic)):
        expected = other.predict(X_test[:_LOOPED_IMAGES]).tolist()
        yield Contest(
            f"engine={model.engine!r}, one image at a time, {_LOOPED_IMAGES} times",
            partial(_one_by_one, model, X_test[:_LOOPED_IMAGES]),
            partial(lambda expected, ours, _: (ours == expected, "against the other engine"), expected),
        )
    yield contest(simulated, "restore(); run() for each image", plain_networks.restore_and_run, _LOOPED_IMAGES)
    yield contest(simulated, "one run on Cython", plain_networks.one_run)
    with TemporaryDirectory() as folder:
        yield contest(simulated, "one run, C++ standalone", partial(plain_networks.standalone, folder=folder))
    yield contest(analytic, "snnTorch", plain_networks.snntorch_steps)


def _one_by_one(model: SpikingClassifier, X: Floats) -> list[Any]:
    return [model.predict(sample[None])[0] for sample in X]
