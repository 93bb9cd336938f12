"""`hebbspike predict`."""

from pathlib import Path
from typing import Annotated

import typer

from experiments.commands import options
from experiments.output import unused_path, write_table


def predict(
    model: Annotated[Path, typer.Argument(help="A file from `hebbspike train` or `SpikingClassifier.save`.")],
    data: Annotated[str, typer.Argument(help="Samples like those that the model learnt from, with or without labels.")],
    label: Annotated[
        str | None, typer.Option(help="The column of true classes. [default: in a table, as in training]")
    ] = None,
    labels: options.Labels = None,
    sheet: options.Sheet = None,
    engine: Annotated[str | None, typer.Option(help="brian2 or analytic. [default: the model's]")] = None,
    out: Annotated[
        Path | None, typer.Option(help="The CSV file to write. [default: predictions.csv, or predictions-2.csv, ...]")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Classify each sample of DATA, in its order, and report the accuracy if it has labels."""
    path = out or unused_path("predictions", ".csv")
    if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"The predictions are written as CSV. Use --out {path.with_suffix('.csv')}.")
    options.check_output(path, overwrite, [model, data, labels])
    import spiking
    from experiments.datasets.readers.base import ReadOptions
    from experiments.prediction import predict_file

    network = spiking.load(model)
    if not isinstance(network, spiking.SpikingClassifier):
        raise ValueError(f"{model} holds a {type(network).__name__}, not a network. Use spiking.load in Python.")
    if engine is not None:
        network.set_params(engine=engine)
    predictions = predict_file(network, data, ReadOptions(label, labels, sheet=sheet))
    options.say(predictions.notes)
    write_table(predictions.table, path, overwrite)
    typer.echo(f"{predictions.summary()}\nWrote {path}")
