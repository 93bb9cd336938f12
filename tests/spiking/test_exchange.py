import nir
import numpy as np
import pytest
import quantities as pq
from elephant.statistics import time_histogram
from sklearn.datasets import load_wine

from classifier import HebbianClassifier
from spiking import LatencyCode, Noise, RankOrderCode, SpikingClassifier, to_nir

X, y = load_wine(return_X_y=True)
y = np.array(["Barolo", "Grignolino é", "=Barbera"])[y]


def fitted(code=LatencyCode, **options):
    return SpikingClassifier(code(tau=0.5, window=4), engine="analytic", **options).fit(X, y)


def test_the_frame_has_every_spike_once_and_in_order():
    simulation = fitted().simulate(X[::30])
    table = simulation.to_frame()
    assert table.groupby("trial").size().tolist() == simulation.spike_counts.tolist()
    assert all(times.is_monotonic_increasing for _, times in table.groupby("trial").time_ms)
    outputs = table[table.layer == "output"]
    assert outputs.neuron.tolist() == simulation.winners.tolist()
    assert outputs.time_ms.tolist() == simulation.decision_times_ms.tolist()


@pytest.mark.filterwarnings("ignore")
def test_elephant_finds_the_codes_histogram_in_the_neo_block():
    model = fitted()
    block = model.simulate(X[::30]).to_neo()
    trains = [train for segment in block.segments for train in segment.filter(layer="input")]
    assert len(trains) == 6 * 13
    histogram = time_histogram(trains, 0.5 * pq.ms, t_stop=4 * pq.ms).magnitude.ravel()
    bins = model.code_.encode(X[::30])
    assert histogram.tolist() == np.bincount(bins[bins >= 0], minlength=8).tolist()
    for segment, label in zip(block.segments, model.predict(X[::30]), strict=True):
        (fired,) = (train for train in segment.filter(layer="output") if len(train))
        assert model.learner_.prototype_labels_[fired.annotations["neuron"]] == label == segment.annotations["label"]
        assert fired[0] == segment.annotations["decision_time"]


@pytest.mark.parametrize("noise", [Noise(jitter=2, spurious_rate=500), Noise(dead_neurons=1, spike_loss=1)])
def test_noisy_and_silent_trials_export_too(noise):
    simulation = fitted(dale=True).set_params(noise=noise, engine="brian2").simulate(X[:3])
    counts = [sum(map(len, segment.spiketrains)) for segment in simulation.to_neo().segments]
    assert counts == simulation.spike_counts.tolist()


def by_nirs_equations(graph, spikes):
    """Euler steps of the only nodes that both snnTorch and Norse import faithfully."""
    dt, following = graph.metadata["tau"], dict(graph.edges)
    currents, potentials = dict.fromkeys(graph.nodes, 0), dict.fromkeys(graph.nodes, 0)
    for signal in spikes:
        name = "input"
        while (name := following[name]) != "output":
            node = graph.nodes[name]
            if isinstance(node, nir.Affine):
                signal = signal @ node.weight.T + node.bias
                continue
            if isinstance(node, nir.CubaLIF):
                np.testing.assert_allclose(node.r, node.tau_mem / 1e-4, err_msg="snnTorch refuses any other")
                signal = currents[name] = currents[name] + dt / node.tau_syn * (node.w_in * signal - currents[name])
                tau = node.tau_mem
            else:
                assert isinstance(node, nir.LIF) and (node.r == 1).all(), "Norse ignores any other resistance"
                tau = node.tau
            v = potentials[name] + dt / tau * (node.v_leak - potentials[name] + node.r * signal)
            signal = v > node.v_threshold
            potentials[name] = np.where(signal, node.v_reset, v)
    return potentials["proximity"]


def by_snntorch(graph, spikes):
    torch, network = pytest.importorskip("torch"), pytest.importorskip("snntorch.import_nir").import_from_nir(graph)
    for step in torch.tensor(spikes, dtype=torch.float32):
        network(step)
    return network.proximity.mem.detach().numpy()


def by_norse(graph, spikes):
    torch, state = pytest.importorskip("torch"), None
    network = pytest.importorskip("norse.torch").from_nir(graph, dt=graph.metadata["tau"])
    for step in torch.tensor(spikes, dtype=torch.float32):
        _, state = network(step, state)
    (neurons,) = state.state["proximity"]
    return (neurons if hasattr(neurons, "v") else neurons[1]).v.detach().numpy()


@pytest.mark.parametrize("run", [by_nirs_equations, by_snntorch, by_norse])
@pytest.mark.parametrize("code", [LatencyCode, RankOrderCode])
@pytest.mark.parametrize(("tau", "window"), [(0.5, 4), (0.03, 6), (100, 300)])
def test_the_nir_file_gives_the_proximities_and_the_winners(run, code, tau, window, tmp_path):
    learner = HebbianClassifier(10.0, n_prototypes=2)
    model = SpikingClassifier(code(tau, window), learner, engine="analytic").fit(X[::2], y[::2])
    nir.write(tmp_path / "wine.nir", to_nir(model))
    graph = nir.read(tmp_path / "wine.nir")
    steps = np.arange(round(graph.metadata["window"] / graph.metadata["tau"]))
    bins, carried = model.code_.encode(X), model.code_.transform(X)
    sizes = carried if graph.metadata["input_spikes"] == "graded" else 1
    potentials, expected = run(graph, (bins == steps[:, None, None]) * sizes), model.learner_.proximities(carried)
    assert potentials.argmax(axis=1).tolist() == model.simulate(X).winners.tolist()
    labels = np.array([label.decode() for label in graph.metadata["prototype_labels"]])
    assert labels[potentials.argmax(axis=1)].tolist() == model.predict(X).tolist()
    if run is by_snntorch and code is RankOrderCode:
        potentials = potentials * graph.metadata["tau"] / graph.nodes["proximity"].tau  # it keeps its own unit
    np.testing.assert_allclose(potentials, expected, atol=1e-10 if run is by_nirs_equations else 1e-4)


def test_nir_refuses_a_network_that_it_would_misstate():
    with pytest.raises(ValueError, match="ideal"):
        to_nir(fitted().set_params(noise=Noise(jitter=1)))
