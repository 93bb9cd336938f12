from itertools import product

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from experiments.datasets import hand_sets
from experiments.hand_features import HandFeatures
from experiments.reproductions import reproduce, signs

SIGNS = ("$a_", "b")


def write_set(folder, columns, *levels):
    """Bars whose height tells the sign, though not without fail."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    index = pd.DataFrame(product(SIGNS, *levels), columns=columns[1:])
    index.insert(0, "file", [f"{number}.png" for number in index.index])
    for row in index.itertuples():
        pixels = np.zeros((100, 100), np.uint8)
        pixels[10 : 30 + 15 * SIGNS.index(row.sign) + rng.integers(30), 10 : rng.integers(40, 90)] = 255
        pixels[tuple(rng.integers(20, 40, (2, 5)))] = 0
        Image.fromarray(pixels).save(folder / row.file)
    index.to_csv(folder / "index.csv", index=False)
    return folder


def write_letters(folder):
    return write_set(folder, hand_sets.LETTER_COLUMNS, ("hand1", "hand2", "hand3"), ("dif", "top", "bot"), (1, 2, 3))


@pytest.fixture
def letters(tmp_path):
    return write_letters(tmp_path / "hand_letters")


def read(folder):
    return hand_sets.read_index(folder, hand_sets.LETTER_COLUMNS)


def test_the_report_from_a_parent_folder(letters, monkeypatch):
    monkeypatch.setattr(signs, "PENALTIES", (1.0,))
    write_set(letters.parent / "hand_digits", hand_sets.DIGIT_COLUMNS, range(12))
    report = reproduce("signs", letters.parent)
    raw = report.tables["signs"].query("method == 'raw'").set_index("configuration")
    assert raw.index.tolist() == ["1", "11", "2", "3", "4", "41", "42", "digits"]

    index = read(letters)
    X, y = HandFeatures().transform(index["file"]), index["sign"].to_numpy(str)
    expected = [
        1
        - make_pipeline(MinMaxScaler(), KNeighborsClassifier(1)).fit(X[c.train], y[c.train]).score(X[c.test], y[c.test])
        for c in hand_sets.letter_configurations(index)
    ]
    np.testing.assert_allclose(raw["error"][:7], expected)
    mean_row = next(line for line in report.text.splitlines() if line.startswith("mean of 7"))
    assert mean_row.split()[4] == f"{100 * np.mean(expected):.1f}" != "0.0"
    for figure in report.figures.values():
        figure.canvas.draw()


def test_the_test_images_have_no_say_in_the_settings(letters):
    index = read(letters)
    configuration = hand_sets.letter_configurations(index)[2]
    X, y = HandFeatures().transform(index["file"]), index["sign"].to_numpy(str)
    swapped = np.where(configuration.test, np.where(y == SIGNS[0], *SIGNS[::-1]), y)
    before, after = (pd.DataFrame(signs.measure(X, labels, configuration)) for labels in (y, swapped))
    pd.testing.assert_frame_equal(before[["C", "degree"]], after[["C", "degree"]])
    assert (before["errors"] + after["errors"] == before["n_test"]).all()


def test_each_configuration_holds_out_what_the_paper_does(shared_data):
    index = read(shared_data / "hand_letters")
    held_out = {"1": "repeat", "11": "repeat", "3": "light"}
    for configuration in hand_sets.letter_configurations(index):
        train, test = index[configuration.train], index[configuration.test]
        column = held_out.get(configuration.name, "signer")
        assert not set(train[column]) & set(test[column])
        assert column == "signer" or pd.concat([train, test])["signer"].nunique() == 1
    signers = hand_sets.read_index(shared_data / "hand_digits", hand_sets.DIGIT_COLUMNS)
    digits = hand_sets.digit_configuration(signers)
    assert digits.train.sum() == digits.test.sum() == 500
    assert not set(signers["signer_inferred"][digits.train]) & set(signers["signer_inferred"][digits.test])


def test_the_comparison_falls_either_way():
    errors = pd.Series({"linear SVM": 5, "RBF SVM": 3, "kappa-nu": 6, "hebbian": 5, "in spikes": 2})
    assert [line.count("WORSE") for line in signs.comparison(errors)] == [2, 1, 0]


def test_an_unreadable_image_is_named_from_the_sets_own_folder(letters):
    (letters / "7.png").write_text("not an image")
    with pytest.raises(ValueError, match=r"7\.png cannot be read"):
        reproduce("signs", letters)


def test_missing_data_says_what_to_put_where(tmp_path):
    for data in (None, tmp_path):
        with pytest.raises(ValueError, match=r"folder hand_letters, with an index\.csv"):
            reproduce("signs", data)


@pytest.mark.parametrize("separator", ",;\t")
def test_the_form_of_the_index_changes_nothing(letters, separator):
    expected, path = read(letters), letters / "index.csv"
    path.write_text(
        "\ufeff" + path.read_text().replace("hand2", " Hand2 ", 3).replace("sign,", "Sign ,") + ",,,,\n", "utf-8"
    )
    path.write_text(path.read_text("utf-8").replace(",", separator), "utf-8")
    pd.testing.assert_frame_equal(read(letters), expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("light", "lamp", "must name the columns"),
        ("\n1.png", "\n0.png", "'0.png' is listed twice"),
        ("dif,2", "dif,two", r"row 2 \('1.png'\) has no valid repeat"),
        (",b,", ",,", "no valid sign"),
        ("hand3", "hand9", "configuration 42 .* no image"),
    ],
)
def test_a_bad_index_is_refused(letters, old, new, message):
    path = letters / "index.csv"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=message):
        reproduce("signs", letters)
