"""A new code or learner needs its class and one registration, and then works by name everywhere."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import spiking
from classifier import HebbianClassifier
from classifier.base import DirectClassifier
from classifier.prototypes import Prototypes
from experiments import load_dataset, plot_measure, sweep
from experiments.models import CODES, LEARNERS, Learner
from spiking import LatencyCode, SpikingClassifier
from spiking.io.formats import FIELDS, Fields
from spiking.io.storage import STORABLE, storable

QUICK = {"sigma": [2, 8], "seeds": 1, "C": 1, "engine": "analytic", "n_jobs": 1, "progress": False}
NEW = {"code": "low", "learner": "centres"}
FLAGS = ["--code", "low", "--learner", "centres", "--sigma", "8"]


@pytest.fixture
def parts(monkeypatch):
    """Local classes, which a worker can no more import than those of a notebook."""

    class LowCode(LatencyCode):
        """Spends all its bins on the lower half of each range."""

        def fit(self, X, y=None, sample_weight=None):
            super().fit(X, y, sample_weight)
            self.high_ = (self.low_ + self.high_) / 2
            return self

    class Centres(DirectClassifier):
        """The class whose quantile is nearest."""

        def __init__(self, quantile=0.5):
            self.quantile = quantile

        def _learn(self, X, y):
            centres = np.array([np.quantile(X[y == label], self.quantile, axis=0) for label in np.unique(y)])
            return Prototypes(centres, np.square(centres).sum(axis=1) / 2, np.unique(y))

    monkeypatch.setitem(CODES, "low", LowCode)
    monkeypatch.setitem(LEARNERS, "centres", Learner(Centres()))
    return LowCode, Centres


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_sweep_measures_them_and_their_parameters_are_axes(parts, n_jobs):
    code, learner = parts
    settings = QUICK | {"code": ["low", "latency"], "learner": ["centres", "hebbian"], "n_jobs": n_jobs}
    results = sweep("wine", **settings, quantile=[0.5, 0.9])
    assert results["fitted"].all()
    errors = results.query("learner == 'centres'").set_index(["code", "sigma", "quantile"])["error"]
    X, X_test, y, y_test = load_dataset("wine").split(0)
    for quantile in (0.5, 0.9):
        model = SpikingClassifier(code(8, 16), learner(quantile), engine="analytic").fit(X, y)
        assert errors["low", 2, quantile] == pytest.approx(1 - model.score(X_test, y_test))
    assert errors["low", 2, 0.9] not in (errors["low", 2, 0.5], errors["latency", 2, 0.9])


def test_the_commands_know_them(parts, run, tmp_path, monkeypatch):
    assert run("sweep", "iris", *FLAGS, "--seeds", "1", "--jobs", "1") == run("raster", "iris", *FLAGS) == 0
    assert (tmp_path / "raster.png").exists() and (tmp_path / "results" / "raster.png").exists()
    assert pd.read_csv(tmp_path / "results" / "results.csv")["error"].max() < 0.4
    # A model file holds no code, so it takes a new class only once that is declared.
    assert "cannot be saved" in run("train", "iris", *FLAGS, "--out", "model.npz")
    with patch.dict(FIELDS), patch.dict(STORABLE):
        storable(parts[0])
        storable(parts[1], Fields("quantile", "n_features_in_ classes_ prototypes_"))
        assert run("train", "iris", *FLAGS, "--out", "model.npz") == 0
        loaded = spiking.load("model.npz")
    assert (type(loaded.code_), type(loaded.learner_)) == parts
    with pytest.raises(ValueError, match=r"'LowCode'.*registered first"):
        spiking.load("model.npz")


def test_new_settings_of_a_known_class_are_trained_and_saved(run, monkeypatch):
    monkeypatch.setitem(LEARNERS, "soft", Learner(HebbianClassifier(loss="softmax")))
    assert run("train", "iris", "--learner", "soft", "--out", "model.npz") == 0
    assert spiking.load("model.npz").learner_.loss_ == "softmax"


def test_a_figure_draws_a_learner_that_is_no_longer_registered(parts, monkeypatch):
    results = sweep("iris", **QUICK | NEW)
    monkeypatch.undo()
    assert "centres" in [line.get_label() for line in plot_measure(results).lines]
    with pytest.raises(ValueError, match="must be one of"):
        sweep("iris", **QUICK | NEW)


def test_a_run_is_not_resumed_with_another_learner_of_the_same_name(parts, monkeypatch, tmp_path):
    monkeypatch.setattr("experiments.sweeps.study.write_files", lambda folder, *_: folder.finish())
    pd.testing.assert_frame_equal(*(sweep("iris", **QUICK | NEW, out=tmp_path) for _ in range(2)))
    monkeypatch.setitem(LEARNERS, "centres", Learner(parts[1](quantile=0.9)))
    with pytest.raises(FileExistsError, match=r"other settings \(registered\)"):
        sweep("iris", **QUICK | NEW, out=tmp_path)
