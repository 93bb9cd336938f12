"""Many images through the closed form, a few at a time and on several cores."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import gen_batches
from tqdm import tqdm

from classifier.validation import check_memory
from spiking.batches import in_threads
from spiking.vision.layers import Stack
from spiking.vision.pixels import Images

# A batch stays in the processor's cache from one layer to the next.
_NEURONS_AT_ONCE = 2**20
_SECONDS_BEFORE_A_BAR = 2.0


def output_levels(stack: Stack, images: Images, progress: bool = True) -> NDArray[Any]:
    """Samples × the last layer's levels, in the smallest type that holds them."""
    kind = np.min_scalar_type(stack.precision.sigma) if stack.precision.rounded else np.dtype(np.float32)
    check_memory(len(images) * stack.n_outputs * kind.itemsize / 8, f"Holding the spikes of {len(images):,} images")
    levels = np.empty((len(images), stack.n_outputs), dtype=kind)

    def fill(rows: slice) -> int:
        levels[rows] = stack.wave(images[rows])["input"]
        return rows.stop - rows.start

    bar = progress_bar("Spike waves", " images", progress, len(images))
    with bar, in_threads(fill, image_batches(stack, images)) as counts:
        for done in counts:
            bar.update(done)
    return levels


def progress_bar(task: str, unit: str, shown: bool, total: int | None = None) -> tqdm:
    options = {"leave": False, "delay": _SECONDS_BEFORE_A_BAR, "mininterval": 0.5, "unit_scale": True}
    return tqdm(desc=task, total=total, unit=unit, disable=not shown, **options)


def image_batches(stack: Stack, images: Images) -> list[slice]:
    neurons = sum(map(prod, stack.shapes.values())) + images[0].size
    return list(gen_batches(len(images), max(1, _NEURONS_AT_ONCE // neurons)))
