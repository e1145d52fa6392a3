"""Lists the cases of MATRIX_DIAG and MATRIX_SET_DIAG."""

from collections.abc import Iterator
from functools import partial

from harness.cases import Case, Sample, cases_for, named, one_node, sampler, table, tensor
from harness.cases.extras import constant, not_finite
from harness.cases.fills import with_landmarks
from harness.cases.shapes import EVERY_RANK, frequent
from harness.cases.shared.index_width import BEYOND_16_BITS
from harness.cases.shared.moving import run_by_run
from harness.model import Shape
from harness.ops.matrix_diag import MATRIX_DIAG, MATRIX_SET_DIAG
from harness.ops.shared.indexing import Indexing

_DIAGONALS = [(2, 3, 5), (19,), (1,), (4, 4), (5, 1), (2, 2, 3, 1, 2, 3), (2, 0), (0, 3)]
_MATRICES = [
    (2, 3, 5),
    (2, 5, 3),
    (19, 19),
    (3, 1, 7),
    (3, 7, 1),
    (2, 2, 3, 1, 2, 3, 3),
    (2, 0, 3),
    (0, 3, 3),
]


@sampler(MATRIX_DIAG, MATRIX_DIAG.types, {"shape": EVERY_RANK[1:-1]}, lambda row: row["shape"][-1] < 512)
@sampler(
    MATRIX_SET_DIAG, MATRIX_SET_DIAG.types, {"shape": EVERY_RANK[2:], "constant": [None, None, "diagonal"]}
)
def diagonal(op: Indexing, type_name: str, shape: Shape, constant: str | None = None) -> Sample:
    inputs = {"x": tensor(type_name, shape, fill=with_landmarks)}
    if op is MATRIX_SET_DIAG:
        inputs["diagonal"] = tensor(type_name, (*shape[:-2], min(shape[-2:])), fill=with_landmarks)
    sample = one_node(op, inputs)
    return sample.change(constant, constant=True) if constant else sample


@cases_for(MATRIX_DIAG, MATRIX_SET_DIAG)
def diagonal_cases(op: Indexing) -> Iterator[Case]:
    shapes, axes = (_DIAGONALS, 1) if op is MATRIX_DIAG else (_MATRICES, 2)
    for type_name in op.types:
        yield from table(op, type_name, diagonal, {"shape": shapes if type_name == "float32" else shapes[:2]})
    for type_name in frequent(op.types):
        sizes = (diagonal(op, type_name, (2, *[n] * axes)) for n in (19, 4, 16, 67))
        yield from named({"sizes": run_by_run(sizes)})
    sample = partial(diagonal, op, "float32")
    usual = sample(shapes[0])
    yield from named(not_finite(usual, *usual.inputs))
    yield from named({"constant": constant(usual), BEYOND_16_BITS: sample((271,) * axes)})
    if op is MATRIX_SET_DIAG:
        yield from named({f"constant_{name}": constant(usual, name) for name in usual.inputs})
