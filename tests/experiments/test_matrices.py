import gzip

import numpy as np
import pandas as pd
import pytest
import scipy.io
from scipy.spatial.distance import cdist

from experiments import Dataset, load_dataset, sweep

D = np.array([[0, 1, 2, 3], [1, 0, 1.5, 2], [2, 1.25, 0, 1], [3, 2, 1, 0]])
FRAME = pd.DataFrame(D, list("pqrs"), list("pqrs"))
PLAIN, LABELS = FRAME.to_csv(header=False, index=False), "a\na\nb\nb\n"


@pytest.fixture
def read(tmp_path):
    def read(matrix=PLAIN, labels=LABELS, label=None):
        (tmp_path / "D.csv").write_text(matrix, encoding="utf-8", newline="")
        (tmp_path / "y.csv").write_text(labels, encoding="utf-8", newline="")
        return load_dataset(tmp_path / "D.csv", label, labels=tmp_path / "y.csv")

    return read


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "0,1,2,3\n1,0,1.5,2\n2,1.25,0,1\n3,2,1,0",
        "\ufeffDistances\r\n\r\n" + PLAIN.replace("\n", ",\r\n"),
        PLAIN.replace(",", "  "),
        FRAME.to_csv(),
        FRAME.to_csv(index=False),
        FRAME.to_csv(header=False),
        FRAME.to_csv(index_label=False, sep=" "),
        FRAME.to_csv(index_label="name", sep=";", decimal=","),
        pd.DataFrame(D).to_csv(),
        pd.DataFrame(D).to_csv(index=False, sep="\t"),
        pd.DataFrame(D, [7, 3, 9, 4], [7, 3, 9, 4]).to_csv(),
    ],
)
def test_a_matrix_as_people_save_it_reads_like_the_clean_one(read, text):
    np.testing.assert_array_equal(read(text).X, D)


@pytest.mark.parametrize(
    ("labels", "label"),
    [
        ('n,y\n"p; q",a\nq,a\nr,b\ns,b', "y"),
        (LABELS, None),
        ("class\n" + LABELS, None),
        ("Class\n" + LABELS, "class"),
        ("id,y\np,a\nq,a\nr,b\ns,b", "y"),
    ],
)
def test_labels_come_as_a_list_or_a_table(read, labels, label):
    assert read(FRAME.to_csv(), labels, label).y.tolist() == list("aabb")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"matrix": ""}, "empty"),
        ({"matrix": PLAIN.replace("1.25", "NA")}, "line 3, column 2: 'NA' is a missing value"),
        ({"matrix": PLAIN.replace("1.25", "-1")}, "cannot be negative"),
        ({"matrix": PLAIN + "1,1,1,1\n"}, "must be square"),
        ({"matrix": np.exp(-FRAME).to_csv()}, "look like similarities"),
        ({"matrix": FRAME[list("qprs")].to_csv()}, "another order"),
        ({"matrix": FRAME.iloc[:3].to_csv()}, "must be square"),
        ({"matrix": PLAIN.removeprefix("0.0")}, "line 1, column 1: '' is a missing value"),
        ({"labels": "a\n" + LABELS}, "5 labels"),
        ({"labels": "id,y\np,a\nq,a\nr,b\ns,b"}, "--label"),
        ({"matrix": FRAME.to_csv(), "labels": "id,y\np,a\nr,b\nq,a\ns,b", "label": "y"}, "another order"),
    ],
)
def test_a_wrong_file_is_named(read, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        read(**arguments)


def test_a_matrix_with_its_own_label_column_is_not_taken_for_features(tmp_path):
    FRAME.assign(y=list("aabb")).to_csv(tmp_path / "D.csv")
    FRAME.assign(y=list("aabb")).iloc[1:3, ::-1].to_csv(tmp_path / "test.csv", index=False)
    dataset = load_dataset(tmp_path / "D.csv", "y", test=tmp_path / "test.csv")
    assert dataset.dissimilarities
    np.testing.assert_array_equal(dataset.split(0).X_test, D[1:3])
    with pytest.raises(ValueError, match="dissimilarities=True"):
        Dataset("D", D, list("aabb")).split(0)


def test_a_split_keeps_the_calibration_objects_columns_alone(wine):
    X, y = wine
    points, matrix = Dataset("X", X, y).split(3), Dataset("D", cdist(X, X), y, dissimilarities=True).split(3)
    np.testing.assert_array_equal(matrix.X_train, cdist(points.X_train, points.X_train))
    np.testing.assert_array_equal(matrix.X_test, cdist(points.X_test, points.X_train))
    np.testing.assert_array_equal(matrix.y_test, points.y_test)


def test_a_sweep_of_a_matrix_improves_with_precision(wine):
    dataset = Dataset("D", cdist(wine[0], wine[0]), wine[1], dissimilarities=True)
    results = sweep(dataset, sigma=[1, 16], code="latency", learner="hebbian", seeds=1, progress=False)
    coarse, fine, unquantised = results["error"]
    assert max(fine, unquantised) < min(coarse, 0.08)
    assert (results["n_inputs"] < results["n_train"]).all()


def test_labels_in_another_order_are_refused_despite_a_typing_slip(read):
    with pytest.raises(ValueError, match="another order"):
        read(FRAME.to_csv(), "name,kind\nQ,a\npp,a\ns,b\nr,b\n", "kind")
    assert read(FRAME.to_csv(), "name,kind\npp,a\nQ,a\nr,b\ns,b\n", "kind").y.tolist() == list("aabb")


@pytest.mark.parametrize("named", [True, False])
def test_a_matrix_whose_rows_were_sorted_is_not_read_as_features(tmp_path, named):
    points, names = np.random.default_rng(0).normal(size=(12, 2)), [f"object {n}" for n in range(12)]
    table = pd.DataFrame(cdist(points, points), names, names).assign(kind=list("ab" * 6))
    table.sort_values("kind").to_csv(tmp_path / "D.csv", index=named)
    with pytest.raises(ValueError, match="another order"):
        load_dataset(tmp_path / "D.csv", "kind")


def test_a_matrix_and_its_labels_may_come_from_r_matlab_or_excel(read, tmp_path):
    for labels, label in [('"x"\n"1" "a"\n"2" "a"\n"3" "b"\n"4" "b"\n', None), ("n y\np a\nq a\nr b\ns b\n", "y")]:
        assert read(labels=labels, label=label).y.tolist() == list("aabb")
    scipy.io.savemat(tmp_path / "D.mat", {"D": D})
    np.save(tmp_path / "y.npy", list("aabb"))
    pd.DataFrame({"y": list("aabb")}).to_excel(tmp_path / "y.xlsx")
    (tmp_path / "y.gz").write_bytes(gzip.compress(("y\n" + LABELS).encode("utf-16")))
    for name in ("y.npy", "y.xlsx", "y.gz"):
        dataset = load_dataset(tmp_path / "D.mat", "y", labels=tmp_path / name)
        assert (dataset.X.tolist(), dataset.y.tolist()) == (D.tolist(), list("aabb"))


@pytest.mark.parametrize("cell", ["inf", "nan", "#DIV/0!"])
def test_a_faulty_distance_does_not_turn_the_first_object_into_a_header(tmp_path, cell):
    places = np.arange(8) ** 2
    cells = np.abs(places[:, None] - places).astype(str)
    cells[0, 5] = cells[5, 0] = cell
    np.savetxt(tmp_path / "D.csv", cells, "%s", ",")
    (tmp_path / "labels.csv").write_text("\n".join("zabababa"))
    with pytest.raises(ValueError, match=r"D\.csv: line \d, column \d"):
        load_dataset(tmp_path / "D.csv", labels=tmp_path / "labels.csv")


def test_a_first_row_that_was_taken_for_numbered_names_is_named_when_the_labels_do_not_fit(tmp_path):
    (tmp_path / "D.csv").write_text(",1,4,9\n1,0,3,8\n4,3,0,5\n9,8,5,0\n")
    (tmp_path / "labels.csv").write_text("a\nb\na\nb\n")
    with pytest.raises(ValueError, match="whose first line or column was taken for names, has 3 rows"):
        load_dataset(tmp_path / "D.csv", labels=tmp_path / "labels.csv")
