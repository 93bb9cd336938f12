"""Data sets and files, the τ/T sweep, its figures, and the command line."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from experiments.datasets.dataset import Dataset as Dataset
    from experiments.datasets.loading import load_dataset as load_dataset
    from experiments.datasets.loading import load_spike_trains as load_spike_trains
    from experiments.explorer import TauExplorer as TauExplorer
    from experiments.figures import plot_measure as plot_measure
    from experiments.figures import plot_sweep as plot_sweep
    from experiments.generalisation import guaranteed_risk as guaranteed_risk
    from experiments.hand_features import HandFeatures as HandFeatures
    from experiments.images import load_images as load_images
    from experiments.images import read_image as read_image
    from experiments.study import sweep as sweep
    from experiments.summary import summarise as summarise
    from experiments.sweeps.comparisons import coarsest_tau as coarsest_tau
    from experiments.sweeps.comparisons import paired_differences as paired_differences
    from experiments.sweeps.heat_maps import plot_heat_map as plot_heat_map

# Imported on first use, so that `hebbspike --help` does not wait for Brian2.
_MODULE_OF = {
    "Dataset": "datasets.dataset",
    "HandFeatures": "hand_features",
    "TauExplorer": "explorer",
    "coarsest_tau": "sweeps.comparisons",
    "guaranteed_risk": "generalisation",
    "load_dataset": "datasets.loading",
    "load_images": "images",
    "paired_differences": "sweeps.comparisons",
    "plot_heat_map": "sweeps.heat_maps",
    "load_spike_trains": "datasets.loading",
    "plot_measure": "figures",
    "plot_sweep": "figures",
    "read_image": "images",
    "summarise": "summary",
    "sweep": "study",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'experiments' has no attribute {name!r}")
    return getattr(import_module(f"experiments.{_MODULE_OF[name]}"), name)
