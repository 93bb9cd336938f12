"""Choosing C and the loss by cross-validation inside the calibration set."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.model_selection import StratifiedGroupKFold

from classifier.assignment import Problem, Start
from classifier.calibration import DistinctSamples
from classifier.inputs import Inputs
from classifier.limits import Budget
from classifier.margins import Floats, Integers
from classifier.search import Search

_FOLDS = 5
# A large set needs only as many folds as hold out this many samples, in all and of each class.
_ENOUGH_HELD_OUT, _ENOUGH_OF_A_CLASS = 2000, 50
# Candidates are these powers of ten, over the inputs' summed variance rounded to a power of ten.
_SOFTMAX_POWERS, _HINGE_POWERS, _UNTESTED_POWER = range(-1, 5), (0, -1, 1, -2, 2), 2
# A larger C learns more slowly, so it must lower the Brier score by this share and this amount.
_RELATIVE_GAIN, _ABSOLUTE_GAIN = 1e-3, 1e-4
_OVERFITTED = 1.02
# The lead that the hinge needs. With less, it was as often worse on new samples as better.
_STANDARD_ERRORS = 2

# From a problem, and where the same one ended at another C, to a rough solution.
Learn = Callable[[Problem, Start | None], Search]


class Choice(NamedTuple):
    C: float
    loss: str


@dataclass
class _Fold:
    problem: Problem  # at C = 1, with the classes that it has numbered from 0
    rows: Integers  # those held out, in the source
    y: Integers
    weights: Floats
    copies: Floats
    latest: dict[str, Start] = field(default_factory=dict)

    def scores(self, learn: Learn, C: float, loss: str) -> Floats:
        """The held-out samples' proximities to each class."""
        search = learn(replace(self.problem, prices=C * self.problem.prices, loss=loss), self.latest.get(loss))
        assignment = search.assignment
        self.latest[loss] = assignment._replace(origins=np.arange(len(assignment.classes))), search.solution
        return search.solution.prototypes.by_class(self.problem.source[self.rows])


def choose(
    samples: DistinctSamples, groups: Integers | None, loss: str, learn: Learn, budget: Budget, rng: np.random.Generator
) -> Choice:
    """The soft-max at the C with the best Brier score, unless the hinge surely makes fewer mistakes.

    A `loss` other than "auto" is kept. Where "auto" comes back, it stands for the hinge.
    """
    scale = -round(np.log10(Inputs(samples.X, samples.rows).variance(samples.weights) or 1.0))
    # Groups that leave nothing to test, such as one for each class, are passed over.
    folds = [] if groups is None else list(_folds(samples, _dealt_by_group(samples, groups, rng)))
    folds = folds or list(_folds(samples, _dealt_by_class(samples, rng)))
    if not folds:
        return Choice(10.0 ** (scale + _UNTESTED_POWER), loss)
    y, weights, copies = (
        np.concatenate([getattr(fold, name) for fold in folds]) for name in ("y", "weights", "copies")
    )

    def tested(power: int, loss: str) -> tuple[Floats, Floats]:
        """Whether each held-out sample is mistaken, and its Brier score."""
        mistaken, brier = [], []
        for fold in folds:
            scores = fold.scores(learn, 10.0 ** (scale + power), loss)
            errors = softmax(scores, axis=1)
            errors[np.arange(len(fold.y)), fold.y] -= 1
            mistaken.append(scores.argmax(axis=1) != fold.y)
            brier.append(np.square(errors).sum(axis=1))
        return np.concatenate(mistaken).astype(float), np.concatenate(brier)

    def standard_errors_of(gains: Floats) -> float:
        return float(weights @ gains / (np.sqrt(np.square(weights * gains) @ (1 / copies)) or 1.0))

    best, least = 0, np.inf
    mistakes: Floats = np.ones(len(y))
    for power in _SOFTMAX_POWERS if loss != "hinge" else ():
        mistaken, brier = tested(power, "softmax")
        score = np.average(brier, weights=weights)
        if score < least * (1 - _RELATIVE_GAIN) - _ABSOLUTE_GAIN:
            best, least, mistakes = power, score, mistaken
        if score > _OVERFITTED * least or budget.is_spent(0):
            break
    soft = Choice(10.0 ** (scale + best), "softmax")
    if loss == "softmax" or (
        loss == "auto" and (standard_errors_of(mistakes) <= _STANDARD_ERRORS or budget.is_spent(0))
    ):
        return soft

    powers = _HINGE_POWERS if loss == "hinge" else sorted({min(best - 1, 2), min(best, 2)})
    hinge = {p: tested(p, "hinge")[0] for p in powers if p == powers[0] or not budget.is_spent(0)}
    power = min(hinge, key=lambda power: round(np.average(hinge[power], weights=weights), 12))
    wins = loss == "hinge" or standard_errors_of(mistakes - hinge[power]) > _STANDARD_ERRORS
    return Choice(10.0 ** (scale + power), loss) if wins else soft


def _dealt_by_class(samples: DistinctSamples, rng: np.random.Generator) -> Floats:
    """Folds × samples: the share of each that is held out. Copies of a sample are dealt out like any other rows."""
    order = np.lexsort((rng.random(len(samples.y)), samples.y))
    ends = np.empty(len(order))
    ends[order] = samples.copies[order].cumsum()
    folds = np.arange(1, _FOLDS + 1)[:, None]
    return ((ends - folds) // _FOLDS - (ends - samples.copies - folds) // _FOLDS) / samples.copies


def _dealt_by_group(samples: DistinctSamples, groups: Integers, rng: np.random.Generator) -> Floats:
    """As `_dealt_by_class`, with each group in one fold."""
    rows, places = samples.shares.nonzero()
    y, groups = samples.y[places], groups[rows]
    count = min(_FOLDS, len(np.unique(groups)), int(np.bincount(y).max()))
    if count < 2:
        return np.empty((0, len(samples.y)))
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=int(rng.integers(2**31)))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return np.array([samples.shares[rows[held]].sum(axis=0) for _, held in splitter.split(y, y, groups)])


def _folds(samples: DistinctSamples, held_shares: Floats) -> Iterator[_Fold]:
    """Those that have two classes to learn, and samples of these to test."""
    held_out = np.zeros(samples.y.max() + 1)
    for shares in held_shares:
        kept = np.flatnonzero(shares < 1 - 1e-9)
        classes, y = np.unique(samples.y[kept], return_inverse=True)
        held = np.flatnonzero((shares > 0) & np.isin(samples.y, classes))
        if len(classes) < 2 or not len(held):
            continue
        weights, copies = (samples.weights * shares)[held], (samples.copies * shares)[held]
        problem = Problem(samples.X, y, (samples.weights * (1 - shares))[kept], samples.rows[kept])
        yield _Fold(problem, samples.rows[held], np.searchsorted(classes, samples.y[held]), weights, copies)
        held_out += np.bincount(samples.y[held], copies, len(held_out))
        if held_out.sum() >= _ENOUGH_HELD_OUT and held_out.min() >= _ENOUGH_OF_A_CLASS:
            return
