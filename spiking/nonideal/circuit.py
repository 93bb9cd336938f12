"""The Brian2 circuit of a non-ideal network.

Each trial has its own copy of the neurons, and all run side by side. No late spike, leftover potential or variable of
the user's can then reach another trial. Within a step, the order is that of the ideal circuit.
"""

from __future__ import annotations

from math import expm1
from typing import Any

import numpy as np
from brian2 import Equations, NetworkOperation, NeuronGroup

from classifier.arrays import Integers
from spiking.brian.equations import parsed
from spiking.brian.runtime import one_thread_at_a_time
from spiking.brian.wiring import run_in_order, shunt_lag
from spiking.codes import RankOrderCode
from spiking.draws import generators
from spiking.network.spec import Layer
from spiking.network.spikes import InputSpikes
from spiking.winner_take_all import DecidingWiring, Inhibition

# With this factor, Euler's step is the exact solution for a current that is constant within the step.
_LEAKY_MEMBRANE = "dv/dt = step_loss / (leak * dt) * (drive - leak * v) : 1"
_PROXIMITY = """
drive = (1 - silenced) * (window_current + int(clock_step >= opens) * fluctuation + racing * ramp) : Hz
window_current = integrating * current + (1 - racing) * holding_current : Hz
clock_step : integer (shared)
integrating : 1 (shared)
racing : 1 (shared)
current : Hz
fluctuation : Hz
sensitivity : 1
v_before : 1
crossing : second  # when the spike crossed the threshold, from the opening of the window
spent : 1
silenced : 1
holding_current : Hz (constant)
ramp : Hz (constant)
bias : 1 (constant)
deadline : integer (constant)
prototype : integer (constant)
class_index : integer (constant)
"""
_GATES = """
clock_step = t_in_timesteps
racing = int(t_in_timesteps >= closes)
integrating = int(t_in_timesteps >= opens and t_in_timesteps < closes)
sensitivity *= int(t_in_timesteps < closes)
"""
_FIRES = "spent == 0 and clock_step >= fires_from and clock_step < deadline and (v > level or v_before > level)"
# A neuron that starts the step above the threshold crossed it earlier, at the usual slope.
_CROSSING = """
overshoot = clip(v_before - level, 0, inf)
part = clip((level - v_before) / (abs(v - v_before) + tiny), 0, 1)
crossing = (clock_step - opens) * dt - overshoot / slope + {time_to_rise}
spent = 1
"""
# Brian2's NumPy target has no log1p, and below this leak a straight line is the more exact.
_FAINT_LEAK = 1e-8
_INHIBITION = Inhibition(
    fires_if="winning_index < nobody and (t_in_timesteps + 1 - opens) * dt > earliest_crossing + inhibition_wait "
    "and (t_in_timesteps + 1 - opens) % inhibition_period == 0",
    silence="v_post = 0; silenced_post = 1; spent_post = 1",
)
_UNANIMOUS_INHIBITION = _INHIBITION._replace(
    releases_if=f"{_INHIBITION.releases_if} and least_class_pre == -least_negated_class_pre",
    minima=(("least_class", "class_index_pre"), ("least_negated_class", "-class_index_pre")),
)
_MEMBRANE_STREAM = 1
STEPS_DRAWN_AT_ONCE = 32


class NonIdealCircuit(DecidingWiring):
    """With N prototypes, neuron kN + h of the proximity and output layers stands for prototype h in trial k."""

    @one_thread_at_a_time()
    def __init__(self, layer: Layer, spikes: InputSpikes, deadlines: Integers, target: Any) -> None:
        conditions, trials = layer.conditions, len(spikes.seeds)
        super().__init__(conditions.code, target, conditions.substeps)
        dt, closes = self.clock.dt, layer.lead + conditions.window_steps
        self._constants |= {
            "opens": layer.lead,
            "closes": closes,
            "fires_from": layer.lead if conditions.lif else closes,
            "theta": layer.threshold,
            "level": layer.firing_level,
            "slope": layer.slope / dt,
            "leak": conditions.leak / dt,
            "step_loss": -expm1(-conditions.leak),
            "inhibition_wait": layer.wait * dt,
            "inhibition_period": layer.inhibition_period,
            "tiny": 1e-300,
        }
        if isinstance(conditions.code, RankOrderCode):
            self._constants["desensitisation"] = conditions.code.mod_ ** (1 / conditions.populations)
        self.proximity = self._proximity_layer(layer, deadlines)
        self._wire_inputs(layer, spikes)
        if conditions.noise.membrane_noise:
            self._add_membrane_noise(layer, spikes)
        self.output = self._add_winner_take_all(
            self.proximity,
            np.repeat(np.arange(trials), len(layer.biases)),
            np.full(trials, layer.resolution),
            _UNANIMOUS_INHIBITION if layer.wait else _INHIBITION,
        )

    def _proximity_layer(self, layer: Layer, deadlines: Integers) -> NeuronGroup:
        membrane, method = Equations(_LEAKY_MEMBRANE), "euler"
        if layer.conditions.equations is not None:
            membrane = parsed(layer.conditions.equations)
            method = "heun" if membrane.is_stochastic else "rk4"
            circuit_names = Equations(_PROXIMITY).names | {*self._constants, "overshoot", "part"}
            if taken := sorted(membrane.names & circuit_names):
                raise ValueError(f"equations must not define {', '.join(taken)}, which the circuit itself uses.")
        count, dt = len(layer.biases), self.clock.dt
        model = membrane + Equations(_PROXIMITY)
        curved = layer.conditions.leak > _FAINT_LEAK
        reset = _CROSSING.format(time_to_rise="-log(1 - part * step_loss) / leak" if curved else "part * dt")
        group = self._neurons("proximity", len(deadlines) * count, model, method=method, threshold=_FIRES, reset=reset)
        each_trial = {
            "v": layer.start,
            "bias": layer.biases,
            "holding_current": layer.start * layer.conditions.leak / dt,
            "current": layer.bias_current / dt,
            "ramp": layer.ramp / dt,
            "prototype": np.arange(count),
            "class_index": layer.race.prototypes.classes,
        }
        for name, values in each_trial.items():
            setattr(group, name, values[np.arange(len(group)) % count])
        group.sensitivity = 1
        group.deadline = np.outer(layer.lead + deadlines, layer.alive).ravel()
        options = {"clock": self.clock, "codeobj_class": self._target}
        group.run_regularly(_GATES, when="start", name="gates", **options)
        group.run_regularly("v_before = v", when="groups", order=-1, name="remember_v", **options)
        return group

    def _wire_inputs(self, layer: Layer, spikes: InputSpikes) -> None:
        """Only the inputs that fire in a trial are wired in its copy."""
        count, size = len(layer.biases), len(spikes.seeds) * spikes.width
        units = spikes.trials * spikes.width + spikes.neurons
        # A Brian2 neuron fires once a step at most, so a Poisson neuron's further spikes in that step go to spares.
        keys = units * layer.conditions.window_steps + spikes.steps
        units = units + size * (np.arange(len(keys)) - np.searchsorted(keys, keys))
        in_time = np.argsort(spikes.steps, kind="stable")
        inputs = self._input_layer(
            max(size, int(units.max(initial=0)) + 1), units[in_time], spikes.steps[in_time] * self.clock.dt
        )
        wired = np.union1d(units, [0])  # Brian2 needs one synapse
        trials, columns = np.divmod(wired % size, spikes.width)
        targets = (trials[:, None] * count + np.arange(count)).ravel()
        synapses = self._synapses(
            "weights", inputs, self.proximity, np.repeat(wired, count), targets, self._input_pathways, "w : 1"
        )
        synapses.w = layer.weights.T[columns].ravel()
        delays = 0 if layer.delays is None else layer.lead + layer.delays.T[columns].ravel()
        for name in self._input_pathways:
            lag = shunt_lag(layer.conditions.substeps) if name == "shunt" else 0
            getattr(synapses, name).delay = (delays + lag) * self.clock.dt
        run_in_order("before_groups", inputs, *(getattr(synapses, name) for name in self._input_pathways))

    def _add_membrane_noise(self, layer: Layer, spikes: InputSpikes) -> None:
        """Brian2's own `xi` would draw from the user's global generator, and differ between targets and batches."""
        conditions, rngs = layer.conditions, list(generators(spikes.seeds, _MEMBRANE_STREAM))
        size = conditions.noise.membrane_noise * layer.race.threshold / conditions.window_steps**0.5 / self.clock.dt_
        fluctuation = self.proximity.variables["fluctuation"].get_value()
        timestep = self.clock.variables["timestep"].get_value()
        block = np.empty((STEPS_DRAWN_AT_ONCE, len(fluctuation)))

        def fluctuate() -> None:
            place = int(timestep[0]) % len(block)
            if place == 0:
                block[:] = np.hstack([rng.standard_normal((len(block), len(layer.biases))) for rng in rngs])
            fluctuation[:] = size * block[place]

        self.network.add(NetworkOperation(fluctuate, clock=self.clock, when="start", name="membrane_noise"))
