"""Delorme and Thorpe's visual front end, with fixed or learnt maps."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from brian2 import Network
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from classifier import HebbianClassifier, PrototypeClassifier
from classifier.arrays import Floats
from classifier.validation import (
    all_or_nothing,
    check_count,
    check_flag,
    check_positive,
    check_several_classes,
    random_generator,
)
from spiking.brian.runtime import code_object_class
from spiking.codes import LatencyCode, RankOrderCode, SpikeCode
from spiking.front_end import FrontEnd
from spiking.network.engine import chunks_of_trials
from spiking.plotting.raster import TRIALS_IN_A_RASTER
from spiking.race import Race
from spiking.spike_bins import Bins
from spiking.timing import MOST_BINS, count_bins
from spiking.vision import balance, engines, readout
from spiking.vision.growth import grown_stack
from spiking.vision.layers import Precision, Stack, bins_of, output_levels, progress_bar
from spiking.vision.pixels import Images, as_images
from spiking.vision.plans import planned
from spiking.vision.simulation import VisionSimulation

if TYPE_CHECKING:
    from spiking.model import SpikingClassifier

_SIGMA = 16


class SpikeNetFrontEnd(FrontEnd):
    """From images to one spike a neuron: an ON and OFF retina, then stages of convolutional maps and pools.

    Images are samples × height × width, with a last axis of 3 for colour, or a list of any sizes. All are brought to
    the retina's size and colours. Each image's darkest and brightest values set its scale, so uniform brightness
    is not seen.

    Parameters
    ----------
    kind : "learnt" or "classic"
        Maps learnt by competition without labels, or one stage of eight orientations with rank-order desensitisation.
    sigma : int, inf or None
        The time bins of every layer. By default the code's in a `SpikingClassifier`, and 16 alone. With inf, which
        only works alone, no layer is quantised.
    n_maps : int, sequence of int or None
        The maps of each stage, and so the number of stages.
    field_size, inhibition : one value, one for each stage, or None
        The side of a map neuron's field, and the share of the first spike's level that lateral inhibition takes from
        later ones at that place.
    grid : int or None
        The side of the last stage's pool.
    detail_maps : int or None
        Learnt maps that hear the retina beside the stages, and reach the proximity neurons through a finer pool. By
        default half as many as the last stage has, or none if there is only one stage.
    detail_gain : float or None
        Multiplies the levels of that pool. By default 1 or, with labels for at least 2,000 images, down to 0.4 if these
        maps alone make more cross-validated mistakes than the stages alone.
    resolution : int or None
        The retina has about this many pixels squared. By default the images' own, kept from 20 to 40.
    active_share : float
        The retina falls silent after the bin in which this share of its cells has fired.
    progress : bool
        Show a bar for work that takes more than a moment.
    random_state : int, RandomState or None

    Attributes
    ----------
    detail_gain_ : float
    image_shape_ : (height, width, channels)
    stack_ : Stack
        The layers.

    Examples
    --------
    >>> bars = np.array([np.eye(8), np.eye(8)[::-1]])
    >>> SpikeNetFrontEnd("classic", sigma=4, grid=2).fit(bars).levels(bars).shape
    (2, 32)
    """

    def __init__(
        self,
        kind: str = "learnt",
        *,
        sigma: float | None = None,
        n_maps: Any = None,
        field_size: Any = None,
        inhibition: Any = None,
        grid: int | None = None,
        detail_maps: int | None = None,
        detail_gain: float | None = None,
        resolution: int | None = None,
        active_share: float = 1.0,
        progress: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.kind = kind
        self.sigma = sigma
        self.n_maps = n_maps
        self.field_size = field_size
        self.inhibition = inhibition
        self.grid = grid
        self.detail_maps = detail_maps
        self.detail_gain = detail_gain
        self.resolution = resolution
        self.active_share = active_share
        self.progress = progress
        self.random_state = random_state

    @all_or_nothing
    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn the maps and set every layer's threshold, from up to 1,000 images. Labels serve only `detail_gain`."""
        return self._grow(as_images(X), y, Precision(1, False) if self.sigma == inf else Precision(self._sigma()))

    def levels(self, X: ArrayLike) -> NDArray[Any]:
        """The last layer's levels, as small integers: σ for a spike in the first bin, and 0 for silence."""
        check_is_fitted(self, "stack_")
        return output_levels(self.stack_, as_images(X), self.progress)

    def transform(self, X: ArrayLike) -> Floats:
        """The levels over σ: what the last layer's spikes carry under the latency code."""
        levels = self.levels(X)
        return readout.fractions(levels, self.stack_.precision.sigma)

    def encode(self, X: Any) -> Bins:
        levels = self.levels(X)
        if not self.stack_.precision.rounded:
            raise ValueError("With sigma=inf there are no time bins.")
        return bins_of(levels, self.stack_.precision.sigma)

    @property
    def filters_(self) -> dict[str, NDArray[np.int8]]:
        """For each layer of maps, maps × side × side × the maps below. The retina's are ON first, then OFF."""
        return {link.maps: link.stage.maps.filters for link in self.stack_.links}

    def default_parts(self) -> tuple[SpikeCode, PrototypeClassifier]:
        code = RankOrderCode if self.kind == "classic" else LatencyCode
        return code(tau=1, window=self._sigma()), HebbianClassifier(readout.SCALED_PRICE, tol=readout.DUALITY_GAP)

    def fit_network(
        self,
        model: SpikingClassifier,
        code: SpikeCode,
        learner: Any,
        X: Any,
        y: ArrayLike,
        race_steps: float,
        **options: Any,
    ) -> tuple[Race, Floats | None]:
        readout.check_supported(model, code)
        sigma, images = count_bins(code.tau, code.window), as_images(X)
        if self.sigma not in (None, sigma):
            raise ValueError(f"The front end has sigma={self.sigma!r} and the code {sigma} bins. Leave sigma at None.")
        y = _labels(y, images)
        check_several_classes(y)
        self._grow(images, y, Precision(sigma, model.train_on == "quantised"))
        levels = output_levels(self.stack_, images, self.progress)
        self.stack_: Stack = replace(self.stack_, precision=Precision(sigma))
        readout.fit_code(code, levels, sigma)
        return readout.trained_race(model, code, learner, levels, y, race_steps, self.progress, **options)

    def training_values(self, model: SpikingClassifier, X: Any) -> Floats:
        stack = replace(self.stack_, precision=Precision(model.code_.sigma_, model.train_on == "quantised"))
        return readout.carried(model.code_, output_levels(stack, as_images(X), self.progress))

    def lead_ms(self, model: SpikingClassifier) -> float:
        return self.stack_.lead_steps * model.code_.tau_ms_

    def predict_with(self, model: SpikingClassifier, X: Any) -> NDArray[Any]:
        """The front end always in closed form, and the decision on the model's engine."""
        readout.check_supported(model, model.code_)
        levels, sigma = self.levels(X), model.code_.sigma_
        labels = []
        with progress_bar("Decisions", " images", self.progress, len(levels)) as bar:
            for rows in chunks_of_trials(model.engine, model.code_, [model.race_], levels):
                labels.append(model.simulate_spikes(bins_of(levels[rows], sigma), potentials=False).labels)
                bar.update(len(labels[-1]))
        return np.concatenate(labels)

    def simulate_with(self, model: SpikingClassifier, X: Any, potentials: bool | None) -> VisionSimulation:
        """Every layer on the model's engine."""
        readout.check_supported(model, model.code_)
        images, run = as_images(X), engines.run_brian if model.engine == "brian2" else engines.run_analytic
        recorded = len(images) <= TRIALS_IN_A_RASTER if potentials is None else bool(potentials)
        wave, outcome = run(model, self.stack_, images, recorded)
        labels, bins = model.learner_.prototype_labels_, wave["input"].astype(np.int32)
        return VisionSimulation(model.code_, model.race_, model.readout, labels, bins, outcome, self.stack_, wave)

    def build_network_with(self, model: SpikingClassifier, X: Any) -> Network:
        readout.check_supported(model, model.code_)
        return engines.built_circuit(model, self.stack_, as_images(X), code_object_class(work=0)).network

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags

    def _sigma(self) -> int:
        sigma = (
            _SIGMA if self.sigma is None else check_count("sigma, in a SpikingClassifier or unless inf,", self.sigma)
        )
        if sigma > MOST_BINS:
            raise ValueError(f"sigma must be at most {MOST_BINS:,}, got {sigma:,}.")
        return sigma

    def _grow(self, images: Images, y: Any, precision: Precision) -> Self:
        plan, rng = planned(self, images.shape[1:]), random_generator(self.random_state)
        gain = 1.0 if self.detail_gain is None else check_positive("detail_gain", self.detail_gain)
        check_flag("progress", self.progress)
        if gain != 1 and not plan.details:
            raise ValueError(f"detail_gain={gain:g} would have no effect without detail maps. Set detail_maps.")
        stack = grown_stack(images, plan, precision, rng)
        if self.detail_gain is None and y is not None and type_of_target(y) in ("binary", "multiclass"):
            gain = balance.detail_gain(stack, images, _labels(y, images), rng, self.progress)
        self.stack_, self.detail_gain_, self.image_shape_ = (
            balance.with_detail_gain(stack, gain),
            gain,
            images.shape[1:],
        )
        return self


def _labels(y: Any, images: Images) -> NDArray[Any]:
    labels = column_or_1d(y, warn=True)
    check_consistent_length(images, labels)
    check_classification_targets(labels)
    return labels
