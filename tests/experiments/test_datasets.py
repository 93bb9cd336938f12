import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments import Dataset
from experiments.output import write_table


@given(st.integers(0, 10_000), st.booleans())
def test_no_group_is_on_both_sides_of_a_split_or_fold(seed, one_class_a_group):
    rng = np.random.default_rng(seed)
    groups = np.append(np.arange(12), rng.integers(12, size=108))
    y = groups % 3 if one_class_a_group else rng.integers(3, size=120)
    data = Dataset("subjects", groups[:, None], y, groups=[f"s{group}" for group in groups])
    folds = data.folds(seed, 3)
    for split in [data.split(seed), *map(data.take, folds)]:
        assert not set(split.X_train.ravel()) & set(split.X_test.ravel())
        assert set(split.y_train) == {0, 1, 2}
        assert len(split.y_train) + len(split.y_test) == 120
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(120))
    assert abs(len(data.split(seed).y_train) - 60) <= np.bincount(groups).max() / 2


@given(st.lists(st.integers(1, 400), min_size=1, max_size=5), st.integers(0, 99))
def test_every_class_is_learnt_and_a_rare_one_gets_more_than_its_share(rare, seed):
    counts = np.array([3000, *rare])
    y = np.repeat(np.arange(len(counts)), counts)
    data = Dataset("rare", np.ones((len(y), 1)), y)
    train, test = data.partition(seed)
    learnt = np.bincount(y[train])
    assert len(train) == 200 and sorted([*train, *test]) == list(range(len(y)))
    assert (learnt >= np.clip(counts // 2, 1, 16)).all()
    assert (learnt < counts)[counts > 1].all()
    assert all(set(y[fold.train]) == set(y) for fold in data.folds(seed, 3))


@pytest.mark.parametrize("rows_per_group", [3, 100])
def test_a_rare_class_gets_enough_whole_groups(rows_per_group):
    y, groups = (np.arange(3000) % 33 == 0) * 1, np.arange(3000) // rows_per_group
    data = Dataset("rare", np.ones((3000, 1)), y, groups=groups)
    train, test = data.partition(0)
    assert 20 <= y[train].sum() < y[test].sum()
    assert not set(groups[train]) & set(groups[test])
    assert abs(len(data.partition(0, 300).train) - 300) <= rows_per_group / 2


def test_a_class_of_one_group_is_learnt_and_not_tested():
    groups = np.arange(60) // 10
    y = np.append([2, 2], np.arange(58) % 2)
    data = Dataset("rare", np.ones((60, 1)), y, groups=groups)
    for train, test in [data.partition(0), *data.folds(0, 3)]:
        assert (set(y[train]), set(y[test])) == ({0, 1, 2}, {0, 1})
        assert not set(groups[train]) & set(groups[test])


def test_the_default_size_grows_to_the_number_of_classes():
    assert len(set(Dataset("many", np.ones((900, 1)), np.arange(900) % 300).split(0).y_train)) == 300


def test_images_stay_bytes_and_become_pixels_on_one_scale():
    images = np.random.default_rng(0).integers(3, 200, (20, 4, 5, 3), dtype=np.uint8)
    data = Dataset("images", images, [0, 1] * 10)
    split, (pixels, bounds) = data.split(0), data.inputs(0)
    assert (split.X_train.shape, split.X_train.dtype) == ((10, 4, 5, 3), np.uint8)
    np.testing.assert_array_equal(pixels.X_test, split.X_test.reshape(10, 60))
    assert bounds == (split.X_train.min(), split.X_train.max())


@pytest.mark.parametrize(
    ("groups", "cause"),
    [([1] * 8, "one group"), ([1, 2], "one group for each"), ([0, 1] * 4, "too few groups"), ([None, 1] * 4, "each")],
)
def test_groups_that_cannot_be_split_are_refused(groups, cause):
    with pytest.raises(ValueError, match=cause):
        Dataset("toy", np.ones((8, 2)), [0, 1] * 4, groups=groups).split(0)


def test_no_cell_or_column_name_is_a_formula(tmp_path):
    cells = ["=1+1", " @SUM(A1)", "-2+3", "-1", "+", "a=b"]
    write_table(pd.DataFrame({"=name": pd.Categorical(cells), "number": -1.5}), tmp_path / "t.csv", False)
    read = pd.read_csv(tmp_path / "t.csv")
    assert read["'=name"].tolist() == ["'=1+1", "' @SUM(A1)", "'-2+3", "-1", "+", "a=b"]
    assert set(read["number"]) == {-1.5}
