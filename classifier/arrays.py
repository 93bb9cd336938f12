"""Numba's compilation, with a cache wherever one can be written."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def compiled(**options: Any) -> Callable[[Kernel], Kernel]:
    """`numba.njit` with these options."""

    def decorate(function: Kernel) -> Any:
        try:
            return njit(cache=True, **options)(function)
        except RuntimeError:  # a read-only install without a home: each process compiles for itself
            return njit(**options)(function)

    return decorate
