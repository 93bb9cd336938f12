"""Points on a square canvas, in pixels."""

import numpy as np

from classifier.arrays import Floats, Integers

SIDE = 400.0
CLASSES = ("A", "B", "C")
MARGIN = 8.0  # ρ, as in Fig. 4
PRECISION = MARGIN / np.sqrt(2)  # appendix B: ρ is √n precisions

_POINTS_IN_A_CLASS = 15
_CENTRES = np.array([[200.0, 300.0], [100.0, 127.0], [300.0, 127.0]])
_SPREAD = 30.0


def draw_points(seed: int = 0) -> tuple[Floats, Integers]:
    """45 points in three Gaussian clusters, with their class indices. The paper's own were not published."""
    classes = np.repeat(np.arange(len(CLASSES)), _POINTS_IN_A_CLASS)
    return np.random.default_rng(seed).normal(_CENTRES[classes], _SPREAD).round().clip(0, SIDE), classes
