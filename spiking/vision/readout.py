"""Training the proximity neurons on the front end's last layer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import gen_batches
from tqdm import tqdm

from classifier import HebbianClassifier
from classifier.arrays import Floats, Integers
from classifier.prototypes import Prototypes
from classifier.svm.coordinate_ascent import ArrayWeightStore, RuleState
from classifier.svm.inputs import Inputs
from classifier.validation import check_memory, check_positive
from spiking import training
from spiking.codes import LatencyCode, RankOrderCode, SpikeCode
from spiking.race import Race
from spiking.settings import testing_conditions
from spiking.vision.layers import bins_of, progress_bar

if TYPE_CHECKING:
    from spiking.model import SpikingClassifier

# With a front end, a learner may have this C, which stands for `default_price`.
SCALED_PRICE: Any = "auto"
# The default C, times the summed variance of the inputs.
_PRICE = 4.0
DUALITY_GAP = 0.05
_SAMPLES_FOR_STATISTICS = 1000
_NUMBERS_AT_ONCE = 2**22


def check_supported(model: SpikingClassifier, code: SpikeCode) -> None:
    """Refuse what the front end's own layers would ignore."""
    testing_conditions(model, code)
    plain = LatencyCode().get_params()
    for name in ("bounds", "n_earliest", "receptive_fields", "missing", "binning", "recorded"):
        if (value := getattr(code, name)) is not plain[name] and not (isinstance(value, str) and value == plain[name]):
            hint = " The front end's active_share keeps only the earliest spikes." * (name == "n_earliest")
            raise ValueError(f"The front end makes the spikes, so the code's {name} must stay {plain[name]!r}.{hint}")


def fit_code(code: SpikeCode, levels: NDArray[Any], sigma: int) -> None:
    code.set_params(bounds=(0, 1)).fit(spread(levels) / sigma).set_params(bounds=None)


def carried(code: SpikeCode, levels: NDArray[Any]) -> Floats:
    """The values that the proximity neurons take from these levels, which may be unrounded."""
    values = fractions(levels, code.sigma_)
    if isinstance(code, RankOrderCode):
        # Equal levels share a rank, as spikes of one bin do.
        for rows in gen_batches(len(levels), max(1, _NUMBERS_AT_ONCE // levels.shape[1])):
            values[rows] = code.unquantised(values[rows])
    return values


def fractions(levels: NDArray[Any], sigma: int) -> Floats:
    check_memory(levels.size, f"Holding {levels.shape[0]:,} × {levels.shape[1]:,} values (levels are smaller)")
    return np.divide(levels, sigma, dtype=np.float64)


def trained_race(
    model: SpikingClassifier,
    code: SpikeCode,
    learner: Any,
    levels: NDArray[Any],
    y: ArrayLike,
    steps: float,
    progress: bool,
    **options: Any,
) -> tuple[Race, Floats | None]:
    if getattr(learner, "C", None) == SCALED_PRICE:
        learner.set_params(C=default_price(carried(code, spread(levels))))
    in_place = isinstance(learner, HebbianClassifier) and isinstance(code, LatencyCode) and not model.learn_in_network
    # A learner keeps a copy of what it is given.
    check_memory(levels.nbytes / 8 if in_place else 2 * levels.size, f"Learning from {len(levels):,} images")
    if in_place:
        return _race_from_levels(learner, levels, y, code.sigma_, steps, progress, **options), None
    if model.learn_in_network:
        values = training.train(model, code, learner, bins_of(levels, code.sigma_), y, **options)[0]
    else:
        values = carried(code, levels)
        learner.fit(values, y, **options)
    _forget_samples(learner)
    return Race.calibrated(learner.prototypes_, values, steps), values


def default_price(values: Floats) -> float:
    """A C that suits these inputs, whatever their number and scale."""
    return _PRICE / (float(values.var(axis=0).sum()) or 1.0)


def _race_from_levels(
    learner: HebbianClassifier,
    levels: NDArray[Any],
    y: ArrayLike,
    sigma: int,
    steps: float,
    progress: bool,
    **options: Any,
) -> Race:
    """The rule reads the bytes in place. Inputs σ times as large at the price C/σ² pose the same problem."""
    price, squared = learner.C, sigma**2
    learner.set_params(C=check_positive("C", price, allow_infinite=True) / squared)
    with progress_bar("Hebbian rule", " presentations", progress) as bar:
        learner.fit_in(lambda rows, centre: _CountingWeightStore(Inputs(levels, rows), bar), levels, y, **options)
    learner.set_params(C=price)
    _forget_samples(learner)
    on_levels = learner.prototypes_
    learner.prototypes_ = Prototypes(on_levels.weights * sigma, on_levels.biases, on_levels.classes)
    learner.C_ = float(price)
    learner.objective_ *= squared
    learner.multipliers_ *= squared
    learner.history_["delta"] *= squared
    learner.history_["criterion"] *= squared
    learner.weight_history_ = {step: weights * sigma for step, weights in learner.weight_history_.items()}
    # The race's threshold depends only on the sample with the largest proximity.
    strongest = Race(on_levels, 1.0, steps).largest_proximities(levels).argmax()
    return Race.calibrated(learner.prototypes_, levels[[strongest]] / sigma, steps)


class _CountingWeightStore(ArrayWeightStore):
    def __init__(self, inputs: Inputs, bar: tqdm) -> None:
        super().__init__(inputs)
        self._bar = bar

    def present(self, state: RuleState, order: Integers) -> None:
        super().present(state, order)
        self._bar.update(order.size)


def _forget_samples(learner: Any) -> None:
    """They serve only to go on learning, which a model with a front end cannot, and may take gigabytes."""
    vars(learner).pop("calibration_", None)


def spread(levels: NDArray[Any]) -> NDArray[Any]:
    """Evenly spaced rows, enough for a mean or a variance."""
    return levels[:: -(-len(levels) // _SAMPLES_FOR_STATISTICS)]
