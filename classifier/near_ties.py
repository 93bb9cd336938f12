"""Noticing a hinge optimum that has collapsed: classes are tied, so that rounding decides, or one class takes all."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import pdist

from classifier.assignment import Problem
from classifier.margins import Floats, Integers, Prototypes

# Of the margin, or of the proximities' own scale if that is less.
_NEAR = 0.01
NOTABLE_SHARE = 0.25
# Far from the optimum, the proximities say nothing about it.
_ROUGHEST_GAP = 0.1


class TiedClassesWarning(UserWarning):
    """The optimum of the hinge loss does not tell some classes apart."""


class Ties(NamedTuple):
    share: float  # of the samples, whose two best classes are nearly tied
    collapse: str  # what is wrong with a hinge optimum, if anything


def find_ties(prototypes: Prototypes, problem: Problem, duality_gap: float, rows: Integers) -> Ties:
    """Judged on these of the problem's samples."""
    if not problem.y.any() or not duality_gap <= _ROUGHEST_GAP:
        return Ties(np.nan if problem.y.any() else 0.0, "")
    X = problem.samples(rows)
    scores, may_collapse = prototypes.by_class(X), problem.loss == "hinge" and not problem.is_hard
    ranked, near = np.sort(scores, axis=1), max(_NEAR, duality_gap)
    # A small C gives small proximities too. They are rounding only if they are far below what pushes that do not
    # cancel would leave.
    uncancelled = min(1.0, float(np.linalg.norm(problem.prices)) * _variance(X)) if may_collapse else 0.0
    scale = min(1.0, max(float(np.median(ranked[:, -1] - ranked[:, 0])), uncancelled))
    weights = None if problem.is_hard else problem.prices[rows]
    share = float(np.average(ranked[:, -1] - ranked[:, -2] <= near * scale, weights=weights))
    if may_collapse and share > NOTABLE_SHARE:
        return Ties(share, f"leaves {share:.0%} of the training samples tied between two classes")
    if may_collapse and pdist((scores - scores.mean(axis=0)).T).min() <= near * uncancelled * np.sqrt(len(rows)):
        return Ties(share, "gives two classes the same weights")
    return Ties(share, "")


def names_one_class(prototypes: Prototypes, problem: Problem, rows: Integers) -> bool:
    """For every sample. These `rows` are tried first."""
    winners = (prototypes.by_class(X).argmax(axis=1) for X in (problem.samples(rows), problem.source))
    return not any(map(np.ptp, winners))


def _variance(X: Floats) -> float:
    """Of one input, on average over those that vary."""
    variances = (X * X).mean(axis=0) - np.square(X.mean(axis=0)) if sp.issparse(X) else X.var(axis=0)
    return float(variances.sum() / max(1, np.count_nonzero(variances)))
