"""The maps' synaptic weights: fixed orientations, or learnt by competition. Both are maps × side × side × inputs."""

from __future__ import annotations

import numpy as np
import scipy.sparse as sp
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from classifier.arrays import Floats
from spiking.vision.layers import padded

_PATCHES_A_MAP, _LEAST_PATCHES = 150, 20_000
_EPOCHS, _BATCHES = 4, 4
# The old weights count for this many patches of mean strength.
_INERTIA = 3.0
# Patches this much weaker than the mean teach at half strength.
_FAINT = 0.3


def orientation_filters(count: int, side: int, channels: int) -> NDArray[np.int8]:
    """Edge detectors in `count` directions: ON cells of brightness excite on one side, and OFF cells on the other."""
    y, x = np.indices((side, side)) - (side - 1) / 2
    angles = 2 * np.pi * np.arange(count)[:, None, None] / count
    across = x * np.cos(angles) - y * np.sin(angles)
    gabors = np.sin(2 * np.pi * across / (side + 1)) * np.exp(-(x * x + y * y) / (2 * (side / 4) ** 2))
    filters = np.zeros((count, side, side, 2 * channels))
    filters[..., 0], filters[..., channels] = gabors, -gabors
    return _whole(filters)


def learnt_filters(
    levels: Floats, count: int, side: int, softness: float, rng: np.random.Generator
) -> NDArray[np.int8]:
    """Winner-take-all Hebbian learning, without labels, on patches of the layer below."""
    heard = _sampled_patches(levels, side, patches_for(count), rng)
    strengths = np.linalg.norm(heard, axis=1, keepdims=True)
    heard /= strengths + _FAINT * strengths.mean()
    whitening = _whitening(heard, softness)
    weights = competitive_learning(heard @ whitening, count, rng) @ whitening
    return _whole(weights).reshape(count, side, side, -1)


def patches_for(maps: int) -> int:
    return max(_LEAST_PATCHES, _PATCHES_A_MAP * maps)


def competitive_learning(patches: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Each patch adds input × response to the weights of the neuron that answers most, which keep the length 1."""
    energies = np.square(patches).sum(axis=1, dtype=np.float64) + np.finfo(np.float32).tiny
    weights = normalize(patches[rng.choice(len(patches), count, p=energies / energies.sum())])
    inertia = np.float32(_INERTIA * energies.mean())
    for batch in np.array_split(patches, min(_BATCHES, len(patches))) * _EPOCHS:
        responses = batch @ weights.T
        winners, shown = responses.argmax(axis=1), np.arange(len(batch))
        activity = sp.csr_array((responses[shown, winners], (winners, shown)), shape=(count, len(batch)))
        weights = normalize(inertia * weights + activity @ batch)
    return weights


def _sampled_patches(levels: Floats, side: int, count: int, rng: np.random.Generator) -> Floats:
    """Patches that hold a spike or, if none does, noise."""
    fields = sliding_window_view(padded(levels, side), (1, side, side, levels.shape[3]))
    places = tuple(rng.integers(size, size=count) for size in levels.shape[:3])
    heard = fields[places].reshape(count, -1).astype(np.float32, copy=False)
    return heard[heard.any(axis=1)] if heard.any() else rng.random(heard.shape, dtype=np.float32)


def _whitening(patches: Floats, softness: float) -> Floats:
    """A symmetric matrix that removes the mean patch and weakens the directions in which inputs fire together."""
    mean = normalize(patches.mean(axis=0, keepdims=True))
    projection = np.eye(patches.shape[1]) - mean.T @ mean
    variances, axes = np.linalg.eigh(projection @ (patches.T @ patches) @ projection / len(patches))
    variances = np.maximum(variances, np.finfo(np.float32).eps)
    return (projection @ (axes / np.sqrt(variances + softness * variances.mean())) @ axes.T).astype(np.float32)


def _whole(weights: Floats) -> NDArray[np.int8]:
    return np.rint(weights * (127 / (np.abs(weights).max() or 1))).astype(np.int8)
