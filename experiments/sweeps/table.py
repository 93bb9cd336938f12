"""The layout of a sweep's table. Its further axes are the columns between `window_ms` and `seed`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

_NAMES = ("data", "code", "learner", "sigma", "tau_ms", "window_ms")
_MEASURES = (
    "seed", "fold", "error", "balanced_error", "balanced", "chance_error", "balanced_chance_error", "chance_p",
    "train_error", "undecided", "ties", "train_near_ties", "error_test_only", "balanced_error_test_only",
    "error_tau_readout", "balanced_error_tau_readout", "ties_tau_readout",
    "more_rows", "more_rows_gain", "more_rows_variance", "extreme_values", "saturated",
    "objective", "objective_ratio", "fitted", "converged",
    "yg", "yg_unit_margin", "radius_margin_ratio", "vc_measured", "vc_nominal",
    "prototypes", "spikes_per_decision", "ms_per_decision", "lossless",
    "C", "loss", "loss_used", "start", "n_train", "n_test", "n_inputs", "engine",
    "fit_seconds", "test_seconds", "reason",
)  # fmt: skip
_COUNTS = ("prototypes", "vc_measured", "vc_nominal", "n_inputs", "more_rows", "extreme_values")


def results_table(rows: Sequence[dict[str, Any]], axes: Sequence[str], learners: Sequence[str]) -> pd.DataFrame:
    others = [f"_{name}" for name in learners if len(learners) > 1]
    pairs = [kind + suffix for kind in ("discordance", "paired_variance") for suffix in ("", *others)]
    table = pd.DataFrame(rows, columns=list(dict.fromkeys([*_NAMES, *axes, *_MEASURES, *pairs])))
    # As an axis, `loss` holds what was asked for, which may be "auto".
    table = table if "loss" in axes else table.drop(columns="loss_used")
    return table.astype(dict.fromkeys(_COUNTS, "Int64"))


def varied_axes(results: pd.DataFrame) -> list[str]:
    """The axes, other than data, code, learner and τ, that have several values."""
    return [name for name in results.loc[:, "window_ms":"seed"].columns[:-1] if results[name].nunique() > 1]


def conditions(results: pd.DataFrame) -> list[str]:
    """The columns whose values, with a learner, name one curve along τ."""
    if results["data"].isna().any():
        raise ValueError('A data set\'s name is missing. Read the table with converters={"data": str}.')
    return ["data", "code", *varied_axes(results)]


def is_balanced(results: pd.DataFrame) -> pd.Series:
    """For each row, whether its answer rests on the balanced error. The tables of version 0.1.0 have no such column."""
    return results.get("balanced", pd.Series(False, results.index)).astype(bool)


def main_error(results: pd.DataFrame) -> str:
    """The column that a figure of these rows shows first."""
    return "balanced_error" if is_balanced(results).any() else "error"


def as_judged(results: pd.DataFrame) -> pd.DataFrame:
    """The rows, with `error` and `chance_error` of the kind on which their answer rests."""
    if not (balanced := is_balanced(results)).any():
        return results.assign(balanced=False)
    return results.assign(
        **{name: results[name].mask(balanced, results[f"balanced_{name}"]) for name in ("error", "chance_error")}
    )


def split_count(results: pd.DataFrame) -> int:
    return len(results[["seed", "fold"]].drop_duplicates())


def shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def described(row: Any, names: Sequence[str]) -> list[str]:
    """A few words for each of these columns of a row."""
    forms = {"data": "{}", "code": "{} code", "learner": "{}", "sigma": "σ = {}", "tau_ms": "τ = {} ms"}
    forms["window_ms"] = "T = {} ms"
    return [forms.get(name, f"{name} = {{}}").format(shown(row[name])) for name in names]
