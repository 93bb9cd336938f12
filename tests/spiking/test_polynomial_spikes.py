import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.pipeline import make_pipeline

from classifier.neighbors import ThresholdedNeighbourClassifier
from classifier.preprocessing import RescaledMonomials
from spiking import LatencyCode, SpikingClassifier


def test_a_polynomial_model_separates_rings_in_brian2():
    train, (X, y) = (make_circles(80, noise=0.04, factor=0.4, random_state=seed) for seed in (0, 1))
    model = make_pipeline(RescaledMonomials(2), SpikingClassifier(engine="brian2")).fit(*train)
    network, monomials = model[-1], model[0].transform(X)
    simulation = network.simulate(monomials)
    assert set(simulation.spikes["input"].neuron) == set(range(5))
    np.testing.assert_array_equal(simulation.labels, y)
    np.testing.assert_array_equal(model.predict(X), network.learner_.predict(network.code_.transform(monomials)))
    assert SpikingClassifier(engine="analytic").fit(*train).score(X, y) < 0.75


def test_given_prototypes_run_as_spikes():
    rng = np.random.default_rng(0)
    points, thresholds, X = rng.uniform(size=(4, 2)), rng.uniform(0, 0.1, 4), rng.integers(0, 17, (50, 2)) / 16
    model = SpikingClassifier(
        LatencyCode(bounds=(0, 1)), ThresholdedNeighbourClassifier(thresholds), train_on="unquantised"
    ).fit(points, np.arange(4))
    np.testing.assert_array_equal(model.predict(X), (thresholds - cdist(X, points, "sqeuclidean")).argmax(axis=1))
