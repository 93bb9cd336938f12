"""The support object classifier on a precomputed matrix, against LIBSVM."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.svm import SVC

from classifier import SupportObjectClassifier
from classifier.dissimilarity.estimators import default_scale
from experiments.benchmarks import sources
from experiments.benchmarks.harness import Contest
from experiments.datasets.dataset import Split

_TEST_OBJECTS = 5000
# LIBSVM stops far sooner than our default does.
_LOOSE = 1e-2


def contests(data: Path | None) -> Iterator[Contest]:
    split = sources.mnist(data)
    for count in (2000, 10_000):
        yield from _on_mnist(split, count)


def _on_mnist(split: Split, count: int) -> Iterator[Contest]:
    y, y_test = split.y_train[:count], split.y_test[:_TEST_OBJECTS]
    D, D_test = (
        euclidean_distances(X, split.X_train[:count]) for X in (split.X_train[:count], split.X_test[:_TEST_OBJECTS])
    )
    rate = -1 / default_scale(D)

    def check(ours: SupportObjectClassifier, theirs: SVC) -> tuple[bool, str]:
        accuracies = ours.score(D_test, y_test), theirs.score(np.exp(rate * D_test), y_test)
        return accuracies[0] >= accuracies[1] - 0.002, "accuracy {:.1%} and {:.1%}".format(*accuracies)

    for model in (SupportObjectClassifier(tol=_LOOSE), SupportObjectClassifier()):
        yield Contest(
            f"SupportObjectClassifier, {count:,} MNIST images, tol = {model.tol:g}",
            partial(model.fit, D, y),
            check,
            "SVC on the same potentials",
            lambda: SVC(C=10, kernel="precomputed").fit(np.exp(rate * D), y),
        )
