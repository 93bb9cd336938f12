"""From a name or a folder to a `Dataset` of images."""

from __future__ import annotations

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.datasets
from numpy.typing import NDArray

from experiments.datasets.dataset import Dataset
from experiments.datasets.readers.idx import read_idx
from experiments.images import ImageFolder, load_images
from spiking.vision.pixels import common_shape, stacked

__all__ = ["LONGEST_SIDE", "NAMES", "common_shape", "load_image_set", "read_idx", "stacked"]

# The subfolders in which each named set is looked for.
_FOLDERS = {
    "mnist": ("mnist", "MNIST/raw"),
    "fashion-mnist": ("fashion-mnist", "fashion_mnist", "FashionMNIST/raw"),
    "orl": ("orl", "orl_faces", "att_faces"),
}
NAMES = tuple(_FOLDERS)
_OPENML = {"mnist": "mnist_784", "fashion-mnist": "Fashion-MNIST"}
_OPENML_TRAINING = 60_000
_IDX_FILES = "train-images-idx3-ubyte, train-labels-idx1-ubyte, t10k-images-idx3-ubyte and t10k-labels-idx1-ubyte"
LONGEST_SIDE = 128


def load_image_set(name_or_folder: str | PathLike[str], folder: str | PathLike[str] | None = None) -> Dataset:
    """Images as samples × height × width (× 3 in colour), with their own test set if they have one.

    A folder holds IDX files, or a subfolder for each class, or `train` and `test` with such subfolders. Image files
    are shrunk to at most 128 pixels a side, and all take the commonest size, with a note.

    A name from `NAMES` is read from `folder` or its subfolder of that name, or else fetched by scikit-learn.
    """
    name = str(name_or_folder).lower().replace("_", "-")
    if folder is None and Path(name_or_folder).is_dir():
        return _from_folder(Path(name_or_folder))
    if name not in NAMES:
        raise ValueError(f"{str(name_or_folder)!r} is neither a folder nor a named image set ({', '.join(NAMES)}).")
    if folder is None:
        return _fetched(name)
    return replace(_from_folder(_home(name, Path(folder))), name=name)


def find_image_set(name: str, folder: Path) -> Path | None:
    """The subfolder that holds a named set, or `folder` itself if it is so called."""
    here = folder.resolve().as_posix()
    if any(here.endswith(f"/{place}") for place in _FOLDERS[name]):
        return folder
    return next((folder / place for place in _FOLDERS[name] if (folder / place).is_dir()), None)


def _home(name: str, folder: Path) -> Path:
    if (found := find_image_set(name, folder)) is not None:
        return found
    # The two MNIST sets have the same file names, so only the folder's name tells them apart.
    is_another = any(find_image_set(other, folder) == folder for other in NAMES)
    if is_another or not (any(folder.glob("train-images*")) if name in _OPENML else (folder / "s1").is_dir()):
        raise ValueError(f"{name} is not in {folder}. {_where_to_put(name)}")
    return folder


def _where_to_put(name: str) -> str:
    files = f"{_IDX_FILES} (plain or .gz)" if name in _OPENML else "the ORL folders s1 to s40"
    return f"Put {files} in FOLDER/{name}, and give FOLDER as the data folder."


def _fetched(name: str) -> Dataset:
    try:
        if name == "orl":
            faces = sklearn.datasets.fetch_olivetti_faces(n_retries=0)
            note = "These are scikit-learn's 64×64 crops of the ORL faces, not the 112×92 originals."
            return Dataset(name, 255 * faces.images, faces.target, notes=(note,))
        X, y = sklearn.datasets.fetch_openml(_OPENML[name], version=1, return_X_y=True, as_frame=False, n_retries=1)
    except OSError as error:
        raise ValueError(f"{name} could not be downloaded ({error}). {_where_to_put(name)}") from None
    X, y, n = X.astype(np.uint8).reshape(-1, 28, 28), y.astype(np.uint8), _OPENML_TRAINING
    return Dataset(name, X[:n], y[:n], test=(X[n:], y[n:]))


def _from_folder(folder: Path) -> Dataset:
    name = folder.resolve().name
    if (training := _idx_pair(folder, "train")) is not None:
        return Dataset(name, *training, test=_idx_pair(folder, "t10k") or _idx_pair(folder, "test"))
    is_split = (folder / "train").is_dir() and (folder / "test").is_dir()
    parts = [load_images(folder / "train" if is_split else folder, LONGEST_SIDE, colour=True)]
    if is_split:
        brightest = max(float(image.max()) for image in parts[0].images)
        parts.append(load_images(folder / "test", LONGEST_SIDE, colour=True, brightest=brightest))
    if not is_split and {"train", "val"} <= set(parts[0].labels):
        raise ValueError(f"{folder} has train and val but no test. Name its train folder, or rename val to test.")
    shape = common_shape([image for part in parts for image in part.images])
    size = shape[:2]
    odd = [file for part in parts for file, im in zip(part.files, part.images, strict=True) if im.shape[:2] != size]
    notes = (f"Resized {len(odd)} images, such as {odd[0]}, to {size[0]}×{size[1]}.",) if odd else ()
    sets = [_stacked(part, shape) for part in parts]
    return Dataset(name, *sets[0], test=sets[1] if is_split else None, notes=notes)


def _stacked(part: ImageFolder, shape: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
    if "" in part.labels:
        raise ValueError(f"{part.files[part.labels.tolist().index('')]} is in no class's subfolder, so has no label.")
    return stacked(part.images, shape), part.labels


def _idx_pair(folder: Path, part: str) -> tuple[NDArray[Any], NDArray[Any]] | None:
    images, labels = (_idx_file(folder, f"{part}-{kind}") for kind in ("images", "labels"))
    if images is None and labels is None:
        return None
    if images is None or labels is None:
        raise ValueError(f"{images or labels} has no {part}-{'labels' if images else 'images'} file beside it.")
    X, y = read_idx(images), read_idx(labels)
    if X.ndim not in (3, 4) or y.shape != X.shape[:1]:
        raise ValueError(f"{images} has the shape {X.shape} and {labels.name} {y.shape}: not one label an image.")
    return X, y


def _idx_file(folder: Path, stem: str) -> Path | None:
    files = sorted(path for path in folder.glob(f"*{stem}?idx*") if path.is_file() and not path.name.startswith("."))
    if len({path.name.removesuffix(".gz") for path in files}) > 1:
        raise ValueError(f"{folder} holds several image sets ({files[0].name}, {files[-1].name}). Give each a folder.")
    return files[0] if files else None
