"""The launches of the operators that work along axes. reductions.cuh has their kernels."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from harness.backends.gpu_acc.backend import CudaBackend, instantiate
from harness.backends.gpu_acc.folding import axis_rows, part_count
from harness.backends.quantized.reductions import product_scaling, sum_scaling
from harness.backends.reduction import MAXIMA, MINIMA, NARROW, SEARCHED, WIDE, identity, layout_of
from harness.delegate.kernels import QUANTIZED, Names
from harness.model import Operation
from harness.model.graph import is_quantized

_INT64, _FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)
_HOW = {"MEAN": 0, "SUM": 0, "REDUCE_PROD": 1, **dict.fromkeys(MAXIMA, 2), **dict.fromkeys(MINIMA, 3)}

for _macro, _types in {
    **dict.fromkeys(("FOLD_PARTS", "FOLD_JOIN"), (*WIDE, *NARROW, "bool")),
    **dict.fromkeys(("MERGE", "TOP_VALUES"), (*WIDE, *NARROW)),
    "QUANTIZED_JOIN": NARROW,
    "QUANTIZED_PRODUCT": ("int8", "int16"),
    "SCAN": WIDE,
    "SEARCH": tuple(name for name in SEARCHED if not is_quantized(name)),
    "TOP_INDICES": ("int16", "int32", "int64"),
}.items():
    instantiate(_macro, f"REDUCTION_{_macro}", _types, "reductions")


def _launches(ops: Names, types: Names) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Adds `function(backend, node, x, second input)` as a kernel."""

    def add(function: Callable[..., Any]) -> Callable[..., Any]:
        CudaBackend.prepare(ops, types)(lambda backend, node: partial(function, backend, node))
        return function

    return add


def _run(backend: CudaBackend, macro: str, dtype: Any, inputs: tuple[Any, ...], out: Any, *rest: Any) -> Any:
    return backend.run_over(f"REDUCTION_{macro}_{dtype}", inputs, out, *rest)


def _wide(x: Any) -> np.dtype[Any]:
    return _FLOAT64 if x.dtype.kind == "f" else _INT64


@_launches(("REDUCE_ANY", "REDUCE_ALL"), "bool")
@_launches(("REDUCE_MAX", "REDUCE_MIN"), (*WIDE, *NARROW, *QUANTIZED))
@_launches("REDUCE_PROD", (*WIDE, *NARROW))
@_launches(("MEAN", "SUM"), (*WIDE, *QUANTIZED))
def _fold(backend: CudaBackend, node: Operation, x: Any, _: Any) -> Any:
    layout, how = layout_of(node, x.shape), _HOW[node.op]
    y, terms, parts = backend.empty(layout.result_shape, x.dtype), layout.terms, part_count(layout.terms)
    start = backend.to_device(np.array([identity(node.op, x.dtype)], _wide(x)))
    totals = backend.empty((y.size, parts), _wide(x))
    axes = axis_rows(backend, node, x.shape)
    _run(backend, "FOLD_PARTS", x.dtype, (x, start), totals, parts, how, terms, *axes)
    if how == 0 and is_quantized(node.type):
        k = backend.to_device(np.array(sum_scaling(node, terms), np.int64))
        return _run(backend, "QUANTIZED_JOIN", x.dtype, (totals,), y, parts, k)
    divisor = 1 if node.op != "MEAN" else terms if x.dtype.kind == "f" else max(terms, 1)
    return _run(backend, "FOLD_JOIN", x.dtype, (totals,), y, parts, how, divisor)


@_launches("REDUCE_PROD", ("qint8", "qint16"))
def _quantized_product(backend: CudaBackend, node: Operation, x: Any, _: Any) -> Any:
    layout = layout_of(node, x.shape)
    k, *wide = product_scaling(node, layout.terms)
    constants = backend.to_device(np.array(k, np.int64)), backend.to_device(np.array(wide))
    y, axes = backend.empty(layout.result_shape, x.dtype), axis_rows(backend, node, x.shape)
    return _run(backend, "QUANTIZED_PRODUCT", x.dtype, (x,), y, *constants, layout.terms, *axes)


@_launches("CUMSUM", WIDE)
def _scan(backend: CudaBackend, node: Operation, x: Any, _: Any) -> Any:
    layout, y = layout_of(node, x.shape), backend.empty(x.shape, x.dtype)
    if y.size:
        parts = part_count(layout.terms)
        sums = backend.empty((layout.outer * layout.inner, parts), _wide(x))
        sizes = parts, -(-layout.terms // parts), layout.terms, layout.inner
        directions = node.options["exclusive"], node.options["reverse"]
        for second in (False, True):
            _run(backend, "SCAN", x.dtype, (x, y), sums, *sizes, *directions, second)
    return y


@_launches(("ARG_MAX", "ARG_MIN"), SEARCHED)
def _search(backend: CudaBackend, node: Operation, x: Any, _: Any) -> Any:
    layout = layout_of(node, x.shape)
    y, parts = backend.empty(layout.result_shape, node.output.dtype), part_count(layout.terms)
    candidates, winners = backend.empty((y.size, parts), _INT64), backend.empty((y.size,), _INT64)
    line = layout.terms, layout.inner, node.op == "ARG_MAX"
    _run(backend, "SEARCH", x.dtype, (x, winners), candidates, parts, layout.terms, False, *line)
    _run(backend, "SEARCH", x.dtype, (x, candidates), winners, 1, parts, True, *line)
    return _run(backend, "TOP_INDICES", y.dtype, (winners,), y, 1, 1)


@_launches("TOPK_V2", (*WIDE, *NARROW, *QUANTIZED))
def _top(backend: CudaBackend, node: Operation, x: Any, _: Any) -> list[Any]:
    given = node.inputs[1].data
    assert given is not None
    terms, k = x.shape[-1], int(given.item())
    order, spare = backend.empty((x.size,), _INT64), backend.empty((x.size,), _INT64)
    for level in range(max((terms - 1).bit_length(), 1)):  # the first pass also makes the indices
        order, spare = _run(backend, "MERGE", x.dtype, (x, order), spare, terms, 1 << level, k), order
    values, indices = (backend.empty((*x.shape[:-1], k), y.dtype) for y in node.outputs)
    return [
        _run(backend, "TOP_VALUES", x.dtype, (x, order), values, terms, k),
        _run(backend, "TOP_INDICES", indices.dtype, (order,), indices, terms, k),
    ]
