"""Paired comparisons: between learners, and with the unquantised optimum."""

from __future__ import annotations

from itertools import combinations
from numbers import Real

import numpy as np
import pandas as pd
from scipy import stats

from classifier.svm.selection import NOTABLE_SHARE
from experiments import defaults
from experiments.summary import over_splits
from experiments.sweeps.table import as_judged, conditions

_SPLIT = ["seed", "fold"]
_INTERVAL = ["difference", "low", "high"]
CHANCE_LEVEL = 0.01


def paired_differences(results: pd.DataFrame) -> pd.DataFrame:
    """For each pair of learners and each τ: the error of `learner` less that of `other`, with a 95% interval.

    The interval allows for the spread between splits and for the finite number of test samples. Where
    `balanced` is true, these are balanced errors.
    """
    keys, rows = conditions(results), as_judged(results)[np.isfinite(results["sigma"])]
    shared = [*keys, "tau_ms", *_SPLIT]
    tables = []
    for learner, other in combinations(rows["learner"].unique(), 2):
        theirs = rows.loc[rows["learner"] == other, [*shared, "error", "train_near_ties"]].assign(other=other)
        pairs = rows[rows["learner"] == learner].merge(theirs, on=shared, suffixes=("", "_other"), validate="1:1")
        tables.append(_differences(pairs, f"_{other}", [*keys, "learner", "other"]))
    columns = [*keys, "learner", "other", "sigma", "tau_ms", *_INTERVAL, "splits", "near_ties", "balanced"]
    return pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)


def excess_errors(results: pd.DataFrame) -> pd.DataFrame:
    """Each learner's error less the unquantised optimum's on the same splits, as in `paired_differences`."""
    keys, quantised, results = conditions(results), np.isfinite(results["sigma"]), as_judged(results)
    if quantised.all():
        raise ValueError("These rows lack the unquantised optimum, whose sigma is inf.")
    optimum = results.loc[~quantised, [*keys, *_SPLIT, "error", "train_near_ties"]]
    pairs = results[quantised].merge(optimum, "left", [*keys, *_SPLIT], suffixes=("", "_other"), validate="m:1")
    return _differences(pairs, "", [*keys, "learner"])


def against_chance(results: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """For each condition: the unquantised optimum's error, that of chance, and whether it `beats_chance`.

    It must do so surely, and by more than the tolerance, within which a network that learns nothing would else stay.
    """
    keys, names = conditions(results), ["error", "chance_error", "chance_p"]
    rows = as_judged(results)[np.isinf(results["sigma"])].reindex(columns=[*keys, *names])
    table = rows.groupby(keys, sort=False).mean().rename(columns={"error": "optimum_error"})
    # A mean of equal p-values may round up.
    is_sure = table["chance_p"] <= CHANCE_LEVEL + 1e-12
    beats = is_sure & (table["chance_error"] - table["optimum_error"] > tolerance)
    return table.assign(beats_chance=beats.astype("boolean").mask(table["chance_p"].isna())).reset_index()


def coarsest_tau(results: pd.DataFrame, tolerance: float = defaults.TOLERANCE) -> pd.DataFrame:
    """For each curve, the coarsest τ up to which the error stays within `tolerance` of the unquantised optimum's.

    `tau_ms` goes by the means. Up to `tau_low_ms` the whole 95% interval of the excess is within the tolerance, and
    up to `tau_high_ms` some of it is. Each is one of the τ tried, and is empty if the finest already fails.
    `difference`, `low` and `high` are the excess at `tau_ms`, or else at the finest τ. `near_ties` warns that
    rounding decided much of an error on the curve, or of the optimum's.

    Where `beats_chance` is false, there is no such τ. Where `balanced` is true, all errors are balanced ones.
    """
    check_tolerance(tolerance)
    keys, answers = [*conditions(results), "learner"], []
    excess = excess_errors(results).merge(against_chance(results, tolerance), "left", conditions(results))
    for _, curve in excess.groupby(keys, sort=False):
        curve = curve.sort_values("tau_ms")
        has_answer = curve["beats_chance"].all(skipna=True)
        # An excess equal to the tolerance must not fail by rounding.
        passed = {name: int((curve[name] <= tolerance + 1e-12).cummin().sum() * has_answer) for name in _INTERVAL}
        taus, found = [np.nan, *curve["tau_ms"]], curve.iloc[max(0, passed["difference"] - 1)]
        answers.append(
            {
                **found[keys],
                "tolerance": tolerance,
                "tau_ms": taus[passed["difference"]],
                "tau_low_ms": taus[passed["high"]],
                "tau_high_ms": taus[passed["low"]],
                "sigma": found["sigma"] if passed["difference"] else np.nan,
                **found[_INTERVAL],
                "lossless": bool(passed["difference"] and found["lossless"]),
                "near_ties": bool(curve["near_ties"].any()),
                "coarsest_tried": passed["difference"] == len(curve),
                **found[["balanced", "optimum_error", "chance_error", "chance_p", "beats_chance"]],
            }
        )
    return pd.DataFrame(answers).astype({"beats_chance": "boolean"})


def check_tolerance(tolerance: float) -> None:
    if not isinstance(tolerance, Real) or not 0 <= tolerance < 1:
        raise ValueError(f"tolerance is a fraction from 0 to below 1, such as 0.01 for one point; got {tolerance!r}.")


def _differences(pairs: pd.DataFrame, suffix: str, keys: list[str]) -> pd.DataFrame:
    cells = over_splits(pairs, pairs["error"] - pairs["error_other"], keys)
    mean, between = cells["mean"], cells["variance"].fillna(0)
    # Splits share their test samples, or may all be one.
    if f"paired_variance{suffix}" in pairs:
        within = over_splits(pairs, pairs[f"paired_variance{suffix}"], keys)["mean"] * cells["folds"]
    else:  # A table of version 0.1.0, which knows only the plain error and no groups.
        discordance, tested = over_splits(pairs, pairs[f"discordance{suffix}"], keys)["mean"], cells["tested"]
        within = (discordance - mean**2).clip(lower=0) / tested + 1 / tested**2
    # The corrected variance of folds already holds that of the test samples.
    variance = np.maximum(between, within).where(cells["folded"], between + within)
    freedom = ((cells["splits"] - 1) * (variance / between) ** 2).fillna(np.inf)  # Welch and Satterthwaite
    half_width = np.sqrt(variance) * stats.t.ppf(0.975, freedom.clip(upper=1e9))
    tied = (pairs[["train_near_ties", "train_near_ties_other"]] > NOTABLE_SHARE).any(axis=1)
    cells["near_ties"] = over_splits(pairs, tied.astype(float), keys)["mean"] > 0
    cells["balanced"] = over_splits(pairs, pairs["balanced"].astype(float), keys)["mean"] > 0
    return cells.assign(difference=mean, low=mean - half_width, high=mean + half_width).reset_index()
