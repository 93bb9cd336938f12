"""Whether the unquantised optimum beats always naming the commonest class: a permutation test over all splits."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from classifier.arrays import Floats, Integers
from experiments.sweeps.series import Samples

_DRAWS = 999


def chance_p_value(splits: Sequence[Samples], decisions: Sequence[Integers]) -> float:
    """How often decisions that know nothing of the labels would lead chance by as much as these.

    Each group takes the decisions of another, drawn at random among its samples. So a label that is constant within
    groups counts once for each group, and one that varies within them once for each sample.
    """
    _, first, rows = np.unique(np.concatenate([s.test_rows for s in splits]), return_index=True, return_inverse=True)
    labels, decided = np.concatenate([s.scoring.y for s in splits]), np.concatenate(decisions)
    weights = np.concatenate([s.scoring.weights for s in splits]) / len(splits)
    observed = weights @ (decided == labels)
    chance = weights @ np.concatenate([s.scoring.y == s.scoring.commonest for s in splits])

    # A sample that several splits test is still one sample.
    shares = np.zeros((len(first), len(splits[0].classes)))
    np.add.at(shares, (rows, decided), 1 / np.bincount(rows)[rows])
    groups = np.unique(np.concatenate([s.scoring.groups for s in splits])[first], return_inverse=True)[1]
    drawn = _accuracies(shares, labels[first], np.bincount(rows, weights).astype(float), groups)
    null = max(chance, drawn.mean()) + np.sqrt(_inflation(splits)) * (drawn - drawn.mean())
    return (1 + int(np.count_nonzero(null >= observed - 1e-9))) / (1 + _DRAWS)


def _accuracies(shares: Floats, y: Integers, weights: Floats, groups: Integers) -> Floats:
    """Under each of the permutations. `shares` is how often each sample was given each class."""
    members, sizes, rng = np.argsort(groups, kind="stable"), np.bincount(groups), np.random.default_rng(0)
    starts, drawn = sizes.cumsum() - sizes, np.empty(_DRAWS)
    for draw in range(_DRAWS):
        others = rng.permutation(len(sizes))[groups]
        drawn[draw] = weights @ shares[members[starts[others] + (rng.random(len(y)) * sizes[others]).astype(int)], y]
    return drawn


def _inflation(splits: Sequence[Samples]) -> float:
    """How much more the accuracy varies than permuting the decisions shows.

    Two samples that are alike by luck count twice if each is tested after learning from the other. That holds for
    all pairs in a cross-validation, for none with a separate test set, and for some in random splits.
    """
    if splits[0].scoring.folds > 1:
        return 2.0
    if splits[0].has_own_test_set:
        return 1.0
    tested = np.mean([len(s.split.y_test) / (len(s.split.y_test) + len(s.split.y_train)) for s in splits])
    swapped = (len(splits) - 1) * tested * (1 - tested)
    return float(1 + swapped / (1 + swapped))
