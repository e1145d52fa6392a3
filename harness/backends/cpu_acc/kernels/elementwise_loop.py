"""Generates the inner loop of an elementwise kernel, with hints that tell LLVM how to vectorize it."""

from collections.abc import Iterator, Sequence
from typing import Any

from numba import types
from numba.extending import intrinsic

from harness.backends.cpu_acc.jit import lanes
from harness.backends.cpu_acc.jit.lanes import HAS_AVX2, LANES
from harness.backends.cpu_acc.jit.primitives import Scalar, declare_elementwise
from harness.backends.cpu_acc.jit.staging import Value, repeat
from harness.backends.cpu_acc.runtime.memory import LINE

# A polynomial is one long chain of operations, so it takes several vectors at once to fill the processor.
_VECTORS = 4
_UNROLLED = _VECTORS * (LANES if HAS_AVX2 else 4)  # float32 numbers
_MIN_SIZE_TO_ALIGN = 1 << 12


def _apply(context: Any, builder: Any, function: Scalar, *given: tuple[Any, Any]) -> tuple[Any, Any]:
    """Emits a call of a scalar function. Each argument, and the result, is a numba type and an LLVM value."""
    kind = context.typing_context.resolve_value_type(function)
    signature = kind.get_call_type(context.typing_context, tuple(each for each, _ in given), {})
    return signature.return_type, context.get_function(kind, signature)(builder, [code for _, code in given])


def _aligned_ranges(start: Value, stop: Value, out: Value) -> Iterator[tuple[Value, Value]]:
    """Splits a long range of float32 where a cache line starts. The caller's loop body is compiled once."""
    middle = start + (stop - start > _MIN_SIZE_TO_ALIGN).choose((-(out + start * 4) & LINE - 1) >> 2, 0)
    for part in repeat((middle > start).choose(start.like(2), 1)):
        is_head = (part < 1) & (middle > start)
        yield is_head.choose(start, middle), is_head.choose(middle, stop)


def _in_vectors(function: Scalar, x: Value, out: Value, count: Value) -> None:
    """Applies a staged function to whole vectors. The last is masked, so no result depends on its index."""
    iterations = count >> _UNROLLED.bit_length() - 1
    for i in repeat(iterations):
        values = lanes.load(x + i * (4 * _UNROLLED), "float32", lanes=_UNROLLED)
        lanes.store(function(values, None), out + i * (4 * _UNROLLED))
    for i in repeat(lanes.vectors_for(count - iterations * _UNROLLED)):
        at = iterations * _UNROLLED + i * LANES
        values = lanes.load(x + at * 4, "float32", count - at)
        lanes.store(function(values, None), out + at * 4, count - at)


def map_elements(load: Scalar, functions: Sequence[Scalar], store: Scalar) -> Any:
    """Returns a function `(start, stop, operands, out, constants)` for compiled code to call.

    `operands` and `constants` are tuples. The first of `functions` takes an element of each operand and the
    first constants. Each later one takes the result so far and its own constants. `out` may be an operand.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, stop = (Value(builder, each) for each in arguments[:2])
        operands, constants = (
            [(kind, builder.extract_value(arguments[at], i)) for i, kind in enumerate(signature.args[at])]
            for at in (2, 4)
        )
        arrays = [*operands, (signature.args[3], arguments[3])]
        *sources, out = (
            (kind.dtype, context.make_array(kind)(context, builder, code).data) for kind, code in arrays
        )

        def one(at: Value) -> None:
            elements = (
                (dtype, context.unpack_value(builder, dtype, builder.gep(data, [at.code])))
                for dtype, data in sources
            )
            values = [_apply(context, builder, load, each) for each in elements]
            for function, own in zip(functions, constants, strict=True):
                values = [_apply(context, builder, function, *values, own)]
            kind, result = _apply(context, builder, store, *values)
            result = context.cast(builder, result, kind, out[0])
            context.pack_value(builder, out[0], result, builder.gep(out[1], [at.code]))

        declare_elementwise(builder)
        on_floats = all(dtype == types.float32 for dtype, _ in (*sources, out))
        x, y = (start.new(builder.ptrtoint(data, start.code.type)) for _, data in (sources[0], out))
        for first, end in _aligned_ranges(start, stop, y) if on_floats else [(start, stop)]:
            if on_floats and len(functions) == 1 and hasattr(functions[0], "takes_vectors"):
                _in_vectors(functions[0], x + first * 4, y + first * 4, end - first)
            else:
                for i in repeat(end - first, _VECTORS if on_floats else None):
                    one(first + i)
        return context.get_dummy_value()

    compiled = intrinsic(
        lambda _, start, stop, operands, out, constants: (
            types.void(start, stop, operands, out, constants),
            generate,
        )
    )
    compiled.made_of = load, *functions, store
    return compiled
