"""Sorts float inputs by their one hazard, so that each hazard can have a case of its own."""

from collections.abc import Collection

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.model import Array

ORDINARY = "values"
# In order of precedence. The names appear in case names.
KINDS = (
    "nan",
    "inf",
    "domain",
    "overflow",
    "zero",
    "subnormal",
    "underflow",
    "huge",
    "large",
    "tiny",
    ORDINARY,
)


def classify(
    operands: tuple[Array, ...], result: Array, fmt: FloatFormat, kinds: Collection[str] = KINDS
) -> Array:
    """Each element's index in KINDS. A kind that is not in `kinds` yields to the next."""
    inputs, output = np.abs(np.broadcast_arrays(*operands)), np.abs(result)
    largest, smallest = inputs.max(axis=0), inputs.min(axis=0)
    masks = {
        "nan": np.isnan(largest),
        "inf": np.isinf(largest),
        # LOG(-1) or 1 / 0. EXP(1000) is infinite even in float64, but that is overflow.
        "domain": np.isnan(output) | np.isinf(output) & (smallest == 0),
        "overflow": output > fmt.max,
        "zero": smallest == 0,
        "subnormal": smallest < fmt.tiny,
        "underflow": fmt.is_subnormal(output),
        "huge": np.maximum(largest, output) > fmt.max / 16,
        "large": largest > 128,
        "tiny": smallest < 2.0**-12,
    }
    used = [kind for kind in masks if kind in kinds]
    if not used:
        return np.full(output.shape, KINDS.index(ORDINARY))
    return np.select(
        [masks[kind] for kind in used], [KINDS.index(kind) for kind in used], KINDS.index(ORDINARY)
    )
