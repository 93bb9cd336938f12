"""Learning inside the network: the learners' `WeightStore`, made of Brian2 synapses."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from classifier import HebbianClassifier, KappaNuClassifier
from classifier.arrays import Floats, Integers, Samples
from classifier.svm import coordinate_ascent as rule
from spiking.brian.runtime import code_object_class, runtime_device
from spiking.codes import SpikeCode
from spiking.plastic_circuit import LearningTrial, PlasticCircuit
from spiking.spike_bins import Bins

_INPUTS_PER_RUN = 4_000_000
_MOST_POTENTIALS_WATCHED = 5_000_000


class _Trials(NamedTuple):
    """Samples to show, and what to do at each: from its place and the proximities, fill in δ and ν."""

    samples: Integers
    modulator: Callable[[int, Floats, Floats, Floats], None]


class NetworkWeightStore:
    """Holds the weights in a `PlasticCircuit`. Trials wait until a result is asked for, as each run has a price."""

    def __init__(self, code: SpikeCode, bins: Bins, values: Samples, centre: Floats, substeps: int) -> None:
        self.code, self.bins, self.centre, self.substeps = code, bins, centre, substeps
        self.lesson: LearningTrial | None = None
        self._lesson_is_typical = False
        # The rules centre the inputs. For a neuron that hears them uncentred, each step also moves the bias.
        self._bias_per_delta = (values - centre) * centre if centre.any() else None
        self._waiting: list[_Trials] = []

    def reset(self, neurons: int, wired: NDArray[np.bool_] | None = None) -> None:
        self._wired = np.ones((neurons, len(self.centre)), dtype=bool) if wired is None else wired
        self._circuit = PlasticCircuit(self.code, self._wired, self.centre, code_object_class(work=0), self.substeps)
        self._waiting, self._has_learnt = [], False

    @property
    def weights(self) -> Floats:
        self._run()
        return self._circuit.weights

    @property
    def biases(self) -> Floats:
        offsets = self.weights @ self.centre
        return self._circuit.biases - offsets

    def teach(self, delta: Any, nu: Floats) -> None:
        samples = np.union1d(np.flatnonzero(np.diff(delta.indptr)), [0] if nu.any() else []).astype(np.intp)

        def modulator(place: int, proximities: Floats, deltas: Floats, nus: Floats) -> None:
            entries = slice(*delta.indptr[samples[place] : samples[place] + 2])
            deltas[delta.indices[entries]] = delta.data[entries]
            nus += nu * (place == 0)

        self._waiting.append(_Trials(samples, modulator))

    def present(self, state: rule.RuleState, order: Integers) -> None:
        def modulator(place: int, proximities: Floats, deltas: Floats, nus: Floats) -> None:
            pass_index, position = divmod(place, order.shape[1])
            k = order[pass_index, position]
            contest = state.neurons[state.starts[k] : state.starts[k + 1]]
            values = proximities[contest]
            (rule.replay if rule.is_replay(pass_index) else rule.correct)(state, k, values)
            deltas[contest], nus[contest] = values, rule.nu_for(state, values)
            if position == order.shape[1] - 1 and rule.ends_cycle(pass_index):
                nus += rule.close_cycle(state)

        self._waiting.append(_Trials(order.ravel(), modulator))

    def proximities(self) -> Iterator[Floats]:
        answers = np.empty((self.bins.shape[0], len(self._wired)))

        def listen(place: int, proximities: Floats, deltas: Floats, nus: Floats) -> None:
            answers[place] = proximities

        self._waiting.append(_Trials(np.arange(len(answers)), listen))
        self._run()
        yield answers

    def _run(self) -> None:
        trials = [(k, place, group.modulator) for group in self._waiting for place, k in enumerate(group.samples)]
        self._waiting = []
        stride = max(1, _INPUTS_PER_RUN * self.bins.shape[0] // max(1, self.bins.size))
        for first in range(0, len(trials), stride):
            self._run_once(trials[first : first + stride])

    def _run_once(self, trials: list[tuple[int, int, Any]]) -> None:
        def modulate(trial: int, proximities: Floats, deltas: Floats, nus: Floats) -> None:
            k, place, modulator = trials[trial]
            modulator(place, proximities, deltas, nus)
            if self._bias_per_delta is not None and deltas.any():
                nus += deltas * (self._wired @ self._bias_per_delta[k])

        # The first run only sets the start, and is not typical.
        small = len(trials) * self._circuit.trial_steps * len(self._wired) <= _MOST_POTENTIALS_WATCHED
        watch = small and not self._lesson_is_typical
        lesson = self._circuit.run(self.bins[[k for k, _, _ in trials]], modulate, watch)
        if lesson is not None:
            self.lesson, self._lesson_is_typical = lesson, self._has_learnt
        self._has_learnt = True


def fit_in_network(
    learner: Any, code: SpikeCode, bins: Bins, labels: Any, *, values: Samples = None, substeps: int = 1, **options: Any
) -> LearningTrial | None:
    """Fit a Hebbian learner with Brian2's synapses as its weights. Returns one of its early trials.

    Disturbed spikes come in bins of τ / `substeps`, with the `values` that they carry.
    """
    if not isinstance(learner, HebbianClassifier | KappaNuClassifier):
        raise ValueError(f"learn_in_network needs HebbianClassifier or KappaNuClassifier, got {learner!r}.")
    values = code.carried(bins) if values is None else values
    stores: list[NetworkWeightStore] = []

    def make(rows: Integers, centre: Floats) -> NetworkWeightStore:
        stores.append(NetworkWeightStore(code, bins[rows], values[rows], centre, substeps))
        return stores[-1]

    rehearsed = None
    if isinstance(learner, HebbianClassifier) and learner.loss == "auto":
        # A hinge that collapses takes long to do so, and arrays find the same far sooner.
        with warnings.catch_warnings(action="ignore"):
            rehearsed = clone(learner).fit(values, labels, **options)
        learner.set_params(C=rehearsed.C_, loss=rehearsed.loss_)
    with runtime_device():
        learner.fit_in(make, values, labels, **options)
    if rehearsed is not None:
        learner.set_params(C=rehearsed.C, loss=rehearsed.loss)
        learner.temperature_ = rehearsed.temperature_
    return stores[-1].lesson
