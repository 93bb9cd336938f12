import bz2
import gzip
import lzma

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from PIL import Image
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

from classifier.exceptions import TooLargeError
from experiments import load_dataset

X = np.array([[1.5, 0, 2], [0, -4, 0.25], [3, 7, 0], [0.5, 1, 9], [2, 2, 2]])
Y = np.array([2, 5, 2, 5, 5])
TABLE = pd.DataFrame(X, columns=list("uvw")).assign(y=Y)
ARFF = "@relation r\n" + "".join(f"@attribute {name} numeric\n" for name in "uvw") + "@attribute y {2,5}\n@data\n"
ROWS = TABLE.to_csv(header=False, index=False)
SERIES = "# about\n@classLabel true 2 5\n@data\n" + "".join(":".join(row.rsplit(",", 1)) + "\n" for row in ROWS.split())
SPARSE = "".join(f"{label} 1:{u} 2:{v} 3:{w}\n" for (u, v, w), label in zip(X, Y, strict=True))
PIXELS = np.random.default_rng(0).integers(256, size=(5, 6, 4), dtype=np.uint8)


def write_mat_7_3(path, fill):
    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    return path


def write_idx(path, array):
    path.write_bytes(bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes())


@pytest.mark.parametrize(
    ("name", "write", "label"),
    [
        ("a.tsv", lambda path: TABLE.to_csv(path, sep="\t", index=False), "y"),
        ("a.data", lambda path: TABLE.to_csv(path, header=False, index=False), 4),
        ("a.xlsx", lambda path: TABLE.to_excel(path, startrow=2, startcol=1), "Y"),
        ("a.npz", lambda path: np.savez(path, X=X, y=Y), None),
        ("a.npz", lambda path: np.savez(path, X=X.astype(">f4"), y=Y.astype(">i2")), None),
        ("a.npz", lambda path: np.savez(path, rates=X, stimulus=Y), "stimulus"),
        ("a.mat", lambda path: scipy.io.savemat(path, {"data": X.T, "labels": Y.astype(float)}), None),
        ("a.mat", lambda path: scipy.io.savemat(path, {"fea": sp.csc_array(X), "gnd": Y[:, None]}), None),
        ("a.arff", lambda path: path.write_text(ARFF + TABLE.to_csv(header=False, index=False)), None),
        ("a.csv.gz", lambda path: TABLE.to_csv(path, index=False), "y"),
        ("a.txt", lambda path: TABLE.to_csv(path, sep=" ", index_label=False), "last"),
        ("a.arff.xz", lambda path: path.write_bytes(lzma.compress((ARFF + ROWS).encode())), None),
        ("a.bz2", lambda path: path.write_bytes(bz2.compress(SPARSE.encode("utf-16"))), None),
        ("a.ts", lambda path: path.write_text(SERIES), None),
        ("a.mat", lambda path: scipy.io.savemat(path, {"s": {"X": X, "y": Y, "about": {"rate": 30}}}), None),
        ("a.mat", lambda path: scipy.io.savemat(path, {"s": TABLE.to_dict("list")}, do_compression=True), "y"),
        ("a.mat", lambda path: scipy.io.savemat(path, {"s": np.rec.fromarrays([X, Y], "3f8,i8")}), "f1"),
        ("a.mat", lambda path: write_mat_7_3(path, lambda file: file.update(X=X.T, y=Y[None])), None),
        ("a", lambda path: dump_svmlight_file(X, Y, str(path), zero_based=False), None),
        ("a.svm", lambda path: dump_svmlight_file(X, Y, str(path), comment="from zero"), None),
    ],
)
def test_every_format_gives_the_same_samples_for_training_and_testing(tmp_path, name, write, label):
    write(tmp_path / name)
    split = load_dataset(tmp_path / name, label, test=tmp_path / name).split(0)
    for found, expected in zip(split, (X, X, Y, Y), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", ["a.xlsx", "a.npz", "a.mat", "a.arff", "a.svm", "a-images-idx3-ubyte"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_text("nothing of the kind")
    with pytest.raises(ValueError, match=f"{name}.* cannot be read as"):
        load_dataset(tmp_path / name)


def test_pickles_are_never_loaded(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=Y.astype(object))
    with pytest.raises(ValueError, match="pickled"):
        load_dataset(tmp_path / "a.npz")


def test_a_libsvm_test_file_without_the_outer_features_keeps_its_columns(tmp_path):
    dump_svmlight_file(X, Y, str(tmp_path / "a.svm"))
    (tmp_path / "test").write_bytes(b"2 1:8\r5 1:6\r")
    assert load_dataset(tmp_path / "a.svm", test=tmp_path / "test").test[0].tolist() == [[0, 8, 0], [0, 6, 0]]


def test_of_two_sheets_that_fit_the_user_chooses(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        TABLE.to_excel(book, sheet_name="May", index=False)
        TABLE[:2].to_excel(book, sheet_name="June", index=False)
    with pytest.raises(ValueError, match=r"'May', 'June'.*--sheet"):
        load_dataset(tmp_path / "a.xlsx", "y")
    np.testing.assert_array_equal(load_dataset(tmp_path / "a.xlsx", "y", sheet="June").X, X[:2])


def test_arrays_can_hold_their_own_test_set(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=PIXELS, y_train=Y, x_test=PIXELS[:2], y_test=Y[:2])
    np.testing.assert_array_equal(load_dataset(tmp_path / "a.npz").split(0).X_test, PIXELS[:2])


def test_an_option_that_would_do_nothing_is_refused(tmp_path):
    np.savez(tmp_path / "a.npz", X=PIXELS, y=Y)
    with pytest.raises(ValueError, match="--ignore does not apply to images"):
        load_dataset(tmp_path / "a.npz", ignore="u")


def test_an_idx_file_finds_its_labels(tmp_path):
    write_idx(tmp_path / "train-images-idx3-ubyte", PIXELS)
    write_idx(tmp_path / "train-labels-idx1-ubyte", Y.astype(np.uint8))
    for source in (tmp_path, tmp_path / "train-images-idx3-ubyte"):
        dataset = load_dataset(source)
        assert (dataset.X.tolist(), dataset.y.tolist()) == (PIXELS.tolist(), Y.tolist())


def test_images_take_labels_and_groups_from_a_table_in_any_order(tmp_path):
    for n, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).save(tmp_path / f"{n}.png")
    index = pd.DataFrame({"File": [f"{n}.png" for n in range(5)], "sign": Y, "signer": list("aabbc")})
    index[::-1].to_csv(tmp_path / "index.csv", index=False)
    dataset = load_dataset(tmp_path, "sign", labels=tmp_path / "index.csv", group="signer")
    assert (dataset.X.tolist(), dataset.y.tolist(), list(dataset.groups)) == (PIXELS.tolist(), list(Y), list("aabbc"))


def test_published_files_read_as_other_libraries_read_them(shared_data):
    folder = shared_data / "tables"
    heart, ionosphere = load_dataset(folder / "heart_scale"), load_dataset(folder / "ionosphere.arff")
    np.testing.assert_array_equal(heart.X, load_svmlight_file(folder / "heart_scale")[0].toarray())
    np.testing.assert_array_equal(
        ionosphere.X, pd.DataFrame(scipy.io.arff.loadarff(folder / "ionosphere.arff")[0]).iloc[:, :-1]
    )
    pen = load_dataset(folder / "pendigits.tra", "last", test=folder / "pendigits.tes")
    np.testing.assert_array_equal(np.column_stack(pen.test), np.loadtxt(folder / "pendigits.tes", delimiter=","))


def arff(path, attributes, rows):
    path.write_text(
        "% a comment\n@RELATION 'r s'\n" + "".join(f"@attribute {a}\n" for a in attributes) + "@data\n" + rows
    )
    return path


def test_arff_has_integers_dates_strings_weights_and_sparse_rows(tmp_path):
    attributes = ["'a b' INTEGER", 'day date "yyyy-MM-dd"', "note string", "c {x, 'it\\'s, y'}"]
    rows = "0.5,2020-01-01,'p q',x,{2} % why\n?\t2020-01-02\t\"r\"\t'it\\'s, y'\n{1 2020-01-03, 2 r}, {3}\n"
    dataset = load_dataset(arff(tmp_path / "a.arff", attributes, rows))
    np.testing.assert_array_equal(dataset.X, [[0.5, 1, 1, 0], [np.nan, 0, 0, 1], [0, 1, 0, 1]])
    assert dataset.y.tolist() == ["x", "it's, y", "x"]
    assert "weights" in dataset.notes[0]


@pytest.mark.parametrize(
    ("row", "cause"), [("1,z", "'z' is not among"), ("one,x", "'one' is not a plain"), ("1", "1 values"), ("{7 1}", "")]
)
def test_a_wrong_arff_row_is_named(tmp_path, row, cause):
    with pytest.raises(ValueError, match=f"line 6.*{cause}"):
        load_dataset(arff(tmp_path / "a.arff", ["a real", "c {x,y}"], row))


def test_time_series_may_have_gaps_and_dimensions_but_one_length(tmp_path):
    (path := tmp_path / "a.ts").write_text(text := "@classLabel true Up down\n@data\n1,2:3,?:Up\n5,6:7,8:down\n")
    dataset = load_dataset(path, "last")
    np.testing.assert_array_equal(dataset.X[:, :4], [[1, 2, 3, np.nan], [5, 6, 7, 8]])
    assert dataset.y.tolist() == ["Up", "down"]
    path.write_text(text + "1:2:Up\n")
    with pytest.raises(ValueError, match="line 5 differs in length"):
        load_dataset(path)


def test_a_struct_of_version_7_3_may_hold_cells_of_text_and_a_sparse_matrix(tmp_path):
    def fill(file):
        data, matrix = file.create_group("data"), sp.csc_array(X)
        sparse = data.create_group("X")
        sparse.update(data=matrix.data, ir=matrix.indices, jc=matrix.indptr)
        sparse.attrs.update(MATLAB_sparse=len(X), MATLAB_class=np.bytes_("double"))
        for n, word in enumerate(words):
            file[f"#refs#/{n}"] = np.array([[ord(letter)] for letter in word], np.uint16)
            file[f"#refs#/{n}"].attrs["MATLAB_class"] = np.bytes_("char")
        data["labels"] = np.array([[file[f"#refs#/{n}"].ref for n in range(5)]], h5py.ref_dtype)
        data["labels"].attrs["MATLAB_class"] = np.bytes_("cell")

    words = ["thé", "café", "thé", "café", "café"]
    dataset = load_dataset(write_mat_7_3(tmp_path / "a.mat", fill))
    assert (dataset.X.tolist(), dataset.y.tolist()) == (X.tolist(), words)


def test_a_matlab_table_is_named_as_the_cause(tmp_path):
    def fill(file):
        file.create_dataset("T", data=[[1, 2]]).attrs["MATLAB_class"] = np.bytes_("table")

    with pytest.raises(ValueError, match="writetable"):
        load_dataset(write_mat_7_3(tmp_path / "a.mat", fill))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.h5", b"\x89HDF\r\n\x1a\n" + bytes(50)),
        ("a.parquet", b"PAR1" + bytes(range(256))),
        ("a.csv", b"PK\x03\x04" + bytes(50)),
        ("a.json", b'[{"x": 1, "y": 2},\n{"x": 3, "y": 4}]'),
        ("a.yaml", b"x: 1\nz: 2\n"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unknown_format_is_named_as_such(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}: .*format .*is unknown"):
        load_dataset(tmp_path / name, "y")


def test_limits_count_what_a_file_unpacks_to(tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.datasets.readers.base.MOST_BYTES", 50_000)
    monkeypatch.setattr("classifier.validation.free_bytes", lambda: 10**7)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"x,y\n" + b"1,2\n" * 20_000))
    pd.DataFrame({"x": np.ones(1000), "y": 2}).to_excel(tmp_path / "a.xlsx")
    scipy.io.savemat(tmp_path / "a.mat", {"data": {"X": np.zeros((1000, 1000))}}, do_compression=True)
    write_mat_7_3(tmp_path / "b.mat", lambda file: file.create_dataset("X", (1000, 1000), float, compression="gzip"))
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 50_000
        with pytest.raises(TooLargeError):
            load_dataset(path, "y")


def test_fields_of_one_name_are_all_read(tmp_path):
    fields = {"pre": {"rate": X[:, 0]}, "post": {"rate": X[:, 1]}, "w": X[:, 2], "y": Y}
    scipy.io.savemat(tmp_path / "a.mat", {"s": fields})
    dataset = load_dataset(tmp_path / "a.mat")
    np.testing.assert_array_equal(dataset.X, X)
    assert dataset.feature_names.tolist() == ["s.pre.rate", "s.post.rate", "w"]


def test_an_arff_date_is_no_feature_in_any_format(tmp_path):
    header = "@relation r\n@attribute a real\n@attribute t date yyyyMMdd\n@attribute y {0,1}\n@data\n"
    (path := tmp_path / "a.arff").write_text(
        header + "".join(f"{n}.5,2020011{n // 3},{n // 3 % 2}\n" for n in range(12))
    )
    dataset = load_dataset(path)
    assert (dataset.feature_names.tolist(), len(set(dataset.groups))) == (["a"], 4)
    assert load_dataset(path, numeric="t").feature_names.tolist() == ["a", "t"]


def test_of_a_test_file_with_two_parts_the_test_part_is_read(tmp_path):
    np.savez(tmp_path / "a.npz", X=X, y=Y)
    np.savez(tmp_path / "b.npz", x_train=X, y_train=Y, x_test=X[:2] + 1, y_test=Y[:2])
    dataset = load_dataset(tmp_path / "a.npz", test=tmp_path / "b.npz")
    np.testing.assert_array_equal(dataset.test[0], X[:2] + 1)
    assert "Test set: Read the test part of b.npz." in dataset.notes


def test_the_labels_of_images_cannot_be_a_data_frame(tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "0.png")
    with pytest.raises(ValueError, match="must be in a file"):
        load_dataset(tmp_path, "sign", labels=pd.DataFrame({"file": ["0.png"], "sign": [1]}))
