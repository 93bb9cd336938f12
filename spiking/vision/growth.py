"""Building a stack from the retina up: each layer is learnt and calibrated on the spikes of the one below."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from classifier.arrays import Floats
from classifier.validation import check_memory
from spiking.vision.filters import learnt_filters, orientation_filters, patches_for
from spiking.vision.firing import Firing, Precision
from spiking.vision.layers import Maps, Pool, Retina, Stack, Stage, convolved, patches, pooled
from spiking.vision.pixels import Images, offsets
from spiking.vision.plans import Plan, StagePlan, grid_shape
from spiking.vision.retina import ganglion_potentials, light

_IMAGES_TO_LEARN_FROM, _IMAGES_TO_CALIBRATE, _IMAGES_AT_ONCE = 1000, 100, 20
# The share of the active neurons that fire in the first bin.
_SATURATED_RETINA, _SATURATED_MAPS = 0.01, 0.05
_STRONGEST_POOL_WEIGHT = 15


def grown_stack(images: Images, plan: Plan, precision: Precision, rng: np.random.Generator) -> Stack:
    shown = rng.permutation(len(images))[:_IMAGES_TO_LEARN_FROM]
    for branch in (plan.stages, plan.details):
        _check_size(len(shown), plan.shape, branch)
    batches = list(gen_batches(len(shown), _IMAGES_AT_ONCE))
    first = batches[: _IMAGES_TO_CALIBRATE // _IMAGES_AT_ONCE]
    potentials = np.concatenate([ganglion_potentials(light(images[shown[rows]], plan.shape)) for rows in first])
    retina = Retina(plan.shape, Firing.calibrated(potentials, _SATURATED_RETINA, True), plan.active_share)
    seen = np.concatenate([retina.levels(images[shown[rows]], precision) for rows in batches])

    levels = seen
    stages: list[Stage] = []
    for stage_plan in plan.stages:
        if stages:
            maps, pool = stages[-1].maps, stages[-1].pool
            levels = np.concatenate([pool.levels(maps.levels(levels[rows], precision), precision) for rows in batches])
        stages.append(_stage(levels, stage_plan, precision, rng))
    details = [_stage(seen, stage_plan, precision, rng) for stage_plan in plan.details]
    return Stack(precision, retina, tuple(stages), next(iter(details), None))


def _check_size(images: int, shape: tuple[int, ...], plans: Sequence[StagePlan]) -> None:
    places, below = shape[0] * shape[1], 2 * shape[2]
    for plan in plans:
        field = below * plan.field_size**2
        levels = places * (images * below + min(images, _IMAGES_TO_CALIBRATE) * (field + plan.n_maps))
        learning = patches_for(plan.n_maps) * (field + plan.n_maps) + 4 * field**2
        check_memory(2 * max(levels, learning), f"Fitting {plan.n_maps:,} maps of {places:,} places")
        places, below = -(-places // 4), plan.n_maps


def _stage(levels: Floats, plan: StagePlan, precision: Precision, rng: np.random.Generator) -> Stage:
    sample = levels[:_IMAGES_TO_CALIBRATE]
    if plan.softness is None:
        filters, mod = orientation_filters(plan.n_maps, plan.field_size, levels.shape[3] // 2), _mod(sample, plan)
    else:
        filters, mod = learnt_filters(levels, plan.n_maps, plan.field_size, plan.softness, rng), 1.0
    potentials = convolved(sample, filters, mod, precision)
    firing = Firing.calibrated(potentials.max(axis=3), _SATURATED_MAPS, plan.concave, plan.inhibition)
    return Stage(Maps(filters, mod, firing), _pool(firing.levels(potentials, precision), plan, precision))


def _mod(levels: Floats, plan: StagePlan) -> float:
    """The gain halves after half the spikes that a field receives on average, as in `RankOrderCode`."""
    counts = np.count_nonzero(patches(levels, plan.field_size), axis=3)
    return float(0.5 ** (2 / counts[counts > 0].mean())) if counts.any() else 0.5


def _pool(levels: Floats, plan: StagePlan, precision: Precision) -> Pool:
    height, width = levels.shape[1:3]
    size = (-(-height // 2), -(-width // 2)) if plan.grid is None else grid_shape(height, width, plan.grid)
    rows, columns = (
        _bells(old, min(old, new), plan.pool_width) for old, new in zip((height, width), size, strict=True)
    )
    firing = Firing.calibrated(pooled(levels, rows, columns, precision), plan.saturated, True)
    return Pool(rows, columns, firing)


def _bells(old: int, new: int, width: float) -> NDArray[np.uint8]:
    distances = offsets(old, new) / (width * old / new)
    return np.rint(_STRONGEST_POOL_WEIGHT * np.exp(-np.square(distances) / 2)).astype(np.uint8)
