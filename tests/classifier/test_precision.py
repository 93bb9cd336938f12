import tracemalloc
from itertools import product

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from classifier import ExactClassifier, KappaNuClassifier
from classifier.diagnostics import find_indistinguishable, predict_or_abstain
from classifier.neighbors import ThresholdedNeighbourClassifier
from classifier.preprocessing import PrecisionScaler

seeds = st.integers(0, 10_000)


def errors(seed, features=4):
    """Precisions, their correlation, and the inverse of the covariance that they make."""
    rng = np.random.default_rng(seed)
    precision, correlation = rng.uniform(0.3, 3, features), np.corrcoef(rng.normal(size=(features, features + 3)))
    return precision, correlation, np.linalg.inv(correlation * np.outer(precision, precision))


@given(seeds)
def test_distances_become_mahalanobis_distances(seed):
    X, _ = oracles.blobs(seed)
    precision, correlation, information = errors(seed)
    rescaled = PrecisionScaler(precision, correlation=correlation).fit_transform(X)
    np.testing.assert_allclose(pdist(rescaled), pdist(X, "mahalanobis", VI=information))


@given(seeds, st.booleans())
def test_the_corners_of_the_bounds_reach_half_of_sigma_and_stay_within_d(seed, correlated):
    precision, correlation, _ = errors(seed)
    low, high = np.array([-3, 0, 10, 1]), np.array([5, 1, 40, 2])
    scaler = PrecisionScaler(precision, bounds=(low, high), correlation=correlation if correlated else None)
    corners = scaler.fit([low]).transform(list(product(*zip(low, high, strict=True))))
    np.testing.assert_allclose([-corners.min(axis=0), corners.max(axis=0)], [scaler.sigma_ / 2] * 2)
    farthest = np.linalg.norm(corners, axis=1).max()
    assert farthest <= scaler.radius_ * (1 + 1e-12) if correlated else farthest == pytest.approx(scaler.radius_)


def test_by_default_each_range_has_sixteen_steps_and_nothing_is_clipped():
    scaler = PrecisionScaler().fit([[0, 5], [32, 5]])
    assert scaler.sigma_.tolist() == [16, 0]
    assert scaler.transform([[64, 5]]).tolist() == [[24, 0]]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"precision": 0}, "precision must be above 0"),
        ({"precision": [1, 2, 3]}, "each of the 2 features"),
        ({"precision": np.eye(2)}, "each of the 2 features"),
        ({"bounds": 3}, r"must be \(low, high\)"),
        ({"bounds": (2, -1)}, "low < high"),
        ({"bounds": (-1, np.inf)}, "finite"),
        ({"bounds": (-1, [2, 1])}, "Feature 1 is 2 in row 2"),
        ({"correlation": 4 * np.eye(2)}, "ones on its diagonal"),
        ({"correlation": np.ones((2, 2))}, "singular"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        PrecisionScaler(**settings).fit(oracles.THREE_POINTS[0])


@pytest.mark.parametrize("outlier", [0, 1e10])
def test_the_report_agrees_with_the_whole_distance_matrix(outlier):
    X, y = oracles.blobs(0, spread=4, samples=1500)
    X[0] += outlier
    precision, correlation, information = errors(0)
    distances = np.where(y[:, None] == y, np.inf, cdist(X, X, "mahalanobis", VI=information))
    report = find_indistinguishable(X, y.astype(str), precision, correlation=correlation)
    assert 0 < report.n_pairs == np.triu(distances <= 4).sum()
    np.testing.assert_array_equal(report.rival_counts, (distances <= 4).sum(axis=1))
    np.testing.assert_array_equal(report.nearest_rivals, distances.argmin(axis=1))
    np.testing.assert_allclose(report.distances, distances.min(axis=1), rtol=1e-4)


def test_a_pair_at_the_limit_is_indistinguishable():
    steps = np.arange(200)
    report = find_indistinguishable(0.2 * steps[:, None] * np.ones(3), steps % 2, precision=0.1)
    assert report.n_pairs == 199


def test_the_summary_names_the_rows():
    text = str(find_indistinguishable([[0], [50], [1], [90]], list("aabb"), precision=1))
    assert "precisions: 1, among 2 of the 4 samples" in text
    assert "0 and 2 at 1, 1 and 3 at 40." in text


def test_memory_does_not_grow_with_the_number_of_pairs():
    X, y = np.random.default_rng(0).uniform(size=(8000, 2)), np.arange(8000) % 2
    tracemalloc.start()
    report = find_indistinguishable(X, y, precision=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.n_pairs == 4000**2
    assert peak < len(X) ** 2


@given(seeds, st.sampled_from([2, 4]))
def test_given_prototypes_abstain_within_4n_of_squared_distance(seed, classes):
    rng = np.random.default_rng(seed)
    points, X, labels = rng.normal(0, 4, (8, 3)), rng.normal(0, 4, (200, 3)), np.arange(8) % classes
    squared = cdist(X, points, "sqeuclidean")
    ranked = np.sort([squared[:, labels == label].min(axis=1) for label in range(classes)], axis=0)
    decisions = predict_or_abstain(ThresholdedNeighbourClassifier().fit(points, labels), X)
    np.testing.assert_array_equal(decisions.abstained, ranked[1] - ranked[0] < 12)


@pytest.mark.parametrize("labels", [np.array(["a", "b"]), np.array([False, True]), np.uint8([0, 255]), np.r_[-1, 1]])
def test_abstaining_leaves_the_labels_as_they_are(labels):
    decisions = predict_or_abstain(ExactClassifier().fit([[0], [4]], labels), [[-1], [1.9], [5]])
    np.testing.assert_array_equal(decisions.labels, labels[[0, 0, 1]], strict=True)
    assert decisions.abstained.tolist() == [False, True, False]


@pytest.mark.parametrize("learner", [ExactClassifier(np.inf), KappaNuClassifier()], ids=repr)
def test_a_hard_margin_decides_its_whole_calibration_set(learner):
    X, y = oracles.blobs(2)
    assert not predict_or_abstain(make_pipeline(PrecisionScaler(), learner).fit(X, y), X).abstained.any()


@pytest.mark.parametrize("precision", [0.25, 1.5])
def test_only_the_distance_follows_the_precision(precision):
    model = make_pipeline(PrecisionScaler(precision), ExactClassifier(np.inf)).fit([[-4], [4]], [0, 1])
    x = np.linspace(-5.05, 5.05, 102)
    np.testing.assert_array_equal(predict_or_abstain(model, x[:, None]).abstained, abs(x) < 4)
    within = predict_or_abstain(model, x[:, None] + 0.01, gamma=0, distance=1).abstained
    np.testing.assert_array_equal(within, abs(x + 0.01) < precision)


def test_a_tie_abstains_even_without_gamma_and_other_models_are_refused():
    model = ThresholdedNeighbourClassifier().fit([[0], [2]], [0, 1])
    assert predict_or_abstain(model, [[1], [1.001]], gamma=0).abstained.tolist() == [True, False]
    with pytest.raises(ValueError, match="gamma must be"):
        predict_or_abstain(model, [[1]], gamma=-1)
    with pytest.raises(ValueError, match="got a SVC"):
        predict_or_abstain(SVC().fit([[0], [2]], [0, 1]), [[1]])
