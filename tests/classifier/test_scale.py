"""Growth, sparseness and weighted samples."""

import numpy as np
import oracles
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import make_circles, make_moons
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from classifier import ExactClassifier, HebbianClassifier, LocalWhitener, NotSeparableError, TooLargeError
from classifier.prototypes import Prototypes, worth_skipping_zeros

both = pytest.mark.parametrize(
    "learner", [ExactClassifier, lambda C, **kw: HebbianClassifier(C, tol=1e-9, **kw)], ids=["exact", "hebbian"]
)


@both
@pytest.mark.parametrize("C", [100, np.inf])
def test_growth_finds_a_curved_frontier(learner, C):
    X, y = make_circles(400, noise=0.05, factor=0.5, random_state=0)
    model = learner(C, n_prototypes="auto").fit(X[:200], y[:200])
    assert model.score(X[200:], y[200:]) > 0.98
    assert len(model.biases_) <= 12
    assert np.bincount(model.assignment_).min() > 0


def test_growth_respects_its_ceiling_and_stops_when_nothing_is_wrong(wine):
    X, y = make_moons(300, noise=0.2, random_state=0)
    assert 2 < len(HebbianClassifier(100, n_prototypes="auto", max_prototypes=4).fit(X, y).biases_) <= 4
    assert len(HebbianClassifier(100, n_prototypes="auto").fit(*wine).biases_) == 3


def test_many_rivals_give_the_optimum_for_their_assignment():
    X, y = oracles.blobs(0, 14, features=3, samples=84, spread=2)
    model = HebbianClassifier(10, n_prototypes=2, tol=1e-8).fit(X, y)
    best = oracles.optimum(X, model.assignment_, model.prototype_labels_, 10)
    assert oracles.objective(model, X, y, 10) == pytest.approx(best, rel=1e-6)


@both
@pytest.mark.parametrize("samples", [40, 300], ids=["wide", "tall"])
@pytest.mark.parametrize("C", [1, np.inf])
def test_sparse_input_gives_the_dense_optimum(learner, digits, samples, C):
    X, y = digits[0][:samples], digits[1][:samples]
    model = learner(C).fit(sp.coo_matrix(X), y)
    assert sp.issparse(model.calibration_.X)
    assert oracles.objective(model, X, y, C) == pytest.approx(ExactClassifier(C).fit(X, y).objective_, rel=1e-6)
    np.testing.assert_allclose(model.proximities(sp.csr_array(X)), model.proximities(X), atol=1e-12)


def test_a_sparse_hard_margin_that_cannot_be_met_is_refused():
    X = sp.csr_array(np.outer([1.0, 2, 3], np.arange(10) % 2))
    with pytest.raises(NotSeparableError, match="not separable"):
        HebbianClassifier(np.inf).fit(X, [0, 1, 0])


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_pruning_keeps_the_informative_synapses_and_is_optimal_on_them(container):
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    X = rng.random((120, 40))
    X[:, [7, 23]] += 0.6 * y[:, None]
    model = HebbianClassifier(n_synapses=2, tol=1e-8).fit(container(X), y)
    assert [np.flatnonzero(row).tolist() for row in model.weights_] == [[7, 23]] * 2
    assert oracles.objective(model, X, y, 1) == pytest.approx(
        oracles.optimum(X[:, [7, 23]], y, np.arange(2), 1), rel=1e-6
    )


def test_each_neuron_chooses_its_own_synapses(digits_split):
    X, X_test, y, y_test = digits_split
    model = HebbianClassifier(n_synapses=12).fit(X, y)
    assert np.count_nonzero(model.weights_, axis=1).tolist() == [12] * 10
    assert model.weights_.any(axis=0).sum() > 30
    assert model.score(X_test, y_test) > 0.85


@both
@given(seed=st.integers(0, 10_000))
def test_weights_act_as_they_do_in_svc(learner, seed):
    X, y = oracles.blobs(seed, 2, samples=60, spread=8)
    X, weights = minmax_scale(X), np.random.default_rng(seed).uniform(0.1, 3, 60)
    svc = SVC(kernel="linear", C=10, tol=1e-9, class_weight={0: 3, 1: 1}).fit(X, y, sample_weight=weights)
    model = learner(5, loss="hinge", class_weight={0: 3, 1: 1}).fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(model.weights_[1] - model.weights_[0], svc.coef_[0], atol=1e-3)


def test_balanced_weights_are_those_of_scikit_learn(wine):
    counts = np.bincount(wine[1])
    explicit = ExactClassifier(class_weight=dict(enumerate(counts.sum() / 3 / counts))).fit(*wine)
    assert ExactClassifier(class_weight="balanced").fit(*wine).objective_ == pytest.approx(explicit.objective_)


def test_a_hard_margin_takes_no_weights(wine):
    with pytest.raises(ValueError, match="finite C"):
        HebbianClassifier(np.inf, class_weight="balanced").fit(*wine)


def test_a_fit_that_memory_cannot_hold_is_refused_with_its_size():
    X = sp.csr_array((np.ones(4000), (np.arange(4000), np.arange(4000))), shape=(4000, 10**9))
    with pytest.raises(TooLargeError, match=r"4,000 prototypes.*about [\d,.]+ GB"):
        HebbianClassifier(n_prototypes=2000).fit(X, np.arange(4000) % 2)


def test_local_whitening_is_the_inverse_covariance_of_neighbouring_pairs():
    X, y = oracles.blobs(0, 2, features=3, samples=12)
    X = X @ [[3, 1, 0], [0, 1, 0], [0, 1, 0.5]]
    whitener = LocalWhitener(n_neighbours=5).fit(X, y)  # all pairs within a class
    Z = whitener.transform(X)
    differences = np.array([Z[i] - Z[j] for i in range(12) for j in range(12) if y[i] == y[j]])
    scatter = differences.T @ differences
    np.testing.assert_allclose(scatter / scatter[0, 0], np.eye(3), atol=1e-9)
    assert (Z**2).sum(axis=1).mean() == pytest.approx(1)


def test_mostly_silent_rows_give_the_plain_product():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 70)) * (rng.random((300, 70)) < 0.1)
    X[5], X[6] = 0, 1
    prototypes = Prototypes(rng.normal(size=(41, 70)), rng.normal(size=41), np.arange(41))
    assert worth_skipping_zeros(X, 41)
    np.testing.assert_allclose(prototypes.proximities(X), X @ prototypes.weights.T - prototypes.biases, atol=1e-13)
