"""Pools, functions of a row, and resizes. The package `ops.pooling` has their parts."""

from harness.ops.pooling import pool_expectation, resize_expectation, row_expectation
from harness.ops.pooling.pool_cases import pool_cases
from harness.ops.pooling.resize_cases import resize_cases
from harness.ops.pooling.row_cases import local_response_cases, row_cases
from harness.ops.pooling.rules import LocalResponse, Pool, Resize, RowFunction
from harness.ops.record import register

# Each type, with the operator version that TFLite's converter writes for it.
_FLOATS = {"float32": 1, "float16": 1}
_TO_8_BITS = {**_FLOATS, "qint8": 2, "quint8": 1}
_POOLED = {**_TO_8_BITS, "qint16": 3}
_RESIZED = {**_TO_8_BITS, "qint16": 4}
_COPIED = {**_RESIZED, "int8": 2, "uint8": 1, "int16": 4, "int32": 1}

for _record in (
    Pool("AVERAGE_POOL_2D", _POOLED, pool_expectation.average, pool_cases, ("AveragePool", "AvgPool")),
    Pool("MAX_POOL_2D", _POOLED, pool_expectation.maximum, pool_cases, ("MaxPool",)),
    Pool("L2_POOL_2D", _FLOATS, pool_expectation.root_mean_square, pool_cases),
    RowFunction("SOFTMAX", {**_POOLED, "float16": 4}, row_expectation.softmax, row_cases),
    RowFunction("LOG_SOFTMAX", _TO_8_BITS, row_expectation.log_softmax, row_cases),
    RowFunction("L2_NORMALIZATION", _TO_8_BITS, row_expectation.l2_normalization, row_cases),
    LocalResponse(
        "LOCAL_RESPONSE_NORMALIZATION",
        _FLOATS,
        row_expectation.local_response,
        local_response_cases,
        ("LRN",),
    ),
    Resize("RESIZE_BILINEAR", _RESIZED, resize_expectation.bilinear, resize_cases),
    Resize("RESIZE_NEAREST_NEIGHBOR", _COPIED, resize_expectation.nearest, resize_cases),
):
    register(_record)
