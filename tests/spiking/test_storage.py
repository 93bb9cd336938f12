import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from brian2 import ms
from format_cases import contents
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from write_formats import analytic

from classifier import (
    DegreeSearch,
    ExactClassifier,
    HebbianClassifier,
    KappaNuClassifier,
    LocalWhitener,
    NearestNeighbourClassifier,
    NearestObjectClassifier,
    RescaledMonomials,
    SpikeNetClassifier,
    SupportObjectClassifier,
    ThresholdedNeighbourClassifier,
)
from spiking import LatencyCode, Noise, RankOrderCode, load, plot_learning, plot_learning_trial, save
from spiking.io.formats import FORMAT

MODELS = [
    analytic(LatencyCode(0.5 * ms, 8 * ms, receptive_fields=3), HebbianClassifier(n_prototypes=2)),
    analytic(RankOrderCode(bounds=(0, np.ones(13))), KappaNuClassifier(random_state=np.random.RandomState(1))),
    analytic(learner=ExactClassifier(np.inf), noise=Noise(jitter=0.1), preprocessing=RescaledMonomials(2)),
    analytic(learner=SupportObjectClassifier("euclidean")),
    make_pipeline(LocalWhitener(), PolynomialFeatures(), HebbianClassifier(class_weight={"é": 2})),
    make_pipeline(StandardScaler(), MinMaxScaler(), SpikeNetClassifier()),
    DegreeSearch(degrees=range(1, 3)),
    NearestNeighbourClassifier(),
    NearestObjectClassifier("cityblock"),
    ThresholdedNeighbourClassifier(),
]


@pytest.fixture(scope="module")
def table(wine):
    X, y = wine
    return pd.DataFrame(X[::3]).add_prefix("x"), pd.Series(y[::3]).map({0: "007", 1: "é", 2: "=A1"})


@pytest.fixture
def saved(table, tmp_path):
    analytic().fit(*table).save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize("model", MODELS, ids=range(len(MODELS)))
def test_a_loaded_model_is_the_same_model(model, table, tmp_path):
    X, y = table
    fitted = clone(model).fit(X, y)
    save(fitted, tmp_path / "model.npz", keep_samples=True)
    loaded = load(tmp_path / "model.npz")
    assert vars(loaded).keys() == vars(fitted).keys()
    np.testing.assert_array_equal(loaded.predict(X**2), fitted.predict(X**2), strict=True)
    np.testing.assert_array_equal(clone(loaded).fit(X, y).predict(X**2), clone(fitted).fit(X, y).predict(X**2))
    with np.load(tmp_path / "model.npz", allow_pickle=False) as arrays:
        assert not any(array.dtype.hasobject for array in arrays.values())


@pytest.mark.parametrize("learner", [HebbianClassifier(), KappaNuClassifier()], ids=repr)
def test_a_loaded_model_goes_on_learning(learner, wine, tmp_path):
    X, y = wine
    X = sp.csr_array(X) if isinstance(learner, HebbianClassifier) else X
    model = analytic(LatencyCode(bounds=(0, 1)), learner).fit(X[:100:3], y[:100:3])
    save(model, tmp_path / "model.npz", keep_samples=True)
    loaded = load(tmp_path / "model.npz").partial_fit(X[-9:], y[-9:]).forget([0])
    np.testing.assert_array_equal(
        loaded.learner_.weights_, model.partial_fit(X[-9:], y[-9:]).forget([0]).learner_.weights_
    )
    assert loaded.classes_.tolist() == [0, 1, 2]


def test_a_function_is_asked_for_again(tmp_path, saved):
    def length_difference(a, b):
        return abs(len(a) - len(b))

    save(
        SupportObjectClassifier(length_difference).fit(["a", "be", "lengthy", "extended"], list("ssll")), tmp_path / "m"
    )
    with pytest.raises(ValueError, match="function length_difference"):
        load(tmp_path / "m")
    assert load(tmp_path / "m", metric=length_difference).predict(["cat", "elephants"]).tolist() == ["s", "l"]
    with pytest.raises(ValueError, match="metric must be None"):
        load(saved, metric=length_difference)


def test_a_failed_save_leaves_the_earlier_file(saved, table, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(NotFittedError):
        analytic().save(saved)
    with pytest.raises(ValueError, match=r"model\.preprocessing is a PCA"):
        analytic(preprocessing=PCA()).fit(*table).save(saved)

    def full_disk(file, **arrays):
        file.write(b"PK")
        raise OSError("No space left on device")

    monkeypatch.setattr(np, "savez_compressed", full_disk)
    with pytest.raises(OSError, match="No space"):
        analytic().fit(*table).save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_damage_is_noticed_or_harmless(saved, table):
    whole, expected = saved.read_bytes(), load(saved).learner_.weights_
    refused = 0
    for place in np.random.default_rng(0).integers(len(whole), size=40):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]):
            saved.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(load(saved).learner_.weights_, expected)
            except ValueError as error:
                assert "damaged" in str(error) or "GB" in str(error)
                refused += 1
    assert refused > 50


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": FORMAT + 1}, "newer hebbspike"),
        ({"format": 0}, "no format 0"),
        ({"notes": ""}, "unknown field 'notes'"),
        ({"model": {"type": "Popen", "state": {}}}, "not a hebbspike model"),
        ({"model": {"type": "PixelEncoder", "state": {}}}, "PixelEncoder is not fitted"),
    ],
)
def test_a_newer_or_foreign_file_is_refused(saved, change, message):
    with np.load(saved) as archive:
        arrays = dict(archive)
    arrays["manifest"] = np.bytes_(json.dumps(json.loads(arrays["manifest"].item()) | change))
    np.savez(saved.with_suffix(".npz"), **arrays)
    with pytest.raises(ValueError, match=message):
        load(saved.with_suffix(".npz"))
    zipfile.ZipFile(saved, "w").close()
    with pytest.raises(ValueError, match="not a hebbspike model"):
        load(saved)


def overlapping(rows):
    rng, y = np.random.default_rng(0), np.arange(rows) % 3
    return rng.random((rows, 5)) + 0.8 * np.eye(5)[y], y


def holds_a_row(arrays, rows):
    """Whether some array holds one of the rows, as it is or shifted and scaled."""
    for array in arrays.values():
        if array.dtype.kind == "f" and array.ndim == 2 and array.shape[1] == rows.shape[1]:
            varied = array[np.ptp(array, axis=1) > 0]
            if np.corrcoef(varied, rows)[: len(varied), len(varied) :].max(initial=0) > 1 - 1e-10:
                return True
    return False


@pytest.mark.parametrize(
    "model",
    [
        analytic(LatencyCode(0.01), HebbianClassifier()),
        make_pipeline(make_pipeline(StandardScaler(), LocalWhitener()), ExactClassifier()),
        make_pipeline(
            RescaledMonomials(2), analytic(RankOrderCode(), HebbianClassifier(), preprocessing=MinMaxScaler())
        ),
    ],
    ids=range(3),
)
def test_a_file_does_not_grow_with_the_rows_unless_asked(model, tmp_path):
    sizes = {}
    for rows in (60, 600):
        fitted = clone(model).fit(*overlapping(rows))
        for keep in (False, True):
            save(fitted, tmp_path / "model", keep_samples=keep)
            manifest, arrays = contents(tmp_path / "model")
            sizes[rows, keep] = sum(array.nbytes for array in arrays.values()), len(json.dumps(manifest))
    assert sizes[600, False] == (sizes[60, False][0], pytest.approx(sizes[60, False][1], abs=100))
    assert sizes[600, True][0] > 4 * sizes[60, True][0]


@pytest.mark.parametrize(
    "model",
    [
        HebbianClassifier(),
        KappaNuClassifier(step="joint"),
        analytic(LatencyCode(bounds=(0, 2)), ExactClassifier(), train_on="unquantised"),
        DegreeSearch(degrees=[1], bounds=(0, 2)),
    ],
    ids=range(4),
)
@pytest.mark.parametrize("keep", [False, True])
def test_a_file_holds_the_rows_only_if_asked(model, keep, tmp_path):
    X, y = overlapping(30)
    save(clone(model).fit(X, y), tmp_path / "model", keep_samples=keep)
    arrays = contents(tmp_path / "model")[1]
    assert holds_a_row(arrays, X) == keep
    assert any(30 in array.shape for array in arrays.values()) == keep


def test_a_file_holds_no_distances_between_training_objects(tmp_path):
    X, y = overlapping(30)
    model = SupportObjectClassifier().fit(cdist(X, X), y)
    for keep in (False, True):
        save(model, tmp_path / "model", keep_samples=keep)
        assert holds_a_row(contents(tmp_path / "model")[1], model.support_potentials_) == keep
    assert load(tmp_path / "model").likely_mislabelled() == model.likely_mislabelled()


def test_a_part_that_was_fitted_before_brings_no_rows_along(tmp_path):
    X, y = overlapping(60)
    used = SupportObjectClassifier("euclidean").fit(X[:30], y[:30])
    save(analytic(learner=used).fit(X[30:], y[30:]), tmp_path / "model")
    arrays = contents(tmp_path / "model")[1]
    assert not holds_a_row(arrays, X[:30])
    assert holds_a_row(arrays, X[30:]), "support objects are the model"


def test_rows_that_are_gone_cannot_be_kept(saved):
    before = saved.read_bytes()
    with pytest.raises(ValueError, match=r"model\.learner_ has no training samples"):
        save(load(saved), saved, keep_samples=True)
    with pytest.raises(ValueError, match="keep_samples must be True or False"):
        save(load(saved), saved, keep_samples="no")
    assert saved.read_bytes() == before


@pytest.mark.parametrize("learner", [HebbianClassifier(), ExactClassifier(), KappaNuClassifier()], ids=repr)
def test_without_its_rows_a_model_refuses_to_learn_and_says_how_to_keep_them(learner, tmp_path):
    X, y = overlapping(12)
    model = analytic(learner=learner).fit(X, y)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    for learn in (lambda: loaded.partial_fit(X[:2], y[:2]), lambda: loaded.forget([0]), loaded.optimise):
        with pytest.raises(ValueError, match="keep_samples=True"):
            learn()
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_whatever_else_needs_the_rows_says_how_to_keep_them(saved):
    model = load(saved)
    save(SupportObjectClassifier("euclidean").fit(*overlapping(12)), saved)
    for needs_rows in (
        lambda: plot_learning(model),
        lambda: plot_learning_trial(model),
        load(saved).likely_mislabelled,
    ):
        with pytest.raises(ValueError, match="keep_samples=True"):
            needs_rows()
    with pytest.raises(AttributeError, match="keep_samples=True"):
        model.learner_.dual_coef_.sum()
