"""How much the fine branch counts beside the stages: texture needs it, and shape alone is better without."""

from __future__ import annotations

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifier import HebbianClassifier
from spiking.vision.layers import Stack, output_levels
from spiking.vision.pixels import Images
from spiking.vision.readout import DUALITY_GAP, default_price, spread

# On fewer images, the two branches' mistakes are too few to compare.
LEAST_IMAGES, _MOST_IMAGES = 2000, 6000
_LEAST_GAIN = 0.4


def detail_gain(stack: Stack, images: Images, y: NDArray[Any], rng: np.random.Generator, progress: bool) -> float:
    """The stages' cross-validated mistakes over those of `detail`, squared, and kept from 0.4 to 1."""
    rows = rng.permutation(len(images))[:_MOST_IMAGES]
    if (
        stack.detail is None
        or len(rows) < LEAST_IMAGES
        or any(len(set(half)) < 2 for half in np.array_split(y[rows], 2))
    ):
        return 1.0
    branches = np.hsplit(output_levels(stack, images[rows], progress), [prod(stack.detail.pool_shape)])
    fine, deep = (_mistakes(levels, y[rows]) + 1 for levels in branches)
    return min(max((deep / fine) ** 2, _LEAST_GAIN), 1.0)


def with_detail_gain(stack: Stack, gain: float) -> Stack:
    """The thresholds of the fine branch's pool are raised, so that its levels are `gain` times what they were."""
    if stack.detail is None:
        return stack
    pool = stack.detail.pool
    raised = replace(pool, firing=replace(pool.firing, full=pool.firing.full / gain**2))
    return replace(stack, detail=replace(stack.detail, pool=raised))


def _mistakes(levels: NDArray[Any], y: NDArray[Any]) -> int:
    halves = list(zip(np.array_split(levels, 2), np.array_split(y, 2), strict=True))
    learner = HebbianClassifier(default_price(spread(levels).astype(np.float64)), tol=DUALITY_GAP)
    pairs = zip(halves, halves[::-1], strict=True)
    return sum(int(np.sum(learner.fit(*shown).predict(held) != labels)) for shown, (held, labels) in pairs)
