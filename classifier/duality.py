"""The two bounds on the optimum whose gap certifies the Hebbian rule's result."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from classifier.compilation import compiled
from classifier.inputs import Inputs
from classifier.margins import Floats, Integers, objective


def best_rescaling(criterion: float, margins: Floats, free: NDArray[np.bool_], prices: Floats) -> tuple[float, float]:
    """The upper bound, and the factor on the weights that gives it.

    `free` marks the margins that should be at least 1 at the optimum. Lifting them there is what makes
    a hard margin feasible, and it spares a large C the price of rounding errors.
    """
    least = float(margins.min(where=free, initial=np.inf))
    candidates = [(objective(criterion, margins, prices) if np.isfinite(prices[0]) or least >= 1 else np.inf, 1.0)]
    if 1e-100 < least < np.inf:
        candidates.append((objective(criterion / least**2, margins / least, prices), 1 / least))
    return min(candidates)


def dual_objective(
    inputs: Inputs, own: Integers, traces: Any, prices: Floats, wired: NDArray[np.bool_] | None
) -> float:
    """The lower bound Σₖα(own)ₖ − ½Σₕ‖Σₖαₕₖxₖ‖², after cutting the traces back until Σₖαₕₖ = 0."""
    entries = traces.tocoo()
    is_push = entries.col != own[entries.row]
    samples, rivals, pushes = entries.row[is_push], entries.col[is_push], -entries.data[is_push]
    owns, neurons = own[samples], traces.shape[1]
    pushes = pushes * np.minimum(1.0, prices[samples] / np.bincount(samples, pushes)[samples])
    flow = np.bincount(owns * neurons + rivals, pushes, neurons**2).astype(np.float64).reshape(neurons, neurons)
    pushes *= _circulation(flow)[owns, rivals] / flow[owns, rivals]
    balanced = sp.coo_array((np.append(pushes, -pushes), (np.tile(samples, 2), np.append(owns, rivals))), traces.shape)
    return float(pushes.sum() - inputs.criterion(inputs.summed(balanced, wired), balanced) / 2)


@compiled()
def _circulation(flow: Floats) -> Floats:
    """`flow` less the paths from neurons that give more than they get to those that get more."""
    flow = flow.copy()
    neurons = len(flow)
    surplus = np.zeros(neurons)
    for giver in range(neurons):
        for taker in range(neurons):
            surplus[giver] += flow[giver, taker]
            surplus[taker] -= flow[giver, taker]
    # Most pairs of prototypes have no flow, and the search must not visit them.
    givers, takers = np.nonzero(flow)
    edges = np.searchsorted(givers, np.arange(neurons + 1))
    queue, parent = np.empty(neurons, np.int64), np.empty(neurons, np.int64)
    for source in range(neurons):
        while surplus[source] > 0:
            parent[:] = -1
            queue[0], parent[source], head, tail = source, source, 0, 1
            while head < tail and surplus[queue[head]] >= 0:
                for taker in takers[edges[queue[head]] : edges[queue[head] + 1]]:
                    if parent[taker] < 0 and flow[queue[head], taker] > 0:
                        parent[taker], queue[tail] = queue[head], taker
                        tail += 1
                head += 1
            if head == tail:
                break  # what is left of the surplus is rounding
            sink = queue[head]
            amount, node = min(surplus[source], -surplus[sink]), sink
            while node != source:
                amount, node = min(amount, flow[parent[node], node]), parent[node]
            node = sink
            while node != source:
                flow[parent[node], node] -= amount
                node = parent[node]
            surplus[source] -= amount
            surplus[sink] += amount
    return flow
