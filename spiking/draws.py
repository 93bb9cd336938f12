"""Random numbers that belong to a trial, whatever other trials it is run with."""

from collections import Counter
from collections.abc import Iterator
from hashlib import blake2b
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from classifier.arrays import Integers

Seeds = NDArray[np.uint64]


def trial_seeds(count: int, trials: Integers, neurons: Integers, values: NDArray[Any], *purpose: int) -> Seeds:
    """A seed for each trial, from its entries (sorted by trial) and from how many like it came before.

    A sample then meets the same noise alone as in any batch, and each repeat within a batch meets new noise.
    """
    entries, salt = np.column_stack([neurons, values]).astype("<f8"), repr(tuple(map(int, purpose))).encode()
    seen: Counter[bytes] = Counter()
    seeds = []
    for first, last in pairwise(np.searchsorted(trials, np.arange(count + 1))):
        content = blake2b(salt + entries[first:last].tobytes(), digest_size=16).digest()
        seeds.append(blake2b(content + str(seen[content]).encode(), digest_size=8).digest())
        seen[content] += 1
    return np.frombuffer(b"".join(seeds), dtype="<u8")


def generators(seeds: Seeds, stream: int = 0) -> Iterator[np.random.Generator]:
    return (np.random.default_rng([stream, seed]) for seed in seeds.tolist())
