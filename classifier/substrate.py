"""Where weights are held and changed by eq. 6. The rules choose δ and ν; a substrate carries them out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from classifier import convergent_rule as rule
from classifier.compilation import compiled
from classifier.inputs import Inputs, Rows, read
from classifier.margins import Floats, Integers

# Bounds the time spent in compiled code, where Ctrl-C is not heard.
_PRODUCTS_PER_CALL = 3 * 10**8


class Substrate(Protocol):
    """Neurons with proximities aₕ·(xₖ − centre) − bₕ to the samples of one calibration set."""

    @property
    def weights(self) -> Floats: ...

    @property
    def biases(self) -> Floats: ...

    def reset(self, neurons: int, wired: NDArray[np.bool_] | None = None) -> None:
        """Start again with weights and biases of 0. Only the `wired` synapses exist, if that is given."""

    def teach(self, delta: Any, nu: Floats) -> None:
        """Eq. 6 for each sample k whose row of δ, a sparse array, is not empty; ν is applied once."""

    def present(self, state: rule.RuleState, order: Integers) -> None:
        """Show the samples of a `convergent_rule.schedule`, and let that rule modulate the synapses."""

    def proximities(self) -> Iterator[Floats]:
        """The answer to each sample, in chunks of rows."""


# From the calibration rows to learn, and the centre, to their substrate.
SubstrateMaker = Callable[[Integers, Floats], Substrate]


class ArraySubstrate:
    """Weights in a NumPy array."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs = inputs
        self.reset(0)

    def reset(self, neurons: int, wired: NDArray[np.bool_] | None = None) -> None:
        self.weights, self.biases, self.wired = np.zeros((neurons, self.inputs.width)), np.zeros(neurons), wired

    def teach(self, delta: Any, nu: Floats) -> None:
        self.weights -= self.inputs.summed(delta, self.wired)
        self.biases -= nu

    def present(self, state: rule.RuleState, order: Integers) -> None:
        rows, columns, is_gram = self.inputs.rows, self.inputs.columns, self.inputs.is_gram
        products = self.inputs.mean_length * int(np.diff(state.starts).max()) + 100
        for piece in range(0, order.size, stride := max(1, _PRODUCTS_PER_CALL // products)):
            end = min(piece + stride, order.size)
            _present(state, order, piece, end, rows, columns, is_gram, self.weights, self.biases, self.wired)

    def proximities(self) -> Iterator[Floats]:
        if self.inputs.is_gram:
            yield np.subtract(self.weights.T, self.biases, order="C")
            return
        for chunk in self.inputs.chunks(len(self.biases)):
            proximities = chunk @ self.weights.T
            proximities -= self.biases
            yield proximities


@compiled(nogil=True, fastmath={"reassoc", "contract"})
def _present(
    state: rule.RuleState,
    order: Integers,
    begin: int,
    end: int,
    rows: Rows,
    columns: Integers | None,
    is_gram: bool,
    weights: Floats,
    biases: Floats,
    wired: NDArray[np.bool_] | None,
) -> None:
    """Presentations begin:end of `order`. Numba compiles the branches on None away."""
    x, delta = np.empty(weights.shape[1]), np.empty(len(biases))
    pass_index, position = divmod(begin, order.shape[1])
    for _ in range(begin, end):
        k = order[pass_index, position]
        first, count = state.starts[k], state.starts[k + 1] - state.starts[k]
        offset, length = rows.starts[k], 0

        if rule.is_replay(pass_index):
            rule.replay(state, k, delta)
        else:
            length = 0 if is_gram else read(rows, k, x)
            for place in range(count):
                h = state.neurons[first + place]
                total = weights[h, k] if is_gram else 0.0
                for i in range(length):
                    total += weights[h, i if columns is None else columns[offset + i]] * x[i]
                delta[place] = total - biases[h]
            rule.correct(state, k, delta)
        for place in range(count):
            h, step = state.neurons[first + place], delta[place]
            if step != 0:
                length = length or read(rows, k, x)
                biases[h] -= rule.nu_for(state, step)
                for i in range(length):
                    j = i if columns is None else columns[offset + i]
                    weights[h, j] -= step * x[i] if wired is None else step * x[i] * wired[h, j]

        position += 1
        if position == order.shape[1]:
            if rule.ends_cycle(pass_index):
                biases -= rule.close_cycle(state)
            pass_index, position = pass_index + 1, 0
