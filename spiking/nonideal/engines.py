"""A non-ideal network on either engine, in chunks of bounded memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from brian2 import BrianObjectException, Network, SpikeMonitor, StateMonitor
from sklearn.utils import gen_batches

from classifier.arrays import Floats, Integers
from classifier.exceptions import TooLargeError
from classifier.validation import check_memory
from spiking.brian.equations import draws_random_numbers
from spiking.brian.runtime import code_object_class, run_to_the_end, runtime_device
from spiking.network.closed_form import compute
from spiking.network.conditions import Conditions
from spiking.network.engine import check_events, check_potentials, joined
from spiking.network.spec import Layer
from spiking.network.spikes import InputSpikes, fired
from spiking.nonideal.circuit import STEPS_DRAWN_AT_ONCE, NonIdealCircuit
from spiking.nonideal.simulation import NonIdealSimulation
from spiking.numpy_target import seeded_target
from spiking.race import RaceOutcome
from spiking.spike_bins import Bins
from spiking.undecided import NO_WINNER

MOST_STEPS_IN_A_TRIAL = 1_000_000
# Times the largest potential that the inputs could cause.
_RUNAWAY = 1e4
_SYNAPSES_PER_CHUNK = 4_000_000
_NUMBERS_A_SYNAPSE = 12


def check_engine(engine: str, conditions: Conditions) -> None:
    if engine == "analytic" and (names := conditions.without_closed_form):
        raise ValueError(f"The analytic engine has no closed form for {' or '.join(names)}. Use engine='brian2'.")


def simulate(engine: str, layer: Layer, labels: np.ndarray, bins: Bins, potentials: bool) -> NonIdealSimulation:
    """One trial for each row of `bins`."""
    conditions, neurons = layer.conditions, len(layer.biases)
    check_engine(engine, conditions)
    deadlines = _deadlines(layer, bins)
    steps = layer.steps_until(deadlines)
    updates = len(deadlines) * (layer.lead + steps) * neurons
    if potentials:
        check_potentials(updates)
    if engine == "brian2":
        check_events(updates)
    spikes = fired(conditions, bins)
    most_synapses = int(np.bincount(spikes.trials, minlength=1).max()) * neurons
    run: Callable[..., RaceOutcome] = compute
    if engine == "brian2":
        events = check_events(updates + len(spikes.trials) * neurons)
        check_memory(_NUMBERS_A_SYNAPSE * most_synapses, "Wiring one trial")
        with runtime_device():
            run = partial(_run_brian, target=code_object_class(events))
    per_trial = most_synapses + spikes.width + neurons * STEPS_DRAWN_AT_ONCE
    chunks = list(gen_batches(len(deadlines), max(1, _SYNAPSES_PER_CHUNK // per_trial)))
    outcome = joined([run(layer, spikes.of_trials(c), deadlines[c], steps * potentials) for c in chunks], chunks)
    in_bins = (outcome.crossings - conditions.window_steps) / conditions.substeps
    return NonIdealSimulation(
        conditions.code, layer.race, layer.readout, labels, bins, outcome._replace(crossings=in_bins), layer, spikes
    )


def network(layer: Layer, bins: Bins, target: Any) -> Network:
    """All the trials side by side, not yet run."""
    deadlines, spikes = _deadlines(layer, bins), fired(layer.conditions, bins)
    numbers = _NUMBERS_A_SYNAPSE * len(spikes.trials) * len(layer.biases) + len(deadlines) * spikes.width
    check_memory(numbers, f"Wiring {bins.shape[0]:,} trials")
    return NonIdealCircuit(layer, spikes, deadlines, target).network


def _deadlines(layer: Layer, bins: Bins) -> Integers:
    """`Layer.deadlines`, if they are within the limit."""
    deadlines = layer.deadlines(layer.conditions.code.carried(bins))
    if (steps := layer.lead + layer.steps_until(deadlines)) > MOST_STEPS_IN_A_TRIAL:
        raise TooLargeError(
            f"A trial would take {steps:,} clock steps of {layer.conditions.step_ms:.3g} ms; the limit is "
            f"{MOST_STEPS_IN_A_TRIAL:,}. Use a larger dt, or a shorter race_time, delay_spread or readout_precision."
        )
    return deadlines


def _check_no_runaway(layer: Layer, potentials: Floats, crossing_steps: Floats) -> None:
    """A neuron that ran away upwards has fired and been reset, but its crossing was dated far back."""
    prototypes = layer.race.prototypes
    reach = max(layer.threshold, float((np.abs(prototypes.weights).sum(axis=1) + np.abs(prototypes.biases)).max()))
    limit = _RUNAWAY * reach if layer.conditions.equations else np.inf
    if not (np.abs(np.append(potentials, layer.slope * np.minimum(crossing_steps, 0))) < limit).all():
        raise ValueError(
            "The potentials ran away, or are no longer finite. Check the equations, or set dt well below their "
            "shortest time constant."
        )


def _run_brian(layer: Layer, spikes: InputSpikes, deadlines: Integers, recorded_steps: int, target: Any) -> RaceOutcome:
    trials, count, equations = len(deadlines), len(layer.biases), layer.conditions.equations
    if equations and draws_random_numbers(equations):
        # Compiled code can draw only from the generator that the whole process shares.
        target = seeded_target(np.random.RandomState(spikes.seeds.view("<u4")))
    with runtime_device():
        circuit = NonIdealCircuit(layer, spikes, deadlines, target)
        options = {"when": "end", "codeobj_class": target}
        racers = SpikeMonitor(circuit.proximity, "crossing", name="proximity_spikes", **options)
        inhibition = SpikeMonitor(circuit.network["inhibition"], name="inhibition_spikes", **options)
        outputs = SpikeMonitor(circuit.output, name="output_spikes", **options)
        circuit.network.add(racers, inhibition, outputs)
        if recorded_steps:
            trace = StateMonitor(circuit.proximity, "v", record=True, name="potentials", codeobj_class=target)
            circuit.network.add(trace)
        inhibited = inhibition.variables["N"].get_value()
        try:
            steps = layer.lead + (recorded_steps or layer.steps_until(deadlines))
            run_to_the_end(circuit.network, circuit.clock, steps, lambda: inhibited[0] == trials and not recorded_steps)
        except BrianObjectException as error:
            if not equations:
                raise
            raise ValueError(f"Brian2 cannot run the equations: {error.__cause__}") from error
        _check_no_runaway(layer, circuit.proximity.v[:], racers.crossing_[:] / circuit.clock.dt_)

        last_steps, winners = np.full(trials, -1), np.full(trials, NO_WINNER)
        last_steps[inhibition.i[:]] = np.rint(inhibition.t_[:] / circuit.clock.dt_) - layer.lead
        winners[outputs.i[:] // count] = outputs.i[:] % count
        order = np.argsort(racers.i[:])
        racing_trials, neurons = np.divmod(racers.i[:][order], count)
        potentials = trace.v.reshape(trials, count, -1).transpose(0, 2, 1)[:, layer.lead :] if recorded_steps else None
        crossings = racers.crossing_[:][order] / circuit.clock.dt_
        return RaceOutcome(racing_trials, neurons, crossings, last_steps, {layer.readout: winners}, potentials)
