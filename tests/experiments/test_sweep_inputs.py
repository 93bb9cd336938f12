"""What reaches a sweep's networks: no time finer than τ, and no bounds stretched by a stray value."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.preprocessing import StandardScaler

from classifier import ExactClassifier
from experiments import Dataset, load_dataset, sweep
from experiments.sweeps.report import digest
from spiking import SpikingClassifier

QUICK = {"code": "latency", "learner": "hebbian", "C": 1, "seeds": 1, "engine": "analytic", "n_jobs": 1}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"receptive_fields": 8},
        {"bounds": [(0.7, 1)]},
        {"binning": "triggered"},
        {"code": "rank", "n_earliest": 1},
        {"code": "rate", "receptive_fields": 8, "spike_budget": 200},
        {"preprocessing": StandardScaler()},
    ],
)
def test_recorded_times_within_one_bin_tell_the_classes_apart_by_no_path(options):
    # Two units fire 20 and 60 ms into a window of 300 ms, and their order is the class.
    y = np.arange(80) % 2
    times = np.array([[20, 60], [60, 20]])[y] + np.random.default_rng(0).normal(size=(80, 2))
    data = Dataset("spikes", 1 - times / 300, y, window_ms=300)
    results = sweep(data, tau=[10, 150, 300], **QUICK | options, progress=False).set_index("tau_ms")
    errors = results[["error", "error_test_only", "error_tau_readout"]]
    assert errors.loc[[150, 300]].min(axis=None) > 0.3
    assert results.loc[[0, 10], "error"].max() == 0
    assert not results.loc[[150, 300], "lossless"].any()


def test_a_run_names_the_extreme_value_and_gives_the_share_that_saturated(capsys):
    iris = load_dataset("iris")
    train, test = iris.partition(0)
    X = iris.X.copy()
    X[train[5], 2] *= 100
    results = sweep(Dataset("iris", X, iris.y, feature_names=list("abcd")), sigma=16, **QUICK)
    assert f"1 training value as extreme, in row {train[5] + 1} of 'c'" in capsys.readouterr().err
    assert results["error"].max() < 0.1
    others = iris.X[np.delete(train, 5)]
    outside = np.mean((X[test] < others.min(axis=0)) | (X[test] > others.max(axis=0)))
    assert results["saturated"].iloc[-1] == pytest.approx(outside, abs=0.007) and outside > 0.007
    assert "of the test values lay outside" in str(digest(results, 0.01))


def test_a_row_in_another_unit_is_left_out_as_a_script_leaves_it_out():
    X, y = load_iris(return_X_y=True)
    typed = X[::2].copy()
    typed[2] *= 10
    data = Dataset("typed", typed, y[::2], test=(X[1::2], y[1::2]))
    results = sweep(data, sigma=16, code="latency", learner="exact", C=100, seeds=1, engine="analytic", n_jobs=1)
    model = SpikingClassifier(learner=ExactClassifier(100)).fit(typed, y[::2])
    without = ExactClassifier(100).fit(model.code_.transform(np.delete(typed, 2, axis=0)), np.delete(y[::2], 2))
    assert results["objective"].iloc[0] == pytest.approx(without.objective_) == model.learner_.objective_
