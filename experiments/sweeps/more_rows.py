"""What the default size of the calibration set costs."""

from __future__ import annotations

import numpy as np

from classifier.arrays import Floats, Integers
from experiments.datasets.dataset import random_partition
from experiments.statistics import Scoring
from experiments.sweeps.calibration import Calibration, timed_fit
from experiments.sweeps.series import Row, Samples

_MOST_BORROWED = 800
# Decisions settle long before the objective does.
_ROUGHLY = {"tol": 1e-2, "max_iter": 2000}


def gain_from_more_rows(samples: Samples, calibration: Calibration, test_values: Floats, decisions: Integers) -> Row:
    """Learn from up to half of the test samples too, and compare with the optimum's `decisions` on the others."""
    y, groups = samples.scoring.y, samples.scoring.groups
    if (size := min(_MOST_BORROWED, len(y) // 2)) < len(samples.classes) or not np.ptp(groups):
        return {}
    borrowed, kept = random_partition(y, groups if len(np.unique(groups)) < len(y) else None, size, samples.seed)
    values = np.vstack([calibration.values, test_values[borrowed]])
    labels = np.append(calibration.labels, samples.split.y_test[borrowed])
    weights = None if calibration.weights is None else np.append(calibration.weights, np.ones(len(borrowed)))
    learner = timed_fit(
        calibration.unfitted("hebbian").set_params(**_ROUGHLY), values, labels, sample_weight=weights
    ).learner
    if learner is None or not len(kept):
        return {}
    (scoring,) = Scoring.of([y[kept]], [groups[kept]], samples.scoring.balanced, samples.scoring.stray)
    few, more = decisions[kept], samples.indices(learner.predict(test_values[kept]))
    return {
        "more_rows": len(labels),
        "more_rows_gain": scoring.weights @ scoring.differences(few, more),
        "more_rows_variance": scoring.variance(few, more),
    }
