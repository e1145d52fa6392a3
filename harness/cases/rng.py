"""The random numbers of the cases, which are seeded from names."""

import hashlib
import zlib
from typing import TypeAlias

import numpy as np

# RandomState, because numpy promises to keep its streams and makes no such promise for Generator.
Rng: TypeAlias = np.random.RandomState


def seeded(name: str) -> Rng:
    return np.random.RandomState(np.random.PCG64(int.from_bytes(hashlib.sha256(name.encode()).digest()[:16])))


def lot(name: str) -> int:
    """Gives a number by which a share of all names is chosen, the same each time."""
    return zlib.crc32(name.encode()) * 2654435761 >> 16 & 0xFFFFFFFF
