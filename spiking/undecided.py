"""Labels for trials of which some may have no winner."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifier.arrays import Integers

NO_WINNER = -1


def undecided_label(classes: NDArray[Any]) -> Any:
    """A label that no class has, but of their kind, so that scikit-learn's metrics count it as an error."""
    known = classes.tolist()
    if not isinstance(known[0], str):
        return min(-1, int(min(known)) - 1)
    label = "undecided"
    while label in known:
        label += "?"
    return label


def labels_of(winners: Integers, prototype_labels: NDArray[Any]) -> NDArray[Any]:
    if (winners != NO_WINNER).all():
        return prototype_labels[winners]
    # Through a list, the type widens to hold the new label, which `NO_WINNER` indexes.
    labels = [*prototype_labels.tolist(), undecided_label(prototype_labels)]
    return np.array(labels, dtype=object if prototype_labels.dtype == object else None)[winners]
