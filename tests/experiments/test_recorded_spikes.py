import neo
import numpy as np
import pandas as pd
import pytest
import quantities as pq
from brian2 import second
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from classifier import NearestNeighbourClassifier, RescaledMonomials, SupportObjectClassifier
from experiments import load_dataset, load_spike_trains, sweep
from spiking import FirstSpikes, LatencyCode, Noise, PoissonRateCode, RankOrderCode, SpikingClassifier

WINDOW = (100, 200)
EVENTS = pd.DataFrame(
    [(0, 1, 150), (0, 1, 125), (0, 1, 90), (0, 2, 200), (1, 2, 100), (1, 1, 175)], columns=["trial", "unit", "time_ms"]
)
TRIALS = pd.DataFrame({"trial": [1, 0, 2], "object": ["car", "kiwi", "car"]})
EXPECTED = [[0.25, 1], [0.75, np.nan], [np.nan, np.nan]]


def segment(trial, start=0.0):
    rows, result = EVENTS[EVENTS["trial"] == trial], neo.Segment()
    for unit in (2, 1) if trial else (1, 2):
        times = start + rows["time_ms"][rows["unit"] == unit].to_numpy() / 1000
        result.spiketrains.append(neo.SpikeTrain(times, start + 0.3, "s", t_start=start, name=f"u{unit}"))
    return result


@pytest.mark.parametrize(
    "text",
    [
        EVENTS.to_csv(index=False),
        EVENTS.astype(float).to_csv(index=False, float_format="%e"),
        EVENTS.assign(time_s=EVENTS["time_ms"] / 1000).drop(columns="time_ms").to_csv(sep=";", decimal=","),
        "Session 4\n" + EVENTS[::-1].to_csv(index=False, header=["Trial", "Neuron", "Time (ms)"]),
    ],
)
def test_an_event_table_gives_first_spikes_in_the_order_of_the_trials(tmp_path, text):
    (tmp_path / "spikes.csv").write_text(text)
    dataset = load_dataset(tmp_path / "spikes.csv", "object", labels=TRIALS, spike_window=WINDOW)
    np.testing.assert_array_equal(dataset.X, EXPECTED)
    assert (dataset.y.tolist(), dataset.window_ms) == (["car", "kiwi", "car"], 100)
    assert "'2' have no spikes" in dataset.notes[0]


@pytest.mark.parametrize(
    ("events", "trials", "window", "cause"),
    [
        (EVENTS, TRIALS, (0.1, 0.2), "no spike is in the window"),
        (EVENTS, TRIALS, (200, 100), "a start and a later stop"),
        (EVENTS.rename(columns={"time_ms": "time"}) / [1, 1, 1000], TRIALS, (0, 200), "may be seconds"),
        (EVENTS, TRIALS.assign(trial=[2, 1, 3]), WINDOW, "number their trials alike"),
        (EVENTS.assign(object=list("aaabbb")), None, WINDOW, "differs from an earlier row of trial 0"),
    ],
)
def test_a_doubtful_recording_is_refused(events, trials, window, cause):
    with pytest.raises(ValueError, match=cause):
        load_dataset(events, "object", labels=trials, spike_window=window)


@pytest.mark.parametrize("window", [WINDOW, [0.1, 0.2] * pq.s, (0.1 * second, 0.2 * second)])
def test_neo_trains_are_matched_by_name_and_converted(window):
    block = neo.Block()
    block.segments.extend([segment(trial) for trial in TRIALS["trial"]])
    np.testing.assert_array_equal(load_spike_trains(block, TRIALS["object"], window).X, EXPECTED)


def test_trials_cut_from_one_recording_count_from_their_own_start():
    trials = [segment(trial, start=7.3 * n) for n, trial in enumerate(TRIALS["trial"])]
    with pytest.raises(ValueError, match="from_train_start"):
        load_spike_trains(trials, TRIALS["object"], WINDOW)
    np.testing.assert_array_equal(FirstSpikes(WINDOW, from_train_start=True).fit_transform(trials), EXPECTED)


def test_the_input_neurons_fire_when_the_units_did():
    times = np.random.default_rng(0).uniform(100, 197, (6, 4, 1))
    code = LatencyCode(5, 100, bounds=(0, 1), missing="silent")
    model = SpikingClassifier(code, preprocessing=FirstSpikes(WINDOW)).fit(times, [0, 1] * 3)
    trial, unit, fired = model.simulate(times).spikes["input"]
    assert len(fired) == times.size
    np.testing.assert_allclose(100 + fired, times[trial, unit, 0], atol=2.5)


def test_the_it_recordings_agree_with_pandas(shared_data):
    folder = shared_data / "spikes"
    dataset = load_dataset(folder / "spikes.csv", "object", labels=folder / "trials.csv", spike_window=(80, 380))
    firsts = pd.read_csv(folder / "spikes.csv").query("80 <= time_ms < 380").groupby(["trial", "unit"]).min()
    np.testing.assert_allclose(380 - 300 * dataset.X, firsts.unstack().reindex(range(420)))


def test_a_tau_that_does_not_divide_the_recorded_window_is_refused():
    trials, y = [{1: [100 + n]} for n in range(0, 200, 10)], [0] * 10 + [1] * 10
    with pytest.raises(ValueError, match="T/3 = 100 and T/4 = 75 ms"):
        sweep(load_spike_trains(trials, y, window=(80, 380)), tau=[80])
    with pytest.raises(ValueError, match="must divide"):
        SpikingClassifier(LatencyCode(80, 300, missing="silent"), preprocessing=FirstSpikes((80, 380))).fit(trials, y)


CODES = [
    Code(100, 100, **options)
    for Code in (LatencyCode, RankOrderCode, PoissonRateCode)
    for options in (
        {},
        {"bounds": (0.4, 1)},
        {"receptive_fields": 8},
        {"n_earliest": 2},
        {"receptive_fields": 3, "n_earliest": 4},
        {"binning": "triggered"},
        {"binning": "triggered", "receptive_fields": 4},
    )
    if not (Code is PoissonRateCode and "binning" in options)
]


def twins(sigma, silent=0.2):
    """Two recordings in which the same units fire, at other times that round to the same multiples of T/σ."""
    rng, tau = np.random.default_rng(0), 100 / sigma
    bins, fired = rng.integers(sigma, size=(24, 4, 1)), rng.random((24, 4, 1)) >= silent
    earliest, latest = np.maximum(0, bins - 0.5) * tau, np.where(bins == sigma - 1, 100, (bins + 0.5) * tau)
    return [np.where(fired, 100 + rng.uniform(earliest, latest), 250) for _ in range(2)]


def assert_alike(model, recordings):
    """Whichever recording the model learns from or is tested on, all that it does is the same."""
    seen = []
    for train, test in (recordings, recordings[::-1]):
        simulation = model.fit(train, np.arange(24) % 2).simulate(test)
        seen.append((model.learner_.weights_, simulation.input_bins, simulation.decision_times_ms, simulation.winners))
    np.testing.assert_equal(*seen)
    assert (seen[0][1] >= 0).any()


def network(code, **settings):
    return SpikingClassifier(code, NearestNeighbourClassifier(), engine="analytic", **settings)


@pytest.mark.parametrize("sigma", [1, 4])
@pytest.mark.parametrize("code", CODES, ids=repr)
def test_times_within_a_bin_and_so_all_latencies_at_tau_equal_to_t_carry_nothing(code, sigma):
    assert_alike(network(code, preprocessing=FirstSpikes(WINDOW)).set_params(code__tau=100 / sigma), twins(sigma))


@pytest.mark.parametrize(
    "settings", [{"noise": Noise(jitter=5, spike_loss=0.1)}, {"noise": Noise(leak_time=20)}, {"dale": True}]
)
def test_nor_do_they_reach_a_network_that_is_not_ideal(settings):
    code = LatencyCode(100, 100, receptive_fields=4)
    assert_alike(network(code, preprocessing=FirstSpikes(WINDOW), **settings), twins(1))


@pytest.mark.parametrize(
    "steps",
    [
        make_pipeline(FirstSpikes(WINDOW)),
        make_pipeline(FirstSpikes(WINDOW), StandardScaler()),
        make_pipeline(FirstSpikes(WINDOW, tau=1), RescaledMonomials(2)),
        make_union(make_pipeline(FirstSpikes(WINDOW), StandardScaler()), FirstSpikes(WINDOW)),
    ],
)
def test_times_are_rounded_before_the_steps_that_follow_first_spikes(steps):
    assert_alike(network(LatencyCode(25, 100, receptive_fields=4), preprocessing=steps), twins(4, silent=0))


@pytest.mark.parametrize("preprocessing", [None, RescaledMonomials(2)], ids=repr)
@pytest.mark.parametrize("plain", [False, True])
def test_the_values_of_a_data_set_are_limited_under_a_code_of_ones_own(preprocessing, plain):
    values = [load_spike_trains(times, np.arange(24) % 2, WINDOW).X[np.arange(24)] for times in twins(4)]
    model = network(LatencyCode(25, 100, receptive_fields=4, recorded=plain), preprocessing=preprocessing)
    assert_alike(model, [np.array(X) if plain else X for X in values])


@pytest.mark.parametrize("form", ["trains", "times", "plain"])
def test_support_objects_measure_their_distances_on_rounded_times(form):
    code, steps = LatencyCode(25, 100, recorded=form == "plain"), FirstSpikes(WINDOW)
    model = SpikingClassifier(code, SupportObjectClassifier("euclidean"), engine="analytic")
    recordings = twins(4) if form == "trains" else [steps.fit_transform(times) for times in twins(4)]
    model.set_params(preprocessing=steps if form == "trains" else None)
    seen = []
    for train, test in (recordings, recordings[::-1]):
        train, test = (np.array(X) if form == "plain" else X for X in (train, test))
        seen.append((model.fit(train, np.arange(24) % 2).spec_.weights, model.simulate(test).input_bins))
    np.testing.assert_equal(*seen)
    assert len(np.unique(seen[0][1])) > 2


def test_a_code_in_a_pipeline_knows_recorded_times_but_not_what_is_computed_from_them():
    one, other = twins(1)
    steps = make_pipeline(FirstSpikes(WINDOW), LatencyCode(100, 100, receptive_fields=4)).fit(one)
    np.testing.assert_array_equal(steps.transform(one), steps.transform(other))
    assert not LatencyCode(missing="silent").fit(200 - 100 * steps[0].transform(one)).recorded_


@pytest.mark.parametrize("Code", [LatencyCode, RankOrderCode, PoissonRateCode])
def test_unquantised_values_keep_the_exact_times(Code):
    X = np.random.default_rng(0).uniform(0.01, 1, (10, 4))
    recorded, plain = (Code(8, 16, bounds=(0, 1), receptive_fields=3, recorded=flag).fit(X) for flag in (True, False))
    np.testing.assert_allclose(recorded.unquantised(X), plain.unquantised(X))


def test_a_late_spike_fires_in_the_last_bin_and_only_no_spike_is_silent():
    X = FirstSpikes(WINDOW).fit_transform([[[100], [112], [113], [199.9], []]])
    assert LatencyCode(25, 100).fit(X).encode(X).tolist() == [[0, 0, 1, 3, -1]]


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SpikingClassifier(LatencyCode(100, 400), preprocessing=FirstSpikes(WINDOW)), "more finely than τ"),
        (SpikingClassifier(LatencyCode(recorded=True)), "from 0 to 1"),
        (SpikingClassifier(LatencyCode(recorded=True), SupportObjectClassifier()), "holds no recorded times"),
        (
            SpikingClassifier(LatencyCode(recorded=True), preprocessing=StandardScaler(), train_on="unquantised"),
            "exact",
        ),
    ],
)
def test_a_way_round_the_limit_is_refused(model, cause):
    times = twins(1)[0]
    with pytest.raises(ValueError, match=cause):
        model.fit(times if isinstance(model.preprocessing, FirstSpikes) else times[:, :, 0], np.arange(24) % 2)


@pytest.mark.parametrize(("dtype", "gap"), [(np.float32, 0.0), (np.float32, 1.7), (np.float64, 937.3)])
def test_the_rounding_of_floats_moves_no_spike_across_an_edge(dtype, gap):
    times = np.array([79.9, 80, 85, 85.1, 95, 235, 379.9, 380])  # with τ = 10 ms, bins change at 85, 95...
    trials = [
        [neo.SpikeTrain(dtype([onset + t / 1000]), onset + 0.38, "s", t_start=onset) for t in times]
        for onset in gap * np.arange(40)
    ]
    X = FirstSpikes(np.float32([0.08, 0.38]) * pq.s, from_train_start=True).fit_transform(trials)
    np.testing.assert_array_equal(LatencyCode(10, 300).fit(X).encode(X), [[-1, 0, 0, 1, 1, 15, 29, -1]] * 40)


def test_a_train_that_really_ends_early_is_refused():
    with pytest.raises(ValueError, match="does not cover"):
        FirstSpikes((80, 380)).fit_transform([[neo.SpikeTrain(np.float32([0.1]), 0.3799, "s")]])


def test_a_split_of_recorded_times_carries_no_latency_at_the_coarsest_tau():
    seen = np.arange(40) % 2
    X, X_test, y, y_test = load_spike_trains([[[100 + 40 * k]] for k in seen], seen, (80, 380)).split(0)
    for tau, accuracy in ((10, 1), (300, 0.5)):
        model = SpikingClassifier(LatencyCode(tau, 300, receptive_fields=8), engine="analytic")
        assert model.fit(X, y).score(X_test, y_test) == accuracy
