import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from classifier.exceptions import TooLargeError
from experiments import load_dataset

CLEAN = "petal length,width,kind\n1.5,2,a\n-0.25,4,b\n3,1000,a\n"


@pytest.fixture
def read(tmp_path):
    def read(text, label="kind", **options):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_dataset(path, label, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("-", "−").replace("kind", " KIND "),
        CLEAN.replace("\n", ",,\n\n,,,,\n"),
        CLEAN.replace("1.5", '"1,5"').replace("-0.25", '"-0,25"'),
        "Flowers, by kind\n\n" + CLEAN,
        "Label:,kind\n" + CLEAN,
        ",petal length,width,kind\n0,1.5,2,a\n1,-0.25,4,b\n2,3,1000,a\n",
        '"petal length" "width" "kind"\n"1" 1.5 2 "a"\n"4" -0.25 4 "b"\n"9" 3 1000 "a"\n',
        "petal length,width,kind\nx,1.5,2,a\ny,-0.25,4,b\nz,3,1000,a\n",
        CLEAN.replace("kind\n", "kind\ncm,1/s,\n"),
        CLEAN.replace("petal length,width,kind", "petal,petal,kind\nlength,width,name\ncm,cm,-"),
        "Plant ID,petal length,width,kind\n507,1.5,2,a\n611,-0.25,4,b\n614,3,1000,a\n",
    ],
    ids=repr,
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(read, text):
    dataset = read(text)
    assert dataset.X.tolist() == [[1.5, 2], [-0.25, 4], [3, 1000]]
    assert dataset.y.tolist() == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(",4,", ",1_2,"), "line 3, column 'width'"),
        (CLEAN.replace(",4,", ",4 mm,"), "'4 mm' is not a plain"),
        (CLEAN.replace(",b", ",a."), "differ only"),
        (CLEAN.replace(",b", ",a\u200b"), "differ only"),
        (CLEAN.replace(",b", ',"b'), "line 3 has a stray quotation mark"),
        (CLEAN + "4.25,1006,Total\n", "line 5, 'Total', sums up"),
        ("x,site,kind\n1,Dream,a\n2,DREAM,b\n", "'DREAM', 'Dream' differ only"),
        ("trial,unit,time_ms,kind\n0,0,5,a\n", "--spike-window"),
        (CLEAN.replace(",4,", ",inf,"), "line 3.*finite"),
        (CLEAN.replace(",4,", ",wide,"), "'wide'.*--ignore"),
        (CLEAN.replace(",b", ","), "line 3 has no label"),
        (CLEAN.replace(",b", ",A"), "differ only in case"),
        (CLEAN.replace("1000", "1,000"), "line 4 has 4 cells"),
        (CLEAN.replace("1000", '"1,000"'), "one decimal mark"),
        ("x;kind\n1.234;a\n7;b\n", "thousands separator"),
        (CLEAN.replace("width", "petal length"), "two columns"),
        (CLEAN.replace("kind", "class"), "no header row has a column 'kind'"),
        (CLEAN.encode() + b"1,2,\x81\n", "not text in UTF-8"),
        ("x,kind\n", "no rows"),
        ("", "empty"),
    ],
    ids=repr,
)
def test_what_is_ambiguous_or_wrong_is_named(read, text, cause):
    with pytest.raises(ValueError, match=f"table.csv.*{cause}"):
        read(text)


def test_row_numbers_under_any_name_are_left_out_and_reported(read):
    dataset = read("trial,x,kind\n" + "".join(f"{n + 1},{n % 3},{n // 6}\n" for n in range(12)))
    assert dataset.X.shape == (12, 1)
    assert "'trial'" in dataset.notes[0]


def test_columns_can_be_ignored(read):
    assert read(CLEAN, ignore=["Petal Length"]).X.ravel().tolist() == [2, 4, 1000]


def test_a_number_means_a_frames_column_of_that_name():
    assert load_dataset(pd.DataFrame([[1.5, 7, 0], [2.5, 9, 1]]), 2).y.tolist() == [0, 1]


def test_a_test_file_is_matched_by_column_name(read, tmp_path):
    (tmp_path / "test.csv").write_text("Kind;Width;Petal length\nb;7;0,5\n")
    split = read(CLEAN, test=tmp_path / "test.csv").split(seed=0)
    assert (len(split.X_train), split.X_test.tolist(), split.y_test.tolist()) == (3, [[0.5, 7]], ["b"])


def test_pima_reads_as_pandas_reads_it(shared_data, pima):
    np.testing.assert_array_equal(load_dataset(shared_data / "ripley" / "Pima.tr.csv", "type").X, pima[0])


@given(
    arrays(float, (6, 3), elements=st.floats(-1e9, 1e9)),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), ("\t", "."), (" ", ".")]),
    st.booleans(),
)
def test_any_numbers_come_back_exactly(tmp_path_factory, X, marks, header):
    X[0, 0] = 0.5
    path = tmp_path_factory.mktemp("tables") / "table.txt"
    table = pd.DataFrame(X, columns=list("uvw")).assign(kind=list("ababab"))
    table.to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=False)
    np.testing.assert_array_equal(load_dataset(path, "last").X, X)


@pytest.mark.parametrize("gap", ["", "NA", "NaN", "?"])
def test_text_and_gaps_become_neurons_and_are_reported(read, gap):
    dataset = read(f"mass,sex,kind\n3.5,f,a\n{gap},m,b\n4,{gap},a\n")
    np.testing.assert_array_equal(dataset.X, [[3.5, 1, 1, 0], [np.nan, 0, 0, 1], [4, 1, 0, 0]])
    assert "categories: 'f', 'm'" in dataset.notes[0]
    assert "silent neurons: 2 in 'mass', 'sex'" in dataset.notes[1]


def test_the_two_unicode_forms_of_an_accent_are_one_label(read):
    assert read("x,kind\n1,\u00e9\n5,e\u0301\n2,o\n").y.tolist() == ["é", "é", "o"]


def test_categorical_reads_codes_as_categories_and_labels_to_the_letter(read):
    dataset = read("site,kind\n10,a\n30,A\n10,a\n", categorical=["site", "kind"])
    assert (dataset.X.tolist(), dataset.y.tolist()) == ([[1, 0], [0, 1], [1, 0]], ["a", "A", "a"])


@pytest.mark.parametrize(
    ("name", "cell", "note"),
    [
        ("code", lambda n: f"bird {chr(65 + n)}", "Left out the column 'code'"),
        ("subject", lambda n: n // 4, "--group"),
        ("ring", lambda n: 1000 + 37 * n, "Kept 'ring'"),
    ],
)
def test_no_identifier_becomes_a_feature_unnoticed(read, name, cell, note):
    rows = [{name: cell(n), "x": n % 3, "kind": n // 20} for n in range(40)]
    dataset = read(pd.DataFrame(rows).to_csv(index=False))
    assert note in dataset.notes[0]
    assert dataset.X.shape[1] == 1 + note.startswith("Kept")


def test_a_group_is_no_feature_and_stays_on_one_side(read, tmp_path):
    text = "mouse,x,kind\n" + "".join(f"{n // 4},{n // 4}.5,{n % 2}\n" for n in range(24))
    dataset = read(text, group="Mouse")
    assert dataset.X.shape == (24, 1)
    for split in map(dataset.split, range(3)):
        assert not set(split.X_train.ravel()) & set(split.X_test.ravel())
    (tmp_path / "test.csv").write_text("mouse,x,kind\n5.0,1,0\n9,1,1\n")
    with pytest.raises(ValueError, match="groups '5' are in both"):
        read(text, group="mouse", test=tmp_path / "test.csv")


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ("width,kind\n1,a\n", "'petal length' are needed"),
        ("petal length,width\n1,2\n", "needs a label in every row"),
        ("petal length,width,kind\n1,2,c\n", "labels that table lacks: 'c'"),
        ("petal length,width,age,kind\n1,2,3,a\n", "'age' are in only one"),
    ],
)
def test_a_test_file_that_does_not_match_is_refused(read, tmp_path, test, cause):
    (tmp_path / "test.csv").write_text(test)
    with pytest.raises(ValueError, match=f"test.csv.*{cause}"):
        read(CLEAN, test=tmp_path / "test.csv")


def test_input_past_a_limit_is_refused_with_the_limit(read, tmp_path):
    with pytest.raises(TooLargeError, match="2,001 classes; the limit is 2,000"):
        read("x,kind\n" + "".join(f"1,c{n}\n" for n in range(2001)))
    with pytest.raises(TooLargeError, match="1,001 categories; the limit is 1,000"):
        read("x,kind\n" + "".join(f"c{n // 3},{n % 2}\n" for n in range(3003)))
    with pytest.raises(TooLargeError, match="201 characters"):
        read(CLEAN.replace(",b", "," + "b" * 201))
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(1_100_000_000)
    with pytest.raises(TooLargeError, match="limit for a table is 1 GB"):
        load_dataset(tmp_path / "sparse.csv", "kind")


def test_penguins_read_as_pandas_reads_them(shared_data):
    path = shared_data / "tables" / "penguins.csv"
    table, X = pd.read_csv(path), load_dataset(path, "species").X
    np.testing.assert_array_equal(X[:, :3], pd.get_dummies(table["island"]))
    np.testing.assert_array_equal(X[:, 3:11:2], table.iloc[:, 2:6])
    np.testing.assert_array_equal(X[:, 11:13], pd.get_dummies(table["sex"]))


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("No", [*range(1, 30), 29, *range(31, 61)]),
        ("order", [*range(1, 30), "", *range(31, 61)]),
        ("line", [*range(1, 31)] * 2),
        *((name, np.arange(60) // 5) for name in ("ID#", "Case #", "Sample", "mouse", "participant_code")),
    ],
)
def test_a_count_with_a_slip_or_a_numbered_source_is_no_feature(read, name, column):
    rows = "".join(f"{number},{row % 7}.5,{row * 7 % 5},{row // 30}\n" for row, number in enumerate(column))
    assert read(f"{name},mass,children_no,kind\n{rows}").X[:2].tolist() == [[0.5, 0], [1.5, 2]]


def test_points_that_may_mark_thousands_are_refused_between_tabs(read):
    with pytest.raises(ValueError, match="thousands"):
        read("mass\tkind\n3.151\ta\n950\tb\n")
    assert read("mass\tkind\n3.151\ta\n2\tb\n").X.ravel().tolist() == [3.151, 2]


def test_an_added_row_count_does_not_shift_columns_that_have_no_names(read, tmp_path):
    (tmp_path / "test.csv").write_text("".join(f"{n},{n}.5,{n % 2}\n" for n in range(6)))
    with pytest.raises(ValueError, match="counts the rows"):
        read("1.5,3,0\n2.5,4,1\n0.5,1,0\n", "last", test=tmp_path / "test.csv")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('x,note,kind\n1.5,",a\n2.5,ok,b\n3.5,",a\n4.5,ok,b\n', "line 2 has a quotation mark alone"),
        ("x,kind\n1.5,a\n2.5,b\n3.5,a\n2.5,Mean\n0.8,SD\n", "line 5, 'Mean', sums up"),
    ],
)
def test_ditto_marks_and_closing_statistics_are_refused(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_codes_that_look_like_numbers_and_signed_markers_stay_apart(read):
    dataset = read("CD4,CD4-,kind\n1.5,2.5,1E2\n0.5,3.5,10E1\n")
    assert dataset.y.tolist() == ["1E2", "10E1"]
    assert dataset.X.tolist() == [[1.5, 2.5], [0.5, 3.5]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("labels", [["café", "thé"], ["20°", "30°"], ["5 µm", "½ €"], ["a", "groß"]])
def test_a_short_file_keeps_its_letters_in_every_usual_encoding(read, encoding, labels):
    dataset = read(f"µV,kind\r\n1.5,{labels[0]}\r\n2.5,{labels[1]}\r\n".encode(encoding))
    assert dataset.y.tolist() == labels
    assert "'µV'" in dataset.notes[-1]


def test_names_that_differ_only_in_case_are_different_columns(read, tmp_path):
    text = "max,Max,Y,y\n1.5,2,7,a\n3.5,4,8,b\n"
    (tmp_path / "test.csv").write_text("Y,Max,y,max\n9,6,b,5\n")
    dataset = read(text, "y", test=tmp_path / "test.csv")
    assert (dataset.X[0].tolist(), dataset.test[0].tolist()) == ([1.5, 2, 7], [[5, 6, 9]])
    assert read(text, "y", ignore="max").X[0].tolist() == [2, 7]
    with pytest.raises(ValueError, match="two columns could be 'MAX'"):
        read(text, "y", ignore="MAX")
    (tmp_path / "test.csv").write_text("Y,Max,y\n9,6,b\n")
    with pytest.raises(ValueError, match="'max' are needed"):
        read(text, "y", ignore="Max", test=tmp_path / "test.csv")


def test_a_second_header_of_numbers_is_refused_by_line(read, tmp_path):
    rows = "".join(f"{n}.5,{n}.25,{'ab'[n % 2]}\n" for n in range(12))
    (tmp_path / "test.csv").write_text(text := "u,v,kind\n1,2,class\n" + rows)
    for arguments in ({"text": text}, {"text": "u,v,kind\n" + rows, "test": tmp_path / "test.csv"}):
        with pytest.raises(ValueError, match="line 2 may be a second header"):
            read(**arguments)
    assert len(read("u,v,kind\n1,2,a\n" + rows).y) == 13


def test_decimal_commas_between_commas_are_not_taken_for_row_names(read):
    with pytest.raises(ValueError, match="line 2 has 3 cells"):
        read("x,kind\n12,5,a\n7,25,b\n")


def test_a_first_row_is_judged_by_its_numbers_and_not_by_a_rare_label(read):
    rows = "".join(f"{n % 5}.5,{n % 3}.25,{n % 4}.75,{'ab'[n % 2]}\n" for n in range(20)) + "1.5,1.5,1.5,last\n"
    for second in ("10,20,40", "400.5,410.5,420.5"):
        with pytest.raises(ValueError, match="line 2 may be a second header"):
            read(f"u,v,w,kind\n{second},class\n{rows}")
    for sample in ("0.5,1.25,2.75", "90.5,70.25,80.75", "0,0,0"):
        assert read(f"u,v,w,kind\n{sample},rare\n{rows}").y[0] == "rare"


@pytest.mark.parametrize(
    "text",
    [
        '"u","v","kind"\n"9",1,2,"a"\n"21",3,5,"b"\n"34",1,2,"a"\n',
        '"u" "v" "kind"\n"1" 1 2 "a"\n"2" 3 5 "b"\n"1.1" 1 2 "a"\n',
        ",m,m,kind\n,u,v,\ntrial,,,\n0,1,2,a\n1,3,5,b\n2,1,2,a\n",
        ",m,m,k\n,u,v,kind\ntrial,,,\n0,1,2,a\n1,3,5,b\n2,1,2,a\n",
        "# u v kind\n1 2 a\n3 5 b\n1 2 a\n",
        "# kind,u,v\na,1,2\nb,3,5\na,1,2\n",
    ],
    ids=repr,
)
def test_the_headers_of_r_pandas_and_numpy_are_read(read, text):
    dataset = read(text)
    assert (dataset.X.tolist(), dataset.y.tolist()) == ([[1, 2], [3, 5], [1, 2]], list("aba"))


def test_a_header_may_hold_a_number_and_the_name_of_a_class(tmp_path):
    (tmp_path / "a.csv").write_text("a,2020,b,control\n" + "20.5,0.1,3.5,control\n18.5,0.3,1.5,case\n" * 3)
    assert load_dataset(tmp_path / "a.csv", "last").X.shape == (6, 3)


@pytest.mark.parametrize("cell", ["inf", "#DIV/0!", "about 20"])
def test_a_first_sample_with_a_faulty_number_is_not_taken_for_a_header(tmp_path, cell):
    (tmp_path / "a.csv").write_text(f"{cell},0.9,a\n" + "20.5,0.1,b\n18.5,0.3,a\n" * 3)
    with pytest.raises(ValueError, match=f"line 1, column 'column 1': '{cell}' is not a plain"):
        load_dataset(tmp_path / "a.csv", "last")
