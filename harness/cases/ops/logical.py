"""Lists the cases of LOGICAL_AND, LOGICAL_OR and LOGICAL_NOT."""

from collections.abc import Iterator
from functools import partial

from harness.cases import Case, Sample, case_of, cases_for, named, one_node, sampler, tensor
from harness.cases.hazards import ORDINARY
from harness.cases.shapes import COMMON_LAYOUTS, EVERY_RANK, SHAPES, OperandShapes
from harness.cases.shared.predicates import BINARY_FACTORS, layout_samples
from harness.model import Shape
from harness.ops.logical import LOGICAL_AND, LOGICAL_NOT, LOGICAL_OR
from harness.ops.shared.predicate import Predicate

_UNARY_LAYOUTS = (*(OperandShapes((shape,)) for shape in SHAPES), OperandShapes(((3, 7, 11),), (0,)))


@sampler(LOGICAL_AND, ["bool"], BINARY_FACTORS)
@sampler(LOGICAL_OR, ["bool"], BINARY_FACTORS)
@sampler(LOGICAL_NOT, ["bool"], {"shape": EVERY_RANK})
def logical(op: Predicate, type_name: str, shape: Shape, other: Shape = ()) -> Sample:
    x = tensor(type_name, shape)
    return one_node(op, {"x": x} if op.arity == 1 else {"a": x, "b": tensor(type_name, other)})


@cases_for(LOGICAL_AND, LOGICAL_OR, LOGICAL_NOT)
def logical_cases(op: Predicate) -> Iterator[Case]:
    sample = partial(logical, op, "bool")
    yield case_of(ORDINARY, sample((1023,), (1023,)))
    yield from named(layout_samples(op, sample, _UNARY_LAYOUTS if op.arity == 1 else COMMON_LAYOUTS))
