import numpy as np
import pytest
import scipy.sparse as sp
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from classifier import ExactClassifier, HebbianClassifier, SpikeNetClassifier, TooLargeError
from spiking import (
    LatencyCode,
    PoissonRateCode,
    RankOrderCode,
    SpikeNetFrontEnd,
    SpikingClassifier,
    load,
    plot_filters,
    plot_prototypes,
    plot_rebuilt,
    plot_spike_wave,
)
from spiking.encoders.pixels import as_images, resized
from spiking.vision import layers, spikenet
from spiking.vision.growth import competitive_learning
from spiking.vision.pictures import rebuilt


def small(**settings):
    return SpikeNetFrontEnd(**{"n_maps": (6, 8), "resolution": 12, "grid": 3} | settings)


def classic(**settings):
    return SpikeNetFrontEnd("classic", **{"resolution": 10, "grid": 3} | settings)


@pytest.fixture(scope="module")
def images(digits_split):
    X, X_test, y, y_test = digits_split
    return X.reshape(-1, 8, 8), X_test[:400].reshape(-1, 8, 8), y, y_test[:400]


@pytest.fixture(scope="module")
def model(images):
    return SpikingClassifier(front_end=small(), engine="analytic").fit(images[0], images[2])


def test_the_defaults_beat_a_kernel_svm_on_pixels(digits_split):
    X, X_test, y, y_test = digits_split
    model = SpikingClassifier(front_end=SpikeNetFrontEnd(), engine="analytic").fit(X.reshape(-1, 8, 8), y)
    assert model.score(X_test.reshape(-1, 8, 8), y_test) > SVC(C=10).fit(X, y).score(X_test, y_test)


def test_competition_finds_the_directions_that_made_the_patches():
    rng = np.random.default_rng(0)
    causes = np.linalg.qr(rng.normal(size=(12, 3)))[0].T
    patches = causes[rng.integers(3, size=3000)] * rng.uniform(1, 2, (3000, 1)) + rng.normal(0, 0.3, (3000, 12))
    assert ((competitive_learning(patches, 8, rng) @ causes.T).max(axis=0) > 0.95).all()
    assert np.median((patches @ causes.T).max(axis=1) / np.linalg.norm(patches, axis=1)) < 0.9


def test_the_eight_orientations_each_prefer_their_own_edge():
    y, x = np.indices((21, 21)) - 10
    edges = np.array([np.tanh(x * np.cos(a) - y * np.sin(a)) for a in np.arange(8) * np.pi / 4])
    wave = SpikeNetFrontEnd("classic", sigma=100).fit(edges).stack_.wave(edges[..., None])
    assert wave["maps_1"][:, 10, 10].argmax(axis=1).tolist() == list(range(8))


@pytest.mark.parametrize("code", [LatencyCode(window=5), RankOrderCode(window=5)], ids=["latency", "rank"])
def test_the_learner_solves_the_stated_problem_on_what_the_spikes_carry(images, code):
    X, _, y, _ = images
    model = SpikingClassifier(code, HebbianClassifier(C=0.5, tol=1e-7), classic(), "analytic").fit(X, y)
    values = model.code_.carried(model.front_end_.encode(X))
    np.testing.assert_allclose(model.training_values(X), values)
    exact, learner = ExactClassifier(C=0.5).fit(values, y), model.learner_
    assert (learner.C, learner.objective_) == (0.5, pytest.approx(exact.objective_, rel=1e-5))
    np.testing.assert_allclose(learner.weights_, exact.weights_, atol=2e-3)
    np.testing.assert_allclose(learner.dual_coef_.T @ values, exact.weights_, atol=2e-2)
    assert learner.history_["criterion"][-1] == pytest.approx(exact.criterion_, rel=1e-2)
    assert model.spec_.threshold == pytest.approx(learner.proximities(values).max())


def test_learning_in_the_network_gives_the_same_weights(images):
    X, y = images[0][images[2] < 2][:8], images[2][images[2] < 2][:8]
    inside, outside = (
        SpikingClassifier(RankOrderCode(window=3), front_end=classic(grid=1), learn_in_network=flag).fit(X, y)
        for flag in (True, False)
    )
    np.testing.assert_allclose(inside.learner_.weights_, outside.learner_.weights_, atol=1e-8)


def test_levels_are_bytes_and_fine_bins_approach_the_unquantised_stack(images):
    X = images[0][:40]
    exact, errors = classic(sigma=np.inf).fit_transform(X), []
    for sigma in (4, 64, 4096):
        front_end = classic(sigma=sigma).fit(X)
        assert front_end.levels(X).dtype == (np.uint8 if sigma < 256 else np.uint16)
        assert front_end.levels(X).max() == sigma
        errors.append(np.abs(front_end.transform(X) - exact).mean())
    assert errors[0] > 3 * errors[1] > 9 * errors[2]


def test_unquantised_training_is_tested_in_bins(images):
    X, y = images[0][:40], images[2][:40]
    model = SpikingClassifier(LatencyCode(window=3), SpikeNetClassifier(), classic(), train_on="unquantised").fit(X, y)
    np.testing.assert_allclose(model.training_values(X), classic(sigma=np.inf).fit_transform(X), atol=1e-4)
    assert set(np.unique(model.front_end_.encode(X))) <= {-1, 0, 1, 2}


def test_the_retina_stops_after_the_bin_that_fills_its_quota(images):
    X, y = images[0][:20], images[2][:20]
    whole, cut = (
        SpikingClassifier(front_end=classic(active_share=share), engine="analytic")
        .fit(X, y)
        .simulate(X)
        .inputs.upstream["retina"]
        .bins
        for share in (1, 0.1)
    )
    for all_bins, bins in zip(whole, cut, strict=True):
        last = np.sort(all_bins[all_bins >= 0])[19]
        np.testing.assert_array_equal(bins, np.where(all_bins <= last, all_bins, -1))


def test_the_pixels_type_scale_and_company_do_not_matter(model, images, monkeypatch):
    X, front_end = images[1][:30], model.front_end_
    expected = front_end.levels(X)
    for same in ((16 * X).astype(np.uint8), 1e-9 * X, 1e6 * X - 3, X[..., None], list(X), np.stack([X] * 3, axis=3)):
        np.testing.assert_array_equal(front_end.levels(same), expected)
    monkeypatch.setattr(layers, "_NEURONS_AT_ONCE", 1)
    with threadpool_limits(2):
        np.testing.assert_array_equal(front_end.levels(X), expected)


def test_the_seed_fixes_the_filters_and_labels_play_no_part(model, images):
    same, other = (small(random_state=seed).fit(images[0]).filters_["maps_2"] for seed in (0, 1))
    np.testing.assert_array_equal(same, model.front_end_.filters_["maps_2"])
    assert (same != other).any()


def test_colour_alone_tells_classes_apart():
    shapes = np.random.default_rng(0).random((40, 9, 9, 1))
    y = np.arange(40) % 2
    X = shapes * np.array([[1, 0.2, 0.2], [0.2, 1, 0.2]])[y, None, None]
    assert (
        SpikingClassifier(front_end=small(n_maps=8), engine="analytic").fit(X[:20], y[:20]).score(X[20:], y[20:]) == 1
    )


def test_mixed_sizes_are_resized_as_pillow_does(model, images):
    X, y = images[1][:40], images[3][:40]
    mixed = [np.kron(image, np.ones((1 + place % 4 // 3, 1 + place % 4 // 3))) for place, image in enumerate(X)]
    assert as_images(mixed).shape == (40, 8, 8, 1)
    assert model.score(mixed, y) > 0.8
    for size in ((3, 5), (20, 11)):
        expected = Image.fromarray(X[0].astype(np.float32)).resize(size[::-1], Image.Resampling.BILINEAR)
        np.testing.assert_allclose(resized(X[:1, ..., None], size)[0, ..., 0], expected, atol=1e-6)


@pytest.mark.filterwarnings("ignore::classifier.TiedClassesWarning")
@pytest.mark.parametrize("shape", [(1, 1), (1, 700), (300, 2), (5, 5, 3)])
@pytest.mark.parametrize("kind", ["learnt", "classic"])
def test_blank_images_of_any_shape_give_a_result(shape, kind):
    X = np.stack([np.zeros(shape), np.full(shape, 7.3)])
    model = SpikingClassifier(front_end=SpikeNetFrontEnd(kind, n_maps=3, resolution=6), engine="analytic").fit(
        X, ["a", "b"]
    )
    assert not model.front_end_.levels(X).any()
    assert set(model.predict(X)) <= {"a", "b"}
    assert np.isfinite(model.simulate(X).potentials).all()


def test_large_images_get_a_retina_of_bounded_area():
    height, width, _ = (
        SpikeNetFrontEnd("classic").fit(np.random.default_rng(0).random((2, 300, 600))).stack_.retina.shape
    )
    assert height * width < 1700
    assert width / height == pytest.approx(2, abs=0.1)


def test_a_saved_model_is_the_same_and_holds_no_samples(model, images, tmp_path):
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert not hasattr(loaded.learner_, "calibration_")
    np.testing.assert_array_equal(
        loaded.simulate(images[1]).decision_times_ms, model.simulate(images[1]).decision_times_ms
    )


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"code": PoissonRateCode()}, "PoissonRateCode"),
        ({"code": LatencyCode(n_earliest=5)}, "active_share"),
        ({"code": LatencyCode(bounds=(0, np.ones(3)))}, "bounds"),
        ({"code": LatencyCode(binning="triggered")}, "binning"),
        ({"code": LatencyCode(window=4), "front_end": classic(sigma=8)}, "sigma=8"),
        ({"front_end": classic(sigma=np.inf)}, "sigma"),
        ({"front_end": SpikeNetFrontEnd("deep")}, "kind"),
        ({"front_end": classic(n_maps=(8, 8))}, "one stage"),
        ({"front_end": small(n_maps=(4, 0))}, "n_maps"),
        ({"front_end": small(field_size=(3, 3, 3))}, "each of the 2 stages"),
        ({"front_end": small(inhibition=1)}, "inhibition"),
        ({"front_end": small(active_share=5)}, "active_share"),
    ],
)
def test_settings_that_cannot_be_honoured_are_refused(images, parts, message):
    with pytest.raises(ValueError, match=message):
        SpikingClassifier(**{"front_end": classic()} | parts).fit(images[0], images[2])


@pytest.mark.parametrize("settings", [{"n_maps": 10**8}, {"resolution": 10**5}, {"field_size": 3000}])
def test_a_stack_too_large_for_memory_is_refused(images, settings):
    with pytest.raises(TooLargeError):
        small(**settings).fit(images[0])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros((4, 64)), "Reshape"),
        (np.zeros((0, 8, 8)), "shape"),
        (np.zeros((2, 3, 8, 8)), "last axis of 3"),
        (sp.eye_array(8), "dense"),
        (np.array([[["a"]]]), "real numbers"),
        (np.stack([np.eye(8), np.eye(8) * np.nan]), "Image 1,"),
        ([np.eye(8), np.eye(8), np.full((5, 5), np.inf)], "Image 2,"),
    ],
)
def test_what_is_not_images_is_named(model, X, message):
    with pytest.raises(ValueError, match=message):
        model.predict(X)


def test_more_spikes_rebuild_the_image_better(images):
    image = images[0][:1, ..., None]
    stack = classic(resolution=8).fit(images[0]).stack_
    likeness = [np.corrcoef(rebuilt(stack, image, share).ravel(), image.ravel())[0, 1] for share in (0.05, 0.3, 1)]
    assert likeness[0] < likeness[1] < likeness[2]
    assert likeness[2] > 0.95


def test_the_plots_show_every_spike_and_prototype(model, images):
    image = images[1][0]
    trial = model.simulate(image[None])
    drawn = {dots.get_label(): len(dots.get_offsets()) for dots in trial.plot_raster().collections}
    assert drawn == {layer: len(spikes.trial) for layer, spikes in trial.spikes.items()}
    assert sum(len(dots.get_offsets()) for dots in plot_spike_wave(model, image).collections) == drawn["retina"]
    assert [text.get_text() for text in plot_rebuilt(model, image).texts][1:4] == [
        f"{n}% of spikes" for n in (1, 5, 20)
    ]
    for shown in (None, images[0]):
        assert [text.get_text() for text in plot_prototypes(model, shown).texts] == list("0123456789")
    assert all(
        np.ptp(plot_filters(model.front_end_, stage).images[0].get_array()) > 0.5 for stage in model.front_end_.filters_
    )
    with pytest.raises(ValueError, match="maps_2"):
        plot_filters(model, "maps_3")
    with pytest.raises(NotFittedError):
        plot_filters(clone(model))


def test_the_fine_branch_is_turned_down_only_if_it_makes_more_mistakes(digits, monkeypatch):
    X, y = digits[0][:600].reshape(-1, 8, 8), digits[1][:600]
    assert small(detail_maps=1).fit(X, y).detail_gain_ == 1
    monkeypatch.setattr(spikenet, "_LEAST_IMAGES", 600)
    assert small(n_maps=(2, 2), detail_maps=12).fit(X, y).detail_gain_ == 1
    settings = {"n_maps": (8, 32), "grid": 2, "detail_maps": 1, "sigma": np.inf}
    weak, whole = small(**settings).fit(X, y), small(**settings, detail_gain=1).fit(X, y)
    assert weak.detail_gain_ == 0.4
    turned_down, levels = weak.levels(X[:20]), whole.levels(X[:20])
    np.testing.assert_array_equal(turned_down[:, 9:], levels[:, 9:])
    np.testing.assert_allclose(np.minimum(turned_down[:, :9], 0.4), 0.4 * levels[:, :9], atol=1e-6)
