from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein
from scipy.linalg import LinAlgWarning, polar, sqrtm
from scipy.spatial.distance import cdist
from sklearn.datasets import make_moons
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from classifier import NearestObjectClassifier, NotSeparableError, SupportObjectClassifier, TooLargeError
from classifier.dissimilarity.estimators import METHODS
from spiking import SpikingClassifier

PROGRAMS = ["hebbian", "exact"]
seeds = st.integers(0, 2**32 - 1)


@parametrize_with_checks(
    [
        *(SupportObjectClassifier(method=method) for method in ("hebbian", "search")),
        *(SupportObjectClassifier("euclidean", method=method) for method in ("exact", "pseudo-inverse")),
        NearestObjectClassifier(),
        NearestObjectClassifier("euclidean", condensed=True),
        SpikingClassifier(learner=SupportObjectClassifier("euclidean"), engine="analytic"),
    ],
    expected_failed_checks=lambda estimator: {
        "check_sample_weight_equivalence_on_dense_data": "The check shuffles the rows, and their order decides which "
        "copies of an object become support objects."
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def moons():
    """Distances from 160 points to the first 80, which are for training, and all the labels."""
    X, y = make_moons(160, noise=0.3, random_state=0)
    return cdist(X, X[:80]), y


@pytest.fixture(scope="module")
def few_digits(digits):
    X, y = (part[digits[1] < 4][:240] for part in digits)
    return cdist(X, X[:120]), y


def distorted(D, kind):
    noise = np.random.default_rng(0).uniform(0.6, 1.4, D.shape)
    if kind == "indefinite":
        noise[: D.shape[1]] = (noise[: D.shape[1]] + noise[: D.shape[1]].T) / 2
    return D**4 * noise


@pytest.mark.parametrize("method", PROGRAMS)
@pytest.mark.parametrize("C", [0.5, 10, np.inf])
def test_the_quadratic_program_is_the_support_vector_machine(moons, method, C):
    D, y = moons
    model = SupportObjectClassifier(method=method, C=C, scale=0.7).fit(D[:80], y[:80])
    K = np.exp(-D / 0.7)
    peer = SVC(kernel="precomputed", C=min(C, 1e8), tol=1e-10).fit(K[:80], y[:80])
    np.testing.assert_allclose(model.decision_function(D), peer.decision_function(K), atol=1e-4, rtol=0)
    assert set(model.support_) == set(peer.support_)


def test_powers_of_similarities_are_the_polynomial_machine(wine):
    X, y = (part[wine[1] < 2] for part in wine)
    S = X @ X.T / 5
    model = SupportObjectClassifier(similarity=True, power=3).fit(S[::2, ::2], y[::2])
    peer = SVC(kernel="poly", degree=3, gamma=1 / 5, C=10, tol=1e-10).fit(X[::2], y[::2])
    np.testing.assert_allclose(model.decision_function(S[:, ::2]), peer.decision_function(X), atol=1e-4, rtol=0)


@pytest.mark.parametrize("kind", ["indefinite", "asymmetric"])
def test_on_any_matrix_the_quadratic_program_is_a_linear_machine_on_the_support_potentials(moons, kind):
    D, y = distorted(moons[0], kind), moons[1]
    model = SupportObjectClassifier().fit(D[:80], y[:80])
    K, kept = np.exp(-D / model.scale_), model.support_
    assert np.linalg.eigvalsh(K[:80] + K[:80].T)[0] < -0.5
    modulus = polar(K[:80])[1]
    penalty = modulus + np.linalg.norm(K[:80] - modulus, 2) / 2 * np.eye(80)
    features = K[:, kept] @ np.linalg.inv(sqrtm(penalty[np.ix_(kept, kept)]))
    peer = SVC(kernel="linear", C=10, tol=1e-10).fit(features[:80], y[:80])
    np.testing.assert_allclose(model.decision_function(D), peer.decision_function(features), atol=1e-3, rtol=0)
    assert set(peer.support_) <= set(kept) < set(range(80))
    assert model.score(D[80:], y[80:]) > 0.8


@pytest.mark.parametrize("kind", [None, "asymmetric"])
def test_the_hebbian_rule_and_the_solver_agree_on_many_classes(few_digits, kind):
    D, y = few_digits
    D = distorted(D, kind) if kind else D
    rule, solver = (SupportObjectClassifier(method=m).fit(D[:60, :60], y[:60]) for m in PROGRAMS)
    np.testing.assert_allclose(rule.proximities(D[:, :60]), solver.proximities(D[:, :60]), atol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_many_classes_in_any_unit(few_digits, method):
    D, y = few_digits
    model, tiny = (SupportObjectClassifier(method=method).fit(D[:120] * unit, y[:120]) for unit in (1, 2.0**-40))
    assert model.score(D[120:], y[120:]) > 0.8
    np.testing.assert_allclose(tiny.proximities(D * 2.0**-40), model.proximities(D), atol=1e-6)
    np.testing.assert_allclose(model.potentials(D) @ model.coef_.T + model.intercept_, model.proximities(D))


def test_the_pseudo_inverse_meets_the_targets_and_splits_a_contradiction(moons):
    rows = [*range(40), 0]
    D, y = moons[0][np.ix_(rows, rows)], np.append(moons[1][:40], 1 - moons[1][0])
    values = SupportObjectClassifier(method="pseudo-inverse").fit(D, y).decision_function(D)
    np.testing.assert_allclose(values, [0, *(2 * y[1:40] - 1), 0], atol=1e-8)


def test_the_pseudo_inverse_warns_where_it_is_unstable(moons):
    with pytest.warns(LinAlgWarning, match="unstable"):
        SupportObjectClassifier(method="pseudo-inverse").fit(distorted(moons[0], "indefinite")[:80], moons[1][:80])


@pytest.mark.parametrize("seed", range(4))
def test_the_search_comes_within_one_object_of_trying_every_subset(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(10) % 3
    X = rng.normal(size=(10, 2)) + y[:, None]
    D = cdist(X, X) * rng.uniform(0.8, 1.2, (10, 10))
    G, targets = np.exp(-D) + 1, np.eye(3)[y]

    def criterion(kept):
        outputs = G[:, kept] @ np.linalg.solve(G[np.ix_(kept, kept)], targets[kept])
        return len(kept) / 2 + np.sum(outputs.argmax(axis=1) != y)

    model = SupportObjectClassifier(method="search", scale=1).fit(D, y)
    assert model.je_ == criterion(model.support_)
    assert model.je_ <= 0.5 + min(criterion(list(s)) for size in range(1, 11) for s in combinations(range(10), size))


def test_no_single_move_improves_on_the_search(moons):
    D, y = moons[0][:80], moons[1][:80]
    model = SupportObjectClassifier(method="search", scale=1).fit(D, y)
    G, targets = np.exp(-D) + 1, 2 * y - 1
    for moved in range(80):
        kept = np.setxor1d(model.support_, [moved])
        outputs = G[:, kept] @ np.linalg.solve(G[np.ix_(kept, kept)], targets[kept])
        assert len(kept) / 2 + np.sum(outputs * targets <= 0) >= model.je_


@pytest.mark.parametrize("method", METHODS)
def test_strings_are_compared_with_the_support_objects_alone(method):
    rng, asked = np.random.default_rng(0), []
    words = ["".join(rng.choice(list(letters), rng.integers(3, 9))) for letters in ["abc", "cde"] * 30]
    labels = ["early", "late"] * 30

    def edits(a, b):
        asked.append(b)
        return Levenshtein.distance(a, b)

    model = SupportObjectClassifier(edits, method=method).fit(pd.Series(words, range(60, 0, -1)), labels)
    asked.clear()
    assert model.predict(["abba", "deed"]).tolist() == ["early", "late"]
    assert asked == [words[index] for index in model.support_] * 2
    assert len(model.support_) < 60 or method == "pseudo-inverse"


def test_an_asymmetric_function_is_read_as_its_matrix_is():
    def uphill(a, b):
        return abs(a[0] - b[0]) * (3 if a[0] < b[0] else 1) + abs(len(a) - len(b))

    rng = np.random.default_rng(0)
    series = [rng.normal(size=rng.integers(2, 5)) for _ in range(40)]
    y, D = [s[0] > 0 for s in series[:25]], np.array([[uphill(a, b) for b in series[:25]] for a in series])
    np.testing.assert_allclose(
        SupportObjectClassifier(uphill).fit(series[:25], y).decision_function(series),
        SupportObjectClassifier().fit(D[:25], y).decision_function(D),
    )


@pytest.mark.parametrize(
    "wrap", [lambda m: m, lambda m: SpikingClassifier(learner=m, engine="analytic")], ids=["arrays", "spikes"]
)
def test_model_selection_slices_a_matrix_as_it_does_the_objects(wrap):
    X, y = make_moons(90, noise=0.4, random_state=0)
    cases = [(wrap(SupportObjectClassifier()), cdist(X, X)), (wrap(SupportObjectClassifier("euclidean")), X)]
    np.testing.assert_array_equal(*(cross_val_score(model, data, y, cv=3) for model, data in cases))
    grid = {next(name for name in cases[0][0].get_params() if name.endswith("scale")): [0.01, 1]}
    searches = [GridSearchCV(model, grid, cv=3, error_score="raise").fit(data, y) for model, data in cases]
    np.testing.assert_array_equal(*(search.cv_results_["mean_test_score"] for search in searches))
    assert list(searches[0].best_params_.values()) == [1]


@pytest.mark.parametrize("method", ["hebbian", "pseudo-inverse"])
def test_wrong_labels_head_the_list_of_suspects(few_digits, method):
    D, truth = few_digits[0][:120], np.array(list("abcd"))[few_digits[1][:120]]
    y, wrong = truth.copy(), [5, 40, 77]
    y[wrong] = [chr(ord("a") + (ord(label) + 1) % 4) for label in truth[wrong]]
    suspects = SupportObjectClassifier(method=method).fit(D, y).likely_mislabelled(3)
    assert sorted(suspect[:3] for suspect in suspects) == [(k, y[k], truth[k]) for k in wrong]


def test_for_the_pseudo_inverse_a_suspects_margin_is_leave_one_out(moons):
    D, y = moons[0][:30, :30], moons[1][:30]
    model = SupportObjectClassifier(method="pseudo-inverse", scale=1)
    for k, _, _, margin in model.fit(D, y).likely_mislabelled(5):
        rest = np.delete(np.arange(30), k)
        value = model.fit(D[np.ix_(rest, rest)], y[rest]).decision_function(D[[k]][:, rest])[0]
        assert margin == pytest.approx(value * (2 * y[k] - 1), abs=1e-6)


def test_the_nearest_object_is_scikit_learns_nearest_neighbour(moons):
    D, y = moons
    expected = KNeighborsClassifier(1, metric="precomputed").fit(D[:80], y[:80]).predict(D)
    np.testing.assert_array_equal(NearestObjectClassifier().fit(D[:80], y[:80]).predict(D), expected)
    S = np.exp(-D)
    np.testing.assert_array_equal(NearestObjectClassifier(similarity=True).fit(S[:80], y[:80]).predict(S), expected)


@given(seeds)
def test_condensing_keeps_the_training_set_right_despite_ties_and_asymmetry(seed):
    rng = np.random.default_rng(seed)
    y = np.arange(30) % 3
    D = (rng.integers(1, 5, (30, 30)) + 2 * (y != y[:, None])) * (1 - np.eye(30))
    model = NearestObjectClassifier(condensed=True, random_state=seed).fit(D, y)
    assert model.score(D, y) == 1
    assert len(model.support_) < 30


@pytest.mark.parametrize(
    "model", [SupportObjectClassifier(), NearestObjectClassifier(), SpikingClassifier(None, SupportObjectClassifier())]
)
def test_a_wrong_matrix_is_named(moons, model):
    D, y = moons[0][:80], moons[1][:80]
    spoilt = np.eye(80, k=3, dtype=bool)
    for matrix, cause in [
        (D[:, :50], "must be square"),
        (D[0], "shape"),
        (D[:50, :50], "80 labels"),
        (np.where(spoilt, np.nan, D), "NaN.*Row 0, column 3"),
        (np.where(spoilt, -1, D), "cannot be negative"),
        (np.exp(-D), "look like similarities"),
        (1 - D, "similarities"),
        (np.triu(D), "both triangles"),
        (D[::-1], "same order"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.fit(matrix, y)
    model.fit(D, y)
    for matrix, cause in [(D[:, :5], "shape"), (np.where(spoilt, np.nan, D), "NaN"), (-D, "cannot be negative")]:
        with pytest.raises(ValueError, match=cause):
            model.predict(matrix)


def test_similarities_with_a_blank_diagonal_draw_a_warning(moons):
    D, y = moons[0][:80], moons[1][:80]
    with pytest.warns(UserWarning, match="Are these similarities"):
        NearestObjectClassifier().fit(np.exp(-D - 3 * (y != y[:, None])) - np.eye(80), y)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"similarity": True}, "look like distances"),
        ({"similarity": "no"}, "similarity must be"),
        ({"similarity": True, "metric": "cosine"}, "similarity must be"),
        ({"similarity": True, "scale": 1}, "scale must be"),
        ({"scale": 0}, "scale must be"),
        ({"power": -1}, "power must be"),
        ({"C": 0}, "C must be"),
        ({"method": "svm"}, "method must be"),
        ({"metric": "dtw"}, "metric must be"),
    ],
)
def test_a_bad_setting_is_named(moons, settings, cause):
    with pytest.raises(ValueError, match=cause):
        SupportObjectClassifier(**settings).fit(moons[0][:80], moons[1][:80])


@pytest.mark.parametrize("method", PROGRAMS)
def test_a_hard_margin_between_identical_objects_is_refused(method):
    with pytest.raises(NotSeparableError):
        SupportObjectClassifier("euclidean", method=method, C=np.inf).fit([[0], [0], [1], [2]], [0, 1, 0, 1])


@pytest.mark.parametrize(("count", "method"), [(30_001, "hebbian"), (5001, "search"), (2501, "exact")])
def test_too_many_objects_are_refused_before_any_distance(count, method):
    with pytest.raises(TooLargeError):
        SupportObjectClassifier(lambda a, b: 1 / 0, method=method).fit(["x"] * count, np.arange(count) % 2)


def test_a_hard_margin_names_identical_objects_of_two_classes():
    with pytest.raises(ValueError, match="rows 0 and 2"):
        SupportObjectClassifier("euclidean", C=np.inf).fit([[0.0], [1.0], [0.0], [3.0]], [0, 0, 1, 1])
