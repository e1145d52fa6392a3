"""Lists the cases of SHAPE, RANK and BROADCAST_ARGS."""

from collections.abc import Iterator
from functools import partial

from harness.cases import Case, Sample, Tag, case_of, cases_for, fed, named, one_node, sampler, tensor
from harness.cases.extras import constant, resized
from harness.cases.fills import with_landmarks
from harness.cases.shapes import BROADCASTS, EVERY_RANK, RESIZED, broadcast_of, label
from harness.cases.shared.moving import layout_cases
from harness.model import Shape
from harness.model.limits import limits_of
from harness.ops.record import Operator
from harness.ops.shape import BROADCAST_ARGS, RANK, SHAPE, Rank, ShapeOf
from harness.ops.shared.indexing import Indexing


@sampler(SHAPE, SHAPE.types, {"shape": EVERY_RANK[1:], "out_type": ("INT32", "INT64")})
@sampler(RANK, RANK.types, {"shape": EVERY_RANK})
def measured(op: Operator, type_name: str, shape: Shape = (2, 3, 5), **options: str) -> Sample:
    sample = one_node(op, {"x": tensor(type_name, shape, fill=with_landmarks)}, options)
    return sample.tagged(Tag.EMPTY) if op is SHAPE and not shape else sample


@cases_for(SHAPE)
def shape_cases(op: ShapeOf) -> Iterator[Case]:
    for out_type, types in (("INT32", op.types), ("INT64", ("float32",))):
        make, prefix = partial(measured, out_type=out_type), f"to_{out_type.lower()}"
        yield from layout_cases(op, types, make, prefix)
        yield case_of(f"{prefix}-resize", resized(make(op, "float32"), x=RESIZED))


@cases_for(RANK)
def rank_cases(op: Rank) -> Iterator[Case]:
    yield from layout_cases(op, op.types, measured)
    yield case_of("resize", resized(measured(op, "float32"), x=RESIZED))


@sampler(
    BROADCAST_ARGS,
    BROADCAST_ARGS.types,
    {"a": EVERY_RANK[1:], "b": lambda rng, row: broadcast_of(rng, row["a"]) or (1,)},
)
def broadcast_args(
    op: Indexing, type_name: str, a: Shape = (2, 1, 4), b: Shape = (3, 1), offset: int = 0
) -> Sample:
    """The same axes stretch in each run, and the sizes of the others change."""

    def runs(shape: Shape) -> list[list[int]]:
        return [[size if size <= 1 else size + run + offset for size in shape] for run in range(3)]

    sample = one_node(op, {"a": fed(runs(a), type_name), "b": fed(runs(b), type_name)})
    return sample if a or b else sample.tagged(Tag.EMPTY)


@cases_for(BROADCAST_ARGS)
def broadcast_cases(op: Indexing) -> Iterator[Case]:
    pairs = [*BROADCASTS, *(pair[::-1] for pair in BROADCASTS[:3]), ((), ()), ((0, 4), (1, 4))]
    for type_name in op.types:
        for a, b in pairs if type_name == "int32" else BROADCASTS[5:6]:
            yield case_of(f"shapes_{label(a)}_and_{label(b)}", broadcast_args(op, type_name, a, b))
        large = broadcast_args(op, type_name, offset=limits_of(type_name).max - 9)
        yield case_of("large", large.tagged(Tag.LARGE))
    ranks = {"a": fed([(2, 1, 4), (6,), (5, 1)]), "b": fed([(3, 1), (3, 4, 5, 1), (9,)])}
    yield from named(
        {"constant_b": constant(broadcast_args(op, "int32"), "b"), "resize": one_node(op, ranks)}
    )
