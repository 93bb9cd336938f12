"""The τ/T sweep, from its settings to its table and files."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from experiments import defaults
from experiments.datasets.dataset import Dataset
from experiments.datasets.loading import load_dataset
from experiments.sweeps.axes import listed
from experiments.sweeps.comparisons import check_tolerance
from experiments.sweeps.digest import cell_notes
from experiments.sweeps.files import write_files
from experiments.sweeps.folder import NumberedFolder, RunFolder
from experiments.sweeps.plan import make_plan, precisions
from experiments.sweeps.record import run_record
from experiments.sweeps.report import SweepResults
from experiments.sweeps.running import measure, workers_for
from experiments.sweeps.table import results_table

__all__ = ["precisions", "sweep"]

Source: TypeAlias = Dataset | str | Path | pd.DataFrame


def sweep(
    data: Source | Sequence[Source] = defaults.DATA,
    *,
    sigma: Any = None,
    tau: Any = None,
    window: Any = None,
    code: str | Sequence[str] | None = None,
    learner: str | Sequence[str] | None = None,
    C: Any = defaults.SWEEP_C,
    seeds: int = defaults.SEEDS,
    folds: int | None = None,
    train_size: int | None = None,
    balanced: bool | None = None,
    engine: str | Sequence[str] = "brian2",
    tolerance: float = defaults.TOLERANCE,
    error_only: bool = False,
    n_jobs: int = -1,
    scheduler: str | None = None,
    out: str | Path | NumberedFolder | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **parameters: Any,
) -> pd.DataFrame:
    """Train and test each learner at each value of each axis, and return one row for each split.

    Rows with σ = ∞ are the exact optimizer on unquantised input without noise. A cell that cannot be fitted has
    `fitted` false and a `reason`.

    Parameters
    ----------
    data
        One data set or several. The keywords of `load_dataset`, such as `label`, apply to files and data frames.
    sigma, tau
        The precisions, as bins in the window or in ms.
    window, code, learner, C, engine, **parameters
        One value, or several for an axis. `parameters` are any of `SpikingClassifier` or of its code, learner, noise
        or front end, such as `jitter=[0, 1]`. With `C="auto"`, C and the loss are chosen inside each
        calibration set.
    seeds, folds, train_size
        As many random splits as `seeds` or, with `folds`, as many cross-validations.
    balanced
        Whether all classes count alike, in training and in the error on which the answer rests. By default they do
        where their sizes are very unequal.
    tolerance
        The excess error that the summary's coarsest τ may have.
    error_only
        Leave out the optimality gap, the capacity, and the errors other than `error` and `train_error`.
    n_jobs, scheduler
        The number of processes, or the address of a Dask scheduler. Neither changes the results.
    out, overwrite
        A folder for the tables, figures and report. The same call resumes a run that was interrupted there.

    Examples
    --------
    >>> results = sweep("iris", sigma=[2, 8], code="latency", learner="hebbian", seeds=1, progress=False)
    >>> results["sigma"].tolist()
    [2.0, 8.0, inf]
    """
    check_tolerance(tolerance)
    reading = {name: parameters.pop(name) for name in signature(load_dataset).parameters if name in parameters}
    datasets = [_dataset(source, reading) for source in ([data] if isinstance(data, Source) else listed(data))]
    plan = make_plan(
        datasets, sigma=sigma, tau=tau, window=window, code=code, learner=learner, C=C, seeds=seeds, folds=folds,
        train_size=train_size, balanced=balanced, error_only=error_only, parameters={"engine": engine, **parameters},
    )  # fmt: skip

    def say(*lines: str) -> None:
        for line in lines if progress else ():
            print(line, file=sys.stderr)

    say(*plan.notes)
    with workers_for(plan, n_jobs, scheduler) as run:
        folder = None
        if out is not None:
            folder = RunFolder.open(out, run_record(datasets, plan.settings | {"tolerance": tolerance}), overwrite)
            say(folder.status())
        rows = measure(plan, run, folder, progress)
    notes = list(cell_notes(rows))
    say(*notes)
    results = results_table(rows, plan.axes, plan.learners)
    if folder is not None:
        write_files(folder, plan, rows, results, [*(note for d in datasets for note in d.notes), *plan.notes, *notes])
    results = SweepResults(results)
    results.attrs = {"tolerance": tolerance, "folder": folder and str(folder.path)}
    return results


def _dataset(source: Any, reading: dict[str, Any]) -> Dataset:
    if not isinstance(source, Source):
        raise ValueError("data must be names, paths, data frames or Datasets, such as Dataset(name, X, y).")
    if isinstance(source, Dataset) and reading:
        raise ValueError(f"{', '.join(reading)} is for reading a file or a data frame, and {source.name} is a Dataset.")
    return source if isinstance(source, Dataset) else load_dataset(source, **reading)
