"""The benchmarks' data, with values from 0 to 1."""

from __future__ import annotations

from pathlib import Path

from experiments.benchmarks.harness import located
from experiments.datasets.dataset import Split
from experiments.image_sets import load_image_set
from experiments.reproductions.prototypes import read_tables


def mnist(data: Path | None) -> Split:
    X, X_test, y, y_test = load_image_set(located(data, "mnist")).split(seed=0)
    return Split(X.reshape(len(y), -1) / 255, X_test.reshape(len(y_test), -1) / 255, y, y_test)


def letter(data: Path | None) -> Split:
    X, X_test, y, y_test = read_tables(located(data, "tables"))["letter"]
    return Split(X / 15, X_test / 15, y, y_test)
