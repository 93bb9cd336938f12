"""What all figures share: the palette, and a few ways to prepare an axis."""

from __future__ import annotations

from collections.abc import Iterable

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

# Okabe and Ito's colours, which survive colour blindness. Markers should tell curves apart in grey too.
BLACK = "#000000"
ORANGE = "#E69F00"
SKY_BLUE = "#56B4E9"
GREEN = "#009E73"
YELLOW = "#F0E442"
BLUE = "#0072B2"
VERMILION = "#D55E00"
PURPLE = "#CC79A7"
# Of spikes that have no part to be told by.
INK = "#222222"


def axes_or_new(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """The caller's axes, or else those of a new pyplot figure, which a notebook shows. `size` is in inches."""
    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def file_figure(size: tuple[float, float] | None = None) -> Figure:
    """A figure that is only to be saved. Pyplot does not know it, so it works in any thread and needs no closing."""
    return Figure(figsize=size, layout="constrained")


def despine(ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)


def log_x_axis(ax: Axes, ticks: Iterable[float], labels: Iterable[str] | None = None) -> None:
    """A logarithmic x axis with just these ticks, by default labelled as plain numbers."""
    ticks = list(ticks)
    ax.set_xscale("log")
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks] if labels is None else labels)
    ax.xaxis.set_minor_locator(NullLocator())
