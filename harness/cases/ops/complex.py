"""Lists the cases of REAL, IMAG and COMPLEX_ABS."""

from collections.abc import Iterator

import numpy as np

from harness.cases import Case, Draw, Sample, Tag, cases_for, named, one_node, sampler, tensor
from harness.cases.extras import TINY, Special, constant, not_finite, resized, with_special
from harness.cases.fills import magnitudes, ordinary
from harness.cases.shapes import EVERY_RANK, RESIZED, ROW_LENGTHS, SHAPES, label
from harness.model import Array, Shape
from harness.ops.complex import COMPLEX_ABS, IMAG, REAL, ComplexToReal

_ZERO = Special(Tag.ZERO, lambda _: (0.0, -0.0))
_HUGE = Special(Tag.HUGE, lambda fmt: (fmt.max / 2, -fmt.max / 2, fmt.max**0.75))  # their squares overflow


def _of_many_sizes(draw: Draw) -> Array:
    return np.asarray(ordinary(draw) * magnitudes(draw.shape, draw.format))


@sampler(REAL, REAL.types, {"shape": EVERY_RANK})
@sampler(IMAG, IMAG.types, {"shape": EVERY_RANK})
@sampler(COMPLEX_ABS, COMPLEX_ABS.types, {"shape": EVERY_RANK})
def sample(op: ComplexToReal, type_name: str, shape: Shape) -> Sample:
    return one_node(op, {"x": tensor(type_name, shape)})


@cases_for(REAL, IMAG, COMPLEX_ABS)
def cases(op: ComplexToReal) -> Iterator[Case]:
    usual = sample(op, "complex64", (3, 67))
    yield from named({f"shape_{label(shape)}": sample(op, "complex64", shape) for shape in SHAPES})
    yield from named(not_finite(usual, "x"))
    yield from named({each.tag: with_special(usual, each, "x") for each in (_ZERO, _HUGE, TINY)})
    yield from named(
        {
            "magnitudes": usual.change("x", fill=_of_many_sizes).tagged(Tag.LARGE, Tag.TINY),
            "constant": constant(usual),
            "resize": resized(usual, x=RESIZED),
            "vector_tails": resized(usual, x=[(n,) for n in (*range(1, 18), *ROW_LENGTHS[3:])]),
        }
    )
