"""One entry to both engines, which feeds them samples in chunks of bounded memory."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from sklearn.utils import gen_batches

from classifier.arrays import Samples
from classifier.exceptions import TooLargeError
from classifier.validation import check_choice
from spiking.analytic import run_analytic
from spiking.brian.circuit import steps_in_trial
from spiking.brian.engine import run_brian
from spiking.brian.runtime import code_object_class, runtime_device
from spiking.codes import PoissonRateCode, SpikeCode
from spiking.race import Race, RaceOutcome
from spiking.spike_bins import Bins, spike_counts

ENGINES = ("brian2", "analytic")
MOST_POTENTIALS = 200_000_000
MOST_EVENTS = 100_000_000_000
# Brian2 builds a network for each chunk; the closed form is fastest on chunks that stay in the processor's cache.
_NEURON_TRIALS_PER_CHUNK = {"brian2": 16_000_000, "analytic": 600_000}


def run_races(
    engine: str,
    code: SpikeCode,
    races: Sequence[Race],
    bins: Bins,
    readouts: Sequence[str],
    potentials: bool = False,
) -> list[RaceOutcome]:
    """What each layer of `races` does when the inputs fire in `bins`."""
    check_choice("engine", engine, ENGINES)
    if isinstance(code, PoissonRateCode):
        raise ValueError("The ideal network takes one spike an input. Run a rate code through SpikingClassifier.")
    neurons = sum(len(race.prototypes.biases) for race in races)
    races = [race.shortened_for(code.carried(bins)) if race.lowest < 0 else race for race in races]
    samples = bins.shape[0]
    updates = samples * steps_in_trial(code, races) * neurons
    if potentials:
        check_potentials(updates)
    run: Callable[..., list[RaceOutcome]] = run_analytic
    if engine == "brian2":
        with runtime_device():
            target = code_object_class(check_events(updates + int(spike_counts(bins).sum()) * neurons))
        run = partial(run_brian, target=target)
    chunks = chunks_of_trials(engine, code, races, bins)
    by_layer: Iterator[tuple[RaceOutcome, ...]] = zip(
        *(run(code, races, bins[chunk], readouts, potentials) for chunk in chunks), strict=True
    )
    return [joined(parts, chunks) for parts in by_layer]


def chunks_of_trials(engine: str, code: SpikeCode, races: Sequence[Race], samples: Samples) -> list[slice]:
    """Slices of nearly equal size."""
    check_choice("engine", engine, ENGINES)
    count, neurons = samples.shape[0], sum(len(race.prototypes.biases) for race in races)
    if engine == "brian2":
        check_events(count * code.sigma_ * neurons)
    parts = -(-(samples.size * (code.receptive_fields or 1) + count * neurons) // _NEURON_TRIALS_PER_CHUNK[engine])
    return list(gen_batches(count, -(-count // parts)))


def check_potentials(count: int) -> None:
    if count > MOST_POTENTIALS:
        raise TooLargeError(
            f"That would record {count:,} potentials; the limit is {MOST_POTENTIALS:,}. "
            "Simulate fewer samples, or pass potentials=False."
        )


def check_events(count: int) -> int:
    """An event is one clock step of one proximity neuron, or one spike at one synapse."""
    if count > MOST_EVENTS:
        raise TooLargeError(
            f"That would simulate {count:,} events (neuron steps and synaptic spikes); the limit is {MOST_EVENTS:,}. "
            "Use fewer samples at a time, a coarser clock, or engine='analytic'."
        )
    return count


def joined(parts: Sequence[RaceOutcome], chunks: Sequence[slice]) -> RaceOutcome:
    if len(parts) == 1:
        return parts[0]
    recorded = [part.potentials for part in parts if part.potentials is not None]
    return RaceOutcome(
        np.concatenate([part.trials + chunk.start for part, chunk in zip(parts, chunks, strict=True)]),
        np.concatenate([part.neurons for part in parts]),
        np.concatenate([part.crossings for part in parts]),
        np.concatenate([part.firing_steps for part in parts]),
        {readout: np.concatenate([part.winners[readout] for part in parts]) for readout in parts[0].winners},
        np.concatenate(recorded) if recorded else None,
    )
