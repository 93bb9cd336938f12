"""Every layer's spikes for some images, from the closed form or from Brian2."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from brian2 import SpikeMonitor, StateMonitor

from classifier.arrays import Integers
from classifier.validation import check_memory
from spiking.brian.circuit import steps_in_trial
from spiking.brian.runtime import code_object_class, run_to_the_end, runtime_device
from spiking.network.engine import check_events, check_potentials, run_races
from spiking.race import RaceOutcome
from spiking.spike_bins import SILENT
from spiking.vision.circuit import VisionCircuit, fan_outs
from spiking.vision.layers import Stack, bins_of, image_batches
from spiking.vision.pixels import Images

if TYPE_CHECKING:
    from spiking.model import SpikingClassifier

# For each layer, trials × neurons: the bin within the layer's own window, or −1.
Wave = dict[str, Integers]
_NUMBERS_A_SYNAPSE = 8


def closed_form_wave(stack: Stack, images: Images) -> Wave:
    sigma, wave = stack.precision.sigma, _silent_wave(stack, len(images))
    for rows in image_batches(stack, images):
        for name, levels in stack.wave(images[rows]).items():
            wave[name][rows] = bins_of(levels, sigma)
            if name == "retina" and "retina_inhibition" in wave:
                wave["retina_inhibition"][rows] = bins_of(stack.retina.quota_levels(levels), sigma)
            elif f"{name}_inhibition" in wave:
                wave[f"{name}_inhibition"][rows] = bins_of(levels.max(axis=3), sigma)
    return wave


def run_analytic(model: SpikingClassifier, stack: Stack, images: Images, potentials: bool) -> tuple[Wave, RaceOutcome]:
    wave = closed_form_wave(stack, images)
    bins = wave["input"].astype(np.int32)
    return wave, run_races("analytic", model.code_, [model.race_], bins, [model.readout], potentials)[0]


def run_brian(model: SpikingClassifier, stack: Stack, images: Images, potentials: bool) -> tuple[Wave, RaceOutcome]:
    sigma, race, wave = stack.precision.sigma, model.race_, _silent_wave(stack, len(images))
    steps = len(images) * (stack.lead_steps + steps_in_trial(model.code_, [race]))
    updates = check_events(steps * sum(map(prod, stack.shapes.values())))
    check_potentials(potentials * steps * len(race.prototypes.biases))
    with runtime_device():
        target = code_object_class(updates)
        circuit = built_circuit(model, stack, images, target)
        groups = circuit.layers | {"proximity": circuit.proximity, "output": circuit.output}
        monitors = {
            name: SpikeMonitor(
                group, ["crossing"] * (name == "proximity"), when="end", name=f"{name}_spikes", codeobj_class=target
            )
            for name, group in groups.items()
        }
        trace = StateMonitor(circuit.proximity, "v", record=potentials, name="potentials", codeobj_class=target)
        circuit.network.add(*monitors.values(), trace)
        run_to_the_end(circuit.network, circuit.clock, steps)

        def read(name: str) -> tuple[Integers, Integers, Integers]:
            """Each spike's trial, step within the trial and neuron."""
            clock_steps = np.rint(monitors[name].t_[:] / circuit.clock.dt_).astype(np.intp)
            return *np.divmod(clock_steps, circuit.trial_steps), monitors[name].i[:].astype(np.intp)

        for name, bins in wave.items():
            trial, step, neuron = read(name)
            bins[trial, neuron] = step - stack.window_of(name) * sigma
            if np.count_nonzero(bins != SILENT) != len(trial):
                raise RuntimeError(f"A neuron of {name} fired twice in a trial.")
        (trial, step, neuron), (decided, _, winners) = read("proximity"), read("output")
        if not np.array_equal(decided, np.arange(len(images))):
            raise RuntimeError("A trial did not end in exactly one output spike.")
        firing_steps = step[np.searchsorted(trial, decided)] - stack.lead_steps - sigma
        crossings = monitors["proximity"].crossing_[:] / circuit.clock.dt_
        recorded = None
        if potentials:
            recorded = trace.v[:].T.reshape(len(images), circuit.trial_steps, -1)[:, stack.lead_steps :]
    return wave, RaceOutcome(trial, neuron, crossings, firing_steps, {model.readout: winners}, recorded)


def built_circuit(model: SpikingClassifier, stack: Stack, images: Images, target: Any) -> VisionCircuit:
    synapses = sum(int(counts.sum()) for counts in fan_outs(stack, len(model.race_.prototypes.biases)).values())
    check_memory(
        _NUMBERS_A_SYNAPSE * synapses, f"A Brian2 network of {synapses:,} synapses (engine='analytic' has none)"
    )
    return VisionCircuit(stack, images, model.code_, model.race_, model.readout, target)


def _silent_wave(stack: Stack, trials: int) -> Wave:
    sizes, kind = {name: len(counts) for name, counts in fan_outs(stack, 0).items()}, _bin_type(stack.precision.sigma)
    check_memory(
        trials * sum(sizes.values()) * kind.itemsize / 8, f"Keeping every layer's spikes for {trials:,} images"
    )
    in_order = sorted(sizes, key=lambda name: (stack.window_of(name), name))
    return {name: np.full((trials, sizes[name]), SILENT, dtype=kind) for name in in_order}


def _bin_type(sigma: int) -> np.dtype[Any]:
    return np.min_scalar_type(-sigma)
