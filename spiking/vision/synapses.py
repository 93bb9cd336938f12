"""The layers' synapses one by one, for Brian2, and their number from each neuron. Neurons are in C order."""

from __future__ import annotations

from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from classifier.arrays import Floats, Integers
from spiking.vision.layers import Maps, Pool, Shape, Stack


class Connections(NamedTuple):
    sources: Integers
    targets: Integers
    weights: Floats


def separable(*factors: Any) -> Connections:
    """Along each axis, a matrix from sources (columns) to targets (rows). A synapse's weight is their product."""
    matrix = reduce(lambda a, b: sp.kron(a, b, format="coo"), (sp.coo_array(f.astype(np.float64)) for f in factors))
    return Connections(matrix.col, matrix.row, matrix.data)


def pool_connections(pool: Pool, maps: int) -> Connections:
    return separable(pool.rows, pool.columns, np.eye(maps))


def map_connections(maps: Maps, shape: Shape) -> Connections:
    """From a layer of this shape, sorted by source."""
    (height, width, inputs), (count, side) = shape, maps.filters.shape[:2]
    channel, dy, dx, neuron = (axis.astype(np.int32) for axis in np.nonzero(_exists(maps).transpose(3, 1, 2, 0)))
    weights, margin, parts = maps.filters[neuron, dy, dx, channel], (side - 1) // 2, []
    for y, x in np.ndindex(height, width):
        row, column = y + margin - dy, x + margin - dx
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        source, target = (y * width + x) * inputs + channel, (row * width + column) * count + neuron
        parts.append((source[inside], target[inside], weights[inside]))
    return Connections(*map(np.concatenate, zip(*parts, strict=True)))


def fan_outs(stack: Stack, proximity_neurons: int) -> dict[str, Integers]:
    """For each spiking layer, inhibitory ones included, how many synapses each neuron has on others."""
    found: dict[str, Any] = {name: np.zeros(prod(shape), dtype=np.intp) for name, shape in stack.shapes.items()}
    found["input"] += proximity_neurons
    for link in stack.links:
        maps, pool, (height, width, count) = link.stage.maps, link.stage.pool, link.stage.maps_shape
        rows, columns = (_fits(size, maps.filters.shape[1]) for size in (height, width))
        found[link.source] += np.einsum("yd,xe,dec->yxc", rows, columns, _exists(maps).sum(axis=0)).ravel()
        onward = np.outer(np.count_nonzero(pool.rows, axis=0), np.count_nonzero(pool.columns, axis=0))
        found[link.maps] += np.repeat(onward, count)
        if maps.firing.inhibition:
            found[link.maps] += 1
            found[f"{link.maps}_inhibition"] = np.full(height * width, count)
    if stack.retina.active_share < 1:
        found["retina"] += 1
        found["retina_inhibition"] = np.array([prod(stack.retina.cells)])
    return found


def _exists(maps: Maps) -> NDArray[np.bool_]:
    """An input desensitises a neuron even where its weight is 0."""
    return (maps.filters != 0) | (maps.mod < 1)


def _fits(size: int, side: int) -> Integers:
    """For each input place and offset in a field, whether the neuron with that field exists."""
    places = np.arange(size)[:, None] + (side - 1) // 2 - np.arange(side)
    return ((places >= 0) & (places < size)).astype(np.intp)
