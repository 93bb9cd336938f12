"""Errors that callers may want to tell apart, and warnings that point at the caller's own line."""

import sys
import warnings
from itertools import takewhile
from traceback import walk_stack

_PACKAGES = ("classifier", "spiking", "experiments")


class NotSeparableError(ValueError):
    """A hard margin cannot be met on this calibration set."""


class TooLargeError(ValueError):
    """The job is past a stated limit, and was refused before it began."""


class TiedClassesWarning(UserWarning):
    """The optimum of the hinge loss does not tell some classes apart."""


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn from the first line outside this project, however deep the call."""
    packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in walk_stack(sys._getframe()))
    warnings.warn(message, category, stacklevel=1 + len(list(takewhile(_PACKAGES.__contains__, packages))))
