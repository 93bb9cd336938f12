"""Checks on parameters that hold one number for each feature, prototype or row."""

from typing import Any

import numpy as np

from classifier.margins import Floats


def check_vector(name: str, value: Any, length: int, items: str) -> Floats:
    """`length` finite numbers, from as many or from one. `items` says what they stand for."""
    if hasattr(value, "dimensions"):
        raise ValueError(f"{name} must be plain numbers in the units of X, without a Brian2 unit; got {value!r}.")
    try:
        vector = np.asarray(value, dtype=np.float64)
        if vector.shape in {(), (length,)} and np.isfinite(vector).all():
            return np.full(length, vector)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{name} must be one finite number, or one for each of the {length} {items}, got {value!r}.")


def check_row_weights(sample_weight: Any, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weights = check_vector("sample_weight", sample_weight, n_rows, "samples")
    if weights.min() < 0 or not weights.any():
        raise ValueError("sample_weight must have no negative weight, and at least one weight above zero.")
    return weights


def check_bounds(bounds: Any, n_features: int) -> tuple[Floats, Floats]:
    """Each feature's lower and upper bound."""
    try:
        low, high = bounds
    except (TypeError, ValueError):
        raise ValueError(f"bounds must be (low, high), got {bounds!r}.") from None
    low, high = (check_vector("Each side of bounds", side, n_features, "features") for side in (low, high))
    if not (low < high).all():
        raise ValueError(f"bounds must have low < high, got {bounds!r}.")
    return low, high
