"""What the deciding and the learning circuit share: their clock, their inputs, and how an input spike acts."""

from __future__ import annotations

from typing import Any

import numpy as np
from brian2 import Clock, Network, NeuronGroup, Quantity, SpikeGeneratorGroup, Synapses, ms

from classifier.arrays import Integers
from classifier.exceptions import TooLargeError
from spiking.codes import PoissonRateCode, RankOrderCode, SpikeCode
from spiking.numpy_target import NumpyTarget
from spiking.spike_bins import Bins, spike_list

# An input spike switches on a current that would add its weight over a whole window.
_LATENCY_PATHWAYS = {"excite": "current_post += w * per_window"}
# The shunt comes second, so that spikes of one bin do not weaken each other.
_RANK_PATHWAYS = {"excite": "v_post += w * sensitivity_post", "shunt": "sensitivity_post *= desensitisation"}
_RATE_PATHWAYS = {"excite": "v_post += w * sensitivity_post * per_spike"}
MOST_IN_A_NETWORK = 2**31 - 1


def check_countable(count: int, what: str) -> None:
    """Brian2 numbers steps, neurons, synapses and spikes in 32 bits, and lets them wrap round without a word."""
    if count > MOST_IN_A_NETWORK:
        raise TooLargeError(
            f"One Brian2 network would have {count:,} {what}; the limit is {MOST_IN_A_NETWORK:,}. "
            "Use fewer samples at a time."
        )


def shunt_lag(substeps: int) -> int:
    """The shunt's delay in clock steps: τ/2, so that a jitter far below τ leaves a bin's spikes simultaneous."""
    return substeps // 2


class Wiring:
    """A Brian2 network under construction, with a clock step of τ / `substeps`.

    Every object is named, so that the generated code is the same from one network to the next, and none of them uses
    the user's default clock, precision or namespace.
    """

    def __init__(self, code: SpikeCode, target: Any, substeps: int = 1) -> None:
        self.clock = Clock(dt=code.tau_ms_ / substeps * ms, name="hebbspike_clock")
        self.network = Network(name="hebbspike")
        self._target = target
        self._constants: dict[str, Any] = {"per_window": 1 / (code.sigma_ * substeps * self.clock.dt)}
        self._input_pathways = _LATENCY_PATHWAYS
        if isinstance(code, RankOrderCode):
            self._input_pathways, self._constants["desensitisation"] = _RANK_PATHWAYS, code.mod_
        elif isinstance(code, PoissonRateCode):
            self._input_pathways, self._constants["per_spike"] = _RATE_PATHWAYS, 1 / code.gain_

    def _timetable(
        self, bins: Bins, trial_steps: int, copies: int = 1, first_step: int = 0
    ) -> tuple[Integers, Quantity]:
        """The input spikes in order of time. Sample s goes to copy s % copies in trial s // copies."""
        check_countable(first_step + -(-bins.shape[0] // copies) * trial_steps, "clock steps")
        samples, inputs, in_trial = spike_list(bins)
        steps = first_step + samples // copies * trial_steps + in_trial
        in_time = np.argsort(steps, kind="stable")
        return (samples % copies * bins.shape[1] + inputs)[in_time], steps[in_time] * self.clock.dt

    def _input_layer(self, count: int, neurons: Integers, times: Quantity) -> SpikeGeneratorGroup:
        check_countable(count, "input neurons")
        check_countable(len(neurons), "input spikes")
        layer = SpikeGeneratorGroup(
            count, neurons, times, sorted=True, clock=self.clock, name="input", codeobj_class=self._target
        )
        self.network.add(layer)
        return layer

    def _neurons(self, name: str, count: int, model: Any, **options: Any) -> NeuronGroup:
        check_countable(count, f"neurons in {name}")
        group = NeuronGroup(count, model, name=name, **options, **self._shared_options())
        self.network.add(group)
        return group

    def _synapses(
        self,
        name: str,
        source: Any,
        target: Any,
        sources: Integers,
        targets: Integers,
        on_pre: Any,
        model: str = "",
        **options: Any,
    ) -> Synapses:
        check_countable(len(sources), f"synapses in {name}")
        synapses = Synapses(source, target, model, on_pre=on_pre, name=name, **options, **self._shared_options())
        # Wiring happens once, and is not worth a compilation.
        synapses.codeobj_class = self._target and NumpyTarget
        synapses.connect(i=sources, j=targets, namespace={})
        synapses.codeobj_class = self._target
        self.network.add(synapses)
        return synapses

    def _shared_options(self) -> dict[str, Any]:
        return {"clock": self.clock, "namespace": self._constants, "codeobj_class": self._target, "dtype": np.float64}


def run_in_order(slot: str, *stages: Any) -> None:
    """Brian2 would otherwise run them in alphabetical order."""
    for order, stage in enumerate(stages):
        stage.when, stage.order = slot, order
