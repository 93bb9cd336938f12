import numpy as np
import pandas as pd
import pytest
import scipy.io
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier

from experiments import Dataset, load_dataset
from spiking import TableEncoder

ROWS = np.arange(48)
ANIMAL, KIND = ROWS // 4, ROWS // 4 % 2
TABLE = pd.DataFrame({"mass": np.random.default_rng(0).normal(size=48), "kind": KIND})
SHUFFLE = np.random.default_rng(1).permutation(48)


def same_partition(groups, expected):
    return groups is not None and (pd.factorize(np.asarray(groups))[0] == pd.factorize(np.asarray(expected))[0]).all()


@pytest.mark.parametrize(
    "name",
    [
        *("mouse", "Rat", "MONKEY", "animal_id", "subj", "Participant", "patient", "Subject.ID", "subjectid", "ID"),
        *("MouseName", "RatNo", "Animal #", "id_mouse", "subject_nr", "USUBJID", "fish", "sub", "donor mouse ID"),
        *("subject_id.x", "Subject_ID_y", "# mouse", "#subject", "NameOfAnimal", "subject_alias", "RFID", "baboon"),
    ],
)
def test_a_subject_is_no_feature_and_gives_the_groups(name):
    codes = pd.Series(ANIMAL).map("M{}".format)
    for column in (ANIMAL, 1.0 * ANIMAL + 101, codes, codes.astype("category")):
        table = TABLE.assign(**{name: column}).iloc[SHUFFLE]
        dataset = load_dataset(table, "kind")
        assert dataset.X.shape == (48, 1)
        assert same_partition(dataset.groups, ANIMAL[SHUFFLE])
        assert repr(name) in dataset.notes[0]
    assert same_partition(TableEncoder("kind").groups(table, table["kind"]), ANIMAL[SHUFFLE])


def test_noise_that_only_tells_subjects_apart_is_at_chance():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    table = pd.DataFrame(rng.normal(size=(60, 10))[subject] + rng.normal(0, 0.1, (300, 10)), columns=list("abcdefghij"))
    table = table.assign(rat=subject, kind=subject % 2)

    def accuracy(**options):
        splits = map(load_dataset(table, "kind", **options).split, range(3))
        return np.mean([KNeighborsClassifier(1).fit(X, y).score(X_test, y_test) for X, X_test, y, y_test in splits])

    assert accuracy(group="none") > 0.9
    assert 0.3 < accuracy() == accuracy(ignore="rat") < 0.7


@pytest.mark.parametrize("name", ["sessionID", "Session", "trial_no", "TrialNumber", "recording", "recording_date"])
def test_a_session_is_no_feature_and_is_kept_whole_only_if_it_gives_the_class_away(name):
    for column in (ROWS % 3, [f"s{n % 3}" for n in ROWS]):
        dataset = load_dataset(TABLE.assign(**{name: column}), "kind")
        assert (dataset.X.shape, dataset.groups) == ((48, 1), None)
    assert same_partition(load_dataset(TABLE.assign(**{name: ANIMAL, "mouse": "M1"}), "kind").groups, ANIMAL)


@pytest.mark.parametrize(
    "name",
    [
        "age",
        "trial_duration",
        "n_sessions",
        "mouse_weight",
        "spikes_per_trial",
        "Age of patient",
        "num_trial",
        "trials",
    ],
)
def test_a_measurement_is_kept_however_it_is_ordered(name):
    for column in (ROWS + 1, ROWS + 20, SHUFFLE, ANIMAL):
        dataset = load_dataset(TABLE.assign(**{name: column}), "kind")
        assert (dataset.X[:, 1].tolist(), dataset.groups) == (column.tolist(), None)


@pytest.mark.parametrize(
    ("name", "column", "neurons"),
    [
        ("student", ["Yes", "No"] * 24, 2),
        ("cat", list("abc") * 16, 3),
        ("trial_type", ["go", "stop"] * 24, 2),
        ("%", ROWS % 7, 1),
        ("case", ROWS % 2, 1),
        ("fish", np.random.default_rng(0).poisson(1, 48), 1),
        ("mouse", ROWS / 7, 1),
    ],
)
def test_a_word_for_an_animal_or_a_trial_may_head_an_ordinary_feature(name, column, neurons):
    dataset = load_dataset(TABLE.assign(**{name: column}), "kind")
    assert (dataset.X.shape[1], dataset.groups) == (1 + neurons, None)


@pytest.mark.parametrize(
    ("columns", "cause", "settling", "neurons"),
    [
        ({"mouse": ANIMAL, "subject": ROWS % 5}, "could each name the subject", {"group": "mouse"}, 1),
        ({"animal": ["cat", "dog", "rat"] * 16}, "may name the animal", {"categorical": "animal"}, 4),
        ({"patient": ROWS % 2}, "may name the animal", {"numeric": "patient"}, 2),
        ({"monkey": ["Y", "N"] * 24}, "may name the animal", {"group": "monkey"}, 1),
        ({"mouse": KIND + 7}, "each class has a single 'mouse'", {"group": "none"}, 1),
        ({"mouse": [None, *ANIMAL[1:]]}, "only some rows", {"group": "none"}, 1),
        ({"session": [None, *ANIMAL[1:]]}, "the session in only some rows", {"group": "none"}, 1),
        ({"focal_animal": ["Ada", "Bo", "Cy"] * 16}, "may name the animal", {"group": "focal_animal"}, 1),
        ({"signer_inferred": ROWS % 12}, "may name the animal", {"group": "signer_inferred"}, 1),
        ({"subject.1": ROWS % 3}, "may name the animal", {"ignore": "subject.1"}, 1),
        ({"person": ["Bride", "Groom"] * 24}, "may name the animal", {"categorical": "person"}, 3),
        ({"cell": [f"c{n}" for n in ANIMAL]}, "may name the animal", {"group": "cell"}, 1),
        ({"tree": ANIMAL}, "may name the animal", {"numeric": "tree"}, 2),
        ({"petals": ROWS + 1}, "may number the rows", {"numeric": "petals"}, 2),
        ({"petals": ROWS + 1}, "may number the rows", {"ignore": "petals"}, 1),
    ],
)
def test_a_doubt_stops_the_run_and_names_the_option_that_settles_it(columns, cause, settling, neurons):
    with pytest.raises(ValueError, match=f"{cause}.*--{next(iter(settling))}"):
        load_dataset(TABLE.assign(**columns), "kind")
    assert load_dataset(TABLE.assign(**columns), "kind", **settling).X.shape[1] == neurons


def test_a_subject_can_be_asked_for_as_a_feature_or_a_label():
    table = TABLE.assign(mouse=ANIMAL)
    dataset = load_dataset(table, "kind", categorical="mouse")
    assert (dataset.X.shape[1], dataset.groups) == (1 + 12, None)
    assert load_dataset(table, "mouse").groups is None
    assert TableEncoder("kind", numeric=["mouse"]).fit(table).features_ == ["mass", "mouse"]


def test_the_subject_is_found_in_the_index_in_the_cells_and_under_two_names():
    for table in (
        TABLE.assign(mouse=ANIMAL).set_index("mouse"),
        TABLE.assign(mouse=ANIMAL + 0.1),
        TABLE.assign(who=[f"sub-{n:02}" for n in ANIMAL]),
        TABLE.assign(mouse_id=ANIMAL, mouse_name=[chr(97 + n) * 3 for n in ANIMAL]),
    ):
        assert same_partition(load_dataset(table, "kind").groups, ANIMAL)


def test_a_test_file_may_share_a_subject_only_on_request(tmp_path):
    TABLE.assign(rat=[f"{n:03}" for n in ANIMAL]).to_csv(tmp_path / "a.csv", index=False)
    for name, text in {
        "same": "Rat,mass,kind\n007,1,1",
        "new": "rat,mass,kind\n99,1,1",
        "bare": "mass,kind\n1,1",
    }.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=r"'7' are in both.*--group none"):
        load_dataset(tmp_path / "a.csv", "kind", test=tmp_path / "same")
    assert load_dataset(tmp_path / "a.csv", "kind", test=tmp_path / "same", group="none").groups is None
    assert load_dataset(tmp_path / "a.csv", "kind", test=tmp_path / "new").test[1].tolist() == [1]
    assert "may share subjects" in load_dataset(tmp_path / "a.csv", "kind", test=tmp_path / "bare").notes[-1]


def test_tables_beside_spikes_images_matrices_and_arrays_name_subjects_too(tmp_path):
    index = pd.DataFrame({"trial": ROWS, "file": [f"{n}.png" for n in ROWS], "Monkey": ANIMAL, "kind": KIND})
    index.to_csv(labels := tmp_path / "index.csv", index=False)
    events = pd.DataFrame({"trial": ROWS, "unit": 1, "time_ms": ROWS})
    for name in index["file"]:
        Image.new("L", (2, 2)).save(tmp_path / name)
    np.savetxt(tmp_path / "D.txt", cdist(TABLE, TABLE))
    scipy.io.savemat(tmp_path / "a.mat", {"X": TABLE.to_numpy(), "y": KIND, "subject": ANIMAL})
    for dataset in (
        load_dataset(events, "kind", labels=labels, spike_window=(0, 50)),
        load_dataset(events.assign(rat=ANIMAL), "kind", labels=index[["trial", "kind"]], spike_window=(0, 50)),
        load_dataset(tmp_path / "D.txt", "kind", labels=labels),
        load_dataset(tmp_path / "a.mat"),
    ):
        assert same_partition(dataset.groups, ANIMAL)
    assert same_partition(load_dataset(tmp_path, "kind", labels=labels).groups, index.sort_values("file")["Monkey"])


def test_trials_that_are_numbered_afresh_for_each_animal_are_not_merged():
    events = pd.DataFrame({"mouse": ANIMAL, "trial": ROWS % 4, "unit": 1, "time_ms": ROWS, "kind": ROWS % 2})
    with pytest.raises(ValueError, match="trial 0 occurs with several values of 'mouse'"):
        load_dataset(events, "kind", spike_window=(0, 50))
    assert load_dataset(events.assign(unit=ANIMAL), "kind", spike_window=(0, 50)).X.shape == (4, 12)


def test_the_objects_of_a_matrix_may_be_called_after_animals():
    names, places = ["mouse", "rat", "monkey", "dog", "cat", "owl"], np.arange(6)[:, None]
    dataset = load_dataset(pd.DataFrame(cdist(places, places), columns=names).assign(kind=list("aaabbb")), "kind")
    assert (dataset.dissimilarities, dataset.groups) == (True, None)


def test_an_encoder_reads_the_columns_that_it_was_fitted_on():
    assert TableEncoder.of_numbers(["mouse"]).transform(TABLE.assign(Mouse=ANIMAL)).ravel().tolist() == list(ANIMAL)


def test_a_category_is_kept_however_well_it_predicts():
    codes = np.array(list("abcdefghijkl"))[ANIMAL]
    for name in ("species", "diet", "animal_type"):
        assert load_dataset(TABLE.assign(**{name: codes}), "kind").X.shape[1] == 1 + 12
    assert load_dataset(TABLE.assign(odour=np.where(ROWS < 8, "none", codes)), "kind").X.shape[1] == 1 + 11
    # Where one class is very rare, most values of any column hold a single class.
    assert load_dataset(TABLE.assign(colour=codes, kind=ROWS == 5), "kind").X.shape[1] == 1 + 12


def test_an_encoder_that_is_given_the_classes_asks_too():
    with pytest.raises(ValueError, match="'cell' may name"):
        TableEncoder("kind").fit(TABLE.assign(cell=[f"c{n}" for n in ANIMAL]), KIND)


def test_sessions_are_found_despite_a_stray_cell_and_without_a_name(tmp_path):
    TABLE.set_index(ANIMAL + 5).to_csv(tmp_path / "numbers.csv")
    (named := TABLE.set_axis([f"K{n}" for n in ANIMAL])).to_csv(tmp_path / "names.csv")
    for data in (
        TABLE.assign(session=ANIMAL, kind=np.where(ROWS == 5, 0, KIND)),
        TABLE.assign(day=[f"1/{n + 1}/20" for n in ANIMAL]),
        TABLE.assign(who=[f"mouse_{n}" if n else "pilot" for n in ANIMAL]),
        named,
        *tmp_path.iterdir(),
    ):
        dataset = load_dataset(data, "kind")
        assert dataset.X.shape[1] == 1
        assert same_partition(dataset.groups, ANIMAL)


def test_animals_numbered_from_zero_with_uneven_rows_are_asked_about():
    fish = np.random.default_rng(0).permutation(np.repeat(np.arange(10), [1, 1, 2, 3, 4, 4, 5, 6, 8, 14]))
    with pytest.raises(ValueError, match="'fish' may name"):
        load_dataset(TABLE.assign(fish=fish, kind=fish % 2), "kind")


@pytest.mark.parametrize("name", ["CAG_repeat_number", "correct_trial_number", "rewarded_trial_no", "sample_n"])
def test_a_count_that_is_called_a_number_is_never_dropped(name):
    counts = np.random.default_rng(0).integers(15, 60, 200)
    table = pd.DataFrame({name: counts, "mass": np.sin(counts), "kind": counts > 36})
    dataset = load_dataset(table, "kind")
    assert (dataset.X[:, 0].tolist(), dataset.groups) == (counts.tolist(), None)
    for sorted_name in (name, "worm_number", "PT"):
        with pytest.raises(ValueError, match="--numeric"):
            load_dataset(table.sort_values(name).rename(columns={name: sorted_name}), "kind")
    assert load_dataset(TABLE.assign(**{name: ROWS % 6 + 1}), "kind").X.shape[1] == 1


def test_names_with_few_rows_each_are_left_out_without_a_question():
    table = TABLE.assign(name=[chr(97 + n // 2) * 4 for n in ROWS])
    assert same_partition(load_dataset(table, "kind").groups, ROWS // 2)
    dataset = load_dataset(table.assign(kind=ROWS % 2), "kind")
    assert (dataset.X.shape[1], dataset.groups) == (1, None)
    assert load_dataset(table.assign(name=[None, *table["name"][1:]]), "kind").X.shape[1] == 1


def test_a_doubt_about_a_vector_beside_the_samples_can_be_settled(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=TABLE.to_numpy(), y=KIND, mice=ANIMAL)
    with pytest.raises(ValueError, match="--group 'mice'; if not, --group none"):
        load_dataset(path)
    assert same_partition(load_dataset(path, group="mice").groups, ANIMAL)
    assert load_dataset(path, ignore="mice").groups is load_dataset(path, group="none").groups is None
    with pytest.raises(ValueError, match="no column 'rats'"):
        load_dataset(path, ignore="rats")


def test_a_dataset_does_not_take_a_subject_for_a_feature():
    table = TABLE.assign(mouse=ANIMAL).drop(columns="kind")
    with pytest.raises(ValueError, match=r"'mouse'.*load_dataset"):
        Dataset("d", table, KIND).split(0)
    assert Dataset("d", table[["mass"]], KIND).split(0).X_train.shape[1] == 1
