"""Noticing an optimum that leaves classes tied, so that a solver's residual error chooses between them."""

import numpy as np

from classifier.errors import warn
from classifier.margins import Prototypes, Samples

# Of the margin, or of the usual spread of a sample's proximities if that is less.
_NEAR = 0.01
_ROWS_SAMPLED = 500
NOTABLE_SHARE = 0.25


class TiedClassesWarning(UserWarning):
    """The fitted classes have nearly equal proximities on many calibration samples."""


def tied_share(prototypes: Prototypes, X: Samples) -> float:
    """The share of some evenly spaced samples whose two best classes are nearly tied. Warns if it is notable."""
    scores = np.sort(prototypes.by_class(X[:: -(-X.shape[0] // _ROWS_SAMPLED)]), axis=1)
    if scores.shape[1] < 2:
        return 0.0
    near = _NEAR * min(1.0, float(np.median(scores[:, -1] - scores[:, 0])))
    share = float(np.mean(scores[:, -1] - scores[:, -2] <= near))
    if share > NOTABLE_SHARE:
        warn(
            f"The classes overlap so much that the optimum leaves {share:.0%} of the training samples tied between "
            "two of them, and rounding decides those. Do not compare learners on this fit. More inputs "
            "(receptive_fields) or more prototypes a class may part them.",
            TiedClassesWarning,
        )
    return share
