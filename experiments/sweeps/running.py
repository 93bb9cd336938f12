"""Measuring the cells of a plan that its folder does not hold yet."""

from __future__ import annotations

from contextlib import AbstractContextManager
from functools import partial

import numpy as np
from brian2 import prefs
from joblib import effective_n_jobs
from tqdm import tqdm

from experiments.sweeps.cells import Reference, measure_quantised, measure_unquantised
from experiments.sweeps.chance import chance_p_value
from experiments.sweeps.folder import RunFolder
from experiments.sweeps.plan import Plan
from experiments.sweeps.record import versions
from experiments.sweeps.series import Row, Series
from experiments.sweeps.workers import Runner, Task, in_this_process, on_cluster, on_cores
from spiking.timing import count_bins

# Fewer cells than this are done before the workers have started. Larger data count for more.
_CELLS_WORTH_WORKERS, _NUMBERS_IN_A_SMALL_SET = 12, 200_000
_TAUS_IN_A_BLOCK = 4
# Test samples × inputs × neurons, and bins, up to which building a network takes longer than running it.
_QUICK_EVENTS, _QUICK_BINS = 4_000_000, 128


def workers_for(plan: Plan, n_jobs: int, scheduler: str | None) -> AbstractContextManager[Runner]:
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, int | np.integer) or n_jobs == 0:
        raise ValueError(f"n_jobs (--jobs) must be a number of processes, or -1 for one a core; got {n_jobs!r}.")
    if scheduler is not None:
        return on_cluster(scheduler, prefs.codegen.target, versions)
    size = max(sum(X.size for X in series.samples.split[:2]) for series in plan.series)
    is_small = plan.cells * max(1, size / _NUMBERS_IN_A_SMALL_SET) < _CELLS_WORTH_WORKERS
    count = min(effective_n_jobs(n_jobs), plan.cells)
    return in_this_process() if count == 1 or (n_jobs < 0 and is_small) else on_cores(count, prefs.codegen.target)


def measure(plan: Plan, run: Runner, folder: RunFolder | None, progress: bool) -> list[Row]:
    """All rows, in an order that does not depend on which cell ended first."""
    done = folder.cells() if folder else {}
    cells = {_cell(n, tau): (s, tau) for n, s in enumerate(plan.series) for tau in (*s.taus_ms, 0.0)}
    todo = {cell: cells[cell] for cell in cells if cell not in done}
    unquantised: dict[int, list[str]] = {}
    for cell, (series, tau) in todo.items():
        unquantised.setdefault(series.ideal, []).extend([cell] * (not tau))

    bar = tqdm(total=len(cells), initial=len(cells) - len(todo), unit="cell", disable=not progress, mininterval=1)

    def keep(cell: str, rows: list[Row]) -> None:
        done[cell] = rows
        if folder:
            folder.add(cell, rows)
        bar.update()

    with bar:
        # A resumed series learns its reference again, which the journal would be too large to hold.
        references: dict[int, Reference] = {}
        sharing = {series.ideal: series for series, _ in todo.values()}
        for ideal, reference in run(
            [Task(ideal, partial(measure_unquantised, recipe=s.recipe), s.samples) for ideal, s in sharing.items()]
        ):
            references[ideal] = reference
            for cell in unquantised[ideal]:
                keep(cell, [reference.row])
        tasks = []
        for number, series in enumerate(plan.series):
            for taus in _blocks(series):
                # A block is measured whole even if part of it is done, so that resuming changes no rounding.
                if not todo.keys().isdisjoint(block := [_cell(number, tau) for tau in taus]):
                    job = partial(
                        measure_quantised, recipe=series.recipe, taus_ms=taus, reference=references[series.ideal]
                    )
                    tasks.append(Task(block, job, series.samples))
        for block, measured in run(tasks):
            for cell, rows in zip(block, measured, strict=True):
                if cell in todo:
                    keep(cell, rows)
    p_values = _chance_p_values(plan, done)
    return [
        row
        | series.columns
        | {"chance_p": p_values[series.curve]}
        | {"tau_ms": tau, "sigma": float(count_bins(tau, series.recipe.window_ms)) if tau else np.inf}
        for cell, (series, tau) in cells.items()
        for row in done[cell]
    ]


def _chance_p_values(plan: Plan, done: dict[str, list[Row]]) -> dict[int, float]:
    """For each curve. Those that share their references, as all values of a noise do, share the test."""
    curves: dict[int, list[int]] = {}
    for number, series in enumerate(plan.series):
        curves.setdefault(series.curve, []).append(number)
    by_reference: dict[int, float] = {}
    for numbers in {plan.series[curve].ideal: numbers for curve, numbers in curves.items()}.values():
        splits = [plan.series[number] for number in numbers]
        decisions = [done[_cell(number, 0.0)][0].get("decisions", []) for number in numbers]
        p = chance_p_value([series.samples for series in splits], decisions) if all(decisions) else np.nan
        by_reference[splits[0].ideal] = p
    return {curve: by_reference[plan.series[curve].ideal] for curve in curves}


def _cell(series: int, tau_ms: float) -> str:
    """A cell's name in the journal. The unquantised one has a τ of 0."""
    return f"{series}:{tau_ms}"


def _blocks(series: Series) -> list[list[float]]:
    """The values of τ that share a Brian2 run. They depend on the series alone, never on the workers."""
    samples, recipe, taus = series.samples, series.recipe, series.taus_ms
    shares = (
        recipe.code == "latency"
        and recipe.parameters.keys() - recipe.ideal().parameters.keys() == {"engine"}
        and recipe.parameters["engine"] == "brian2"
        and not recipe.has_front_end
        and not any(name.startswith("kappa-nu") for name in recipe.learners)  # which have many neurons
        and samples.split.X_test.size * len(samples.classes) * len(recipe.learners) <= _QUICK_EVENTS
        and count_bins(taus[-1], recipe.window_ms) <= _QUICK_BINS
    )
    size = _TAUS_IN_A_BLOCK if shares else 1
    return [taus[start : start + size] for start in range(0, len(taus), size)]
