import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC

from classifier import ExactClassifier, HebbianClassifier, NotSeparableError
from classifier.exceptions import TiedClassesWarning

seeds = st.integers(0, 10_000)
both = pytest.mark.parametrize(
    "learner",
    [ExactClassifier, lambda C, **kw: HebbianClassifier(C, tol=1e-9, **kw)],
    ids=["exact", "hebbian"],
)
XOR = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), np.array([0, 0, 1, 1])


@pytest.mark.parametrize(
    ("name", "C"),
    [(name, C) for name in ("digits", "wine", "raw_wine") for C in (1, np.inf)] + [("pima", 1), ("pima", 0.01)],
)
def test_hebbian_reaches_the_exact_objective(request, name, C):
    X, y = request.getfixturevalue(name)
    hebbian, exact = HebbianClassifier(C, tol=1e-7).fit(X, y), ExactClassifier(C).fit(X, y)
    reached = oracles.objective(hebbian, X, y, C)
    assert reached == pytest.approx(oracles.objective(exact, X, y, C), rel=1e-6)
    assert hebbian.objective_ == pytest.approx(reached, rel=1e-12)


def test_hebbian_converges_on_a_very_narrow_margin():
    X, y = load_breast_cancer(return_X_y=True)
    X = minmax_scale(X)
    exact = ExactClassifier(np.inf).fit(X, y)
    assert HebbianClassifier(np.inf, tol=1e-7).fit(X, y).criterion_ == pytest.approx(exact.criterion_, rel=1e-6)


@both
@given(seed=seeds, classes=st.integers(2, 6), C=st.sampled_from([1e-3, 0.1, 1, 100, np.inf]))
def test_the_objective_is_that_of_a_second_solver(learner, seed, classes, C):
    X, y = oracles.blobs(seed, classes, features=12 if np.isinf(C) else 3, spread=3)
    reached = oracles.objective(learner(C, loss="hinge").fit(X, y), X, y, C)
    assert reached == pytest.approx(oracles.optimum(X, y, np.arange(classes), C), rel=1e-6)


@given(
    seed=seeds,
    tol=st.sampled_from([0.5, 0.1, 1e-2, 1e-3]),
    C=st.sampled_from([0.01, 1, np.inf]),
    each=st.integers(1, 2),
)
def test_the_duality_gap_never_understates_the_distance_to_the_optimum(seed, tol, C, each):
    X, y = oracles.blobs(seed, 4, features=12 if np.isinf(C) else 3, spread=3)
    model = HebbianClassifier(C, tol=tol, n_prototypes=each).fit(X, y)
    best = oracles.optimum(X, model.assignment_, model.prototype_labels_, C)
    assert 1 - best / oracles.objective(model, X, y, C) <= model.duality_gap_ + 1e-8
    assert model.duality_gap_ <= tol


@both
@pytest.mark.parametrize("C", [0.1, 10])
def test_two_classes_agree_with_svc_at_twice_the_penalty(learner, C):
    X, y = oracles.blobs(1, 2, samples=120, spread=6)
    X = minmax_scale(X)  # libsvm keeps its kernel in single precision
    svc = SVC(kernel="linear", C=2 * C, tol=1e-9).fit(X, y)
    np.testing.assert_allclose(learner(C).fit(X, y).decision_function(X), svc.decision_function(X), atol=1e-4)


@both
@pytest.mark.parametrize(("scale", "offset"), [(1e-5, 0), (1e5, 0), (1, 1e6)])
def test_units_and_origin_do_not_matter(learner, wine, scale, offset):
    X, y = wine
    moved = learner(1 / scale**2).fit(X * scale + offset, y)
    np.testing.assert_allclose(moved.proximities(X * scale + offset), learner(1).fit(X, y).proximities(X), atol=1e-3)


@both
def test_constant_inputs_give_the_larger_class(learner):
    assert learner(1).fit(np.ones((10, 3)), [0] * 3 + [1] * 7).predict(np.ones((1, 3))) == [1]


@both
def test_several_prototypes_meet_a_margin_that_one_cannot(learner):
    with pytest.raises(NotSeparableError, match=r"one prototype per class.*more prototypes"):
        learner(np.inf).fit(*XOR)
    model = learner(np.inf, n_prototypes=2).fit(*XOR)
    assert model.prototype_labels_.tolist() == [0, 0, 1, 1]
    assert oracles.margins(model, *XOR).min() == pytest.approx(1)


@both
@pytest.mark.parametrize("C", [1, np.inf])
def test_several_prototypes_are_optimal_for_their_assignment(learner, C):
    X, y = load_iris(return_X_y=True)
    model = learner(C, n_prototypes=3).fit(X, y)
    assert 3 < len(model.weights_) <= 9
    best = oracles.optimum_for_own_assignment(model, X, y, C)
    assert oracles.objective(model, X, y, C) == pytest.approx(best, rel=1e-6)


@both
def test_identical_inputs_with_different_labels_are_named(learner):
    with pytest.raises(NotSeparableError, match="rows 1 and 3"):
        learner(np.inf).fit([[5.0], [0.0], [2.0], [-0.0]], [0, 0, 1, 1])


def test_stopping_early_warns(raw_wine):
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        assert not HebbianClassifier(max_iter=2).fit(*raw_wine).converged_


@both
@pytest.mark.parametrize("C", [0.05, np.inf])
def test_the_multipliers_meet_the_conditions_of_appendix_c(learner, raw_wine, C):
    X, y = raw_wine
    model = learner(C).fit(X, y)
    alpha, own = model.dual_coef_, np.eye(3, dtype=bool)[y]
    np.testing.assert_allclose(alpha.T @ (X - X.mean(axis=0)), model.weights_, atol=1e-5)
    np.testing.assert_allclose(np.append(alpha.sum(axis=0), alpha.sum(axis=1)), 0, atol=1e-6)
    assert alpha[~own].max() <= 0 <= alpha[own].min() + 1e-12
    assert alpha.max() <= C * (1 + 1e-6)
    assert not alpha[oracles.margins(model, X, y) > 1.01].any()


@pytest.mark.parametrize(
    ("samples", "features", "classes", "C"),
    [(160, 7, 2, 1e-3), (300, 2, 2, 0.01), (2000, 8, 2, 0.01), (2000, 2, 3, 100)],
)
@pytest.mark.parametrize("seed", range(3))
def test_hebbian_converges_where_the_inputs_say_nothing(seed, samples, features, classes, C):
    """The optimal weights are near 0 and every margin is tight, which strains the biases and the momentum."""
    rng = np.random.default_rng(seed)
    X, y = rng.random((samples, features)), np.minimum(rng.integers(classes + 1, size=samples), classes - 1)
    model = HebbianClassifier(C, tol=1e-6, max_iter=20_000).fit(X, y)
    assert model.objective_ == pytest.approx(ExactClassifier(C).fit(X, y).objective_, rel=2e-6)


@pytest.mark.parametrize("learner", [HebbianClassifier, ExactClassifier])
def test_an_optimum_that_leaves_classes_tied_is_reported(learner):
    rng, y = np.random.default_rng(0), np.arange(400) % 5
    X = rng.random((400, 3))
    X[y == 0, 0] += 0.5
    with pytest.warns(TiedClassesWarning, match="tied between two classes"):
        assert learner(loss="hinge").fit(X, y).tied_share_ > 0.5
    assert learner().fit(X + np.eye(5)[y, :3] - (y == 3)[:, None], y).tied_share_ < 0.05
