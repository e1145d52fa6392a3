"""Sorts float inputs by their one hazard, so that each hazard can have a case of its own.

A *hazard* is a kind of value that kernels often get wrong. One large sample of floats is divided among the
labels `nan`, `inf`, `domain`, `overflow`, `zero`, `subnormal`, `underflow`, `huge`, `large` and `tiny`, which
mean what those tags mean, so that each can be waived alone. The first that fits wins, so a binary operator's
`nan` case also pairs NaN with an infinity. `values` holds the rest. `edges` holds inputs around the
function's bends and zeros, and around integers, ties and powers of two.

A hazard stands first, last and at random places among harmless values. NaN has either sign and any quiet
payload, and zeros also come in whole blocks. float64 goes by float32's range: `huge` reaches 1e305, and
`subnormal` holds all that is too small for float32.

A lowered form gets only finite inputs and no `huge` ones, because its steps would overflow before its result.
Lowered TAN also keeps away from the poles, by eight times the error that COS is allowed.
"""

from collections.abc import Collection
from functools import reduce

import numpy as np

from harness.accuracy.formats import FloatFormat
from harness.cases.tags import VALUE_TAGS, Tag
from harness.model import Array

ORDINARY = "values"
# In order of precedence. The names appear in case names.
KINDS = (*VALUE_TAGS, ORDINARY)


def tags_for(kind: str) -> tuple[Tag, ...]:
    """An operator's own kinds of hazard, such as a negative base, count as being outside its domain."""
    return () if kind == ORDINARY else (Tag(kind) if kind in KINDS else Tag.DOMAIN,)


def classify(
    operands: tuple[Array, ...], result: Array, fmt: FloatFormat, kinds: Collection[str] = KINDS
) -> Array:
    """Each element's index in KINDS. A kind that is not in `kinds` yields to the next."""
    inputs, output = [np.abs(x) for x in operands], np.abs(result)
    largest, smallest = reduce(np.maximum, inputs), reduce(np.minimum, inputs)
    masks = {
        "nan": np.isnan(largest),
        "inf": np.isinf(largest),
        # LOG(-1) or 1 / 0. EXP(1000) is infinite even in float64, but that is overflow.
        "domain": np.isnan(output) | np.isinf(output) & (smallest == 0),
        "overflow": output > fmt.max,
        "zero": smallest == 0,
        "subnormal": smallest < fmt.tiny,
        "underflow": (output < fmt.tiny) & (output != 0),
        "huge": np.maximum(largest, output) > fmt.max / 16,
        "large": largest > 128,
        "tiny": smallest < 2.0**-12,
    }
    found = np.full(output.shape, KINDS.index(ORDINARY))
    for kind, mask in reversed(masks.items()):
        if kind in kinds:
            np.copyto(found, KINDS.index(kind), where=mask)
    return found
