"""Axes, folds and the choice of C, against scripts that use the estimators directly."""

import numpy as np
import pandas as pd
import pytest
from brian2 import Network
from sklearn.model_selection import StratifiedKFold, cross_val_score

from classifier import ExactClassifier, HebbianClassifier
from experiments import Dataset, load_dataset, plot_heat_map, summarise, sweep
from experiments.sweeps.calibration import Calibration
from spiking import LatencyCode, Noise, PoissonRateCode, RankOrderCode, SpikeNetFrontEnd, SpikingClassifier

QUICK = {"code": "latency", "learner": "hebbian", "C": 1, "engine": "analytic", "n_jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def noisy():
    return sweep("wine", sigma=[2, 8], seeds=2, jitter=[0, 3], readout_precision=[0, 1], **QUICK)


def simulated(seed, code, learner=None, **options):
    X, X_test, y, y_test = load_dataset("wine").split(seed)
    learner = learner or HebbianClassifier(tol=1e-6, random_state=seed)
    simulation = SpikingClassifier(code, learner, **{"engine": "analytic"} | options).fit(X, y).simulate(X_test)
    return np.mean(simulation.labels != y_test), simulation.undecided.mean()


def test_noise_is_seeded_by_the_split_and_undecided_trials_are_errors(noisy):
    (found,) = noisy.query("sigma == 8 and seed == 1 and jitter == 3 and readout_precision == 1").itertuples()
    noise = Noise(jitter=3, readout_precision=1, random_state=1)
    assert (found.error, found.undecided) == simulated(1, LatencyCode(2, 16), noise=noise)
    assert 0 < found.undecided < found.error
    late = simulated(1, LatencyCode(2, 16), noise=noise.set_params(during="testing"), train_on="unquantised")
    assert found.error_test_only == late[0]


def test_the_reference_has_no_noise(noisy):
    references = noisy[np.isinf(noisy["sigma"])]
    assert references.groupby("seed")["objective"].agg(["size", "nunique"]).to_numpy().tolist() == [[4, 1]] * 2


@pytest.mark.parametrize(
    ("axis", "script"),
    [
        ({"code": "rate"}, {"code": PoissonRateCode(4, 16, random_state=0)}),
        ({"binning": "triggered"}, {"code": LatencyCode(4, 16, binning="triggered")}),
        ({"dale": True, "spike_loss": 0.3}, {"dale": True, "noise": Noise(spike_loss=0.3)}),
        ({"weight_bits": 2}, {"noise": Noise(weight_bits=2)}),
        ({"decision": "lif", "engine": "brian2"}, {"decision": "lif", "engine": "brian2"}),
        ({"C": 0.01}, {"learner": HebbianClassifier(0.01, tol=1e-6)}),
        ({"class_weight": {0: 0.01}}, {"learner": HebbianClassifier(class_weight={0: 0.01}, tol=1e-6)}),
    ],
)
def test_each_kind_of_parameter_reaches_the_network(axis, script):
    found = sweep("wine", sigma=4, seeds=1, error_only=True, **QUICK | axis)["error"][0]
    assert found == simulated(0, **{"code": LatencyCode(4, 16)} | script)[0]
    assert found != simulated(0, LatencyCode(4, 16))[0]


def test_values_that_clash_are_cells_with_a_reason():
    results = sweep("iris", sigma=4, seeds=1, readout=["ideal", "tau"], readout_precision=[0, 1], **QUICK)
    (failed,) = results[~results["fitted"]].itertuples()
    assert (failed.readout, failed.readout_precision) == ("tau", 1)
    assert "does not go with readout_precision" in failed.reason


def test_a_heat_map_holds_the_means_even_of_a_table_read_back(noisy, tmp_path):
    noisy.to_csv(tmp_path / "results.csv", index=False)
    results = pd.read_csv(tmp_path / "results.csv").assign(accuracy=lambda table: 1 - table["error"])
    rows = results.query("readout_precision == 1 and sigma < 99")
    expected = 100 * rows.pivot_table("error", "jitter", "sigma")
    np.testing.assert_allclose(plot_heat_map(rows).images[0].get_array(), expected)
    assert len(summarise(results)) == 3 * 2 * 2
    with pytest.raises(ValueError, match="one value of readout_precision"):
        plot_heat_map(results)


def test_folds_are_those_of_scikit_learn(raw_wine):
    results = sweep("wine", sigma=3, seeds=2, folds=3, error_only=True, **QUICK).query("sigma == 3 and seed == 1")
    model = SpikingClassifier(LatencyCode(16 / 3), HebbianClassifier(tol=1e-6), engine="analytic")
    scores = cross_val_score(model, *raw_wine, cv=StratifiedKFold(3, shuffle=True, random_state=1))
    np.testing.assert_allclose(results["error"], 1 - scores)


def test_C_and_the_loss_are_the_learners_own_choice_and_hold_along_tau(raw_wine):
    # Bounds ten times too wide shrink the inputs, which only a larger C makes up for.
    X, y = raw_wine
    bounds = (X.min(axis=0), X.min(axis=0) + 10 * np.ptp(X, axis=0))
    settings = QUICK | {"C": "auto", "learner": ["hebbian", "exact"], "sigma": [2, 100], "seeds": 1}
    honest, scrambled = (
        sweep(Dataset("wine", X[::2], y[::2], bounds, test=(X[1::2], labels)), **settings)[["C", "loss"]]
        for labels in (y[1::2], y[::-2])
    )
    own = HebbianClassifier("auto").fit((X[::2] - bounds[0]) / (bounds[1] - bounds[0]), y[::2])
    assert set(honest.itertuples(index=False)) == {(own.C_, own.loss_)} and own.C_ > 10
    assert honest.equals(scrambled)


def test_the_choice_respects_groups():
    # Subjects can be recognised, which a large C exploits, and have random labels, so that it does not carry over.
    rng, groups = np.random.default_rng(0), np.arange(200) // 5
    X, y = rng.normal(size=(40, 30))[groups] + 0.1 * rng.normal(size=(200, 30)), groups % 2
    settings = QUICK | {"C": "auto", "sigma": 8, "seeds": 1, "error_only": True}
    apart, mixed = (sweep(Dataset("subjects", X, y, groups=given), **settings)["C"][0] for given in (groups, None))
    assert apart < mixed / 10


@pytest.fixture(scope="module")
def overlapping():
    rng, y = np.random.default_rng(0), np.arange(900) % 10
    return Dataset("overlapping", 0.6 * rng.normal(size=(10, 3))[y] + rng.normal(size=(900, 3)), y)


@pytest.mark.parametrize("options", [{"C": "auto"}, {"C": 1}, {"C": 1, "code": "rate", "spike_budget": 100}])
def test_no_cell_collapses_and_both_optimizers_solve_one_problem(overlapping, options):
    settings = QUICK | {"learner": ["hebbian", "exact"], "sigma": [2, 16], "seeds": 1}
    results = sweep(overlapping, **settings | options)
    assert results[["error", "error_test_only"]].max(axis=None) < 0.86
    assert results["train_near_ties"].max() < 0.25
    assert set(results["loss"]) == {"softmax"}
    np.testing.assert_allclose(results["objective_ratio"], 1, atol=2e-6)


def test_the_loss_is_an_axis_and_a_hinge_that_collapses_says_so(overlapping):
    results = sweep(overlapping, sigma=4, seeds=1, loss=["auto", "hinge"], **QUICK).query("sigma == 4")
    assert results[["loss", "loss_used"]].to_numpy().tolist() == [["auto", "softmax"], ["hinge", "hinge"]]
    assert ["overlap so much" in reason for reason in results["reason"]] == [False, True]


def test_a_collapse_of_one_optimizer_moves_both_to_the_softmax(wine, monkeypatch):
    monkeypatch.setattr(ExactClassifier, "_has_collapsed", lambda *_: True)
    calibration = Calibration(*wine, 1.0, 0)
    calibration.share_loss(["hebbian", "exact"])
    assert calibration.fit("hebbian").learner.loss_ == "softmax"
    reached, optimum = calibration.objectives("hebbian")
    assert reached == pytest.approx(optimum)


def test_a_parameter_reaches_only_the_learners_on_which_it_acts():
    axes = {"n_prototypes": [1, "auto"], "max_prototypes": 5, "schedule": "cyclic", "C": "auto"}
    settings = QUICK | axes | {"learner": ["hebbian", "kappa-nu", "kappa-nu-joint"], "sigma": 32, "train_size": 30}
    assert sweep("iris", seeds=1, error_only=True, **settings)["fitted"].all()


def test_a_group_stays_on_one_side():
    # Only the subject tells the class, so a subject on both sides would be recognised.
    groups = np.repeat(np.arange(12), 6)
    X, y, settings = np.eye(12)[groups], groups % 2, QUICK | {"sigma": 2, "seeds": 1, "folds": 3, "error_only": True}
    assert sweep(Dataset("subjects", X, y), **settings)["error"].max() == 0
    table = pd.DataFrame(X).add_prefix("is_").assign(kind=y, subject=groups)
    assert sweep(table, label="kind", group="subject", **settings)["error"].min() >= 0.5


def test_a_front_end_is_an_axis_beside_plain_pixels(digits):
    dataset = Dataset("images", digits[0][:160].reshape(-1, 8, 8), digits[1][:160])
    settings = QUICK | {"code": None, "sigma": 3, "seeds": 1, "error_only": True}
    results = sweep(dataset, front_end=[None, "classic"], grid=3, **settings)
    X, X_test, y, y_test = dataset.split(0)
    model = SpikingClassifier(RankOrderCode(16 / 3), HebbianClassifier(tol=1e-6), SpikeNetFrontEnd("classic", grid=3))
    assert results["n_inputs"].tolist() == [64, 64, 72, 72]
    assert results["error"][2] == pytest.approx(1 - model.set_params(engine="analytic").fit(X, y).score(X_test, y_test))


@pytest.mark.parametrize("C", [1, np.inf])
def test_values_of_tau_that_share_a_brian2_run_give_what_each_gives_alone(C, monkeypatch):
    runs, run = [], Network.run
    monkeypatch.setattr(Network, "run", lambda *arguments, **options: runs.append(1) or run(*arguments, **options))
    settings = QUICK | {"sigma": [1, 3, 7, 50], "seeds": 1, "learner": ["exact", "spikenet"], "C": C}
    shared = sweep("iris", **settings | {"engine": "brian2"})
    assert len(runs) == 1
    measured = shared.columns.drop(["engine", "fit_seconds", "test_seconds"])
    pd.testing.assert_frame_equal(shared[measured], sweep("iris", **settings)[measured], rtol=1e-9)
