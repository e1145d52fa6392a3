"""Operators that work along axes. The expectations say which results are open."""

from functools import partial

from harness.ops.record import register
from harness.ops.reductions import order_expectation, sum_expectation
from harness.ops.reductions.axis_cases import scan_cases, search_cases, top_cases
from harness.ops.reductions.reducer_cases import cases
from harness.ops.reductions.rules import Reduction, Scan, Search, TopK

_FLOATS = {"float32": 1, "float16": 1}
_WIDE = {**_FLOATS, "int32": 1, "int64": 1}
_QUANTIZED = {"qint8": 2, "quint8": 1, "qint16": 3}
# Only where nothing is rescaled: TFLite's MEAN and SUM take every narrow integer to have a scale.
_NARROW = {"int8": 2, "uint8": 1, "int16": 3}
_ORDERED = {**_WIDE, **_NARROW, **_QUANTIZED}
_MULTIPLIED = {**_WIDE, **_NARROW, "int16": 2, "qint8": 2, "qint16": 2}
_SEARCHED = {**_FLOATS, "bool": 3, "int8": 2, "uint8": 1, "int32": 1, "qint8": 2, "quint8": 1}

_largest, _smallest = (partial(order_expectation.extreme, sign) for sign in (1, -1))

MEAN = register(Reduction("MEAN", sum_expectation.mean, {**_WIDE, **_QUANTIZED}, cases, rescales=True))
SUM = register(
    Reduction("SUM", sum_expectation.total, {**_WIDE, **_QUANTIZED, "qint16": 1}, cases, rescales=True)
)
REDUCE_PROD = register(Reduction("REDUCE_PROD", sum_expectation.product, _MULTIPLIED, cases, rescales=True))
REDUCE_MAX = register(Reduction("REDUCE_MAX", _largest, _ORDERED, cases))
REDUCE_MIN = register(Reduction("REDUCE_MIN", _smallest, _ORDERED, cases))
REDUCE_ANY = register(Reduction("REDUCE_ANY", _largest, {"bool": 1}, cases))
REDUCE_ALL = register(Reduction("REDUCE_ALL", _smallest, {"bool": 1}, cases))
CUMSUM = register(Scan("CUMSUM", sum_expectation.running_total, _WIDE, scan_cases))
ARG_MAX = register(Search("ARG_MAX", partial(order_expectation.position, 1), _SEARCHED, search_cases))
ARG_MIN = register(Search("ARG_MIN", partial(order_expectation.position, -1), _SEARCHED, search_cases))
TOPK_V2 = register(TopK("TOPK_V2", order_expectation.top, _ORDERED, top_cases))
