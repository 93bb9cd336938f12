"""A fitted latency network as one would write it by hand, in Brian2 and in snnTorch. Each returns the winners."""

from __future__ import annotations

import gc
from typing import Any

import brian2 as b2
import numpy as np

from classifier.arrays import Floats, Integers
from spiking import SpikingClassifier

_NEURONS = """
dv/dt = current + int(t_in_timesteps % trial >= sigma) * ramp : 1
current : Hz
ramp : Hz
bias : 1 (constant)
"""


class Script:
    """Inputs, proximity neurons and lateral inhibition, for values from 0 to 1.

    It is spared our winner-take-all's other two layers: the winner is the spike with the highest potential.
    """

    def __init__(self, model: SpikingClassifier, target: Any) -> None:
        race, self.sigma = model.race_, model.code_.sigma_
        self.trial = self.sigma + race.most_steps
        weights, biases = race.prototypes.weights, race.prototypes.biases
        constants = {"sigma": self.sigma, "trial": self.trial, "level": race.firing_level, "slope": race.slope / b2.ms}
        common = {"clock": b2.Clock(b2.ms, name="script_clock"), "codeobj_class": target}
        self.inputs = b2.SpikeGeneratorGroup(weights.shape[1], [], [] * b2.ms, name="pixels", **common)
        neurons = b2.NeuronGroup(
            len(biases), _NEURONS, method="euler", threshold="t_in_timesteps % trial >= sigma and v > level", reset="",
            events={"end": "t_in_timesteps % trial == trial - 1"}, namespace=constants, name="neurons", **common,
        )  # fmt: skip
        neurons.run_on_event("end", "v = -bias; current = 0 * Hz; ramp = slope")
        neurons.bias, neurons.v, neurons.ramp = biases, -biases, constants["slope"]
        learnt = b2.Synapses(self.inputs, neurons, "w : Hz", on_pre="current_post += w", name="learnt", **common)
        sources, targets = np.nonzero(weights.T)
        learnt.connect(i=sources, j=targets)
        learnt.w = weights[targets, sources] / (self.sigma * b2.ms)
        learnt.pre.when, self.inputs.when, self.inputs.order = "before_groups", "before_groups", -2
        silence = "v_post = 0; current_post = 0 * Hz; ramp_post = 0 * Hz"
        lateral = b2.Synapses(neurons, neurons, on_pre=silence, name="lateral", **common)
        lateral.connect()
        neurons.run_regularly("current = current * int(t_in_timesteps % trial < sigma)", name="window")
        self.spikes = b2.SpikeMonitor(neurons, "v", name="spikes", codeobj_class=target)
        self.network = b2.Network(self.inputs, neurons, learnt, lateral, self.spikes, name="script")

    def run(self, X: Floats) -> None:
        samples, inputs = np.nonzero(X * self.sigma >= 0.5)
        steps = samples * self.trial + self.sigma - (X[samples, inputs] * self.sigma + 0.5).astype(int)
        self.inputs.set_spikes(inputs, steps * b2.ms)
        self.network.run(len(X) * self.trial * b2.ms, namespace={})

    def winners(self) -> Integers:
        trials = np.rint(self.spikes.t_[:] * 1000).astype(int) // self.trial
        order = np.lexsort((-self.spikes.v[:], trials))
        return self.spikes.i[:][order[np.unique(trials[order], return_index=True)[1]]]


def restore_and_run(model: SpikingClassifier, X: Floats) -> Integers:
    script, winners = Script(model, None), []
    script.network.store()
    for sample in X:
        script.network.restore()
        script.run(sample[None])
        winners.append(script.winners()[0])
    return np.array(winners)


def one_run(model: SpikingClassifier, X: Floats) -> Integers:
    script = Script(model, b2.CythonCodeObject)
    script.run(X)
    return script.winners()


def standalone(model: SpikingClassifier, X: Floats, folder: str) -> Integers:
    """After the first call with a folder, nothing is compiled again."""
    gc.collect()  # or the last script's names are taken, and the code differs
    b2.set_device("cpp_standalone", directory=folder, with_output=False)
    try:
        script = Script(model, None)
        script.run(X)
        return script.winners()
    finally:
        b2.device.reinit()
        b2.set_device("runtime")


def snntorch_steps(model: SpikingClassifier, X: Floats) -> Integers:
    """Only the window is stepped, in single precision; an arg-max stands in for the race."""
    import snntorch
    import torch

    prototypes, sigma = model.race_.prototypes, model.code_.sigma_
    weights, biases = (torch.tensor(part).float() for part in (prototypes.weights.T / sigma, prototypes.biases))
    neurons, winners = snntorch.Synaptic(alpha=1.0, beta=1.0, threshold=1e30, reset_mechanism="none"), []
    with torch.inference_mode():
        for batch in torch.from_numpy(X).split(500):
            bins = sigma - (batch * sigma + 0.5).to(torch.int16)
            current = potential = torch.zeros(len(batch), len(biases))
            for step in range(sigma):
                _, current, potential = neurons((bins == step).float() @ weights, current, potential)
            winners.append((potential - biases).argmax(dim=1))
    return torch.cat(winners).numpy()
