"""A classifier that meets every margin of eq. 5, and the moves of the (κ, ν) rule that keep it so."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from classifier import single_step
from classifier.feasible_start import Imprint
from classifier.margins import Floats, Integers, Prototypes
from classifier.substrate import Substrate

# Takes a step that was found, and returns its κ and ν.
Move = Callable[[], tuple[float, float]]


class FeasibleState:
    """Centred prototypes on centred samples, with what eq. 8 needs kept up to date. Rows are neurons."""

    def __init__(self, X: Floats, y: Integers, start: Prototypes) -> None:
        self.X, self.y = X, y
        self.weights, self.biases, self.classes = start.weights.copy(), start.biases.copy(), start.classes
        self.origins: Integers = np.arange(len(start.classes))  # each prototype's place in `start`
        self.drives: Floats = self.weights @ X.T
        self.room = np.empty_like(self.drives)
        self._refresh()

    @property
    def prototypes(self) -> Prototypes:
        return Prototypes(self.weights, self.biases, self.classes)

    @property
    def proximities(self) -> Floats:
        return self.drives - self.biases[:, None]

    def move_one(self, neuron: int, sample: int, delta: float, nu: float, overlaps: Floats) -> None:
        """Eq. 6. `overlaps` are the inner products of the sample with all samples."""
        single_step.apply_step(neuron, delta * self.X[sample], self.weights)
        single_step.apply_step(neuron, delta * overlaps, self.drives)
        self.biases += nu / len(self.biases)
        self.biases[neuron] -= nu
        self._refresh()

    def move_all(self, weight_change: Floats, bias_change: Floats) -> None:
        self.weights += weight_change
        self.biases += bias_change
        self.drives = self.weights @ self.X.T
        self._refresh()

    def edit(self) -> bool:
        """Delete redundant prototypes one at a time, and say whether there were any."""
        before = len(self.classes)
        while (h := single_step.redundant_prototype(self.room, self.classes, self.y, self.weights)) >= 0:
            self._delete(h)
        return len(self.classes) < before

    def _delete(self, h: int) -> None:
        self.classes, self.origins = np.delete(self.classes, h), np.delete(self.origins, h)
        self.weights, self.biases, self.drives = (
            _without(rows, h) for rows in (self.weights, self.biases, self.drives)
        )
        self.room = self.room[:-1]
        self._refresh()

    def _refresh(self) -> None:
        single_step.fill_room(self.drives, self.biases, self.classes, self.y, self.room)


class TaughtState(FeasibleState):
    """The same, with the weights in a substrate: each move is a Hebbian step there, then a replay of all samples."""

    def __init__(self, X: Floats, y: Integers, start: Imprint, substrate: Substrate) -> None:
        self.substrate, self.alpha = substrate, start.alpha.copy()
        substrate.reset(len(start.classes))
        substrate.teach(sp.csr_array(-start.alpha.T), -start.biases)
        super().__init__(X, y, Prototypes(substrate.weights, substrate.biases, start.classes))
        self._replay()

    def move_one(self, neuron: int, sample: int, delta: float, nu: float, overlaps: Floats) -> None:
        shares = (np.arange(len(self.classes)) == neuron) - 1 / len(self.classes)
        self._teach(np.outer(delta * shares, np.arange(len(self.y)) == sample), nu * shares)
        self._replay()

    def edit(self) -> bool:
        """Deleted neurons stay in the substrate, unheard. The others are centred again by teaching."""
        if deleted := super().edit():
            live = np.ones(len(self.classes))
            self._teach(np.outer(live, self.alpha.mean(axis=0)), live * self.substrate.biases[self.origins].mean())
            self._replay()
        return deleted

    def _delete(self, h: int) -> None:
        self.alpha = np.delete(self.alpha, h, axis=0)
        super()._delete(h)

    def _teach(self, delta: Floats, nu: Floats) -> None:
        self.alpha -= delta
        placed = sp.eye_array(len(self.substrate.biases), format="csr")[self.origins]
        self.substrate.teach(sp.csr_array(delta.T) @ placed, nu @ placed)

    def _replay(self) -> None:
        proximities = np.vstack(list(self.substrate.proximities()))
        self.weights, self.biases = self.substrate.weights[self.origins], self.substrate.biases[self.origins]
        self.drives = proximities.T[self.origins] + self.biases[:, None]
        self._refresh()


def _without(rows: Floats, index: int) -> Floats:
    """The other rows, centred again."""
    others = np.delete(rows, index, axis=0)
    others -= others.mean(axis=0)
    return others
