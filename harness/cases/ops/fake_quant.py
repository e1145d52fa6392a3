"""Lists the cases of FAKE_QUANT.

- `limits_symmetric`: the range is -1 to 1, which puts the zero point on a tie.
- `limits_positive`: the range lacks 0.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.cases import Case, Draw, Sample, cases_for, named, one_node, sampler, table, tensor
from harness.cases.extras import HUGE, constant, not_finite, resized, with_special
from harness.cases.pairwise import Factors
from harness.cases.shapes import EVERY_RANK, ROW_LENGTHS, SHAPES
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Array, Shape
from harness.ops.fake_quant import FAKE_QUANT, FakeQuant

# A symmetric range puts the zero point on a tie. The last two lack 0, so they are moved until they end there.
_RANGES = {
    "uneven": (-2.3, 5.1),
    "mostly_negative": (-4.6, 0.7),
    "from_0": (0, 6),
    "symmetric": (-1, 1),
    "positive": (0.5, 4),
    "negative": (-7, -1.5),
}
_FACTORS: Factors = {"limits": list(_RANGES), "bits": [8, 2, 4, 16]}


def _across(low: float, high: float, draw: Draw) -> Array:
    """Draws values over the range, which is moved to hold 0, and a quarter of its width beyond each end."""
    start = min(max(low, low - high), 0)
    values = start + (high - low) * (1.5 * draw.rng.rand(*draw.shape) - 0.25)
    return np.where(np.abs(values) < 2**-10, 0, values)


@sampler(
    FAKE_QUANT, FAKE_QUANT.types, {"shape": EVERY_RANK[1:], "limits": list(_RANGES)[:4], "bits": [8, 4, 5]}
)
def fake_quant(
    op: FakeQuant, type_name: str, shape: Shape = (3, 343), limits: str = "uneven", bits: int = 4
) -> Sample:
    low, high = _RANGES[limits]
    x = tensor(type_name, shape, fill=partial(_across, low, high))
    return one_node(op, {"x": x}, {"min": low, "max": high, "num_bits": bits})


@cases_for(FAKE_QUANT)
def fake_quant_cases(op: FakeQuant) -> Iterator[Case]:
    usual = fake_quant(op, "float32")
    yield from table(op, "float32", fake_quant, _FACTORS)
    yield from table(op, "float32", fake_quant, {"shape": SHAPES})
    yield from named(not_finite(usual, "x"))
    yield from named(
        {
            "huge": with_special(usual, HUGE, "x"),
            "sizes": resized(usual, x=[(3, n) for n in ROW_LENGTHS]),
            "constant": constant(usual),
            "narrow_range": replace(
                usual.with_options(narrow_range=True), unusual=UNUSUAL_ENCODING + "narrow_range"
            ),
        }
    )
