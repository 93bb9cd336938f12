"""The whole stack in Brian2 against its closed form, and the closed form against SciPy."""

import numpy as np
import pytest
from brian2 import SpikeMonitor, Synapses, ms
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import correlate
from sklearn.datasets import load_sample_image

from spiking import LatencyCode, RankOrderCode, SpikeNetFrontEnd, SpikingClassifier
from spiking.vision.circuit import fan_outs
from spiking.vision.layers import Firing, Precision, convolved


@pytest.fixture(scope="module")
def pictures(digits):
    """Handwritten digits, and oblong crops of two colour photographs."""
    photographs = [load_sample_image(name)[::8, ::8] for name in ("china.jpg", "flower.jpg")]
    crops = [
        photo[y : y + 11, x : x + 14] for y in range(10, 40, 10) for x in range(0, 60, 12) for photo in photographs
    ]
    return {"grey": (digits[0][:60].reshape(-1, 8, 8), digits[1][:60]), "colour": (np.array(crops), [0, 1] * 15)}


def assert_same_trials(model, images):
    simulated = model.set_params(engine="brian2").simulate(images)
    computed = model.set_params(engine="analytic").simulate(images)
    assert list(simulated.spikes) == list(computed.spikes) == list(computed.layer_sizes)
    for layer, spikes in simulated.spikes.items():
        assert len(spikes.trial), layer
        np.testing.assert_array_equal(spikes[:2], computed.spikes[layer][:2], err_msg=layer)
        np.testing.assert_allclose(spikes.time_ms, computed.spikes[layer].time_ms, atol=1e-8, err_msg=layer)
    np.testing.assert_allclose(simulated.potentials, computed.potentials, atol=1e-9)
    np.testing.assert_array_equal(simulated.labels, model.predict(images))


@pytest.mark.parametrize(
    ("kind", "settings", "parts"),
    [
        ("grey", {"n_maps": (6, 8), "resolution": 12}, {}),
        ("grey", {"kind": "classic", "resolution": 12, "active_share": 0.2, "inhibition": 0.3}, {"readout": "tau"}),
        (
            "colour",
            {"n_maps": (5, 4, 3), "field_size": (4, 3, 2), "inhibition": (0.5, 0, 0.3), "resolution": 12},
            {"code": RankOrderCode(tau=0.3, window=1.5)},
        ),
    ],
    ids=["learnt", "classic", "three stages in colour"],
)
def test_brian2_fires_the_same_spikes_in_every_layer(pictures, kind, settings, parts):
    X, y = pictures[kind]
    model = SpikingClassifier(front_end=SpikeNetFrontEnd(**settings), **parts).fit(X, y)
    assert_same_trials(model, np.stack([X[0], np.zeros_like(X[0]), X[1], X[17]]))


def test_the_engines_agree_on_mnist(shared_data):
    from experiments.image_sets import load_image_set

    mnist = load_image_set("mnist", shared_data)
    model = SpikingClassifier(front_end=SpikeNetFrontEnd(n_maps=(8, 12))).fit(mnist.X[:100], mnist.y[:100])
    assert_same_trials(model, mnist.X[100:103])


def test_the_users_network_decides_and_has_the_synapses_that_are_counted(pictures):
    X, y = pictures["grey"]
    front_end = SpikeNetFrontEnd(n_maps=(4, 5), field_size=(4, 3), resolution=9, active_share=0.3)
    model = SpikingClassifier(LatencyCode(tau=2, window=10), front_end=front_end, engine="analytic").fit(X, y)
    network, expected = model.build_network(X[:2]), model.simulate(X[:2])
    monitors = {
        name: SpikeMonitor(network[name], when="end", codeobj_class=network[name].codeobj_class)
        for name in expected.spikes
    }
    network.add(*monitors.values())
    network.run(2 * model.trial_ms_ * ms, namespace={})
    assert monitors["output"].i[:].tolist() == expected.winners.tolist()
    assert sum(monitor.num_spikes for monitor in monitors.values()) == expected.spike_counts.sum()
    assert all(monitor.count[:].max() <= 2 for monitor in monitors.values())

    spiking = [group for group in network.objects if isinstance(group, Synapses) and not group.summed_updaters]
    events = sum(monitors[group.source.name].count[:][group.i[:]].sum() for group in spiking)
    assert events == expected.synaptic_events.sum()
    assert set(fan_outs(model.front_end_.stack_)) == {*expected.inputs.upstream, "input"}


@given(st.integers(0, 99), st.integers(1, 5), st.sampled_from([3, 100_000]))
def test_the_maps_potentials_are_an_exact_correlation(seed, side, sigma):
    rng = np.random.default_rng(seed)
    levels, filters = rng.integers(sigma + 1, size=(1, 6, 7, 3)), rng.integers(-127, 128, (2, side, side, 3))
    found = convolved(levels.astype(np.float32), filters.astype(np.int8), 1.0, Precision(sigma))
    for index, weights in enumerate(filters):
        full = correlate(levels[0], weights, method="direct")[side // 2 :, side // 2 :, 2]
        np.testing.assert_array_equal(found[0, ..., index], full[:6, :7])


def test_each_earlier_spike_desensitises_and_simultaneous_ones_do_not():
    levels, weights = np.array([[[[2.0, 4, 0, 2, 1]]]]), np.array([[[[8, 1, 100, 16, 64]]]], dtype=np.int8)
    assert convolved(levels, weights, 0.5, Precision(4)).item() == 1 + (8 + 16) / 2 + 64 / 8


def test_lateral_inhibition_takes_a_share_of_the_first_level():
    potentials = np.array([[8.0, 7, 6, 4, -3], [2, 1, 0, 0, 0]])
    levels = Firing(full=10, concave=False, inhibition=0.5).levels(potentials, Precision(10, rounded=False))
    np.testing.assert_allclose(levels, [[8, 6, 4, 0, 0], [2, 0, 0, 0, 0]], atol=1e-12)
