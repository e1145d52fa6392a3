"""Lists the cases of ADD_N.

- `inputs_9`: nine tensors are added.
"""

import math
from collections.abc import Iterator
from functools import partial

from harness.cases import Case, Draw, Fill, Sample, Tag, case_of, cases_for, named, one_node, sampler, tensor
from harness.cases.extras import constant, not_finite, read_twice
from harness.cases.fills import ordinary, scattered, times
from harness.cases.shapes import EVERY_RANK, RESIZES, SHAPES, label
from harness.cases.size_sequences import EVERY_SIZE, LONG, every_size, through_sizes
from harness.model import Array, Shape
from harness.ops.add_n import ADD_N, TYPES
from harness.ops.record import Operator

_PLAIN: Shape = (3, 7, 11)
# Ordinary values are at most 8, so no order of three such terms overflows.
_HUGE = times(ordinary, lambda draw: 2.0 ** (math.frexp(draw.format.max)[1] - 5))


def _term(draw: Draw) -> Array:
    """64 integers of this size cannot overflow, yet float32 cannot hold them."""
    return ordinary(draw) // 64 if draw.type == "int32" else ordinary(draw)


@sampler(ADD_N, TYPES, {"count": (2, 3, 4, 9), "shape": EVERY_RANK})
def add_n(op: Operator, type_name: str, count: int = 3, shape: Shape = _PLAIN, fill: Fill = _term) -> Sample:
    return one_node(op, {f"x{place}": tensor(type_name, shape, fill=fill) for place in range(count)})


@cases_for(ADD_N)
def add_n_cases(op: Operator) -> Iterator[Case]:
    for type_name in TYPES:
        sample = partial(add_n, op, type_name)
        layouts = [(count, _PLAIN) for count in (2, 3, 4, 9, 33)]
        if type_name == "float32":
            layouts += [(count, (2, 3, 5)) for count in (5, 6, 7, 8, 16, 17, 70)]
            layouts += [(3, shape) for shape in SHAPES]
        yield from named(
            {f"inputs_{count}-shape_{label(shape)}": sample(count, shape) for count, shape in layouts}
        )
        steps = every_size(True, 3) if type_name == "float32" else every_size(False, 3, (), LONG)
        yield case_of(EVERY_SIZE, through_sizes(sample(), steps, 12))
        if type_name == "int32":
            # There are two terms only, as saturating sums of more would depend on their order.
            yield case_of("overflow", sample(2, (255,), ordinary).tagged(Tag.OVERFLOW))
        else:
            yield case_of("huge", sample(3, (255,), _HUGE).tagged(Tag.HUGE))
            # They are few, so that each input also has the only special value of some sums.
            yield from named(not_finite(sample(3, (191,)), "x0", "x1", "x2", places=scattered(0.13)))
    plain, four = add_n(op, "float32"), add_n(op, "float32", 4)
    for places in ("0", "2", "012"):
        words = "-".join(f"constant_{place}" for place in places)
        yield case_of(f"inputs_3-shape_3x7x11-{words}", constant(plain, *(f"x{place}" for place in places)))
    yield case_of("resize", four.change(*four.inputs, shapes=tuple(shape for shape, _ in RESIZES)))
    yield case_of("graph_same_tensor_twice", read_twice(plain, "x0", "x2"))
