"""`hebbspike train`."""

from pathlib import Path
from typing import Annotated

import typer

from experiments.commands import options


def train(
    data: Annotated[str, typer.Argument(help=options.DATA_HELP)],
    out: Annotated[Path, typer.Option(help="The model file to write, such as model.npz.")],
    label: options.Label = None,
    labels: options.Labels = None,
    ignore: options.Ignore = "",
    categorical: options.Categorical = "",
    numeric: options.Numeric = "",
    group: options.Group = None,
    spike_window: options.SpikeWindow = None,
    sheet: options.Sheet = None,
    test: options.Test = None,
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
    seed: Annotated[int, typer.Option(help="Seeds the order of learning, and the folds that choose C.")] = 0,
    engine: options.Engine = "brian2",
    keep_samples: Annotated[
        bool, typer.Option("--keep-samples", help="Store the training samples too, so that learning can go on.")
    ] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Learn from all of DATA, and save the network with the way its input is read."""
    options.check_output(out, overwrite, [data, labels, test])
    learning = options.learning(C, prototypes)
    if keep_samples and front_end is not None:
        raise ValueError("A network with a front end cannot go on learning, so --keep-samples does not apply.")
    from experiments.datasets.notes import describe_model_bounds
    from experiments.networks import Design, describe_choice
    from experiments.prediction import predict_samples

    source = options.read(data, label, labels, ignore, test, group, categorical, spike_window, sheet, numeric)
    timing = options.timing(sigma, tau, window, source.dataset.window_ms)
    model = Design(*timing, code, learner, *learning, seed, engine, front_end, receptive_fields, loss).train(source)
    tested = source.samples.test
    options.say(describe_model_bounds(model, source.samples.X, source.dataset.y, None if tested is None else tested.X))
    options.say(describe_choice(model))
    out.parent.mkdir(parents=True, exist_ok=True)
    model.save(out, keep_samples)
    typer.echo(
        f"Wrote {out}: {len(model.classes_):,} classes learnt from {len(source.dataset.y):,} samples, "
        f"with τ = {model.code_.tau_ms_:.3g} ms and σ = {model.code_.sigma_}."
    )
    if tested is not None:
        typer.echo(f"Test set. {predict_samples(model, tested).summary()}")
