"""The test trials of a sweep's networks, in as few simulations as they allow."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from classifier.prototypes import Prototypes
from spiking import Simulation, SpikingClassifier
from spiking.network.engine import run_races
from spiking.race import Race
from spiking.spike_bins import SILENT, Bins

# A network's trials by read-out, or why it has none.
Trials = dict[str, Simulation] | str


class Audience(NamedTuple):
    """Networks that differ only in their weights, and the input spikes that they all hear."""

    networks: list[SpikingClassifier]
    bins: Bins
    readouts: list[list[str]]  # for each network, its own first


def run_trials(audiences: Sequence[Audience]) -> list[list[Trials]]:
    """The trials of each audience's networks. Several audiences differ only in the τ of their latency code."""
    networks = [network for audience in audiences for network in audience.networks]
    if not networks or not networks[0].is_ideal:
        return [
            [_alone(n, a.bins, readouts) for n, readouts in zip(a.networks, a.readouts, strict=True)] for a in audiences
        ]
    readouts = list(dict.fromkeys(name for audience in audiences for names in audience.readouts for name in names))
    heard = [audience for audience in audiences if audience.networks]
    finest = max((network.code_ for network in networks), key=lambda code: code.sigma_)
    races, bins = [network.race_ for network in networks], heard[0].bins
    try:
        if len(heard) > 1:
            races, bins = _side_by_side(heard, finest.sigma_)
        outcomes = iter(run_races(networks[0].engine, finest, races, bins, readouts))
    except (ValueError, MemoryError) as error:
        return [[str(error)] * len(audience.networks) for audience in audiences]
    return [
        [
            {r: Simulation(n.code_, n.race_, r, n.learner_.prototype_labels_, audience.bins, outcome) for r in readouts}
            for n, outcome in zip(audience.networks, outcomes, strict=False)
        ]
        for audience in audiences
    ]


def _side_by_side(audiences: Sequence[Audience], steps: int) -> tuple[list[Race], Bins]:
    """Latency networks of several σ as one circuit that integrates for `steps`, each with input neurons of its own.

    A bin is a clock step for all of them. A shorter window opens later, so that all close together, and its
    currents are stronger by as much as it is shorter. Each network then has the potentials that it has alone.
    """
    width, races, inputs = audiences[0].bins.shape[1], [], []
    for position, (networks, bins, _) in enumerate(audiences):
        sigma = networks[0].code_.sigma_
        inputs.append(np.where(bins == SILENT, SILENT, bins + steps - sigma))
        margins = ((0, 0), (position * width, (len(audiences) - 1 - position) * width))
        for network in networks:
            own = network.race_.prototypes
            weights = np.pad(own.weights * (steps / sigma), margins)
            races.append(replace(network.race_, prototypes=Prototypes(weights, own.biases, own.classes)))
    return races, np.hstack(inputs)


def _alone(network: SpikingClassifier, bins: Bins, readouts: Sequence[str]) -> Trials:
    simulated: dict[str, Simulation] = {}
    try:
        for readout in readouts:
            simulated[readout] = copy(network).set_params(readout=readout).simulate_spikes(bins, potentials=False)
    except (ValueError, MemoryError) as error:
        # Some networks have no read-out limited to τ, and then only those columns stay empty.
        return simulated or str(error)
    return simulated
