"""The two distances on NIST's characters, against SciPy."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from classifier import contour_points, hamming_distances, modified_hausdorff_distances
from classifier.arrays import Floats
from experiments.benchmarks.harness import Contest, located
from experiments.datasets.characters import read_nist

# SciPy is given one object in this many.
_STRIDE = 10


def contests(data: Path | None) -> Iterator[Contest]:
    images = read_nist(located(data, "nist"))[0]
    rows, contours = images.reshape(len(images), -1), [contour_points(image) for image in images[::_STRIDE]]
    yield Contest(
        f"Hamming matrix of {len(images):,} digits",
        lambda: hamming_distances(images),
        lambda ours, theirs: _same(ours[::_STRIDE], theirs),
        "cdist",
        lambda: cdist(rows[::_STRIDE], rows, "hamming") * rows.shape[1],
        1 / _STRIDE,
    )
    yield Contest(
        "Modified Hausdorff matrix of the same, with their contours",
        lambda: modified_hausdorff_distances([contour_points(image) for image in images]),
        lambda ours, theirs: _same(ours[::_STRIDE, ::_STRIDE], theirs),
        "cdist for each pair",
        lambda: [[_plain_hausdorff(a, b) for b in contours] for a in contours],
        2 / _STRIDE**2,  # half of the matrix would do
    )


def _plain_hausdorff(a: Floats, b: Floats) -> Any:
    table = cdist(a, b)
    return max(table.min(axis=0).mean(), table.min(axis=1).mean())


def _same(ours: Floats, theirs: Any) -> tuple[bool, str]:
    difference = float(np.abs(ours - theirs).max())
    return difference < 1e-5, f"largest difference {difference:.0e}"
