"""The winner-take-all: an inhibitory neuron keeps the earliest crossing, silences the race and releases an output."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from brian2 import NeuronGroup, ms

from classifier.arrays import Floats, Integers
from spiking.brian.wiring import Wiring, run_in_order

_INHIBITION = """
earliest_crossing : second
winning_index : 1
resolution : second (constant)
"""
_OUTPUT = """
released : integer
prototype : integer (constant)
"""
_NEVER, _NOBODY = 1e300 * ms, 1e9


def _least_among_the_earliest(name: str, value: str) -> str:
    too_late = "nobody * int(crossing_pre > earliest_crossing_post + resolution_post)"
    return f"{name}_post = clip({value} + {too_late}, -nobody, {name}_post)"


class Inhibition(NamedTuple):
    """The parts of the winner-take-all that differ between circuits, as Brian2 code."""

    fires_if: str = "winning_index < nobody"
    silence: str = "v_post = 0; ramp_post = 0 * Hz"
    releases_if: str = "winning_index_pre == prototype_post"
    # Further variables of the inhibitory neuron, each the least of an expression over the tied spikes.
    minima: tuple[tuple[str, str], ...] = ()


class DecidingWiring(Wiring):
    """A network whose proximity neurons have a `crossing` time and a `prototype` index."""

    def _add_winner_take_all(
        self, proximity: NeuronGroup, inhibitors: Integers, resolutions: Floats, parts: Inhibition
    ) -> NeuronGroup:
        """Output neuron o answers for proximity neuron o mod P, through the inhibitory neuron `inhibitors[o]`.

        Each of those has a resolution in clock steps. Only the first P outputs' inhibitors silence the race.
        """
        self._constants |= {"never": _NEVER, "nobody": _NOBODY}
        count, minima = len(proximity), {"winning_index": "prototype_pre"} | dict(parts.minima)
        inhibition = self._neurons(
            "inhibition",
            len(resolutions),
            _INHIBITION + "\n".join(f"{name} : 1" for name, _ in parts.minima),
            threshold=parts.fires_if,
            reset="earliest_crossing = never; winning_index = nobody",
        )
        inhibition.earliest_crossing = _NEVER
        inhibition.resolution = np.minimum(resolutions, 1e100) * self.clock.dt
        outputs = np.arange(len(inhibitors))
        rivals = outputs % count
        output = self._neurons("output", len(outputs), _OUTPUT, threshold="released > 0", reset="released = 0")
        output.prototype = proximity.prototype[:][rivals]

        pathways = {"keep_earliest": "earliest_crossing_post = clip(crossing_pre, -never, earliest_crossing_post)"}
        for name, value in minima.items():
            setattr(inhibition, name, _NOBODY)
            pathways[f"keep_{name}"] = _least_among_the_earliest(name, value)
        race = self._synapses("race", proximity, inhibition, rivals, inhibitors, pathways)
        silence = self._synapses("silence", inhibition, proximity, inhibitors[:count], rivals[:count], parts.silence)
        release = self._synapses(
            "release", inhibition, output, inhibitors, outputs, f"released_post += int({parts.releases_if})"
        )
        run_in_order(
            "synapses", proximity.resetter["spike"], *(getattr(race, pathway) for pathway in pathways),
            inhibition.thresholder["spike"], silence.pre, release.pre, output.thresholder["spike"],
        )  # fmt: skip
        return output
