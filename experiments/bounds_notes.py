"""What a run says about the values that lie outside a code's bounds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from classifier import SupportObjectClassifier
from spiking import SpikingClassifier, TableEncoder
from spiking.codes import SpikeCode
from spiking.encoders.columns import listed

_MOST_NAMED = 5


def given_to_the_code(model: SpikingClassifier, X: Any) -> Any:
    return X if X is None or model.preprocessing_ is None else model.preprocessing_.transform(X)


def describe_model_bounds(
    model: SpikingClassifier, X: Any, y: Any, X_test: Any, rows: Any = None, names: Sequence[Any] | None = None
) -> list[str]:
    """`describe_bounds`, from what the model takes. Front ends have no bounds; support objects saturate by design."""
    if model.front_end_ is not None or isinstance(model.learner_, SupportObjectClassifier):
        return []
    if isinstance(model.preprocessing_, TableEncoder):
        names = model.preprocessing_.get_feature_names_out().tolist()
    inputs, test_inputs = (given_to_the_code(model, samples) for samples in (X, X_test))
    return describe_bounds(model.code_, inputs, names, test_inputs, rows, y)


def describe_bounds(
    code: SpikeCode,
    X: Any = None,
    names: Sequence[Any] | None = None,
    X_test: Any = None,
    rows: Any = None,
    y: Any = None,
) -> list[str]:
    """Which training values were set aside as extreme, and what share of the test values saturated.

    X and `X_test` are what the fitted code is given, and either may be None. `names` are their columns', and y the
    classes of X. If X is a part of the user's data, `rows` holds the place there of each of its rows, from 0.
    The sentences count from 1.
    """
    notes = []
    if X is not None and len((places := code.saturated(X))[0]):
        extreme, columns = places
        numbers = np.unique(extreme if rows is None else np.asarray(rows)[extreme]) + 1
        notes.append(
            f"Set aside {_counted(len(extreme), 'training value')} as extreme, in {_numbered('row', numbers)} of "
            f"{_columns(columns, names)}. Such values saturate, and do not stretch the bounds."
        )
        if y is not None and len(faulty := code.faulty_rows(X, y)):
            numbers = np.sort(faulty if rows is None else np.asarray(rows)[faulty]) + 1
            notes.append(
                f"The Hebbian and exact learners leave out {_numbered('row', numbers)}, extreme in most columns."
            )
    if X_test is not None and len(columns := code.saturated(X_test)[1]):
        share = code.saturated_share(X_test)
        shown = f"{share:.1%}" if share >= 0.001 else "Less than 0.1%"
        notes.append(f"{shown} of the test values lay outside the bounds and saturated, in {_columns(columns, names)}.")
    return notes


def _columns(columns: Any, names: Sequence[Any] | None) -> str:
    """Those with the most values first."""
    distinct, counts = np.unique(columns, return_counts=True)
    distinct = distinct[np.argsort(-counts, kind="stable")]
    if names is None:
        return _numbered("column", distinct + 1)
    return listed(np.asarray(names, dtype=object)[distinct], _MOST_NAMED)


def _numbered(noun: str, numbers: Any) -> str:
    more = f" and {len(numbers) - _MOST_NAMED:,} more" * (len(numbers) > _MOST_NAMED)
    return f"{noun}{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_MOST_NAMED]))}{more}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count > 1)}"
