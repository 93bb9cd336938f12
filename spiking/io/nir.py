"""Simulated spikes for pandas and Neo, and the feed-forward network for NIR."""

from __future__ import annotations

from importlib import import_module
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from classifier.exceptions import TooLargeError
from spiking.codes import LatencyCode

if TYPE_CHECKING:
    from spiking.model import SpikingClassifier
    from spiking.simulation import Simulation

MOST_SPIKE_TRAINS = 5_000_000
# snnTorch and Norse do not import NIR's integrator, and snnTorch gives its IF neuron a leak. A time constant of this
# many windows makes a leaky neuron one that integrates.
_NO_LEAK = 1e12
# snnTorch takes a CubaLIF only if its resistance is its time constant over this, in seconds.
_SNNTORCH_STEP = 1e-4


def to_frame(simulation: Simulation) -> pd.DataFrame:
    """One row a spike: `trial`, `layer`, `neuron` and `time_ms`, in order of trial and time."""
    layers = {name: pd.DataFrame(spikes._asdict()).assign(layer=name) for name, spikes in simulation.spikes.items()}
    table = pd.concat(layers.values()).astype({"layer": pd.CategoricalDtype(list(layers))})
    return table.sort_values(["trial", "time_ms", "layer", "neuron"], ignore_index=True)[
        ["trial", "layer", "neuron", "time_ms"]
    ]


def to_neo(simulation: Simulation) -> Any:
    """A `neo.Block` with a segment for each trial, and in it a spike train for each neuron, silent or not.

    Trains are annotated with `layer` and `neuron`; segments with `label`, `winner` and `decision_time`.
    """
    neo, ms = _optional("neo"), _optional("quantities").ms
    sizes, spikes = simulation.layer_sizes, to_frame(simulation)
    count = sum(sizes.values())
    if count * len(simulation) > MOST_SPIKE_TRAINS:
        raise TooLargeError(
            f"That would be {count * len(simulation):,} spike trains; the limit is {MOST_SPIKE_TRAINS:,}. "
            "Simulate fewer samples, or use to_frame()."
        )
    firsts = dict(zip(sizes, np.cumsum([0, *sizes.values()]), strict=False))
    channels = (spikes.layer.astype(str).map(firsts) + spikes.neuron).to_numpy(dtype=int)
    times, ends = spikes.time_ms.to_numpy(), np.searchsorted(spikes.trial, np.arange(len(simulation) + 1))
    names = {
        "layer": [name for name, size in sizes.items() for _ in range(size)],
        "neuron": [neuron for size in sizes.values() for neuron in range(size)],
    }
    # Jitter can move a spike to before the window. Elephant wants the same limits for all trains.
    start, stop = times.min(initial=0), times.max(initial=simulation.times_ms[-1]) + simulation.dt_ms
    block = neo.Block(name="hebbspike", tau=simulation.code.tau_ms_ * ms, sigma=simulation.code.sigma_)
    outcomes = simulation.labels.tolist(), simulation.winners.tolist(), simulation.decision_times_ms
    for trial, (label, winner, decided) in enumerate(zip(*outcomes, strict=True)):
        segment = neo.Segment(name=f"trial {trial}", label=label, winner=winner, decision_time=decided * ms)
        own = slice(ends[trial], ends[trial + 1])
        segment.spiketrains = neo.core.spiketrainlist.SpikeTrainList.from_spike_time_array(
            times[own], channels[own], list(range(count)), units=ms, t_start=start * ms, t_stop=stop * ms, **names
        )
        block.segments.append(segment)
    return block


def to_nir(model: SpikingClassifier) -> Any:
    """A `nir.NIRGraph` from the input spikes to the neurons "proximity", which snnTorch and Norse import.

    Run it for σ steps of τ. The potentials are then the proximities, and the largest wins: the code, the race and the
    winner-take-all are left out, so the neurons never fire. An input spike lasts one step and has the size 1 or, as
    NIR has no shunting synapse for the rank code, the size that `code_.transform` says. Times are in seconds.
    """
    nir = _optional("nir")
    check_is_fitted(model, "race_")
    if model.front_end_ is not None or not model.is_ideal:
        raise ValueError("NIR can hold only the ideal network without a front end: it has no noise and no shunting.")
    code, prototypes = model.code_, model.race_.prototypes
    tau, steps, (neurons, inputs) = code.tau_ms_ / 1000, code.sigma_, prototypes.weights.shape
    graded, ones = not isinstance(code, LatencyCode), np.ones(neurons)
    slow, silent = _NO_LEAK * steps * tau * ones, {"v_leak": 0 * ones, "v_threshold": np.inf * ones}
    # NIR's neurons start at 0, so each step brings a share of the bias.
    if graded:
        # Norse ignores a LIF's resistance, so the weights make up for the slow membrane.
        gain, share = _NO_LEAK * steps, _NO_LEAK
        proximity = nir.LIF(tau=slow, r=ones, **silent)
    else:
        # A spike switches on a current, which adds 1/σ of its weight in each step that is left.
        gain, share = 1 / steps, 2 / (steps * (steps + 1))
        resistance = slow / _SNNTORCH_STEP
        proximity = nir.CubaLIF(tau_syn=slow, tau_mem=slow, r=resistance, w_in=(slow / tau) ** 2 / resistance, **silent)
    nodes = {
        "input": nir.Input(np.array([inputs])),
        "weights": nir.Affine(gain * prototypes.weights, -share * prototypes.biases),
        "proximity": proximity,
        "output": nir.Output(np.array([neurons])),
    }
    metadata = {
        "window": steps * tau,
        "tau": tau,
        "input_spikes": "graded" if graded else "unit",
        "prototype_labels": [str(label) for label in model.learner_.prototype_labels_],
    }
    return nir.NIRGraph(nodes, list(pairwise(nodes)), metadata=metadata)


def _optional(package: str) -> Any:
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f'This needs {package}: pip install ".[exchange]" in hebbspike\'s folder.') from error
