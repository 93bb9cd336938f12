"""Limits on a fit: the memory that it may need, and the steps and time that it may take."""

from __future__ import annotations

from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Any

from classifier.errors import TooLargeError
from classifier.free_memory import free_bytes
from classifier.parameters import check_count, check_positive

_TOO_SMALL_TO_ASK = 10**7


def check_memory(numbers: float, what: str) -> None:
    """Refuse a job that would hold more 8-byte numbers than there is free memory for."""
    needed = 8 * numbers
    if needed > _TOO_SMALL_TO_ASK and needed > (free := free_bytes()):
        raise TooLargeError(f"{what} needs about {needed / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB of memory is free.")


@dataclass(frozen=True)
class Budget:
    steps: float = inf
    deadline: float = inf

    @classmethod
    def starting_now(cls, steps: Any, seconds: Any, names: tuple[str, str]) -> Budget:
        """None is no limit. `names` are the parameters to blame for a bad value."""
        return cls(
            inf if steps is None else check_count(names[0], steps, least=0),
            inf if seconds is None else monotonic() + check_positive(names[1], seconds, allow_infinite=True),
        )

    @property
    def halfway(self) -> float:
        """The moment at which half of the time that is left will have gone."""
        return (monotonic() + self.deadline) / 2

    def is_spent(self, steps: int) -> bool:
        return steps >= self.steps or monotonic() >= self.deadline
