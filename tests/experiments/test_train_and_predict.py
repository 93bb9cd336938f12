from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris, make_blobs
from sklearn.linear_model import LogisticRegression

import spiking
from classifier import HebbianClassifier
from experiments import Dataset, load_dataset
from experiments.models import ModelOptions
from experiments.widgets import dataset_raster

BIRDS = pd.DataFrame(
    {
        "id": [f"b{n}" for n in range(12)],
        "Mass (g)": [1.0, 1.5, None, 5.0, 5.5, 4.5, 9.0, 9.5, 8.5, 1.2, 5.2, 9.2],
        "site": list("nnnssswwwnsw"),
        "kind": ["007"] * 3 + ["+1"] * 3 + ["Gentoo"] * 3 + ["007", "+1", "Gentoo"],
    }
)


@pytest.fixture
def train(run):
    def train(*arguments):
        assert run("train", *arguments, "--out", "model.npz", "--engine", "analytic") == 0

    return train


@pytest.fixture
def predict(run):
    def predict(*arguments):
        assert run("predict", "model.npz", *arguments, "--out", "out.csv", "--overwrite") == 0
        return pd.read_csv("out.csv", dtype=str, keep_default_na=False)

    return predict


@pytest.fixture
def birds(train):
    BIRDS.to_csv("birds.csv", index=False)
    train("birds.csv", "--label", "kind")


def test_predict_matches_columns_by_name_and_keeps_order_and_spelling(birds, predict, capsys):
    Path("new.csv").write_text("New birds\nSITE;note;mass g;ID\nw;;9,1;z\nN;x;1,1;=y\neast;;9,5;x\ns;;;w\n")
    table = predict("new.csv", "--engine", "brian2")
    assert table["predicted"].tolist() == ["Gentoo", "007", "Gentoo", "+1"]
    assert table["ID"].tolist() == ["z", "'=y", "x", "w"]
    said = capsys.readouterr().err
    assert "does not use the columns 'note'" in said
    assert "Categories that training did not have are silent neurons: 1 in 'site'" in said


def test_accuracy_counts_only_labelled_rows_however_a_spreadsheet_respelt_them(birds, predict, capsys):
    Path("new.csv").write_text("Mass (g),site,kind\n1,n,7\n9,w,GENTOO\n5,s,\n5,s,emu\n")
    assert predict("new.csv")["correct"].tolist() == ["True", "True", "", "False"]
    assert "66.7% (2 of 3)" in capsys.readouterr().out


def test_the_saved_model_takes_a_raw_frame_and_goes_on_learning(birds, train):
    with pytest.raises(ValueError, match="--keep-samples"):
        spiking.load("model.npz").partial_fit(BIRDS, BIRDS["kind"])
    train("birds.csv", "--label", "kind", "--keep-samples", "--overwrite")
    model = spiking.load("model.npz")
    assert model.predict(BIRDS.iloc[:, ::-1]).tolist() == BIRDS["kind"].tolist()
    emus = pd.DataFrame({"site": ["n"] * 4, "Mass (g)": 9.5})
    assert model.partial_fit(emus, ["emu"] * 4).predict(emus[:1]).tolist() == ["emu"]


def test_the_options_reach_the_saved_network(train):
    train(
        "iris",
        "--code",
        "rank",
        "--tau",
        "2",
        "--window",
        "10",
        "--receptive-fields",
        "3",
        "--prototypes",
        "2",
        "--C",
        "1",
    )
    model = spiking.load("model.npz")
    assert isinstance(model.code_, spiking.RankOrderCode)
    assert (model.code_.sigma_, model.learner_.weights_.shape) == (5, (3 * 2, 4 * 3))


def test_a_mistyped_row_is_named_and_costs_nothing(train, run, capsys):
    flowers = load_iris(as_frame=True).frame
    flowers.iloc[4, :4] *= 10
    flowers[::2].to_csv("train.csv", index=False)
    flowers[1::2].to_csv("test.csv", index=False)
    train("train.csv", "--label", "target", "--test", "test.csv")
    assert run("predict", "model.npz", "test.csv") == 0
    assert run("raster", "train.csv", "--label", "target", "--test", "test.csv", "--engine", "analytic") == 0
    said = capsys.readouterr().err
    assert said.count("as extreme, in row 3 of") == said.count("inside the training data") == 2
    assert said.count("of the test values lay outside the bounds") == 3
    assert said.count("leave out row 3,") == 2
    assert spiking.load("model.npz").score(flowers[1::2], flowers["target"][1::2]) > 0.93


def test_overlapping_classes_do_not_collapse_with_any_c(train, capsys):
    X, y = make_blobs(2400, 3, centers=8, cluster_std=12, random_state=0)
    table = pd.DataFrame(X, columns=list("abc")).assign(kind=y)
    table[:400].to_csv("train.csv", index=False)
    peer = LogisticRegression().fit(X[:400], y[:400]).score(X[400:], y[400:])
    for options in ([], ["--C", "10"], ["--loss", "softmax", "--learner", "exact"]):
        train("train.csv", "--label", "kind", "--overwrite", *options)
        assert spiking.load("model.npz").score(table[400:], y[400:]) > peer - 0.02
    assert capsys.readouterr().err.count("overlap too much for the hinge") == 1


def test_c_is_chosen_with_the_subjects_whole(train):
    rng, mice = np.random.default_rng(0), np.repeat(np.arange(30), 6)
    table = pd.DataFrame(rng.random((30, 40))[mice] + 0.03 * rng.standard_normal((180, 40))).add_prefix("x")
    table.assign(mouse=mice, kind=mice % 2).to_csv("mice.csv", index=False)
    chosen = []
    for options in ([], ["--group", "none"]):
        train("mice.csv", "--label", "kind", "--overwrite", *options)
        chosen.append(spiking.load("model.npz").temperature_)
    in_python = spiking.SpikingClassifier(preprocessing=spiking.TableEncoder()).fit(table.assign(mouse=mice), mice % 2)
    assert in_python.temperature_ == chosen[0] > chosen[1]


def test_a_file_without_a_header_is_predicted_with_or_without_its_labels(train, predict):
    rows = BIRDS[["kind", "Mass (g)", "site"]]
    rows.to_csv("all.csv", header=False, index=False)
    rows.drop(columns="kind").to_csv("bare.csv", header=False, index=False)
    train("all.csv", "--label", "first")
    assert predict("all.csv")["label"].tolist() == predict("bare.csv")["predicted"].tolist() == rows["kind"].tolist()


def test_a_model_fitted_in_python_finds_its_columns(run, predict):
    X = pd.DataFrame({"a": [0, 9], "b": [9, 0]})
    spiking.SpikingClassifier(engine="analytic").fit(X, ["p", "q"]).save("model.npz")
    X[["b", "a"]].to_csv("new.csv")
    assert predict("new.csv")["predicted"].tolist() == ["p", "q"]
    spiking.save(HebbianClassifier().fit(X, ["p", "q"]), "model.npz")
    assert "not a network" in run("predict", "model.npz", "new.csv")


def test_a_model_of_recorded_spikes_keeps_its_window_and_units(train, predict):
    Path("a.csv").write_text("trial,unit,time_ms,seen\n1,7,110,car\n1,8,190,car\n2,7,190,face\n2,8,110,face\n")
    Path("b.csv").write_text("trial,unit,time_s\nx,8.0,0.11\nx,7.0,0.09\ny,7.0,0.11\n")
    train("a.csv", "--label", "seen", "--spike-window", "100,200")
    assert predict("b.csv")[["trial", "predicted"]].to_numpy().tolist() == [["x", "face"], ["y", "car"]]


def test_a_model_of_dissimilarities_matches_the_objects_by_name(train, predict):
    points, names = np.array([[0], [1.5], [2], [10], [11.5], [12]]), list("pqrstu")
    pd.DataFrame(cdist(points, points), names, names).to_csv("D.csv")
    pd.DataFrame(cdist([[11], [0.5]], points), columns=names).iloc[:, ::-1].to_csv("new.csv", index=False)
    Path("y.txt").write_text("a\na\na\nb\nb\nb\n")
    train("D.csv", "--labels", "y.txt")
    assert predict("new.csv")["predicted"].tolist() == ["b", "a"]


def test_a_model_with_a_front_end_keeps_its_samples_on_request_and_scales_any_learners_c(train, digits):
    X, y = digits[0][:40].reshape(-1, 8, 8), digits[1][:40]
    np.savez("images.npz", X=X[:30], y=y[:30])
    train("images.npz", "--front-end", "classic", "--learner", "exact", "--keep-samples")
    model = spiking.load("model.npz")
    assert pytest.approx(4 / model.training_values(X[:30]).var(axis=0).sum()) == model.learner_.C_
    assert len(model.partial_fit(X[30:], y[30:]).inputs_) == 40


@pytest.mark.parametrize("options", [[], ["--front-end", "classic"]])
def test_a_model_of_images_classifies_files_of_another_size(run, train, predict, options):
    left = np.repeat([[255] * 4 + [0] * 4], 8, axis=0).astype(np.uint8)
    for name, pixels, size in [("set/L/1", left, 8), ("set/R/1", 255 - left, 8), ("new/x", 255 - left, 20)]:
        Path(name).parent.mkdir(parents=True)
        Image.fromarray(pixels).resize((size, size)).save(f"{name}.png")
    train("set", *options)
    assert (spiking.load("model.npz").front_end_ is not None) == bool(options)
    assert predict("new")[["file", "predicted"]].to_numpy().tolist() == [["x.png", "R"]]
    assert predict("new/x.png")["predicted"].tolist() == ["R"]
    assert predict("set")["correct"].tolist() == ["True", "True"]
    BIRDS.to_csv("birds_idx.csv")
    assert "learnt from images" in run("predict", "model.npz", "birds_idx.csv")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train birds.csv --label kind --out model.npz", "--overwrite"),
        ("train birds.csv --label kind --out birds.csv --overwrite", "an input of this command"),
        ("train birds.csv --out other.npz", "name the label column"),
        ("train birds.csv --label kind --learner spikenet --C 2 --out other.npz", "--C does not apply"),
        ("train birds.csv --label kind --sigma 1000000 --out other.npz", "the limit is 100,000"),
        ("train birds.csv --label kind --front-end classic --out other.npz", "is for images"),
        ("raster birds.csv --label kind --front-end classic", "is for images"),
        ("predict birds.csv model.npz", "not a hebbspike model"),
        ("predict model.npz birds.csv --out model.npz --overwrite", "an input of this command"),
    ],
)
def test_bad_input_gives_its_cause_and_changes_no_file(birds, run, tmp_path, arguments, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cause in run(*arguments.split())
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_column_that_is_declared_numeric_stays_a_feature_of_the_saved_model(train):
    pd.DataFrame({"session": [1, 2, 8, 9], "kind": list("aabb")}).to_csv("a.csv", index=False)
    train("a.csv", "--label", "kind", "--numeric", "session")
    assert spiking.load("model.npz").predict(pd.DataFrame({"Session": [1, 9]})).tolist() == ["a", "b"]


def test_a_model_of_8_bit_images_reads_16_bit_files_on_its_own_scale(train, predict):
    for name, pixels in {"set/dim/1": np.uint8(60), "set/lit/1": np.uint8(250), "new": np.uint16(60 * 257)}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.full((2, 2), pixels)).save(f"{name}.png")
    train("set")
    assert predict("new.png")["predicted"].tolist() == ["dim"]


def test_a_raster_draws_labels_as_text_and_not_as_mathematics():
    dataset = load_dataset(BIRDS.assign(kind=BIRDS["kind"] + r" $\nosuch$"), "kind")
    ax = dataset_raster(dataset, 0, ModelOptions(1, 16, engine="analytic"))
    ax.figure.canvas.draw()
    assert r"$\nosuch$" in ax.get_title()


def test_a_raster_does_not_call_the_potentials_of_support_objects_extreme():
    X, y = make_blobs(40, centers=2, random_state=0)
    matrix, said = Dataset("D", np.linalg.norm(X[:, None] - X, axis=2), y, dissimilarities=True), []
    dataset_raster(matrix, 0, ModelOptions(1, 16, engine="analytic"), say=said.extend)
    assert [note.split()[0] for note in said] == ["Chose"]
