"""`hebbspike raster`."""

from pathlib import Path
from typing import Annotated

import typer

from experiments.commands import options
from experiments.output import unused_path, write_figure


def raster(
    data: Annotated[str, typer.Argument(help=options.DATA_HELP)] = "digits",
    label: options.Label = None,
    labels: options.Labels = None,
    ignore: options.Ignore = "",
    categorical: options.Categorical = "",
    numeric: options.Numeric = "",
    group: options.Group = None,
    spike_window: options.SpikeWindow = None,
    sheet: options.Sheet = None,
    test: options.Test = None,
    sample: Annotated[int, typer.Option(help="Which test sample, counted from 0.")] = 0,
    sigma: options.Sigma = None,
    tau: options.Tau = None,
    window: options.Window = None,
    code: options.Code = None,
    learner: options.Learner = None,
    C: options.Penalty = None,
    loss: options.Loss = None,
    prototypes: options.Prototypes = None,
    receptive_fields: options.ReceptiveFields = None,
    front_end: options.FrontEnd = None,
    seed: Annotated[int, typer.Option(help="Seeds the split.")] = 0,
    train_size: options.TrainSize = None,
    engine: options.Engine = "brian2",
    out: Annotated[
        Path | None,
        typer.Option(help="A .png, .pdf or .svg file, or a folder. [default: raster.png, or raster-2.png, ...]"),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Draw the spikes of every layer, and the race of the potentials, for one test sample."""
    path = (
        unused_path("raster", ".png") if out is None else out if out.suffix and not out.is_dir() else out / "raster.png"
    )
    options.check_output(path, overwrite, [data, labels, test])
    learning = options.learning(C, prototypes)
    from experiments.example import dataset_raster
    from experiments.networks import Design

    dataset = options.load(data, label, labels, ignore, test, group, categorical, spike_window, sheet, numeric)
    timing = options.timing(sigma, tau, window, dataset.window_ms)
    design = Design(*timing, code, learner, *learning, seed, engine, front_end, receptive_fields, loss)
    write_figure(dataset_raster(dataset, sample, design, train_size, options.say).figure, path)
    typer.echo(f"Wrote {path}")
