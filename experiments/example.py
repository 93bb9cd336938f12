"""One test sample through one network, drawn as a raster."""

from __future__ import annotations

from collections.abc import Callable

from matplotlib.axes import Axes

from experiments.datasets.dataset import Dataset
from experiments.datasets.notes import describe_model_bounds
from experiments.networks import Design, describe_choice


def dataset_raster(
    dataset: Dataset,
    sample: int,
    design: Design,
    train_size: int | None = None,
    say: Callable[[list[str]], None] | None = None,
) -> Axes:
    """Split and train as a sweep does, and draw test sample number `sample`. `say` is told what training did."""
    partition = dataset.partition(design.seed, train_size)
    split = dataset.take(partition)
    if not 0 <= sample < len(split.y_test):
        raise ValueError(f"sample must be from 0 to {len(split.y_test) - 1}, got {sample}.")
    if dataset.has_images and design.front_end is not None:
        model = design.for_images(split.X_train, split.y_train, dataset.bounds)
    else:
        design.check_no_front_end()
        split, bounds = dataset.as_inputs(split)
        model = design.for_features(split.X_train, split.y_train, bounds, dataset.window_ms is not None)
    model.fit(split.X_train, split.y_train, groups=dataset.training_groups(partition))
    if say is not None:
        if not dataset.dissimilarities:  # the potentials of support objects saturate by design
            say(describe_model_bounds(model, *split[::2], split.X_test, partition.train, dataset.feature_names))
        say(describe_choice(model))
    ax = model.simulate(split.X_test[[sample]]).plot_raster()
    ax.set_title(f"Test sample of class {split.y_test[sample]}\n{design}", pad=32, parse_math=False)
    return ax
