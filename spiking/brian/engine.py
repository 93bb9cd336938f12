"""Many samples through one Brian2 run, and their spikes read back from its monitors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from brian2 import SpikeMonitor, StateMonitor

from classifier.arrays import Integers
from spiking.brian.circuit import Circuit, steps_in_trial
from spiking.brian.runtime import run_to_the_end, runtime_device
from spiking.codes import SpikeCode
from spiking.race import Race, RaceOutcome
from spiking.spike_bins import Bins

# The overhead of one clock step equals that of wiring about this many synapses.
_SYNAPSES_PER_STEP = 3000
_MOST_SYNAPSES = 4_000_000


def run_brian(
    code: SpikeCode,
    races: Sequence[Race],
    bins: Bins,
    readouts: Sequence[str],
    potentials: bool,
    target: Any,
) -> list[RaceOutcome]:
    """What each layer of `races` does when the inputs fire in `bins`."""
    samples = bins.shape[0]
    copies = _copies(samples, steps_in_trial(code, races), sum(race.prototypes.weights.size for race in races))
    with runtime_device():
        circuit = Circuit(code, races, bins, readouts, copies, target)
        racers = SpikeMonitor(circuit.proximity, "crossing", when="end", name="proximity_spikes", codeobj_class=target)
        outputs = SpikeMonitor(circuit.output, when="end", name="output_spikes", codeobj_class=target)
        circuit.network.add(racers, outputs)
        if potentials:
            trace = StateMonitor(circuit.proximity, "v", record=True, name="potentials", codeobj_class=target)
            circuit.network.add(trace)
        rounds = -(-samples // copies)
        run_to_the_end(circuit.network, circuit.clock, rounds * circuit.trial_steps)

        def read(monitor: SpikeMonitor) -> tuple[Integers, Integers, Integers, Integers]:
            """Each spike's sample, step within the trial, proximity neuron and read-out."""
            steps = np.rint(monitor.t_[:] / circuit.clock.dt_).astype(np.intp)
            readout, neuron = np.divmod(monitor.i[:], len(circuit.copy_of))
            turn, step = np.divmod(steps, circuit.trial_steps)
            return turn * copies + circuit.copy_of[neuron], step, neuron, readout

        sample, step, neuron, _ = read(racers)
        crossings = racers.crossing_[:] / circuit.clock.dt_
        decided, _, winner, readout = read(outputs)
        outcomes = []
        for layer, race in enumerate(races):
            mine = _in_sample_order(sample, samples, circuit.layer_of[neuron] == layer)
            firing_steps = np.empty(samples, dtype=np.intp)
            firing_steps[sample[mine]] = step[mine] - code.sigma_
            winners = {}
            for index, name in enumerate(readouts):
                spikes = _in_sample_order(decided, samples, (circuit.layer_of[winner] == layer) & (readout == index))
                if not np.array_equal(decided[spikes], np.arange(samples)):
                    raise RuntimeError("A trial did not end in exactly one output spike.")
                winners[name] = circuit.prototype_of[winner[spikes]]
            recorded = None
            if potentials:
                by_copy = trace.v[circuit.layer_of == layer].reshape(copies, -1, rounds, circuit.trial_steps)
                by_sample = by_copy.transpose(2, 0, 3, 1).reshape(rounds * copies, circuit.trial_steps, -1)
                recorded = by_sample[:samples, : code.sigma_ + race.most_steps]
            outcomes.append(
                RaceOutcome(
                    sample[mine],
                    circuit.prototype_of[neuron[mine]],
                    crossings[mine],
                    firing_steps,
                    winners,
                    recorded,
                )
            )
    return outcomes


def _copies(samples: int, trial_steps: int, synapses: int) -> int:
    """The number that balances the time for stepping against the time for wiring."""
    balanced = np.sqrt(samples * trial_steps * _SYNAPSES_PER_STEP / synapses)
    rounds = -(-samples // max(1, int(min(balanced, _MOST_SYNAPSES / synapses))))
    return -(-samples // rounds)


def _in_sample_order(sample: Integers, samples: int, wanted: np.ndarray) -> Integers:
    """The wanted spikes, without those of copies that had no sample in the last round."""
    chosen = np.flatnonzero(wanted & (sample < samples))
    return chosen[np.argsort(sample[chosen], kind="stable")]
