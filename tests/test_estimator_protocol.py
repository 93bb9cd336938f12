import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from classifier import (
    ExactClassifier,
    HebbianClassifier,
    KappaNuClassifier,
    LocalWhitener,
    NearestNeighbourClassifier,
    SpikeNetClassifier,
)
from spiking import LatencyCode, RankOrderCode, SpikingClassifier

LEARNERS = [
    HebbianClassifier(),
    ExactClassifier(),
    KappaNuClassifier(),
    KappaNuClassifier(step="joint"),
    NearestNeighbourClassifier(),
    SpikeNetClassifier(),
]
CLASSIFIERS = [
    *LEARNERS,
    SpikingClassifier(),
    SpikingClassifier(RankOrderCode(), ExactClassifier(), engine="analytic"),
]


@parametrize_with_checks(
    [
        *CLASSIFIERS,
        HebbianClassifier(n_prototypes=2),
        HebbianClassifier(loss="softmax"),
        LocalWhitener(),
        LatencyCode(),
        RankOrderCode(),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def named_wine():
    X, y = load_wine(return_X_y=True, as_frame=True)
    return X.astype(np.float32), y.map(dict(enumerate(["Nebbiolo", "Grignolino", "Barbera"])))


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
@pytest.mark.parametrize("code", [LatencyCode(), RankOrderCode(receptive_fields=3)], ids=repr)
def test_pipeline_and_grid_search_with_a_frame_and_string_labels(named_wine, code, learner):
    pipeline = make_pipeline(MinMaxScaler(), clone(code), learner).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {f"{type(code).__name__.lower()}__tau": [1, 4]}, cv=2, error_score="raise")
    assert search.fit(*named_wine).best_score_ > 0.75


def test_grid_search_reaches_into_the_network(named_wine):
    grid = {"code__tau": [1, 16], "learner__C": [1e-4, 1]}
    search = GridSearchCV(SpikingClassifier(LatencyCode(), HebbianClassifier()), grid, cv=2).fit(*named_wine)
    assert search.best_params_ == {"code__tau": 1, "learner__C": 1}


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
def test_the_public_attributes_describe_the_decisions(wine, learner):
    X, y = wine
    model = clone(learner).fit(X, y)
    np.testing.assert_allclose(model.proximities(X), X @ model.weights_.T - model.biases_)
    np.testing.assert_array_equal(model.predict(X), model.prototype_labels_[model.proximities(X).argmax(axis=1)])
    np.testing.assert_allclose(model.proximities(X).sum(axis=1), 0, atol=1e-9)
    assert model.criterion_ == pytest.approx((model.weights_**2).sum())


@pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)
def test_bad_data_is_named(wine, estimator):
    X, y = wine
    with pytest.raises(ValueError, match="one class"):
        clone(estimator).fit(X, np.zeros(len(X)))
    with pytest.raises(ValueError, match="NaN"):
        clone(estimator).fit(np.where(X == 1, np.nan, X), y)
    with pytest.raises(ValueError, match="expecting 13 features"):
        clone(estimator).fit(X, y).predict(X[:, :5])


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (HebbianClassifier(C=0), "C"),
        (ExactClassifier(C=np.nan), "C"),
        (HebbianClassifier(tol=-1), "tol"),
        (ExactClassifier(n_prototypes=1.5), "n_prototypes"),
        (KappaNuClassifier(schedule="fast"), "schedule"),
        (SpikingClassifier(engine="nest"), "engine"),
        (SpikingClassifier(HebbianClassifier()), "code"),
        (SpikingClassifier(race_time=0), "race_time"),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_named(wine, estimator, name):
    with pytest.raises(ValueError, match=f"^{name}\\b.* must be"):
        estimator.fit(*wine)
