import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, mahalanobis
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from classifier import ExactClassifier, NearestNeighbourClassifier, SpikeNetClassifier
from classifier.diagnostics import geometric_margins
from classifier.neighbors import ThresholdedNeighbourClassifier, prototypes_from_weights, weights_from_prototypes

seeds = st.integers(0, 10_000)


def scene(seed, count=5, features=3):
    """Prototypes, thresholds, a metric and samples."""
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(features, features))
    metric = root @ root.T + 0.2 * np.eye(features)
    return rng.normal(3, 2, (count, features)), rng.normal(0, 3, count), metric, rng.normal(3, 3, (100, features))


def closeness(X, points, thresholds, metric):
    return thresholds - cdist(X, points, "mahalanobis", VI=metric) ** 2


@given(seeds)
def test_the_weights_give_the_centred_thresholded_distances_over_4n(seed):
    points, thresholds, metric, X = scene(seed)
    weights, biases = weights_from_prototypes(points, thresholds, metric=metric)
    expected = closeness(X, points, thresholds, metric)
    np.testing.assert_allclose(X @ weights.T - biases, (expected - expected.mean(axis=1)[:, None]) / 12, atol=1e-9)


@given(seeds, st.sampled_from([None, 0.3]))
def test_prototypes_come_back_from_their_weights(seed, scale):
    points, thresholds, metric, _ = scene(seed)
    linear = weights_from_prototypes(points, thresholds, metric=metric, scale=scale)
    found, levels = prototypes_from_weights(*linear, metric=metric, centre=points.mean(axis=0), scale=scale)
    np.testing.assert_allclose(found, points, atol=1e-9)
    np.testing.assert_allclose(levels, thresholds - thresholds.mean(), atol=1e-8)


@pytest.mark.parametrize("placed", [False, True])
def test_any_linear_classifier_is_a_nearest_neighbour_one_in_any_metric(wine, placed):
    X, y = wine
    model, metric = LogisticRegression().fit(X, y), scene(0, features=13)[2]
    # One function added to every score changes no decision, and leaves the weights uncentred.
    points, thresholds = prototypes_from_weights(
        model.coef_ + 2, 5 - model.intercept_, metric=metric, near=X if placed else None
    )
    probes = np.random.default_rng(0).uniform(size=(500, 13))
    np.testing.assert_array_equal(closeness(probes, points, thresholds, metric).argmax(axis=1), model.predict(probes))


def test_placing_recovers_the_samples_of_a_nearest_neighbour_rule():
    X, y = oracles.blobs(1)
    model = NearestNeighbourClassifier().fit(X, y)
    points, thresholds = prototypes_from_weights(model.weights_, model.biases_, near=X)
    np.testing.assert_allclose(points, X[np.argsort(y, kind="stable")], atol=1e-9)
    np.testing.assert_allclose(thresholds, 0, atol=1e-8)


def test_placing_is_least_squares_in_the_metric():
    points, thresholds, metric, X = scene(3)
    linear = weights_from_prototypes(points, thresholds, metric=metric)
    winners = closeness(X, points, thresholds, metric).argmax(axis=1)

    def misfit(candidates):
        return np.einsum("ij,jk,ik", X - candidates[winners], metric, X - candidates[winners])

    best = minimize(lambda z: misfit(z[:3] + z[3] * points), [0, 0, 0, 1])
    assert misfit(prototypes_from_weights(*linear, metric=metric, near=X)[0]) == pytest.approx(best.fun)


@given(seeds, st.sampled_from([0, 1e7]))
def test_given_prototypes_classify_in_any_order_and_far_from_the_origin(seed, offset):
    points, thresholds, metric, X = scene(seed)
    labels = np.array(["z", "a", "m", "a", "z"])
    model = ThresholdedNeighbourClassifier(thresholds, metric=metric).fit(points + offset, labels)
    expected = labels[closeness(X, points, thresholds, metric).argmax(axis=1)]
    np.testing.assert_array_equal(model.predict(X + offset), expected)


def test_priors_with_the_inverse_covariance_are_linear_discriminant_analysis():
    X, y = oracles.blobs(0, spread=6, samples=300)
    priors = [0.7, 0.05, 0.25]
    bayes = LinearDiscriminantAnalysis(solver="lsqr", priors=priors).fit(X, y)
    model = ThresholdedNeighbourClassifier(metric=np.linalg.inv(bayes.covariance_), priors=priors)
    np.testing.assert_array_equal(model.fit(bayes.means_, bayes.classes_).predict(X), bayes.predict(X))
    assert (model.set_params(metric=None).fit(bayes.means_, bayes.classes_).predict(X) != bayes.predict(X)).any()


def test_a_prior_is_shared_by_its_prototypes():
    points, _, _, X = scene(0, count=3)
    model = ThresholdedNeighbourClassifier(priors=[0.2, 0.8]).fit(points, [1, 0, 1])
    joint = np.array([p * multivariate_normal(m).pdf(X) for p, m in zip([0.4, 0.2, 0.4], points, strict=True)])
    np.testing.assert_allclose(6 * model.decision_function(X), np.log(joint[[0, 2]].max(axis=0) / joint[1]))


@given(seeds)
def test_a_prototype_is_as_far_from_its_frontier_as_appendix_a_says(seed):
    points, thresholds, metric, _ = scene(seed, count=2)
    model = ThresholdedNeighbourClassifier(thresholds, metric=metric).fit(points, [0, 1])
    apart = mahalanobis(*points, metric)
    expected = (apart + (thresholds - thresholds[::-1]) / apart) / 2
    np.testing.assert_allclose(geometric_margins(model, points, [0, 1], metric=metric), expected)
    np.testing.assert_allclose(geometric_margins(model, points, metric=metric), np.abs(expected))


def test_geometric_margins_are_the_distances_to_an_svm_plane():
    X, y = oracles.blobs(0, 2, spread=5)
    svm = SVC(kernel="linear", C=2, tol=1e-9).fit(X, y)
    expected = (2 * y - 1) * svm.decision_function(X) / np.linalg.norm(svm.coef_)
    assert expected.min() < 0
    np.testing.assert_allclose(geometric_margins(ExactClassifier().fit(X, y), X, y), expected, atol=1e-2)


def test_prototypes_that_tie_everywhere_leave_no_margin():
    model = SpikeNetClassifier().fit([[1, 1], [1, 1]], [0, 1])
    assert geometric_margins(model, [[3, 1]], [0]).tolist() == [0]
    with pytest.raises(ValueError, match="inconsistent numbers"):
        geometric_margins(model, [[3, 1], [1, 3]], [0])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"metric": np.eye(3)}, "2 × 2 matrix, got shape"),
        ({"metric": "cosine"}, "got 'cosine'"),
        ({"metric": [[1, 0.5], [0, 1]]}, "not symmetric"),
        ({"metric": [[1, 2], [2, 1]]}, "negative eigenvalue"),
        ({"metric": [[0.1, 0.3], [0.3, 0.9]]}, "singular"),
        ({"metric": [[1, 0], [0, np.nan]]}, "not finite"),
        ({"thresholds": [0, 1]}, "each of the 3 prototypes"),
        ({"priors": [0.5, 0.5, 0]}, "above 0"),
        ({"priors": [1, 1, 1]}, "sum to 1"),
        ({"priors": pd.Series([0.5, 0.3, 0.2], index=[2, 0, 1])}, "order of the sorted labels"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        ThresholdedNeighbourClassifier(**settings).fit(*oracles.THREE_POINTS)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"near": [[3], [4]]}, "wins every"), ({"near": [[0, 1]]}, "2 features"), ({"near": [[0]], "scale": 1}, "either")],
)
def test_samples_that_cannot_place_the_prototypes_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        prototypes_from_weights([[-1], [1]], [0, 0], **settings)
