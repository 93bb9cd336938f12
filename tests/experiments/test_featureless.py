import numpy as np
import pytest
from dtaidistance import dtw
from scipy import ndimage

from classifier import SupportObjectClassifier, hamming_distances
from experiments import load_dataset
from experiments.datasets.characters import normalised, read_nist
from experiments.object_studies import CLASSIFIERS, compare, halves, measure
from experiments.reproductions import featureless
from spiking import SpikingClassifier


def letter_l(height, width, line, slant=0.0, corner=(20, 40)):
    rows, columns = np.indices((128, 128)) - np.reshape(corner, (2, 1, 1))
    columns = columns + slant * rows
    box = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return box & ((columns < line) | (rows >= height - line))


@pytest.mark.parametrize(
    "changed",
    [letter_l(60, 40, 8, corner=(50, 70)), letter_l(90, 60, 12), letter_l(60, 40, 8, slant=0.4), letter_l(60, 40, 3)],
    ids=["position", "size", "skew", "line width"],
)
def test_normalising_undoes(changed):
    def overlap(a, b):
        return (a & b).sum() / (a | b).sum()

    usual = letter_l(60, 40, 8)
    assert overlap(usual, changed) < 0.5
    assert overlap(normalised(usual), normalised(changed)) > 0.75
    assert overlap(normalised(usual), normalised(ndimage.rotate(usual, 180, order=0))) < 0.3


def test_without_nist_the_reproduction_runs_on_the_bundled_digits_and_says_so():
    report = featureless.run(None, featureless.Effort(plane=2, ten_digits=1, two_digits=1, bundled_per_class=8))
    assert "bundled" in report.text
    ours = report.tables["table2"].query("method == 'SOC'").dropna(subset="paper_error")
    assert len(ours) == 12
    assert ours["error"].max() < 0.4
    assert f"{ours['error'].iloc[0]:.3f} ({ours['support'].iloc[0]:.0f})" in report.text
    assert set(report.figures) == {"figure1", "sensitivity"}


def test_a_folder_without_sound_nist_data_is_refused(tmp_path):
    with pytest.raises(ValueError, match="has no nist_128"):
        featureless.run(tmp_path)
    np.savez(tmp_path / "nist_128.npz", X=np.ones((10, 8, 8)), y=np.arange(10))
    with pytest.raises(ValueError, match="128 × 128"):
        featureless.run(tmp_path)
    (tmp_path / "nist_128.npz").write_text("not an archive")
    with pytest.raises(ValueError, match="not a NumPy archive"):
        featureless.run(tmp_path)


def test_nist_errors_in_arrays_and_in_spikes(shared_data):
    images, y = read_nist(shared_data / "nist")
    D = hamming_distances(images)
    # One split's error has a standard deviation of nearly a point.
    assert compare(D, y, 5, {"SOC": CLASSIFIERS["SOC"]})["error"].mean() <= 0.08
    (raw,) = halves(D, y, 1)
    model = SpikingClassifier(learner=SupportObjectClassifier(), engine="analytic").fit(raw.X_train, raw.y_train)
    assert model.score(raw.X_test, raw.y_test) >= model.learner_.score(raw.X_test, raw.y_test) - 0.01
    assert measure(CLASSIFIERS["Je"], raw)["support"] <= len(model.learner_.support_) / 2
    (standard,) = halves(hamming_distances([normalised(image) for image in images]), y, 1)
    assert measure(CLASSIFIERS["SOC"], standard)["error"] <= 0.04


@pytest.mark.parametrize("name", ["protein", "GunPoint", "ArrowHead"])
def test_on_average_support_objects_do_as_well_as_the_nearest_neighbour(shared_data, name):
    if name == "protein":
        dataset = load_dataset(shared_data / name / "D.csv", labels=shared_data / name / "labels.csv")
        D, y = dataset.X, dataset.y
    else:
        texts = [(shared_data / "ucr" / f"{name}_{part}.ts").read_text("utf-8") for part in ("TRAIN", "TEST")]
        series, y = zip(*(line.split(":") for text in texts for line in text.split("@data")[1].split()), strict=True)
        D = dtw.distance_matrix_fast([np.array(values.split(","), float) for values in series], parallel=False)
    runs = compare(D, np.array(y), 20, {method: CLASSIFIERS[method] for method in ("NN", "SOC")})
    errors = runs.groupby("method")["error"].mean()
    print(name, errors.to_dict())
    assert errors["SOC"] <= errors["NN"]
