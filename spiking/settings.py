"""A `SpikingClassifier`'s settings, checked together, so that none is silently ignored."""

from __future__ import annotations

from typing import TYPE_CHECKING

from classifier import SupportObjectClassifier, TooLargeError
from classifier.validation import check_choice, check_flag
from spiking.brian.equations import parsed
from spiking.codes import LatencyCode, PoissonRateCode, SpikeCode
from spiking.network.conditions import DECISIONS, Conditions
from spiking.network.engine import ENGINES
from spiking.noise import Noise
from spiking.nonideal.engines import check_engine
from spiking.race import READOUTS
from spiking.timing import MOST_BINS, count_bins, milliseconds

if TYPE_CHECKING:
    from spiking.model import SpikingClassifier


def training_conditions(model: SpikingClassifier, code: SpikeCode) -> Conditions:
    """What the learner is exposed to. It knows nothing of Dale's law or of the user's equations."""
    noise = _noise(model)
    dt = None if model.dt is None else milliseconds("dt", model.dt)
    return Conditions(code, noise.levels("training"), noise.random_state, lif=model.decision == "lif", dt=dt)


def testing_conditions(model: SpikingClassifier, code: SpikeCode) -> Conditions:
    """What the network is exposed to. These settings can change after `fit`, so they are checked at each use."""
    check_choice("engine", model.engine, ENGINES)
    check_choice("readout", model.readout, READOUTS)
    check_choice("decision", model.decision, DECISIONS)
    check_flag("dale", model.dale)
    noise, lif = _noise(model), model.decision == "lif"
    levels = noise.levels("testing")
    if model.equations is not None:
        parsed(model.equations)
        if lif or levels.leak_time:
            raise ValueError("equations replace the membrane: they go with neither leak_time nor decision='lif'.")
    if model.readout == "tau" and (lif or levels.readout_precision):
        raise ValueError("readout='tau' goes with neither readout_precision nor decision='lif'.")
    if lif and model.race_time is not None:
        raise ValueError("race_time must be None with decision='lif', which has no race.")
    dt = None if model.dt is None else milliseconds("dt", model.dt)
    conditions = Conditions(code, levels, noise.random_state, model.dale, lif, model.equations, dt)
    if model.front_end is not None and (not conditions.is_ideal or any(noise.levels("training"))):
        raise ValueError(
            "A front end's layers are ideal, so front_end goes with no noise, dale, decision='lif', equations, dt or "
            "PoissonRateCode. To disturb its last layer alone, fit a model to what its transform returns."
        )
    return conditions


def check_settings(model: SpikingClassifier) -> None:
    code = model.code or LatencyCode()
    check_engine(model.engine, testing_conditions(model, code))
    check_choice("train_on", model.train_on, ("quantised", "unquantised"))
    check_flag("learn_in_network", model.learn_in_network)
    training = training_conditions(model, code)
    if model.train_on == "unquantised" and training.changes_values:
        raise ValueError(
            "train_on='unquantised' trains without spikes, so neither their noise nor a leak could act in training. "
            "Use train_on='quantised', or Noise(during='testing') with decision='race'."
        )
    if model.preprocessing is not None and not hasattr(model.preprocessing, "fit_transform"):
        raise ValueError(f"preprocessing must be a transformer, got {model.preprocessing!r}.")
    if isinstance(model.learner, SupportObjectClassifier):
        model.learner.check_settings(relearnt=model.train_on == "quantised" or not isinstance(code, LatencyCode))
    on_objects = isinstance(model.learner, SupportObjectClassifier)
    if model.learn_in_network and (on_objects or model.train_on == "unquantised" or model.engine != "brian2"):
        raise ValueError(
            "learn_in_network needs engine='brian2', train_on='quantised', and HebbianClassifier or "
            "KappaNuClassifier as the learner."
        )
    other_neurons = training.noise.leak_time or training.lif or model.equations or isinstance(code, PoissonRateCode)
    if model.learn_in_network and other_neurons:
        raise ValueError(
            "learn_in_network needs single-spike inputs and neurons that learn without leak: no PoissonRateCode, "
            "equations, decision='lif', or leak_time in training."
        )
    if on_objects + (model.front_end is not None) + (model.preprocessing is not None) > 1:
        raise ValueError("Give only one of front_end, preprocessing and a SupportObjectClassifier.")


def race_steps(model: SpikingClassifier, code: SpikeCode) -> float:
    steps: float = count_bins(code.tau, code.window)
    if model.race_time is not None:
        steps = milliseconds("race_time", model.race_time) / milliseconds("tau", code.tau)
    if steps > MOST_BINS:
        raise TooLargeError(f"race_time is {steps:,.0f} steps of tau; the limit is {MOST_BINS:,}.")
    return steps


def _noise(model: SpikingClassifier) -> Noise:
    if not isinstance(model.noise, Noise | None):
        raise ValueError(f"noise must be a Noise, such as Noise(jitter=1), got {model.noise!r}.")
    return model.noise or Noise()
