"""A sweep over eight values of σ, beside a script that fits and simulates each of them afresh."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import cpu_count

from classifier import ExactClassifier
from experiments import defaults
from experiments.benchmarks.harness import Contest
from experiments.datasets.dataset import Dataset
from experiments.datasets.loading import load_dataset
from experiments.learners import CODES, LEARNERS
from experiments.study import sweep
from spiking import SpikingClassifier

_PEER = "separate fits and simulations"


def contests(data: Path | None) -> Iterator[Contest]:
    digits = load_dataset("digits")
    for code, error_only in (("latency", True), ("latency", False), ("rank", True), ("rank", False)):
        answers = "test error" if error_only else "three kinds of test error and the optimality gap"
        yield Contest(
            f"Digits, {code} code, {len(defaults.SIGMAS)} values of σ on {cpu_count()} cores: {answers}",
            partial(_swept, digits, code, error_only),
            _agreement,
            _PEER,
            partial(_scripted, digits, code, error_only),
        )


def _swept(dataset: Dataset, code: str, error_only: bool) -> pd.DataFrame:
    """Its workers start in the first run, and stay."""
    settings: dict[str, Any] = {"learner": "hebbian", "C": defaults.C, "seeds": 1, "progress": False}
    return sweep(dataset, code=code, error_only=error_only, n_jobs=cpu_count(), **settings)


def _scripted(dataset: Dataset, code: str, error_only: bool) -> pd.DataFrame:
    (X, X_test, y, y_test), bounds = dataset.inputs(seed=0)
    rows = []
    for sigma in defaults.SIGMAS:
        spikes = CODES[code](defaults.WINDOW_MS / sigma, defaults.WINDOW_MS, bounds=bounds)
        model = SpikingClassifier(spikes, LEARNERS["hebbian"]()).fit(X, y)
        row = {"error": 1 - model.score(X_test, y_test)}
        if not error_only:
            optimum = ExactClassifier().fit(model.training_values(X), y)
            row["objective_ratio"] = model.learner_.objective_ / optimum.objective_
            row["error_tau_readout"] = 1 - model.set_params(readout="tau").score(X_test, y_test)
            model.set_params(readout="ideal", train_on="unquantised").fit(X, y)
            row["error_test_only"] = 1 - model.score(X_test, y_test)
        rows.append(row)
    return pd.DataFrame(rows)


def _agreement(swept: pd.DataFrame, scripted: pd.DataFrame) -> tuple[bool, str]:
    difference = np.abs(swept.loc[np.isfinite(swept["sigma"]), scripted.columns].to_numpy() - scripted.to_numpy()).max()
    return difference < 1e-9, f"the answers differ by {difference:.0e}; the sweep also finds the unquantised optimum"
