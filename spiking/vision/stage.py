"""The input stage of images: a front end's layers, in closed form or in Brian2."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import gen_batches
from tqdm import tqdm

from classifier import HebbianClassifier
from classifier.arrays import Floats, Integers
from classifier.svm.coordinate_ascent import ArrayWeightStore, RuleState
from classifier.svm.inputs import Inputs
from classifier.validation import check_memory, check_positive
from spiking.batches import progress_bar
from spiking.brian.runtime import code_object_class, run_to_the_end, runtime_device
from spiking.brian.wiring import FrontLayers, Wiring, check_events
from spiking.codes import LatencyCode
from spiking.network.conditions import Clock, Conditions
from spiking.network.spikes import SILENT, Bins, InputSpikes, UpstreamLayer
from spiking.stages import InputStage
from spiking.timing import count_bins
from spiking.vision.circuit import StackCircuit, fan_outs
from spiking.vision.layers import Precision, Stack, bin_type, bins_of, image_batches, output_levels
from spiking.vision.pixels import Images, as_images
from spiking.vision.spikenet import SpikeNetFrontEnd, fractions, spread

_NUMBERS_AT_ONCE = 2**22


@dataclass(kw_only=True)
class ImageStage(InputStage):
    """The inputs are the levels of the front end's last layer. Of the code, only the clock and the synapse are used."""

    front_end: SpikeNetFrontEnd

    @property
    def opens(self) -> int:
        return self.front_end.stack_.lead_steps

    @property
    def progress(self) -> bool:
        return self.front_end.progress

    @property
    def learns_bounds(self) -> bool:
        return False

    def fit(self, X: Any, y: ArrayLike, sample_weight: Any = None, quantised: bool = True) -> NDArray[Any]:
        self._check_code()
        images, sigma = as_images(self._fit_preprocessing(X, y, quantised)), count_bins(self.code.tau, self.code.window)
        self.front_end.fit_at(images, y, sigma, quantised)
        levels = self._levels(images, quantised)
        self.code.set_params(bounds=(0, 1)).fit(spread(levels) / sigma).set_params(bounds=None)
        return levels

    def inputs(self, X: Any, quantised: bool = True) -> NDArray[Any]:
        return self._levels(self._images(X), quantised)

    def bins(self, inputs: NDArray[Any], draw: int = 0) -> Bins:
        return bins_of(inputs, self.code.sigma_)

    def spikes(self, X: Any, simulated: bool = False) -> InputSpikes:
        stack, images, sigma = self.front_end.stack_, self._images(X), self.code.sigma_
        synapses, kind = fan_outs(stack), bin_type(sigma)
        numbers = len(images) * sum(map(len, synapses.values())) * kind.itemsize / 8
        check_memory(numbers, f"Keeping every layer's spikes for {len(images):,} images")
        in_order = sorted(synapses, key=lambda name: (stack.window_of(name), name))
        wave = {name: np.full((len(images), len(synapses[name])), SILENT, dtype=kind) for name in in_order}
        (self._simulate if simulated else self._compute)(stack, images, wave)
        bins = wave.pop("input").astype(np.int32)
        upstream = {name: UpstreamLayer(wave[name], stack.window_of(name) * sigma, synapses[name]) for name in wave}
        return InputSpikes(bins, self.opens, upstream)

    def build(self, X: Any) -> FrontLayers:
        stack = self.front_end.stack_
        return lambda wiring, trial_steps: StackCircuit(wiring, trial_steps, stack, self._images(X)).layers["input"]

    def values(self, inputs: NDArray[Any], conditions: Conditions | None, batch: int = 1) -> Floats:
        if conditions is not None:
            return super().values(inputs, conditions, batch)
        values = fractions(inputs, self.code.sigma_)
        for rows in gen_batches(len(values), max(1, _NUMBERS_AT_ONCE // values.shape[1])):
            values[rows] = self.code.unquantised(values[rows])
        return values

    def fit_to_levels(self, learner: HebbianClassifier, levels: NDArray[Any], y: ArrayLike, **options: Any) -> None:
        """`learner.fit`, with its progress shown."""
        with progress_bar("Hebbian rule", " presentations", self.progress) as bar:
            learner.fit_in(lambda rows, centre: _CountingWeightStore(Inputs(levels, rows), bar), levels, y, **options)

    def _images(self, X: Any) -> Images:
        return as_images(self._preprocessed(X))

    def _levels(self, images: Images, quantised: bool) -> NDArray[Any]:
        stack = self.front_end.stack_
        return output_levels(
            replace(stack, precision=Precision(stack.precision.sigma, quantised)), images, self.progress
        )

    def _compute(self, stack: Stack, images: Images, wave: dict[str, Integers]) -> None:
        """Fill in, for each layer, trials × neurons: the bin within the layer's own window."""
        sigma = self.code.sigma_
        for rows in image_batches(stack, images):
            for name, levels in stack.wave(images[rows]).items():
                wave[name][rows] = bins_of(levels, sigma)
                if (inhibition := f"{name}_inhibition") in wave:
                    first = stack.retina.quota_levels(levels) if name == "retina" else levels.max(axis=3)
                    wave[inhibition][rows] = bins_of(first, sigma)

    def _simulate(self, stack: Stack, images: Images, wave: dict[str, Integers]) -> None:
        """The same, from Brian2. No spike comes back from the layers after these, so they can run on their own."""
        code, trial_steps = self.code, self.opens + self.code.sigma_ + 1
        updates = check_events(len(images) * trial_steps * sum(map(prod, stack.shapes.values())))
        with runtime_device():
            conditions = Conditions(clock=Clock(code.tau_ms_, code.sigma_), synapse=code.synapse)
            wiring = Wiring(conditions, code_object_class(updates))
            layers = StackCircuit(wiring, trial_steps, stack, images).layers
            monitors = {name: wiring.add_monitor(layers[name]) for name in wave}
            run_to_the_end(wiring.network, wiring.clock, len(images) * trial_steps)
            for name, bins in wave.items():
                trial, step, neuron = wiring.recorded(monitors[name], trial_steps)
                bins[trial, neuron] = step - stack.window_of(name) * code.sigma_
                if np.count_nonzero(bins != SILENT) != len(trial):
                    raise RuntimeError(f"A neuron of {name} fired twice in a trial.")

    def _check_code(self) -> None:
        """Refuse what the front end's own layers would ignore."""
        if not self.code.synapse_model.single_spike:
            raise ValueError(f"A front end's neurons fire once, so it does not go with {type(self.code).__name__}.")
        plain = LatencyCode().get_params()
        for name in ("bounds", "n_earliest", "receptive_fields", "missing", "binning", "recorded"):
            value = getattr(self.code, name)
            if value is not plain[name] and not (isinstance(value, str) and value == plain[name]):
                hint = " The front end's active_share keeps only the earliest spikes." * (name == "n_earliest")
                raise ValueError(
                    f"The front end makes the spikes, so the code's {name} must stay {plain[name]!r}.{hint}"
                )


@contextmanager
def on_levels(learner: HebbianClassifier, sigma: int) -> Iterator[None]:
    """Let it learn from levels. Inputs σ times as large, at the penalty C/σ², pose the same problem."""
    C = learner.C
    learner.set_params(C=check_positive("C", C, allow_infinite=True) / sigma**2)
    _rescale(learner, 1 / sigma)
    yield
    _rescale(learner.set_params(C=C), sigma)


def _rescale(learner: Any, factor: float) -> None:
    if hasattr(learner, "calibration_"):
        learner.prototypes_ = replace(learner.prototypes_, weights=learner.weights_ * factor)
        learner.C_, learner.objective_ = float(learner.C), learner.objective_ * factor**2
        learner.multipliers_, learner.history_ = learner.multipliers_ * factor**2, learner.history_.copy()
        learner.history_["delta"] *= factor**2
        learner.history_["criterion"] *= factor**2
        learner.weight_history_ = {step: weights * factor for step, weights in learner.weight_history_.items()}


class _CountingWeightStore(ArrayWeightStore):
    def __init__(self, inputs: Inputs, bar: tqdm) -> None:
        super().__init__(inputs)
        self._bar = bar

    def present(self, state: RuleState, order: Integers) -> None:
        super().present(state, order)
        self._bar.update(order.size)
