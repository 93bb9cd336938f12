"""From proximities to the probabilities of the classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import softmax

from classifier.margins import Floats, Integers

_ROWS_SAMPLED = 1000
# Of the inverse temperature, times the spread of the proximities.
_LOG_RANGE = (-7.0, 7.0)


def sampled_rows(count: int) -> Integers:
    """Evenly spaced rows, enough to judge a model's proximities by."""
    return np.arange(0, count, -(-count // _ROWS_SAMPLED))


def fitted_temperature(scores: Floats, y: Integers, weights: Floats) -> float:
    """The T that makes softmax(scores / T) most likely. Platt's softened targets keep it above 0 without mistakes."""
    spread, classes = float(np.ptp(scores, axis=1).mean()), scores.shape[1]
    if not spread > 0:
        return 1.0
    doubt = 1 / (np.bincount(y, weights) * max(1.0, 1 / weights.min()) + 2)[y]
    own = scores[np.arange(len(y)), y]
    wanted = weights @ ((1 - doubt) * own + doubt * (scores.sum(axis=1) - own) / (classes - 1))

    def slope(log_gain: float) -> float:
        return float(weights @ (softmax(scores * np.exp(log_gain) / spread, axis=1) * scores).sum(axis=1) - wanted)

    low, high = _LOG_RANGE
    log_gain = low if slope(low) >= 0 else high if slope(high) <= 0 else brentq(slope, low, high, xtol=1e-9)
    return spread / float(np.exp(log_gain))


def probabilities(scores: Floats, temperature: float | None) -> Floats:
    if temperature is None:
        raise ValueError("This model was saved by a release that kept no probabilities. Fit it again to get them.")
    return softmax(scores / temperature, axis=1)


def decision_values(scores: Floats) -> NDArray[Any]:
    """scikit-learn's form: with two classes, the second's score minus the first's."""
    return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores
