"""The spiking classifier: a code, a learner, and the network that decides."""

from __future__ import annotations

from contextlib import suppress
from copy import copy
from functools import partial
from os import PathLike
from typing import Any, Self

import numpy as np
from brian2 import Network
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_array, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from classifier import HebbianClassifier, PrototypeClassifier, SupportObjectClassifier
from classifier.arrays import Floats, Samples, canonical, stacked
from classifier.base import AdaptiveClassifier
from classifier.prototypes import decision_values, probabilities
from classifier.svm.estimators import MarginClassifier
from classifier.validation import all_or_nothing
from spiking import deciding, training
from spiking.codes import LatencyCode, PoissonRateCode, RankOrderCode, SpikeCode
from spiking.encoders.table import TableEncoder
from spiking.front_end import FrontEnd
from spiking.noise import Noise
from spiking.recorded import limit_recorded_times
from spiking.settings import check_settings, race_steps, testing_conditions
from spiking.simulation import Simulation
from spiking.spike_bins import Bins
from spiking.stages import fit_support_network
from spiking.undecided import undecided_label

# The code decides whether a value may be missing, and widens the type a chunk at a time.
_TYPES = (np.float64, np.float32, np.uint8)
_ARRAYS: dict[str, Any] = {"dtype": _TYPES, "accept_sparse": "csr", "ensure_all_finite": False}


def _adapts(model: SpikingClassifier) -> bool:
    if not isinstance(model.learner, AdaptiveClassifier | None) or model.front_end is not None:
        raise AttributeError("Only a Hebbian, exact or (κ, ν) learner without a front end can go on learning.")
    if model.learn_in_network:
        raise AttributeError("Learning goes on in arrays only. Call set_params(learn_in_network=False) first.")
    if model.decision == "lif":
        raise AttributeError("With decision='lif' the threshold is chosen on the whole training set. Call fit.")
    return True


class SpikingClassifier(ClassifierMixin, BaseEstimator):
    """Classify with one spike a neuron: inputs → proximity neurons → winner-take-all.

    Parameters
    ----------
    code : LatencyCode, RankOrderCode, PoissonRateCode or None
        By default `LatencyCode()`.
    learner : a learner from `classifier`, or None
        Sets the weights from the values that the spikes carry. By default `HebbianClassifier(C="auto")`, which
        chooses C and the loss inside the training data. With a `SupportObjectClassifier`, X is whatever that takes,
        and each support object is an input neuron.
    front_end : SpikeNetFrontEnd or None
        Spiking layers before the proximity neurons. X is then images, and the front end has its own defaults for
        the code and the learner.
    engine : "brian2" or "analytic"
        Simulate the network, or compute its closed form.
    learn_in_network : bool
        Let the Hebbian rule change the weights in Brian2's synapses, in place of arrays. The result is the same.
    readout : "ideal" or "tau"
        The winner-take-all resolves any difference in time, or only whole bins of τ. Ties go to the lowest
        index, and `Simulation.tied` reports them.
    train_on : "quantised" or "unquantised"
        With "unquantised", timing is limited at test time only.
    race_time : float, Brian2 quantity or None
        How long the ramp takes from 0 to the threshold, in ms; by default the window.
    noise : Noise or None
    dale : bool
        Give each input an excitatory and an inhibitory neuron, each with weights of one sign and noise of its own.
    decision : "race" or "lif"
        With "lif", leaky integrate-and-fire neurons may fire at any time in the window, and the first one wins.
        Their time constant is the noise's `leak_time`, or else the window.
    equations : str or None
        Brian2 equations for the proximity neurons as they decide, in place of "dv/dt = drive : 1".
    dt : float, Brian2 quantity or None
        The longest clock step, in ms. By default τ, or as fine as the noise and the neurons need.
    preprocessing : transformer or None
        Applied to X before the code, and saved with the model.

    Attributes
    ----------
    code_, learner_, front_end_, preprocessing_
        The fitted copies.
    inputs_
        What the code was given in training, where `partial_fit` may have to learn its bounds again; or None.
    learning_trial_
        With `learn_in_network`, what `plot_learning_trial` draws.
    temperature_ : float
        What `predict_proba` divides the potentials by: the learner's own, or else one fitted in training.
    lif_threshold_ : float or None
    undecided_label_
        What `predict` gives for a trial without a winner. It is never a class.
    trial_ms_ : float
        The length of a trial in the network.

    Examples
    --------
    >>> model = SpikingClassifier(LatencyCode(tau=1, window=4)).fit([[0, 9], [9, 0]], ["a", "b"])
    >>> model.predict([[7, 1]]).tolist()
    ['b']
    """

    code_: SpikeCode
    learner_: Any

    def __init__(
        self,
        code: SpikeCode | None = None,
        learner: PrototypeClassifier | SupportObjectClassifier | None = None,
        front_end: FrontEnd | None = None,
        engine: str = "brian2",
        learn_in_network: bool = False,
        *,
        readout: str = "ideal",
        train_on: str = "quantised",
        race_time: Any = None,
        noise: Noise | None = None,
        dale: bool = False,
        decision: str = "race",
        equations: str | None = None,
        dt: Any = None,
        preprocessing: Any = None,
    ) -> None:
        self.code = code
        self.learner = learner
        self.front_end = front_end
        self.engine = engine
        self.learn_in_network = learn_in_network
        self.readout = readout
        self.train_on = train_on
        self.race_time = race_time
        self.noise = noise
        self.dale = dale
        self.decision = decision
        self.equations = equations
        self.dt = dt
        self.preprocessing = preprocessing

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the code, train the learner on what the spikes carry, and set the race's threshold.

        A Hebbian or exact learner multiplies each sample's loss by its weight; for the others, weights repeat samples.
        Where C is chosen, none of the `groups` is split; with a `TableEncoder` they are by default the subjects.
        """
        return self._start(X, y, "fit", sample_weight, groups)

    @available_if(_adapts)
    @all_or_nothing
    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Add samples, as the learner does. Bounds that the code learns follow all of the samples so far."""
        if not hasattr(self, "race_"):
            return self._start(X, y, "partial_fit", sample_weight, groups, classes=classes)
        check_settings(self)
        samples = self._samples(X)
        if self.inputs_ is None:
            training.warn_if_outside_bounds(self.code_, samples)
        else:
            self.inputs_: Samples | None = stacked(self.inputs_, _own_array(samples))
            self.code_, self.learner_ = training.with_new_bounds(self, y, sample_weight)
        values = training.training_values(self, self.code_, samples, self.n_batches_ + 1)
        options = training.fit_options(self.learner_, sample_weight, self._groups(X, y, groups))
        self.learner_.partial_fit(values, y, classes, **options)
        self.n_batches_: int = self.n_batches_ + 1
        return self._recalibrated()

    @available_if(_adapts)
    @all_or_nothing
    def forget(self, rows: ArrayLike) -> Self:
        """Drop samples, numbered as they stand in `learner_.calibration_`. Learnt bounds forget them too."""
        check_is_fitted(self, "race_")
        self.learner_ = learner = copy(self.learner_).forget(rows)
        if self.inputs_ is not None:
            self.inputs_ = self.inputs_[np.delete(np.arange(self.inputs_.shape[0]), np.asarray(rows, dtype=np.intp))]
            self.code_, self.learner_ = training.with_new_bounds(self)
            if self.learner_ is not learner:
                self.learner_.forget([])  # learns the samples as they are now coded
        return self._recalibrated()

    @available_if(_adapts)
    def optimise(self, *, steps: int | None = None, seconds: float | None = None) -> Self:
        """Let the learner go on, within this budget."""
        check_is_fitted(self, "race_")
        self.learner_.optimise(steps=steps, seconds=seconds)
        return self._recalibrated()

    def training_values(self, X: ArrayLike) -> Samples:
        """The values that `fit` gives the learner for these samples, with the noise that is on in training."""
        check_is_fitted(self, "race_")
        if self.front_end_ is not None:
            return self.front_end_.training_values(self, X)
        return training.training_values(self, self.code_, self._samples(X))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The label of the output neuron that fires or, if none does, `undecided_label_`."""
        check_is_fitted(self, "race_")
        if self.front_end_ is not None:
            return self.front_end_.predict_with(self, X)
        return deciding.predict(self, self._samples(X))

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each class's highest potential as the network decides; with two classes, the second's minus the first's.

        The noise and the limits of the read-out are those of `predict`. An undecided trial scores 0 throughout.
        """
        return decision_values(self._class_scores(X))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The soft-max of those potentials, at `temperature_`."""
        return probabilities(self._class_scores(X), self.temperature_)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy. An undecided trial is an error, even if its label in y happens to be `undecided_label_`."""
        predicted = self.predict(X)
        matches = accuracy_score(y, predicted, sample_weight=sample_weight)
        by_accident = (predicted == self.undecided_label_) & (predicted == np.ravel(y))
        return float(matches - np.average(by_accident, weights=sample_weight))

    def simulate(self, X: ArrayLike, *, potentials: bool | None = None) -> Simulation:
        """Run one trial for each sample, and return every layer's spikes.

        The potentials are recorded on request and, by default, when the samples fit in one raster.
        """
        check_is_fitted(self, "race_")
        if self.front_end_ is not None:
            return self.front_end_.simulate_with(self, X, potentials)
        return self.simulate_spikes(self._encode(X), potentials=potentials)

    def simulate_spikes(self, bins: Bins, *, potentials: bool | None = None) -> Simulation:
        """As `simulate`, from the time bins in which the input neurons are meant to fire."""
        return deciding.simulate(self, bins, potentials)

    def build_network(self, X: ArrayLike) -> Network:
        """One Brian2 circuit, not yet run, that will see the samples of X in turn, each for `trial_ms_`.

        Its groups are `network["input"]`, `["proximity"]` (with the potential `v`), `["inhibition"]` and
        `["output"]`; the learnt synapses are `network["weights"]`. A network that is not ideal has a copy of its
        neurons for each sample, and sees them all in one `trial_ms_`.
        """
        check_is_fitted(self, "race_")
        if self.front_end_ is not None:
            return self.front_end_.build_network_with(self, X)
        return deciding.network(self, self._encode(X))

    def save(self, path: str | PathLike[str], keep_samples: bool = False) -> None:
        """Write the fitted model to one file, which `spiking.load` reads. Only with its samples can it learn on."""
        from spiking.io.storage import save

        check_is_fitted(self, "race_")
        save(self, path, keep_samples)

    @property
    def classes_(self) -> NDArray[Any]:
        return self.learner_.classes_

    @property
    def trial_ms_(self) -> float:
        return deciding.trial_ms(self) + (0 if self.front_end_ is None else self.front_end_.lead_ms(self))

    @property
    def undecided_label_(self) -> Any:
        return undecided_label(self.classes_)

    @property
    def is_ideal(self) -> bool:
        """Whether the network that decides is the ideal one, whatever happened in training."""
        code = self.code_ if hasattr(self, "code_") else self.code or LatencyCode()
        return testing_conditions(self, code).is_ideal

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # The order of the two features in scikit-learn's checks says too little about their class.
        tags.classifier_tags.poor_score = isinstance(self.code, RankOrderCode | PoissonRateCode)
        if isinstance(self.learner, SupportObjectClassifier):
            tags.input_tags = get_tags(self.learner).input_tags
        elif isinstance(self.code, SpikeCode | None) and isinstance(self.learner, PrototypeClassifier | None):
            code, learner = get_tags(self.code or LatencyCode()), get_tags(self.learner or HebbianClassifier())
            tags.input_tags.sparse = code.input_tags.sparse and learner.input_tags.sparse
            tags.input_tags.allow_nan = code.input_tags.allow_nan
        return tags

    @all_or_nothing
    def _start(self, X: Any, y: ArrayLike, method: str, sample_weight: Any, groups: Any, **declared: Any) -> Self:
        check_settings(self)
        front_end = _own_copy("front_end", self.front_end, FrontEnd, None)
        # Cross-validation would judge the race, which integrate-and-fire neurons do not run.
        C: Any = 1.0 if self.decision == "lif" else "auto"
        defaults = (LatencyCode(), HebbianClassifier(C)) if front_end is None else front_end.default_parts()
        code = _own_copy("code", self.code, SpikeCode, defaults[0])
        kind = SupportObjectClassifier if isinstance(self.learner, SupportObjectClassifier) else PrototypeClassifier
        learner = _own_copy("learner", self.learner, kind, defaults[1])
        steps, preprocessing, lesson, inputs = race_steps(self, code), None, None, None
        if sample_weight is not None and method == "fit" and not isinstance(learner, MarginClassifier):
            (X, y), sample_weight = training.repeated(learner, X, y, sample_weight), None
        options = training.fit_options(learner, sample_weight, self._groups(X, y, groups))

        if front_end is not None:
            race, values = front_end.fit_network(self, code, learner, X, y, steps, **options)
        elif isinstance(learner, SupportObjectClassifier):
            values_of = partial(training.training_values, self, code)
            prototypes, values = fit_support_network(code, learner, X, y, self.train_on == "quantised", values_of)
            race = training.calibrated_race(self, code, prototypes, values, steps)
            if hasattr(learner, "n_features_in_"):
                validate_data(self, X, skip_check_array=True)
        else:
            preprocessing = limit_recorded_times(code, self.preprocessing, X, self.train_on)
            if preprocessing is None:
                samples, y = validate_data(self, X, y, **_ARRAYS)
            else:
                samples = preprocessing.fit_transform(X, y)
            code.fit(samples, y, sample_weight)
            if method == "fit" and isinstance(learner, MarginClassifier):
                options["sample_weight"] = training.without_faulty_rows(code, samples, y, sample_weight)
            if isinstance(learner, AdaptiveClassifier) and code.bounds is None and not code.recorded_:
                inputs = _own_array(samples)
            if self.learn_in_network:
                values, lesson = training.train(self, code, learner, code.encode(samples), y, **options)
            else:
                values = training.training_values(self, code, samples)
                getattr(learner, method)(values, y, **declared, **options)
            race = training.calibrated_race(self, code, learner.prototypes_, values, steps)
        self.preprocessing_, self.front_end_, self.code_, self.learner_ = preprocessing, front_end, code, learner
        self.race_, self.learning_trial_, self.n_batches_, self.inputs_ = race, lesson, 1, inputs
        self.temperature_: float | None = training.temperature(self, values, y)
        self.lif_threshold_ = None
        if self.decision == "lif":
            self.lif_threshold_ = training.lif_threshold(self, self._encode(X, 1), y, sample_weight)
        return self

    def _groups(self, X: Any, y: ArrayLike, given: Any) -> Any:
        """Those that were given, or else the subjects that a table names."""
        if given is None and isinstance(self.preprocessing, TableEncoder):
            with suppress(ValueError):  # a column in doubt is the encoder's to refuse
                return self.preprocessing.groups(X, y)
        return given

    def _recalibrated(self) -> Self:
        prototypes, values = self.learner_.prototypes_, self.learner_.calibration_.X
        self.race_ = training.calibrated_race(self, self.code_, prototypes, values, self.race_.steps)
        self.temperature_ = training.temperature(self, values, self.learner_.calibration_.labels)
        return self

    def _class_scores(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "race_")
        return deciding.class_scores(self, self._encode(X))

    def _samples(self, X: ArrayLike) -> Samples:
        if isinstance(self.learner_, SupportObjectClassifier):
            return self.learner_.potentials(X)
        if self.preprocessing_ is not None:
            return self.preprocessing_.transform(X)
        return validate_data(self, X, reset=False, **_ARRAYS)

    def _encode(self, X: ArrayLike, draw: int = 0) -> Bins:
        if self.front_end_ is not None:
            return self.front_end_.encode(X)
        return self.code_.encode(self._samples(X), draw)


def _own_array(samples: Any) -> Samples:
    return canonical(check_array(samples, copy=True, **_ARRAYS))


def _own_copy(name: str, given: Any, kind: type, default: Any) -> Any:
    if given is None:
        return default
    if not isinstance(given, kind):
        raise ValueError(f"{name} must be a {kind.__name__}, got {given!r}.")
    return clone(given)
