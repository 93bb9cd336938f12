from itertools import product

import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import config_context
from sklearn.datasets import make_circles
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import classifier
from classifier import ExactClassifier, NotSeparableError, TooLargeError, enclosing_radius, validation
from classifier.model_selection import DegreeSearch
from classifier.neighbors import ThresholdedNeighbourClassifier
from classifier.preprocessing import PrecisionScaler, RescaledMonomials

RINGS = make_circles(60, noise=0.04, factor=0.4, random_state=0)


@parametrize_with_checks(
    [PrecisionScaler(), RescaledMonomials(), DegreeSearch(degrees=(1, 2)), ThresholdedNeighbourClassifier()]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_each_monomial_has_its_range_and_a_precision_of_one(seed, degree):
    rng = np.random.default_rng(seed)
    low, precision = rng.normal(size=3), rng.uniform(0.01, 0.2, 3)
    high = low + rng.uniform(1, 9, 3)
    monomials = RescaledMonomials(degree, precision=precision, bounds=(low, high)).fit([low])
    X = np.vstack([list(product(*zip(low, high, strict=True))), rng.uniform(low, high, (50, 3))])
    np.testing.assert_allclose(np.abs(monomials.transform(X)).max(axis=0), monomials.half_ranges_)
    slopes = [(monomials.transform(X + d) - monomials.transform(X - d)) / 2e-4 for d in 1e-4 * np.diag(precision)]
    np.testing.assert_allclose(np.abs(slopes).sum(axis=0).max(axis=0), 1, rtol=1e-6)


def test_the_monomials_are_those_of_note_23_and_carry_their_names():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 2)), columns=["u", "v"])
    settings = {"precision": [0.1, 0.5], "correlation": [[1, 0.6], [0.6, 1]]}
    scaler = PrecisionScaler(**settings).fit(X)
    powers = PolynomialFeatures(3, include_bias=False).fit(X).powers_
    halves = scaler.sigma_ / 2
    divisor = (halves**powers).prod(axis=1) * (powers / halves).sum(axis=1)
    with config_context(transform_output="pandas"):
        table = RescaledMonomials(3, **settings).fit_transform(X)
    np.testing.assert_allclose(table, (scaler.transform(X)[:, None] ** powers).prod(axis=2) / divisor)
    assert list(table.columns[[0, 3, 7]]) == ["u", "u v", "u v^2"]


def test_a_constant_feature_gives_zeros():
    expanded = RescaledMonomials().fit([[0, 3], [2, 3]]).transform([[2, 7]])
    assert expanded.tolist() == [[8, 0, 4, 0, 0]]


@pytest.mark.parametrize(
    "name", ["HebbianClassifier", "ExactClassifier", "KappaNuClassifier", "NearestNeighbourClassifier"]
)
def test_every_learner_separates_rings_at_degree_two(name):
    model = make_pipeline(RescaledMonomials(), getattr(classifier, name)()).fit(*RINGS)
    assert model.score(*make_circles(200, noise=0.04, factor=0.4, random_state=1)) == 1


@pytest.mark.parametrize(
    ("degree", "size"),
    [
        (5, rf"{789 * 788 * 787 * 786 * 785 // 120 - 1:,} monomials, or 2.01e\+5 GB for 10 samples"),
        (900, r"e\+503 monomials"),
    ],
)
def test_an_expansion_beyond_memory_is_refused_with_its_size(degree, size):
    X, y = np.eye(10, 784), np.arange(10) % 2
    for estimator in (RescaledMonomials(degree), DegreeSearch(degrees=[1, degree])):
        with pytest.raises(TooLargeError, match=size):
            estimator.fit(X, y)


def test_a_container_limits_what_transform_expands(tmp_path, monkeypatch):
    monomials = RescaledMonomials().fit(RINGS[0])
    allowance = tmp_path / "memory.max"
    monkeypatch.setattr(validation, "_ALLOWANCES", [allowance])
    allowance.write_text("max\n")
    assert monomials.transform(RINGS[0]).shape == (60, 5)
    allowance.write_text("1000\n")
    with pytest.raises(TooLargeError, match="5 monomials"):
        monomials.transform(RINGS[0])


def test_the_search_scores_each_degree_by_the_svm_margin():
    search = DegreeSearch(ExactClassifier(np.inf), (4, 1, 2)).fit(*RINGS)
    for degree in (2, 4):
        expanded = RescaledMonomials(degree).fit_transform(RINGS[0])
        plane = SVC(kernel="linear", C=1e6, tol=1e-9).fit(expanded, RINGS[1]).coef_
        # For two classes the weights are ±w/2, and N²(N − 1)/2 is 2.
        assert search.yg_[degree] == pytest.approx(enclosing_radius(expanded) ** 2 * (plane**2).sum(), rel=1e-4)
    assert search.yg_[1] == np.inf
    assert search.degree_ == min(search.yg_, key=search.yg_.get) == search.best_estimator_["monomials"].degree


def test_the_default_search_prefers_a_curve_to_many_prototypes_and_a_line_to_a_curve():
    search, exact = (DegreeSearch(learner, (1, 2)).fit(*RINGS) for learner in (None, ExactClassifier(np.inf)))
    assert search.degree_ == 2
    assert search.yg_[2] == pytest.approx(exact.yg_[2], rel=1e-3)
    assert search.yg_[1] < np.inf
    assert DegreeSearch().fit([[-9], [-8], [-1], [1], [8], [9]], [0, 0, 0, 1, 1, 1]).degree_ == 1


def test_a_soft_margin_cannot_win_by_shrinking_its_weights():
    soft, hard = (DegreeSearch(ExactClassifier(C), (1, 2)).fit(*RINGS).yg_ for C in (0.01, np.inf))
    assert soft[1] == np.inf
    assert np.inf > soft[2] > hard[2]


def test_a_search_without_a_faultless_model_says_so():
    with pytest.raises(NotSeparableError, match="cross-validation"):
        DegreeSearch(ExactClassifier()).fit(*oracles.blobs(0, features=1, spread=20))
    with pytest.raises(NotSeparableError, match="rows 0 and 1"):
        DegreeSearch().fit([[0], [0], [1]], [0, 1, 1])


@pytest.mark.parametrize(
    "estimator",
    [RescaledMonomials(0), DegreeSearch(degrees=2), DegreeSearch(degrees=[1.5]), DegreeSearch(SVC())],
    ids=repr,
)
def test_bad_settings_are_named(estimator):
    with pytest.raises(ValueError, match=r"(degrees?|learner) must be"):
        estimator.fit(*RINGS)
