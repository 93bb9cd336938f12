import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.datasets import make_blobs

from classifier import ExactClassifier, HebbianClassifier, KappaNuClassifier
from spiking import (
    LatencyCode,
    Noise,
    RankOrderCode,
    SpikingClassifier,
    plot_learning,
    plot_learning_trial,
)

LATENCY, RANK = LatencyCode(1, 8), RankOrderCode(1, 8, receptive_fields=4)


@pytest.fixture(scope="module")
def points():
    return make_blobs(12, centers=[[0, 0], [4, 1], [1, 4]], cluster_std=0.7, random_state=0)


def in_arrays_and_in_the_network(X, y, code, learner, **options):
    model = SpikingClassifier(code, learner, **options)
    return clone(model).fit(X, y), model.set_params(learn_in_network=True).fit(X, y)


def assert_same_weights(arrays, network):
    assert arrays.learner_.weights_.any()
    np.testing.assert_allclose(network.learner_.weights_, arrays.learner_.weights_, atol=1e-9, rtol=0)
    np.testing.assert_allclose(network.learner_.biases_, arrays.learner_.biases_, atol=1e-9, rtol=0)


@pytest.mark.parametrize("code", [LATENCY, RANK], ids=["latency", "rank"])
def test_the_convergent_rule_learns_the_same_weights_in_the_network(points, code, target):
    assert_same_weights(*in_arrays_and_in_the_network(*points, code, HebbianClassifier(tol=1e-2)))


def test_the_published_rule_learns_the_same_weights_in_the_network(points):
    arrays, network = in_arrays_and_in_the_network(*points, LATENCY, KappaNuClassifier(tol=1e-3))
    assert_same_weights(arrays, network)
    assert network.learner_.n_steps_ == arrays.learner_.n_steps_ > 0
    labels = [ax.get_ylabel() for ax in plot_learning(network).axes]
    assert labels == ["Weights", "κ", "ν", "Criterion Σ‖aₕ‖²", "Prototypes"]


def test_missing_synapses_still_shunt_while_learning(points):
    assert_same_weights(*in_arrays_and_in_the_network(*points, RANK, HebbianClassifier(n_synapses=4, tol=1e-1)))


def test_learning_works_with_jitter(points):
    X, y = points
    arrays, network = in_arrays_and_in_the_network(
        X, y, LATENCY, HebbianClassifier(10, tol=1e-2), noise=Noise(jitter=0.7)
    )
    assert_same_weights(arrays, network)
    assert not np.allclose(network.learner_.calibration_.X, network.code_.transform(X))
    assert network.score(X, y) > 0.9
    marks = {dots.get_label(): len(dots.get_offsets()) for dots in plot_learning_trial(network).collections}
    assert marks["potentiated"] + marks["depressed"] == len(network.learning_trial_.taught) >= 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_without_the_synaptic_pathway_nothing_is_learnt(points, monkeypatch):
    monkeypatch.setattr("spiking.brian.plasticity._HEBBIAN_STEP", "w += 0")
    model = SpikingClassifier(LATENCY, HebbianClassifier(max_iter=3), learn_in_network=True).fit(*points)
    assert not model.learner_.weights_.any()


@pytest.mark.parametrize(
    "options",
    [{"learner": ExactClassifier()}, {"learner": KappaNuClassifier(step="joint")}, {"train_on": "unquantised"}],
    ids=repr,
)
def test_what_synapses_cannot_learn_is_refused(points, options):
    with pytest.raises(ValueError, match="network"):
        SpikingClassifier(learn_in_network=True, **options).fit(*points)


@pytest.mark.parametrize("code", [LatencyCode(bounds=(0, 1)), RankOrderCode(bounds=(0, 1))], ids=["latency", "rank"])
def test_sparse_input_and_few_synapses_through_both_engines(digits_split, code):
    X, X_test, y, _ = digits_split
    model = SpikingClassifier(code, HebbianClassifier(n_synapses=12, tol=1e-3)).fit(sp.csr_array(X), y)
    simulation = model.simulate(sp.csr_array(X_test[:60]))
    assert sp.issparse(simulation.input_bins) and sp.issparse(model.learner_.calibration_.X)
    assert (np.count_nonzero(model.learner_.weights_, axis=1) <= 12).all()
    expected = model.learner_.predict(model.code_.transform(X_test[:60]))
    np.testing.assert_array_equal(simulation.labels, expected)
    closed_form = model.set_params(engine="analytic").simulate(sp.csr_array(X_test[:60]))
    np.testing.assert_array_equal(closed_form.labels, expected)
    np.testing.assert_allclose(closed_form.decision_times_ms, simulation.decision_times_ms, atol=1e-6)


def test_adding_and_forgetting_equals_a_fresh_fit(wine):
    X, y = wine
    model = SpikingClassifier(LatencyCode(bounds=(0, 1)), HebbianClassifier(tol=1e-10), engine="analytic")
    grown = clone(model).fit(X[:100], y[:100]).partial_fit(X[100:], y[100:]).forget(range(20))
    fresh = model.fit(X[20:], y[20:])
    np.testing.assert_allclose(grown.learner_.weights_, fresh.learner_.weights_, atol=1e-4)
    np.testing.assert_allclose(grown.simulate(X).decision_times_ms, fresh.simulate(X).decision_times_ms, atol=1e-2)
