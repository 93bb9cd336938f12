"""The measurements behind the rows of a sweep."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from classifier import KappaNuClassifier, SpikeNetClassifier, enclosing_radius, measure_capacity, nominal_vc_bound
from classifier.arrays import Integers
from experiments.datasets.notes import describe_bounds, given_to_the_code
from experiments.models import LEARNERS, Fit, timed_fit
from experiments.statistics import Scoring
from experiments.sweeps.calibration import Calibration, gain_from_more_rows
from experiments.sweeps.series import Recipe, Row, Samples
from experiments.sweeps.trials import Audience, Trials, run_trials
from spiking import Simulation, SpikingClassifier, training
from spiking.race import Race
from spiking.settings import training_conditions
from spiking.spike_bins import Bins

UNDECIDED = -1


class Reference(NamedTuple):
    """What is learnt without quantisation or noise, which all values of τ share."""

    row: Row
    decisions: Integers | None  # the optimum's, on the test set
    races: dict[str, Race]
    reasons: dict[str, str]
    choice: Row | None = None  # C and the loss


class _Cell(NamedTuple):
    """What is trained at one τ, and not yet tested."""

    rows: dict[str, Row]
    names: list[tuple[str, bool]]  # each network's learner, and whether it was trained on quantised input
    audience: Audience


def measure_unquantised(samples: Samples, recipe: Recipe) -> Reference:
    """The exact optimizer's row, and the learners as trained without quantisation."""
    try:
        return _reference(samples, recipe.ideal())
    except (ValueError, MemoryError) as error:
        return Reference(_fit_columns("exact", Fit(None, np.nan, str(error))), None, {}, {})


def measure_quantised(
    samples: Samples, recipe: Recipe, taus_ms: Sequence[float], reference: Reference
) -> list[list[Row]]:
    """For each τ, a row for each learner."""
    cells = [_trained(samples, recipe, tau_ms, reference) for tau_ms in taus_ms]
    began = perf_counter()
    trials = run_trials([cell.audience for cell in cells])
    shared = {"test_seconds": (perf_counter() - began) / len(cells)}
    tested = (_tested(*pair, samples.scoring, reference) for pair in zip(cells, trials, strict=True))
    return [[row | shared for row in rows] for rows in tested]


def _reference(samples: Samples, recipe: Recipe) -> Reference:
    split = samples.split
    probe, calibration, choice = calibrate(samples, recipe, recipe.window_ms, train_on="unquantised")
    # A front end, or the preprocessing of recorded times, is learnt anew at each τ, and these weights would not match.
    relearnt = recipe.has_front_end or (samples.traits.recorded and probe.preprocessing_ is not None)
    names = () if recipe.error_only or relearnt else recipe.learners
    calibration.share_loss(["exact", *names])
    row = _training_rows(calibration, ["exact"], np.inf, recipe.error_only)["exact"] | {"lossless": True}
    row |= _bounds_columns(probe, samples)
    decisions = None
    if (exact := calibration.fit("exact").learner) is not None:
        values = probe.training_values(split.X_test)
        decisions = samples.indices(exact.predict(values))
        row |= samples.scoring.errors(decisions) | {"undecided": 0.0, "discordance": 0.0}
        row["decisions"] = decisions.tolist()  # for the test against chance, which needs all splits
        if samples.leaves_rows_unused:
            row |= gain_from_more_rows(samples, calibration, values, decisions)
    fits = {name: calibration.fit(name) for name in names}
    races = {n: Race.calibrated(fit.learner.prototypes_, calibration.values, 1) for n, fit in fits.items() if fit.model}
    reasons = {name: fit.reason for name, fit in fits.items() if fit.reason}
    return Reference(row, decisions, races, reasons, choice)


def _trained(samples: Samples, recipe: Recipe, tau_ms: float, reference: Reference) -> _Cell:
    try:
        probe, calibration, _ = calibrate(samples, recipe, tau_ms, reference.choice)
        calibration.share_loss([*recipe.learners, *["exact"] * (not recipe.error_only)])
        trained = {name: network_with(name, probe, calibration, samples, recipe) for name in recipe.learners}
        rows = _training_rows(calibration, recipe.learners, probe.code_.sigma_, recipe.error_only)
        bins, lossless = _test_spikes(probe, samples)
    except (ValueError, MemoryError) as error:
        rows = {name: _fit_columns(name, Fit(None, np.nan, str(error))) for name in recipe.learners}
        return _Cell(rows, [], Audience([], None, []))
    networks = {(name, True): network for name, network in trained.items() if network is not None}
    if probe.decision != "lif":  # whose threshold has to be learnt from spikes
        for name, race in reference.races.items():
            networks[name, False] = _rewired(probe, replace(race, steps=probe.race_.steps))
    for name, reason in reference.reasons.items():
        rows[name]["reason"] += f" On unquantised input: {reason}"
    limited = not recipe.error_only and probe.readout != "tau"
    readouts = [[probe.readout] + ["tau"] * (quantised and limited) for _, quantised in networks]
    rows = {name: row | {"engine": probe.engine, "lossless": lossless} for name, row in rows.items()}
    return _Cell(rows, list(networks), Audience(list(networks.values()), bins, readouts))


def _tested(cell: _Cell, trials: Sequence[Trials], scoring: Scoring, reference: Reference) -> list[Row]:
    rows, decisions = cell.rows, {}
    for (name, quantised), (own, *_), simulated in zip(cell.names, cell.audience.readouts, trials, strict=True):
        if isinstance(simulated, str):
            rows[name]["reason"] += f" In testing: {simulated}"
            rows[name]["fitted"] &= not quantised
        elif quantised:
            rows[name] |= _test_columns(simulated[own], simulated.get("tau"), scoring)
            decisions[name] = _decisions(simulated[own])
        else:
            rows[name] |= scoring.errors(_decisions(simulated[own]), "error_test_only")
    for name, ours in decisions.items():
        for other, theirs in decisions.items():
            rows[name] |= scoring.disagreement(ours, theirs, f"_{other}")
        if reference.decisions is not None:
            rows[name] |= scoring.disagreement(ours, reference.decisions)
    return [row | {"reason": row["reason"].strip()} for row in rows.values()]


def calibrate(
    samples: Samples, recipe: Recipe, tau_ms: float, choice: Row | None = None, **changes: Any
) -> tuple[SpikingClassifier, Calibration, Row]:
    """A network with the cheapest learner, the values that any learner in its place is trained on, and C and the loss.

    `choice` is that of the unquantised values. Choosing again at each τ would add the luck of the choice to the effect
    of τ, so that happens only where noise or a leak gives the learner other values.
    """
    split = samples.split
    network = recipe.network(samples, tau_ms, SpikeNetClassifier(), **changes, learn_in_network=False)
    probe = network.fit(split.X_train, split.y_train)
    values, parameters = probe.training_values(split.X_train), recipe.learner_parameters(samples)
    weights = None
    if probe.front_end_ is None:
        weights = training.without_faulty_rows(probe.code_, given_to_the_code(probe, split.X_train), split.y_train)
    if choice is None or recipe.has_random_code or training_conditions(probe, probe.code_).changes_values:
        # The exact optimizer has just the parameters of the problem, which the Hebbian rule shares.
        chooser = LEARNERS["exact"].make(parameters | {"C": recipe.C, "random_state": samples.seed})
        choice = chooser.choose_settings(values, split.y_train, weights, samples.groups)
    parameters |= choice
    calibration = Calibration(values, split.y_train, choice["C"], samples.seed, parameters, weights, recipe.learners)
    return probe, calibration, choice


def network_with(
    name: str, probe: SpikingClassifier, calibration: Calibration, samples: Samples, recipe: Recipe
) -> SpikingClassifier | None:
    """The fitted network of a learner. Where it can, it shares the probe's code and front end."""
    if probe.decision == "lif" or recipe.parameters.get("learn_in_network"):

        def train(learner: Any) -> Fit:
            return timed_fit(recipe.network(samples, probe.code_.tau_ms_, learner), *samples.split[::2])

        return calibration.fit(name, train).model
    if (learner := calibration.fit(name).learner) is None:
        return None
    race = training.calibrated_race(probe, probe.code_, learner.prototypes_, calibration.values, probe.race_.steps)
    return _rewired(probe, race)


def _rewired(probe: SpikingClassifier, race: Race) -> SpikingClassifier:
    model = copy(probe)
    model.race_, model.learner_ = race, copy(probe.learner_)
    model.learner_.prototypes_ = race.prototypes
    return model


def _test_spikes(model: SpikingClassifier, samples: Samples) -> tuple[Bins, bool]:
    """The input spikes of the test set, and whether the code merges no two values of the data."""
    if model.front_end_ is not None:
        return model.front_end_.encode(samples.split.X_test), False
    X, X_test = (given_to_the_code(model, X) for X in samples.split[:2])
    # Rounding before the preprocessing may have merged values that the code then never sees.
    sees_all = model.code_.recorded_ or not samples.traits.recorded
    return model.code_.encode(X_test), sees_all and model.code_.is_lossless(np.vstack([X, X_test]))


def _bounds_columns(model: SpikingClassifier, samples: Samples) -> Row:
    """What lies outside the code's bounds, which are the same at every τ."""
    if model.front_end_ is not None:
        return {}
    code, (X, X_test) = model.code_, (given_to_the_code(model, X) for X in samples.split[:2])
    names = samples.feature_names if model.preprocessing_ is None else None
    return {
        "extreme_values": int(code.extreme_.sum()),
        "saturated": code.saturated_share(X_test),
        "notes": describe_bounds(code, X, names, rows=samples.train_rows, y=samples.split.y_train)
        if code.extreme_.any()
        else [],
    }


def _decisions(simulation: Simulation) -> Integers:
    return np.where(simulation.undecided, UNDECIDED, simulation.race.prototypes.classes[simulation.winners])


def _test_columns(own: Simulation, limited: Simulation | None, scoring: Scoring) -> Row:
    decisions = _decisions(own)
    decided = decisions != UNDECIDED
    pairs, counts = np.unique(np.column_stack([scoring.y, decisions]), axis=0, return_counts=True)
    row = {
        **scoring.errors(decisions),
        "undecided": np.mean(~decided),
        "ties": own.tied.mean(),
        "spikes_per_decision": own.spike_counts.mean(),
        "ms_per_decision": own.decision_times_ms[decided].mean() if decided.any() else np.nan,
        "confusion": np.column_stack([pairs, counts]).tolist(),
    }
    if limited is not None:
        row |= scoring.errors(_decisions(limited), "error_tau_readout") | {"ties_tau_readout": limited.tied.mean()}
    return row


def _fit_columns(name: str, fit: Fit) -> Row:
    fitted = fit.learner is not None
    converged = fitted and bool(getattr(fit.learner, "converged_", True))
    return {
        "learner": name, "fitted": fitted, "converged": converged, "lossless": False,
        "fit_seconds": fit.seconds, "reason": fit.reason,
    }  # fmt: skip


def _training_rows(calibration: Calibration, names: Collection[str], sigma: float, error_only: bool) -> dict[str, Row]:
    values, labels = calibration.values, calibration.labels
    radius = None if error_only else enclosing_radius(values)
    rows = {name: _fit_columns(name, calibration.fit(name)) | {"n_inputs": values.shape[1]} for name in names}
    for name in names:
        if (learner := calibration.fit(name).learner) is None:
            continue
        rows[name] |= {
            "C": getattr(learner, "C_", np.nan),
            **dict.fromkeys(["loss", "loss_used"], getattr(learner, "loss_", "")),
            "start": learner.start if isinstance(learner, KappaNuClassifier) else "",
            "train_error": np.mean(learner.predict(values) != labels),
            "train_near_ties": getattr(learner, "tied_share_", np.nan),
            "prototypes": len(learner.biases_),
        }
        if error_only:
            continue
        capacity, least = measure_capacity(learner, values, labels, radius), learner.margins(values, labels).min()
        reached, optimum = calibration.objectives(name)
        rows[name] |= {
            "objective": reached,
            "objective_ratio": reached / optimum,
            "yg": capacity.yg,
            "yg_unit_margin": capacity.yg / least**2 if least > 0 else np.inf,
            "radius_margin_ratio": capacity.radius_margin_ratio,
            "vc_measured": capacity.vc_bound,
            "vc_nominal": nominal_vc_bound(sigma, values.shape[1]),
        }
    return rows
