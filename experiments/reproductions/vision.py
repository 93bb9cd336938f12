"""The SpikeNet front end on MNIST and Fashion-MNIST."""

from __future__ import annotations

from pathlib import Path

import pandas as pd
from tqdm import trange

from experiments.datasets.dataset import Dataset, Split
from experiments.image_sets import find_image_set, load_image_set
from experiments.reproductions import Report
from experiments.vision_study import DEFAULT_SIGMA, curve_text, curves, image_model, measured, plot_curves

SEEDS = 3
CURVE_TRAINING, CURVE_TESTING = 3000, 2000
_SETS = ("mnist", "fashion-mnist")


def run(data: Path | None) -> Report:
    # If the folder has neither, loading says which files to put where.
    names = [name for name in _SETS if data is None or find_image_set(name, data)] or _SETS[:1]
    splits = {name: _own_split(load_image_set(name, data)) for name in names}
    whole = pd.DataFrame(
        {"data": name, "seed": seed} | measured(image_model("learnt", "Hebbian", seed), split)
        for name, split in splits.items()
        for seed in trange(SEEDS, desc=f"{name}: all images")
    )
    parts = {name: curves(name, [_first_images(split)]) for name, split in splits.items()}
    lines = [
        f"The learnt front end and the Hebbian rule with their defaults, at σ = {DEFAULT_SIGMA}, on all the images.",
        "Spikes and synaptic events are for one decision. The paper proposes this pair, and gives no figures.",
        "",
        whole.to_string(index=False, float_format="{:.0f}".format, formatters={"accuracy": "{:.2%}".format}),
        "",
        *(f"{name}: {mean:.2%} on average." for name, mean in whole.groupby("data")["accuracy"].mean().items()),
        *(f"{name} is not in {data}, and was left out." for name in _SETS if name not in names),
        "",
        f"Accuracy in %, from the first {CURVE_TRAINING:,} training and {CURVE_TESTING:,} test images.",
        "Averaging is SpikeNet's own rule.",
        *(f"\n{name}\n{curve_text(table)}" for name, table in parts.items()),
    ]
    table = pd.concat(parts.values(), ignore_index=True)
    return Report("\n".join(lines), {"vision": whole, "vision_curves": table}, {"vision": plot_curves(table)})


def _own_split(dataset: Dataset) -> Split:
    if dataset.test is None:
        raise ValueError(f"{dataset.name} has no test set. Put its t10k files beside the training files.")
    return Split(dataset.X, dataset.test[0], dataset.y, dataset.test[1])


def _first_images(split: Split) -> Split:
    return Split(*(part[:count] for part, count in zip(split, 2 * (CURVE_TRAINING, CURVE_TESTING), strict=True)))
