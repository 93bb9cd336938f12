"""What `SpikingClassifier` asks of the spiking layers that come before its proximity neurons."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from brian2 import Network
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from classifier import PrototypeClassifier
from classifier.arrays import Samples
from spiking.codes import SpikeCode
from spiking.race import Race
from spiking.simulation import Simulation
from spiking.spike_bins import Bins

if TYPE_CHECKING:
    from spiking.model import SpikingClassifier


class FrontEnd(TransformerMixin, BaseEstimator, ABC):
    """Layers of single-spike neurons whose last one is the classifier's input layer."""

    @abstractmethod
    def default_parts(self) -> tuple[SpikeCode, PrototypeClassifier]:
        """The code and the learner of a model that names none."""

    @abstractmethod
    def fit_network(
        self,
        model: SpikingClassifier,
        code: SpikeCode,
        learner: Any,
        X: Any,
        y: ArrayLike,
        race_steps: float,
        **options: Any,
    ) -> tuple[Race, Samples | None]:
        """Fit this front end, the code and the learner, with the settings of `model` and the learner's options.

        Beside the race come the learner's training values, unless it read the levels in place.
        """

    @abstractmethod
    def encode(self, X: Any) -> Bins:
        """The time bins of the last layer's spikes."""

    @abstractmethod
    def training_values(self, model: SpikingClassifier, X: Any) -> Samples:
        """What the learner of `model` is given for these samples."""

    @abstractmethod
    def lead_ms(self, model: SpikingClassifier) -> float:
        """How long after the start of a trial the last layer's window opens."""

    @abstractmethod
    def predict_with(self, model: SpikingClassifier, X: Any) -> NDArray[Any]: ...

    @abstractmethod
    def simulate_with(self, model: SpikingClassifier, X: Any, potentials: bool | None) -> Simulation: ...

    @abstractmethod
    def build_network_with(self, model: SpikingClassifier, X: Any) -> Network: ...
