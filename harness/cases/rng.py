"""The random numbers of the cases, which are seeded from names."""

import hashlib
from typing import TypeAlias

import numpy as np

# RandomState, because numpy promises to keep its streams and makes no such promise for Generator.
Rng: TypeAlias = np.random.RandomState


def seeded(name: str) -> Rng:
    return np.random.RandomState(np.random.PCG64(int.from_bytes(hashlib.sha256(name.encode()).digest()[:16])))
