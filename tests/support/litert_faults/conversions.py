"""Conversions, indexing and shapes."""

import numpy as np
from models import f32
from single_nodes import described, raw_model

from harness.model import Sparsity, write_model
from harness.ops.builder import GraphBuilder
from litert_faults.fault import Fault

i8, i32, i64 = np.int8, np.int32, np.int64


def fault(title, op, inputs, right, tensors=None, error="", **options):
    return Fault(
        title, op, inputs, right, model=raw_model(op, tensors or inputs, right, **options), error=error
    )


_EMPTY = np.zeros((0, 2), i8)
_SPARSE = described(f32(0, 1), constant=True, sparsity=Sparsity((0,), (True,)))
_NIBBLES = described(i8([[1], [2]]), 1, constant=True, bits=4)


def _sparse_product():
    one, builder = i8([[1]]), GraphBuilder()
    dense = described(one, 1)
    builder.add(
        "DENSIFY", [described(one, 1, constant=True, sparsity=Sparsity((0, 1), (False, True)))], dense
    )
    node = builder.add("FULLY_CONNECTED", [described(one, 1), dense, None], described(one, 1))
    title = "Sparse int8 weights fail in FULLY_CONNECTED"
    return Fault(title, node.op, [one], one, model=write_model(builder.graph(node.output)))


FAULTS = [
    _sparse_product(),
    fault(
        "An empty tensor with channels crashes",
        "DEQUANTIZE",
        [_EMPTY],
        np.zeros((0, 2), np.float32),
        [described(_EMPTY, [1, 2], axis=1)],
        "SIGSEGV",
    ),
    fault("DENSIFY fails as an output", "DENSIFY", [], f32(0, 1), [_SPARSE]),
    fault(
        "An int4 row cannot start inside a byte",
        "EMBEDDING_LOOKUP",
        [i32([1])],
        f32([2]),
        [i32([1]), _NIBBLES],
    ),
    fault(
        "ONE_HOT cuts an index to 32 bits",
        "ONE_HOT",
        [i64([2**32]), *map(np.array, (i32(1), i32(7), i32(0)))],
        i32([[0]]),
    ),
    fault(
        "BROADCAST_ARGS cuts a size to 32 bits",
        "BROADCAST_ARGS",
        [i64([2**32 + 5]), i64([1])],
        i64([2**32 + 5]),
    ),
    fault(
        "RANGE overflows while it counts",
        "RANGE",
        [np.array(each, i32) for each in (-(2**30) - 9, 2**30 + 9, 2**30)],
        i32([-(2**30) - 9, -9, 2**30 - 9]),
    ),
]

DECLINED = {
    "ONE_HOT-float16-*": "Unknown output data type",
    "RANGE-float16-*": "Unknown index output data type",
    "SCATTER_ND-float16-*": "not supported by scatter_nd",
    "WHERE-float16-*": "unsupported type",
    "ZEROS_LIKE-float16-*": "only currently supports",
}
