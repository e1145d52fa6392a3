"""Says what UNIQUE must give."""

import numpy as np

from harness.model import Array, Operation
from harness.ops.unique import UNIQUE
from harness.reference.shared.results import exact_reference


@exact_reference(UNIQUE)
def unique(node: Operation, x: Array) -> list[Array]:
    seen: dict[float, int] = {}  # `tolist` makes each NaN an object of its own, and so a key of its own
    places = [seen.setdefault(value, len(seen)) for value in x.tolist()]
    return [np.array(list(seen), x.dtype), np.array(places, np.int64)]
