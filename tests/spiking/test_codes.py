from fractions import Fraction
from math import floor

import numpy as np
import pytest
import scipy.sparse as sp
from brian2 import ms, mV, second
from hypothesis import given
from hypothesis import strategies as st

from classifier import ExactClassifier, HebbianClassifier, KappaNuClassifier
from spiking import LatencyCode, RankOrderCode, SpikingClassifier

rows = st.lists(st.integers(-2, 16), min_size=1, max_size=20)
sigmas = st.integers(1, 40)
both = pytest.mark.parametrize("Code", [LatencyCode, RankOrderCode])


def saturated(row):
    return [min(max(value, 0), 14) for value in row]


@given(rows, sigmas)
def test_latency_levels_in_exact_arithmetic(row, sigma):
    code = LatencyCode(1, sigma, bounds=(0, 14)).fit([row])
    levels = [floor(Fraction(sigma * value, 14) + Fraction(1, 2)) for value in saturated(row)]
    assert code.encode([row])[0].tolist() == [sigma - q if q else -1 for q in levels]
    assert code.transform([row])[0].tolist() == [q / sigma for q in levels]


@given(rows, sigmas)
def test_rank_order_by_counting(row, sigma):
    code = RankOrderCode(1, sigma, bounds=(0, 14), half_life=3).fit([row])
    active = sorted((value for value in saturated(row) if value), reverse=True)
    bins = [active.index(value) * sigma // len(active) if value else -1 for value in saturated(row)]
    gains = [0.5 ** (sum(0 <= other < own for other in bins) / 3) if own >= 0 else 0 for own in bins]
    assert code.encode([row])[0].tolist() == bins
    assert code.transform([row])[0].tolist() == pytest.approx(gains)


@both
def test_fine_bins_tend_to_the_unquantised_values(Code, wine):
    code = Code(1, 10_000).fit(wine[0])
    np.testing.assert_allclose(code.transform(wine[0]), code.unquantised(wine[0]), atol=1e-4)


@both
def test_only_the_earliest_spikes_are_kept_and_equals_stay_together(Code):
    X = [[3, 9, 7, 7, 1]]
    full, sparse = (Code(bounds=(0, 9), n_earliest=n).fit(X).encode(X)[0] for n in (None, 2))
    assert sparse.tolist() == [-1, *full[1:4], -1]


def test_receptive_fields_peak_at_their_centres():
    code = LatencyCode(bounds=(0, 10), receptive_fields=3).fit([[0]])
    np.testing.assert_allclose(code.unquantised([[0], [5]]), np.exp(-np.array([[0, 1, 4], [1, 0, 1]]) / 2))


def test_the_gain_halves_after_half_the_active_inputs():
    code = RankOrderCode(bounds=(0, 1)).fit([[1] * 8, [1] * 4 + [0] * 4])
    assert code.mod_**3 == pytest.approx(0.5)


@both
def test_a_feature_that_was_constant_stays_silent(Code):
    assert Code().fit([[0, 5], [1, 5]]).encode([[1, 9]]).tolist() == [[0, -1]]


def test_digits_are_lossless_from_sixteen_bins(digits):
    assert [LatencyCode(1, T, bounds=(0, 1)).fit(digits[0]).is_lossless(digits[0]) for T in (15, 16, 20)] == [
        False,
        True,
        True,
    ]


@pytest.mark.parametrize(
    ("tau", "window", "sigma"), [(0.1, 0.3, 3), (3, 16, 5), (0.1 * ms, 0.01 * second, 100), (1, 16 * ms, 16)]
)
def test_sigma_is_floored_and_quantities_are_converted(tau, window, sigma):
    assert LatencyCode(tau, window).fit([[0]]).sigma_ == sigma


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tau": 20}, "longer than the window"),
        ({"tau": 0}, "tau must be a number above 0"),
        ({"tau": -1 * ms}, "tau must be a number above 0"),
        ({"window": np.inf}, "window must be finite"),
        ({"tau": 1 * mV}, "unit of time"),
        ({"tau": 1e-9}, "limit is 100,000"),
        ({"bounds": (1, 0)}, "low < high"),
        ({"bounds": ([0, 0], [1, 1])}, "each of the 3 features"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        LatencyCode(**settings).fit([[0, 1, 2]])


@pytest.mark.parametrize("Code", [LatencyCode, RankOrderCode])
def test_sparse_rows_can_be_lossless_or_not(Code, digits):
    X = sp.csr_array(digits[0][:50])
    assert [Code(1, sigma).fit(X).is_lossless(X) for sigma in (2, 1000)] == [False, True]


def test_a_single_precision_tau_means_what_was_typed():
    assert LatencyCode(np.float32(0.1), 16).fit([[0], [1]]).sigma_ == 160


def test_bounds_with_a_unit_are_not_read_as_seconds():
    with pytest.raises(ValueError, match="without a Brian2 unit"):
        LatencyCode(bounds=(0 * ms, 20 * ms)).fit([[5], [15]])


@pytest.mark.parametrize("learner", [HebbianClassifier(tol=1e-10), ExactClassifier("auto")], ids=repr)
def test_a_stream_ends_with_the_bounds_and_the_weights_of_one_fit(raw_wine, learner):
    X, y = raw_wine
    model = SpikingClassifier(learner=learner).partial_fit(X[:1] * 2, y[:1]).partial_fit(X[y == 0], y[y == 0]).forget(0)
    for label in (1, 2):
        model.partial_fit(X[y == label], y[y == label])
    whole = SpikingClassifier(learner=learner).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), whole.decision_function(X), atol=1e-4)


def test_forgotten_rows_leave_no_trace_in_the_bounds(raw_wine):
    X, y = raw_wine
    model = SpikingClassifier().fit(np.vstack([20 * X, X]), np.tile(y, 2)).forget(np.arange(len(y)))
    np.testing.assert_allclose(model.predict_proba(X), SpikingClassifier().fit(X, y).predict_proba(X), atol=0.01)


def test_the_kappa_nu_rule_keeps_its_margins_when_the_bounds_move(raw_wine):
    X, y = (part[::4] for part in raw_wine)
    model = SpikingClassifier(learner=KappaNuClassifier())
    for label in range(3):
        model.partial_fit(X[y == label], y[y == label])
    assert model.learner_.margins(model.training_values(X), y).min() > 1 - 1e-9


def test_a_batch_that_is_refused_leaves_the_bounds_alone(raw_wine):
    X, y = raw_wine
    model = SpikingClassifier().partial_fit(X[y < 2], y[y < 2], classes=[0, 1])
    before = model.decision_function(X)
    with pytest.raises(ValueError, match="not in classes"):
        model.partial_fit(X[y == 2], y[y == 2])
    np.testing.assert_array_equal(model.decision_function(X), before)
