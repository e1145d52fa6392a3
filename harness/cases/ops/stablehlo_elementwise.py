"""Lists the cases of StableHLO's functions of two inputs.

Only float32 and int32, and the types of a shift, get all the cases of the elementwise family.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from harness.cases import Case, Fill, Rng, Tag, case_of, named, one_node, tensor
from harness.cases.extras import not_finite
from harness.cases.fills import ordinary, with_landmarks
from harness.cases.hazards import ORDINARY
from harness.cases.ops.bitwise import every_count
from harness.cases.sample import Sample
from harness.cases.shared.bodies import terms
from harness.cases.shared.elementwise.listing import sample
from harness.cases.shared.elementwise.sampling import SAMPLINGS
from harness.model import Array
from harness.model.graph import dtype_of
from harness.ops.shared.elementwise import Elementwise
from harness.ops.shared.stablehlo import FUNCTIONS
from harness.ops.stablehlo_elementwise import (
    STABLEHLO_ADD,
    STABLEHLO_AND,
    STABLEHLO_MAXIMUM,
    STABLEHLO_MINIMUM,
    STABLEHLO_MULTIPLY,
    STABLEHLO_SHIFT_LEFT,
)
from harness.reference.bitwise import count_outside


def _alone(op: Elementwise, type_name: str, fill: Fill) -> Sample:
    return one_node(op, {name: tensor(type_name, (3, 7, 11), fill=fill) for name in "ab"})


def _other_types(op: Elementwise) -> Iterator[Case]:
    function = FUNCTIONS[op.name]
    for type_name in (name for name in op.types if name not in SAMPLINGS[op.name].types):
        kind = dtype_of(type_name).kind
        usual = _alone(op, type_name, with_landmarks if kind in "fb" else terms(function, 2))
        yield case_of(ORDINARY, usual)
        if type_name == "float16":
            yield from named(not_finite(usual, "a", "b"))
        if kind in "iu" and function in ("ADD", "MUL"):
            yield case_of("overflow", _alone(op, type_name, ordinary).tagged(Tag.OVERFLOW))


def _zeros(_: Rng) -> tuple[Array, Array]:
    """Pairs zeros of either sign so often that some of each pair lie within whole vectors."""
    return np.resize([0.0, -0.0], 64), np.resize([0.0, 0.0, -0.0, -0.0], 64)


_sample = partial(sample, types=("float32", "int32"), common=("float32",), more=_other_types)
_sample(STABLEHLO_ADD)
_sample(STABLEHLO_MULTIPLY)
_sample(STABLEHLO_MAXIMUM, float_pairs=_zeros)
_sample(STABLEHLO_MINIMUM, float_pairs=_zeros)
_sample(STABLEHLO_AND, types=("int32",), common=("int32",))
sample(
    STABLEHLO_SHIFT_LEFT,
    common=("int32",),
    tame=lambda values, place: values % 5 if place else values,
    integer_pairs=every_count,
    integer_hazards={"count_outside": count_outside},
)
