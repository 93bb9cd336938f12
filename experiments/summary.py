"""Means and intervals over the splits of a sweep."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy import stats

from experiments.sweeps.table import conditions


def summarise(results: pd.DataFrame, measure: str = "error") -> pd.DataFrame:
    """The mean of a column over the splits, with Student's 95% interval as `low` and `high`.

    `objective_ratio` is averaged as a logarithm. The mean is empty unless every split has a value: those that
    can be fitted are the easy ones. Random splits overlap, so the interval describes this data set and not the
    population that it came from. Folds get Nadeau and Bengio's correction for their shared training samples.
    """
    if measure not in results:
        raise ValueError(f"The results have no column {measure!r}.")
    scale, unscale = (np.log, np.exp) if measure == "objective_ratio" else (np.positive, np.positive)
    cells = over_splits(results, scale(results[measure].astype(float)), [*conditions(results), "learner"])
    half_width = np.sqrt(cells["variance"]) * stats.t.ppf(0.975, cells["splits"] - 1)
    interval = {"mean": cells["mean"], "low": cells["mean"] - half_width, "high": cells["mean"] + half_width}
    return pd.DataFrame(interval).apply(unscale).join(cells[["splits", "lossless"]]).reset_index()


def over_splits(rows: pd.DataFrame, values: pd.Series, keys: list[str]) -> pd.DataFrame:
    """For each τ and value of `keys`: the mean, its `variance`, and how many samples one seed has `tested`."""
    cells = rows.assign(value=values).groupby([*keys, "sigma", "tau_ms"], sort=False)
    table = cells.agg(
        mean=("value", "mean"), spread=("value", "var"), splits=("value", "count"), size=("value", "size"),
        lossless=("lossless", "all"), seeds=("seed", "nunique"), n_train=("n_train", "sum"), n_test=("n_test", "sum"),
    )  # fmt: skip
    folded = table["size"] > table["seeds"]
    return table[["splits", "lossless"]].assign(
        mean=table["mean"].where(table["splits"] == table["size"]),
        variance=table["spread"] * (1 / table["splits"] + folded * table["n_test"] / table["n_train"]),
        tested=table["n_test"] / table["seeds"],
        folded=folded,
        folds=table["size"] / table["seeds"],
    )
