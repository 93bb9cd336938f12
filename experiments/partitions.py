"""Which rows calibrate and which test: stratified by class, and never through a group."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import train_test_split

from classifier.margins import Integers
from classifier.model_selection import stratified_folds

_ORDERS_OF_GROUPS_TRIED = 200
# What a rare class is given to learn from, if that is at most half of its rows and half of an even share.
_ENOUGH_TO_LEARN = 20


class Partition(NamedTuple):
    train: Integers
    test: Integers


def random_partition(
    y: NDArray[Any], groups: Integers | None, size: int, seed: int, most: int | None = None
) -> Partition:
    """`size` rows for training or, with groups, whole groups that come near to it. Every class is among them.

    A rare class gets more than its share. Where that takes more groups, training may grow to `most` rows.
    """
    _, classes, counts = np.unique(y, return_inverse=True, return_counts=True)
    least = np.clip(counts // 2, 1, np.clip(size // (2 * len(counts)), 1, _ENOUGH_TO_LEARN))
    if groups is None:
        return _of_rows(classes, least, size, seed)
    groups = np.unique(groups, return_inverse=True)[1]
    return _with_every_class(_of_groups(classes, groups, least, size, most or size, seed), classes, groups)


def fold_partitions(y: NDArray[Any], groups: Integers | None, folds: int, seed: int) -> list[Partition]:
    """Cross-validation. Each row is tested once, unless its fold could then not learn some class."""
    partitions = [Partition(*rows) for rows in stratified_folds(y, groups, folds, seed)]
    return [_with_every_class(rows, y, np.arange(len(y)) if groups is None else groups) for rows in partitions]


def _of_rows(classes: Integers, least: Integers, size: int, seed: int) -> Partition:
    counts = np.bincount(classes)
    if counts.min() > 1:
        rows = Partition(
            *train_test_split(np.arange(len(classes)), train_size=size, stratify=classes, random_state=seed)
        )
        learnt = np.bincount(classes[rows.train], minlength=len(counts))
        if ((least <= learnt) & (learnt < counts)).all():
            return rows
    taken, shares = least.copy(), counts * size / len(classes)
    for _ in range(size - least.sum()):
        taken[np.where(taken < counts - 1, shares - taken, -np.inf).argmax()] += 1
    order = np.random.default_rng(seed).permutation(len(classes))
    chosen = np.concatenate([order[classes[order] == index][:count] for index, count in enumerate(taken)])
    is_chosen = np.isin(order, chosen)
    return Partition(order[is_chosen], order[~is_chosen])


def _of_groups(classes: Integers, groups: Integers, least: Integers, size: int, most: int, seed: int) -> Partition:
    sizes, rng = np.bincount(groups), np.random.default_rng(seed)

    def leading(order: Integers, rows: int) -> NDArray[np.bool_]:
        return np.isin(groups, order[: 1 + np.abs(sizes[order].cumsum()[:-1] - rows).argmin()])

    def drawn() -> NDArray[np.bool_]:
        order = rng.permutation(len(sizes))
        chosen, first = leading(order, size), np.zeros(len(sizes), dtype=bool)
        if (np.bincount(classes[chosen], minlength=len(least)) >= least).all():
            return chosen
        for index in range(len(least)):
            held = np.bincount(groups[classes == index], minlength=len(sizes))
            # The class's last group stays for testing.
            holders = order[held[order] > 0][:-1]
            first[holders[held[holders].cumsum() - held[holders] < least[index]]] = True
        return leading(order[np.argsort(~first[order], kind="stable")], np.clip(sizes[first].sum(), size, most))

    # The first draw that will do, not the best balanced one, which would be the same for every seed.
    testable = np.count_nonzero(np.bincount(np.unique(np.column_stack([classes, groups]), axis=0)[:, 0]) > 1)
    best, covered = np.zeros(len(classes), dtype=bool), (0, 0)
    for _ in range(_ORDERS_OF_GROUPS_TRIED):
        chosen = drawn()
        learnt, tested = (int(np.count_nonzero(np.bincount(classes[side]))) for side in (chosen, ~chosen))
        if (learnt, tested) > covered:
            best, covered = chosen, (learnt, tested)
        if covered >= (len(least), testable):
            break
    return Partition(np.flatnonzero(best), np.flatnonzero(~best))


def _with_every_class(rows: Partition, y: NDArray[Any], groups: Integers) -> Partition:
    """A class that training lacks takes one of its groups from the test rows."""
    while len(unseen := rows.test[~np.isin(y[rows.test], y[rows.train])]):
        moved = groups[rows.test] == groups[unseen[0]]
        rows = Partition(np.append(rows.train, rows.test[moved]), rows.test[~moved])
    return rows
