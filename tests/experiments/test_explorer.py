from sklearn.preprocessing import StandardScaler

from classifier import HebbianClassifier
from experiments import TauExplorer, load_dataset
from spiking import LatencyCode, SpikingClassifier


def test_the_slider_retrains_and_redraws():
    wine = load_dataset("wine")
    explorer = TauExplorer(wine, SpikingClassifier(engine="analytic"))
    controls, _, image = explorer.widget().children
    before, controls.children[0].value = bytes(image.value), 8.0
    X, X_test, y, y_test = wine.split(0)
    wrong = SpikingClassifier(LatencyCode(8, 16), HebbianClassifier("auto")).fit(X, y).predict(X_test) != y_test
    assert explorer.errors[8.0] == wrong.mean() != explorer.errors[1.0]
    assert image.value != before


def test_a_tau_that_cannot_be_learnt_shows_its_reason_and_no_stale_picture():
    model = SpikingClassifier(LatencyCode(16, 16), HebbianClassifier(float("inf")), engine="analytic")
    controls, message, image = TauExplorer(load_dataset("iris"), model).widget().children
    controls.children[0].value = 16.0
    assert "hard margin" in message.value
    assert not bytes(image.value)


def test_the_bounds_of_the_raw_values_are_not_given_to_a_code_behind_preprocessing():
    digits, model = load_dataset("digits"), SpikingClassifier(engine="analytic", preprocessing=StandardScaler())
    assert digits.bounds is not None
    explorer = TauExplorer(digits, model)
    explorer.draw(4)
    X, X_test, y, y_test = digits.split(0)
    wrong = model.set_params(code=LatencyCode(4, 16)).fit(X, y).predict(X_test) != y_test
    assert explorer.errors[4.0] == wrong.mean()
