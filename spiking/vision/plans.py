"""The front end's settings, checked and with their defaults filled in."""

from __future__ import annotations

from math import sqrt
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from classifier.validation import check_choice, check_count, check_positive

if TYPE_CHECKING:
    from spiking.vision.spikenet import SpikeNetFrontEnd

_LEAST_RESOLUTION, _MOST_RESOLUTION = 20, 40


class StagePlan(NamedTuple):
    n_maps: int
    field_size: int
    inhibition: float
    softness: float | None  # of the whitening, which hardly changes variances below this × the mean; None: not learnt
    concave: bool = False  # whether the maps' levels grow as the square root of their potentials
    grid: int | None = None  # the pool's side, or else half that of the maps
    pool_width: float = 0.55  # the Gaussian's standard deviation, in spacings of the pool's neurons
    saturated: float = 0.01  # the share of the pool's active neurons that fire in the first bin


class Plan(NamedTuple):
    shape: tuple[int, ...]  # of the retina
    active_share: float
    stages: list[StagePlan]
    details: list[StagePlan]  # none or one


# Further stages take the last plan.
_STAGES = {
    "learnt": (StagePlan(32, 5, 0.4, 3.0), StagePlan(384, 4, 0.6, 0.2)),
    "classic": (StagePlan(8, 5, 0.0, None),),
}
_GRIDS = {"learnt": 5, "classic": 14}
_DETAIL = StagePlan(192, 5, 0.35, 0.2, concave=True, pool_width=0.42)
KINDS = tuple(_STAGES)


def planned(front_end: SpikeNetFrontEnd, image_shape: tuple[int, ...]) -> Plan:
    check_choice("kind", front_end.kind, KINDS)
    share = front_end.active_share
    if check_positive("active_share", share) > 1:
        raise ValueError(f"active_share is a fraction of at most 1, got {share!r}.")
    stages = _stages(front_end)
    grid = _GRIDS[front_end.kind] if front_end.grid is None else check_count("grid", front_end.grid)
    stages[-1] = stages[-1]._replace(grid=grid)
    count = stages[-1].n_maps * _DETAIL.n_maps // _STAGES["learnt"][-1].n_maps if len(stages) > 1 else 0
    if front_end.detail_maps is not None:
        count = check_count("detail_maps", front_end.detail_maps, least=0)
    details = [_DETAIL._replace(n_maps=count, grid=2 * grid - 1)] if count else []
    return Plan(_retina_shape(image_shape, front_end.resolution), float(share), stages, details)


def _stages(front_end: SpikeNetFrontEnd) -> list[StagePlan]:
    defaults, n_maps = _STAGES[front_end.kind], front_end.n_maps
    count = len(defaults) if n_maps is None else np.size(n_maps)
    if count == 0 or (front_end.kind == "classic" and count > 1):
        raise ValueError(f"n_maps must name one stage, or for a learnt front end several, got {n_maps!r}.")
    plans = [defaults[min(depth, len(defaults) - 1)] for depth in range(count)]
    checks: dict[str, Any] = {"n_maps": check_count, "field_size": check_count, "inhibition": _inhibition}
    for name, check in checks.items():
        if (value := getattr(front_end, name)) is None:
            continue
        values = list(value) if np.ndim(value) else [value] * count
        if len(values) != count:
            raise ValueError(f"{name} needs one value, or one for each of the {count} stages, got {value!r}.")
        plans = [plan._replace(**{name: check(name, each)}) for plan, each in zip(plans, values, strict=True)]
    return plans


def _retina_shape(image_shape: tuple[int, ...], resolution: int | None) -> tuple[int, ...]:
    height, width, channels = image_shape
    if resolution is None:
        side = min(max(sqrt(height * width), _LEAST_RESOLUTION), _MOST_RESOLUTION)
    else:
        side = check_count("resolution", resolution)
    return (*grid_shape(height, width, side), channels)


def grid_shape(height: int, width: int, side: float) -> tuple[int, int]:
    """Rows and columns in these proportions, about side² in all."""
    rows, columns = (round(min(max(side * sqrt(ratio), 1), side**2)) for ratio in (height / width, width / height))
    return rows, columns


def _inhibition(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise ValueError(f"{name} must be at least 0 and below 1, got {value!r}.")
    return float(value)
