"""The options that several commands share."""

from collections.abc import Iterable
from math import isclose
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from experiments import defaults
from experiments.output import check_writable

if TYPE_CHECKING:
    from experiments.datasets.loading import Source

DATA_HELP = (
    "A file (CSV, TSV, Excel, ARFF, LIBSVM, UCR, NPZ, MAT, IDX), a folder of images, or a name such as "
    f"{', '.join(defaults.BUNDLED)}."
)
Label = Annotated[
    str | None, typer.Option(help="The column that holds the classes: its name, its position from 1, first or last.")
]
Labels = Annotated[
    Path | None,
    typer.Option(help="A second file with the classes of a dissimilarity matrix's objects, of trials or of images."),
]
Ignore = Annotated[str, typer.Option(help="Columns to leave out, separated by commas.", show_default=False)]
Group = Annotated[
    str | None,
    typer.Option(
        help="A column whose samples stay on one side of each split, or none. [default: the animal's or subject's]"
    ),
]
Categorical = Annotated[
    str, typer.Option(help="Columns to read as categories whatever they hold, separated by commas.", show_default=False)
]
Numeric = Annotated[
    str,
    typer.Option(help="Columns to read as numbers whatever they are called, separated by commas.", show_default=False),
]
SpikeWindow = Annotated[
    str | None,
    typer.Option(help="START,STOP in ms. DATA is then recorded spikes, with the columns trial, unit and time_ms."),
]
Sheet = Annotated[str | None, typer.Option(help="The sheet to read, in a workbook that has several.")]
Test = Annotated[Path | None, typer.Option(help="A second file to test on; all of DATA then calibrates.")]
TrainSize = Annotated[
    int | None,
    typer.Option(help=f"Calibration samples. [default: {defaults.CALIBRATION_SAMPLES}, or half of a smaller set]"),
]
Engine = Annotated[str, typer.Option(help="brian2 or analytic.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace earlier results at --out.")]

# For the commands that build one network.
Sigma = Annotated[int | None, typer.Option(help=f"Bins in the window. [default: {defaults.SIGMA}]")]
Tau = Annotated[float | None, typer.Option(help="The precision in ms, in place of --sigma.")]
Window = Annotated[
    float | None,
    typer.Option(help=f"The window T in ms. [default: {defaults.WINDOW_MS:g}, or that of recorded spikes]"),
]
Code = Annotated[
    str | None,
    typer.Option(
        help=f"A code by name, such as {' or '.join(defaults.CODES)}. [default: {defaults.CODE}, or the front end's]"
    ),
]
Learner = Annotated[
    str | None,
    typer.Option(
        help=f"A learner by name, such as {', '.join(defaults.LEARNERS)}. "
        f"[default: {defaults.LEARNER}, or the front end's]"
    ),
]
Penalty = Annotated[
    str | None,
    typer.Option(
        "--C",
        "-C",
        help="The penalty on the loss, for hebbian and exact; inf is a hard margin, and auto chooses it inside the "
        "training data. [default: auto]",
    ),
]
Loss = Annotated[str | None, typer.Option(help="auto, hinge or softmax, for hebbian and exact. [default: auto]")]
Prototypes = Annotated[
    str | None, typer.Option(help="Prototypes per class, or auto to grow them, for hebbian and exact. [default: 1]")
]
ReceptiveFields = Annotated[
    int | None, typer.Option(help="Spread each feature over this many input neurons with Gaussian tuning curves.")
]
FrontEnd = Annotated[
    str | None, typer.Option(help="classic or learnt: spiking layers for images. [default: an input neuron per pixel]")
]


def read(
    data: str,
    label: str | None,
    labels: Path | None,
    ignore: str,
    test: Path | None,
    group: str | None,
    categorical: str,
    spike_window: str | None,
    sheet: str | None,
    numeric: str,
) -> "Source":
    """Read the data, and say what was done to it."""
    from experiments.datasets.loading import read_source
    from experiments.datasets.readers.base import ReadOptions

    window = numbers("spike-window", spike_window)
    reading = ReadOptions(label, labels, words(ignore), group, words(categorical), window, sheet, words(numeric))
    source = read_source(data, reading, test)
    say(source.dataset.notes)
    return source


def say(notes: Iterable[str]) -> None:
    for note in notes:
        typer.echo(note, err=True)


def timing(sigma: int | None, tau: float | None, window: float | None, recorded: float | None) -> tuple[float, float]:
    """τ and T in ms. `recorded` is the length of the window of recorded spikes."""
    from experiments.sweeps.plan import precisions
    from spiking.encoders.first_spikes import check_whole_bins
    from spiking.timing import milliseconds

    if window is not None and recorded is not None and not isclose(window, recorded):
        raise ValueError(f"--window is {window:g} ms, but --spike-window lasts {recorded:g} ms. Leave --window out.")
    window_ms = recorded or milliseconds("window", defaults.WINDOW_MS if window is None else window)
    (tau_ms,) = precisions(defaults.SIGMA if sigma is None and tau is None else sigma, tau, window_ms)
    if recorded:
        check_whole_bins(tau_ms, recorded)
    return tau_ms, window_ms


def check_output(path: Path, overwrite: bool, inputs: Iterable[str | Path | None]) -> None:
    """Fail before the work. Not even --overwrite replaces a file that the command reads."""
    if path.is_dir():
        raise ValueError(f"--out must name a file, and {path} is a folder.")
    if path.exists() and any(given and Path(given).exists() and path.samefile(given) for given in inputs):
        raise ValueError(f"{path} is an input of this command. Choose another --out.")
    check_writable([path], overwrite)


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def learning(C: str | None, prototypes: str | None) -> tuple[float | str | None, int | str | None]:
    """--C and --prototypes, each a number or auto."""
    return _number_or_auto("C", C, float), _number_or_auto("prototypes", prototypes, int)


def _number_or_auto(name: str, text: str | None, kind: type) -> Any:
    try:
        return text if text in (None, "auto") else kind(text)
    except ValueError:
        raise ValueError(f"--{name} takes one {'whole ' * (kind is int)}number, or auto; got {text!r}.") from None


def numbers(name: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(word) for word in words(text)]
    except ValueError:
        raise ValueError(f"--{name} takes plain numbers separated by commas, such as 1,2,4; got {text!r}.") from None
