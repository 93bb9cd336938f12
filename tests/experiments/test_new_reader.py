"""A new format is one reader and one registration."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments import load_dataset
from experiments.datasets.readers.base import RawData, open_text, text_suffix
from experiments.datasets.readers.registry import READERS, register_reader
from experiments.datasets.readers.tables import TABLE_OPTIONS, table_samples

TABLE = pd.DataFrame(np.random.default_rng(0).random((40, 2)).round(3), columns=["u", "v"]).assign(
    mouse=[f"m{n // 4}" for n in range(40)], kind=list("ab" * 20)
)
TABLE["u"] += 3 * (TABLE["kind"] == "b")


class PairsReader:
    """Each line is a sample, written as name=value pairs."""

    kind = "a file of pairs"
    applicable = TABLE_OPTIONS

    def accepts(self, path, options):
        return text_suffix(path) == ".pairs"

    def read(self, path, options):
        rows = [dict(pair.split("=") for pair in line.split()) for line in open_text(path)]
        return table_samples(pd.DataFrame(rows), options)


class FolderReader:
    """A folder that its own function reads, and that takes no options."""

    kind, applicable = "a lab's folder", ()

    def __init__(self, X, y):
        self.samples = RawData(X, y)

    def accepts(self, path, options):
        return (path / "lab.txt").is_file()

    def read(self, path, options):
        return self.samples


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, table in [("a.pairs", TABLE), ("new.pairs", TABLE[["v", "u"]][:4])]:
        lines = (" ".join(f"{key}={value}" for key, value in row.items()) for row in table.to_dict("records"))
        Path(name).write_text("\n".join(lines))
    Path("lab").mkdir()
    Path("lab/lab.txt").touch()
    known = READERS.copy()
    register_reader(PairsReader())
    yield
    READERS[:] = known


def test_it_loads_as_any_table_does():
    found, expected = load_dataset("a.pairs", "kind"), load_dataset(TABLE, "kind")
    np.testing.assert_array_equal(found.X, TABLE[["u", "v"]])
    assert (found.y.tolist(), found.groups.tolist()) == (TABLE["kind"].tolist(), TABLE["mouse"].tolist())
    assert found.notes == expected.notes
    np.testing.assert_array_equal(load_dataset(TABLE, "kind", group="none", test="a.pairs").test[0], found.X)


def test_it_works_in_every_command(run):
    data = ("a.pairs", "--label", "kind", "--engine", "analytic")
    assert run("sweep", *data, "--sigma", "8", "--seeds", "1", "--code", "latency", "--out", "sweep") == 0
    assert pd.read_csv("sweep/results.csv")["error"].min() == 0
    assert run("raster", *data, "--out", "raster.png") == 0
    assert run("train", *data, "--out", "model.npz") == 0
    Path("labels.txt").write_text("a\nb\nb\nb\n")
    assert run("predict", "model.npz", "new.pairs", "--labels", "labels.txt", "--out", "out.csv") == 0
    predictions = pd.read_csv("out.csv")
    assert predictions["predicted"].tolist() == list("abab")
    assert predictions["correct"].tolist() == [True, True, False, True]


def test_errors_name_the_file_and_unheeded_options_are_refused():
    with pytest.raises(ValueError, match=r"^a\.pairs: --sheet does not apply to a file of pairs"):
        load_dataset("a.pairs", "kind", sheet="May")
    Path("bad.pairs").write_text("u")
    with pytest.raises(ValueError, match=r"^bad\.pairs: "):
        load_dataset("bad.pairs", "kind")


def test_a_reader_may_take_a_folder_and_give_plain_arrays():
    X = TABLE[["u", "v"]].to_numpy()
    register_reader(FolderReader(X, TABLE["kind"].to_numpy(str)))
    split = load_dataset("lab", test="lab").split(0)
    np.testing.assert_array_equal([split.X_train, split.X_test], [X, X])
    register_reader(FolderReader(X, None))
    with pytest.raises(ValueError, match="lab: it has no labels"):
        load_dataset("lab")


def test_subjects_are_found_in_a_readers_own_table():
    register_reader(FolderReader(TABLE.drop(columns="kind"), TABLE["kind"].to_numpy(str)))
    assert load_dataset("lab").groups.tolist() == TABLE["mouse"].tolist()
