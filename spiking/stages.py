"""Support objects as input neurons: the nearer the object, the larger its potential and the earlier it fires."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from classifier import SupportObjectClassifier
from classifier.arrays import Floats, Integers
from classifier.dissimilarity.solvers import basis_for_coarse_potentials, learn_in_basis
from classifier.prototypes import Prototypes
from classifier.ranges import feature_ranges
from spiking.codes import LatencyCode, SpikeCode
from spiking.encoders.first_spikes import SpikeTimes

# Chosen on MNIST at σ = 16.
_SILENT_SHARE = 0.1
_UNSATURATED_SHARE = 0.75


def shared_bounds(potentials: Floats, support: Integers) -> tuple[float, float]:
    """One range for all the input neurons, from the training objects' potentials.

    An object's potential on itself is left out. No new object comes that near, and a range that reached it
    would spend most of the time bins on nothing. A support object with extreme potentials is left out too.
    """
    others = potentials.copy()
    others[support, np.arange(len(support))] = np.nan
    peaks = np.fmax.reduce(others)
    others = others[:, ~(peaks > feature_ranges(peaks[:, None]).high)]
    others = others[~np.isnan(others).all(axis=1)]
    low, high = np.nanquantile(others, _SILENT_SHARE), np.quantile(np.nanmax(others, axis=1), _UNSATURATED_SHARE)
    if low < high:
        return float(low), float(high)
    return float(potentials.min()), float(potentials.min() + (np.ptp(potentials) or 1.0))


def fit_support_network(
    code: SpikeCode,
    learner: SupportObjectClassifier,
    X: Any,
    y: ArrayLike,
    quantised: bool,
    values_of: Callable[[Floats], Floats] | None = None,
) -> tuple[Prototypes, Floats]:
    """Fit both, and return the proximity layer with the values that it was trained on.

    `values_of` gives those from the potentials, if they are not simply what the fitted code's spikes carry.
    """
    if code.receptive_fields is not None:
        raise ValueError("receptive_fields must be None with support objects, which have one input neuron each.")
    if code.recorded or isinstance(X, SpikeTimes):
        raise ValueError(
            "Support objects would measure their distances on recorded times that τ has not limited. Round them "
            "first: make_pipeline(LatencyCode(tau, window, recorded=True), model), with a plain code in the model."
        )
    if code.bounds is not None and np.shape(np.asarray(code.bounds, dtype=object)) != (2,):
        raise ValueError(
            f"bounds must be one (low, high) for all the support objects' potentials, got {code.bounds!r}."
        )
    potentials = learner.fit_potentials(X, y)
    if code.bounds is None:
        code.set_params(bounds=shared_bounds(potentials, learner.support_))
    code.fit(potentials)
    values = (values_of or (code.transform if quantised else code.unquantised))(potentials)

    exact, span = learner.prototypes_.translated(-code.low_), float(code.high_[0] - code.low_[0])
    if not quantised and isinstance(code, LatencyCode):
        # These spikes carry the potentials themselves, so the classifier's own weights apply.
        return Prototypes(exact.weights * span, exact.biases, exact.classes).centred(), values
    basis = span * basis_for_coarse_potentials(potentials[learner.support_], exact.weights)
    indices = np.searchsorted(learner.classes_, np.asarray(y).ravel())
    return learn_in_basis(learner.margin_learner(), values, indices, basis), values
