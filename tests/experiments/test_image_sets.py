import gzip
import struct
from types import SimpleNamespace
from urllib.error import URLError

import numpy as np
import pytest
import sklearn.datasets
from PIL import Image

from experiments import image_sets
from experiments.datasets.readers.idx import read_idx
from experiments.image_sets import load_image_set
from experiments.reproductions import faces, reproduce, vision

PIXELS = np.arange(4 * 5 * 6, dtype=np.uint8).reshape(4, 5, 6)


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*args, **options):
        raise URLError("no network")

    for fetcher in ("fetch_openml", "fetch_olivetti_faces"):
        monkeypatch.setattr(sklearn.datasets, fetcher, refuse)


def idx(array, type_code=8):
    return struct.pack(f">HBB{array.ndim}I", 0, type_code, array.ndim, *array.shape) + array.tobytes()


def write_set(folder, X=PIXELS, y=(0, 1, 0, 1), suffix=""):
    folder.mkdir(parents=True, exist_ok=True)
    for part, rows in (("train", slice(None)), ("t10k", slice(None, None, -2))):
        for name, array in (("images-idx3", X[rows]), ("labels-idx1", np.array(y, np.uint8)[rows])):
            (folder / f"{part}-{name}-ubyte{suffix}").write_bytes((gzip.compress if suffix else bytes)(idx(array)))
    return folder


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def test_idx_numbers_are_big_endian(tmp_path):
    (tmp_path / "a").write_bytes(idx(np.array([[1, -300]], ">i2"), 0x0B))
    assert read_idx(tmp_path / "a").tolist() == [[1, -300]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("page", b"<html>", "does not start"),
        ("header", idx(PIXELS)[:9], "cut short"),
        ("short", idx(PIXELS)[:-1], "has 119"),
        ("long", idx(PIXELS) + b"x", "has more"),
        ("cut.gz", gzip.compress(idx(PIXELS))[:-20], "cut.gz"),
        ("huge", struct.pack(">HBB2I", 0, 8, 2, 2**31, 2**31), "GB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_idx_file_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_idx(tmp_path / name)


@pytest.mark.parametrize(("place", "suffix"), [("mnist", ""), ("MNIST/raw", ".gz"), (".", ".gz")])
def test_a_named_set_is_found_in_the_users_folder(tmp_path, place, suffix):
    write_set(tmp_path / place, suffix=suffix)
    found = load_image_set("MNIST", tmp_path)
    np.testing.assert_array_equal(found.X, PIXELS)
    assert (found.name, found.y.tolist(), found.test[1].tolist()) == ("mnist", [0, 1, 0, 1], [1, 1])


def test_one_mnist_set_is_never_taken_for_the_other(tmp_path):
    with pytest.raises(ValueError, match="FOLDER/fashion-mnist"):
        load_image_set("fashion-mnist", write_set(tmp_path / "mnist"))


def test_images_without_their_labels_are_refused(tmp_path):
    labels = write_set(tmp_path) / "train-labels-idx1-ubyte"
    labels.write_bytes(idx(np.zeros(3, np.uint8)))
    with pytest.raises(ValueError, match="not one label per image"):
        load_image_set(tmp_path)
    labels.unlink()
    with pytest.raises(ValueError, match="no train-labels"):
        load_image_set(tmp_path)


@pytest.mark.parametrize(("name", "files"), [("mnist", "t10k-images"), ("fashion_mnist", "t10k"), ("orl", "s1 to s40")])
def test_without_a_network_the_error_says_what_to_put_where(name, files):
    with pytest.raises(ValueError, match=f"{files}.* in FOLDER/{name.replace('_', '-')}"):
        load_image_set(name)


def test_fetched_sets_become_images(monkeypatch):
    rows = np.arange(3 * 784).reshape(3, 784) % 256
    answers = {"Fashion-MNIST": (rows, np.array(["7", "0", "3"], dtype=object))}
    olivetti = SimpleNamespace(images=np.ones((2, 64, 64)), target=np.arange(2))
    monkeypatch.setattr(sklearn.datasets, "fetch_openml", lambda name, **options: answers[name])
    monkeypatch.setattr(sklearn.datasets, "fetch_olivetti_faces", lambda **options: olivetti)
    monkeypatch.setattr(image_sets, "_OPENML_TRAINING", 2)
    fashion, orl = load_image_set("fashion-mnist"), load_image_set("orl")
    np.testing.assert_array_equal(fashion.test[0], rows[2:].reshape(1, 28, 28))
    assert (fashion.y.tolist(), orl.X.max()) == ([7, 0], 255)
    assert "crops" in orl.notes[0]


def test_a_folder_of_mixed_sizes_and_colours_becomes_one_array(tmp_path):
    for name in ("train/cat/a.png", "train/dog/b.png", "test/dog/c.png"):
        save(tmp_path / name, PIXELS[0])
    save(tmp_path / "train/dog/big.png", np.full((10, 12, 3), [200, 0, 0], dtype=np.uint8))
    found = load_image_set(tmp_path)
    assert (found.X.shape, found.y.tolist(), found.test[0].shape) == ((3, 5, 6, 3), ["cat", "dog", "dog"], (1, 5, 6, 3))
    np.testing.assert_array_equal(found.X[0, ..., 2], PIXELS[0])
    np.testing.assert_allclose(found.X[2, 2, 2], [200, 0, 0])
    assert "big.png" in found.notes[0]
    (tmp_path / "test/dog/broken.png").write_text("no image")
    with pytest.raises(ValueError, match=r"broken\.png"):
        load_image_set(tmp_path)


@pytest.fixture
def few_digits(digits, monkeypatch):
    """Three classes, and the experiments cut to a size that runs in a second."""
    full_size = vision.SpikeNetFrontEnd
    monkeypatch.setattr(
        vision, "SpikeNetFrontEnd", lambda kind, **more: full_size(kind, n_maps=8, resolution=8, **more)
    )
    for module, name, value in [
        (vision, "SIGMAS", (1, 16)), (vision, "ACTIVE_SHARES", (0.02,)), (vision, "SEEDS", 1),
        (faces, "SPLITS", 2), (faces, "CURVE_SPLITS", 1), (faces, "CONTRASTS", (1, 0.1)), (faces, "NOISES", (0, 2000)),
    ]:  # fmt: skip
        monkeypatch.setattr(module, name, value)
    X, y = (part[digits[1] < 3][:60] for part in digits)
    return (255 * X).astype(np.uint8).reshape(-1, 8, 8), y


def test_reproduce_vision(tmp_path, few_digits):
    write_set(tmp_path / "mnist", *few_digits)
    report = reproduce("vision", tmp_path)
    assert "fashion-mnist is not in" in report.text
    assert report.tables["vision"]["accuracy"].item() > 0.9
    curves = report.tables["vision_curves"]
    assert len(curves) == 2 * 2 * 3
    assert (curves.query("active_share < 1")["spike_share"] < 0.3).all()
    assert (curves["synaptic_events"] > curves["spikes"]).all()


def test_reproduce_faces(tmp_path, few_digits):
    for place, (image, person) in enumerate(zip(*few_digits, strict=True)):
        save(tmp_path / f"s{person + 1}/{place}.pgm", image)
    means = reproduce("faces", tmp_path).tables["faces"].groupby(["model", "contrast", "noise"])["accuracy"].mean()
    assert min(means["learnt, Hebbian", 1, 0], means["learnt, Hebbian", 0.1, 0]) > 0.9
    assert means["learnt, Hebbian", 1, 2000] < 0.7
