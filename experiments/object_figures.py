"""Figures of the classifiers on objects."""

from __future__ import annotations

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator
from numpy.typing import NDArray

from classifier.arrays import Floats

_STYLES: tuple[dict[str, Any], ...] = ({"color": "#0072B2", "marker": "o"}, {"color": "#D55E00", "marker": "^"})


def plot_frontier(model: Any, points: Floats, y: NDArray[Any], *, ax: Axes | None = None) -> Axes:
    """Two classes of points in the plane, the frontier of a model fitted to them, and its support objects ringed."""
    ax = ax or plt.subplots(layout="constrained")[1]
    pad = 0.05 * np.ptp(points, axis=0)
    across, up = np.meshgrid(*np.linspace(points.min(axis=0) - pad, points.max(axis=0) + pad, 300).T)
    second = model.predict(np.column_stack([across.ravel(), up.ravel()])) == model.classes_[1]
    ax.contour(across, up, second.reshape(across.shape), [0.5], colors="black", linewidths=1)
    for label, style in zip(model.classes_, _STYLES, strict=True):
        ax.scatter(points[y == label, 0], points[y == label, 1], s=14, **style)
    ax.scatter(
        points[model.support_, 0], points[model.support_, 1], s=90, facecolors="none", edgecolors="0.25", linewidths=0.7
    )
    ax.set(aspect="equal", xlabel="x₁", ylabel="x₂")
    return ax


def plot_sensitivity(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Test error against the `value` of one `parameter`, with a curve for each of two `classes`."""
    ax = ax or plt.subplots(layout="constrained")[1]
    for (classes, rows), style in zip(table.groupby("classes", sort=False), _STYLES, strict=True):
        ax.errorbar(rows["value"], 100 * rows["error"], 100 * rows["error_sem"], label=classes, linewidth=1, **style)
    values = table["value"].unique()
    ax.set(xscale="log", xlabel=table["parameter"].iloc[0], ylabel="Test error (%), with its standard error")
    ax.set_xticks(values, [f"{value:g}" for value in values])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    return ax


def plot_images(images: Any, *, columns: int = 20, ax: Axes | None = None) -> Axes:
    """Images of one shape, such as a model's `support_objects_`, in rows from the top left."""
    stack = np.asarray(images, dtype=float)
    columns = min(columns, len(stack))
    tiles = np.pad(stack, ((0, -len(stack) % columns), (1, 1), (1, 1)))
    sheet = np.vstack([np.hstack(row) for row in tiles.reshape(-1, columns, *tiles.shape[1:])])
    ax = ax or plt.subplots(figsize=(8, 0.4 + 8 * sheet.shape[0] / sheet.shape[1]), layout="constrained")[1]
    ax.imshow(sheet, cmap="gray_r", interpolation="nearest")
    ax.set_axis_off()
    return ax
