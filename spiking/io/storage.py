"""Models on disk: one NumPy .npz archive without pickles, whose entry `manifest` describes the others."""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
from sklearn.utils.validation import check_is_fitted

from classifier.exceptions import TooLargeError
from classifier.validation import check_flag, check_memory
from spiking.files import written_whole
from spiking.io.formats import FORMAT
from spiking.manifest import Packer, Unpacker

_DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, AttributeError, RuntimeError, OSError)


def save(model: Any, path: str | PathLike[str], keep_samples: bool = False) -> None:
    """Write a fitted estimator of this package, or a `Pipeline` of them. A file at `path` is replaced.

    The training samples are left out, unless `keep_samples` asks for them so that learning can go on from the file.
    Nearest-neighbour prototypes and support objects are the model itself, and are always stored.
    """
    check_is_fitted(model)
    check_flag("keep_samples", keep_samples)
    packer = Packer(keep_samples)
    manifest = {"format": FORMAT, "hebbspike": version("hebbspike"), "model": packer.pack(model, "model")}
    # Given a name and not a file, NumPy would add a suffix.
    with written_whole(Path(path)) as partial, partial.open("wb") as file:
        np.savez_compressed(file, manifest=np.bytes_(json.dumps(manifest)), **packer.arrays)


def load(path: str | PathLike[str], *, metric: Callable[[Any, Any], float] | None = None) -> Any:
    """The model that `save` wrote. A file holds no code, so a `metric` that was a function must be given again."""
    with open(path, "rb") as file:
        try:
            size = sum(entry.file_size for entry in ZipFile(file).infolist())
            check_memory(size / 8, f"Loading {path}")
            file.seek(0)
            arrays = np.load(file)
            manifest = json.loads(arrays["manifest"].item())
            unpacker = Unpacker(arrays, metric, manifest["format"])
            model = _model(manifest, unpacker) if manifest["format"] <= FORMAT else None
        except TooLargeError:
            raise
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not a hebbspike model ({error}).") from None
    if model is None:
        raise ValueError(
            f"{path} has format {manifest['format']}, from a newer hebbspike. This one reads up to format {FORMAT}: "
            "upgrade it."
        )
    if unpacker.metric_name is not None and metric is None:
        raise ValueError(f"{path} was fitted with the function {unpacker.metric_name}. Pass it as load(…, metric=).")
    if unpacker.metric_name is None and metric is not None:
        raise ValueError(f"{path} was not fitted with a function as its metric, so metric must be None.")
    return model


def _model(manifest: dict[str, Any], unpacker: Unpacker) -> Any:
    if manifest["format"] not in range(1, FORMAT + 1):
        raise ValueError(f"there is no format {manifest['format']}")
    if unknown := manifest.keys() - {"format", "hebbspike", "model"}:
        raise ValueError(f"its manifest has the unknown field {min(unknown)!r}")
    model = unpacker.unpack(manifest["model"])
    check_is_fitted(model, msg="its %(name)s is not fitted")
    return model
