"""Vectors of LANES numbers that stay in registers. They are LLVM's own, and name no instruction set.

Memory is reached by address, so that one table can point into the input and at a row of zeros.
Nothing here checks an address: the caller must.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from harness.backends.cpu_acc.primitives import Number

LANES = 16
_INDEX = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


def _model(manager: Any, kind: _Lanes) -> Any:
    return models.PrimitiveModel(
        manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES)
    )


register_model(_Lanes)(_model)


def _operation(typer: Callable[..., Any]) -> Callable[..., Number]:
    return cast(Callable[..., Number], intrinsic(typer))


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, len(order)), order))


def _splat(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _INDEX(0))
    return _shuffled(builder, one, [0] * LANES)


def _read(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.inttoptr(address, kind.as_pointer()), align=1)


def _call(builder: Any, name: str, vector: Any, result: Any, arguments: list[Any]) -> Any:
    suffix = f"v{LANES}{vector.element.intrinsic_name}" + ".p0" * ("masked" in name)
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}.{suffix}", fnty=kind), arguments)


def _first(builder: Any, count: Any) -> Any:
    """The mask of the first `count` lanes, for a count below LANES."""
    places = ir.Constant(ir.VectorType(_INDEX, LANES), list(range(LANES)))
    return builder.icmp_signed("<", places, _splat(builder, builder.trunc(count, _INDEX)))


def _widened(builder: Any, vector: Any, kind: Any) -> Any:
    return vector if vector.type == kind else builder.sext(vector, kind)


def _product_added(builder: Any, total: Any, a: Any, b: Any) -> Any:
    if isinstance(total.type.element, ir.FloatType):
        return _call(builder, "fmuladd", total.type, total.type, [a, b, total])
    return builder.add(total, builder.mul(_widened(builder, a, total.type), _widened(builder, b, total.type)))


@_operation
def load(_: Any, like: Any, address: Any, count: Any) -> Any:
    """The first `count` numbers of the array `like`'s dtype, and zeros behind them."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, ends = context.get_value_type(signature.return_type), []
        with builder.if_else(builder.icmp_signed(">=", args[2], args[2].type(LANES)), likely=True) as (
            whole,
            part,
        ):
            with whole:
                ends.append((_read(builder, args[1], kind), builder.block))
            with part:
                masked = [
                    builder.inttoptr(args[1], kind.as_pointer()),
                    _INDEX(1),
                    _first(builder, args[2]),
                    kind(None),
                ]
                ends.append((_call(builder, "masked.load", kind, kind, masked), builder.block))
        result = builder.phi(kind)
        for end in ends:
            result.add_incoming(*end)
        return result

    return _Lanes(like.dtype)(like, types.int64, types.int64), generate


@_operation
def store(_: Any, vector: Any, address: Any, count: Any) -> Any:
    """Writes the first `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = builder.inttoptr(args[1], args[0].type.as_pointer())
        with builder.if_else(builder.icmp_signed(">=", args[2], args[2].type(LANES)), likely=True) as (
            whole,
            part,
        ):
            with whole:
                builder.store(args[0], pointer, align=1)
            with part:
                masked = [args[0], pointer, _INDEX(1), _first(builder, args[2])]
                _call(builder, "masked.store", args[0].type, ir.VoidType(), masked)

    return types.void(vector, types.int64, types.int64), generate


@_operation
def clamped(_: Any, vector: Any, low: Any, high: Any) -> Any:
    """NaN passes through. Integers are left as they are."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = args[0]
        if vector.dtype == types.float32:
            for sign, limit in zip("<>", (_splat(builder, each) for each in args[1:]), strict=True):
                result = builder.select(builder.fcmp_ordered(sign, result, limit), limit, result)
        return result

    return vector(vector, types.float32, types.float32), generate


@_operation
def add_products(_: Any, total: Any, a: Any, b: Any) -> Any:
    """total + a * b, lane by lane."""
    return total(total, a, b), lambda context, builder, signature, args: _product_added(builder, *args)


@_operation
def add_multiple(_: Any, total: Any, number: Any, row: Any) -> Any:
    """total + one number times a row of LANES, both given by address.

    For int32 sums they are two int16 numbers and two interleaved rows, which most processors multiply and add
    in one instruction. For int64 sums they are int16.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        element = kind.element if total.dtype == types.float32 else ir.IntType(16)
        if total.dtype != types.int32:
            a, b = (
                _splat(builder, _read(builder, args[1], element)),
                _read(builder, args[2], ir.VectorType(element, LANES)),
            )
            return _product_added(builder, args[0], a, b)
        narrow, wide = (ir.VectorType(each, 2 * LANES) for each in (element, kind.element))
        a, b = (
            builder.bitcast(_splat(builder, _read(builder, args[1], kind.element)), narrow),
            _read(builder, args[2], narrow),
        )
        products = builder.mul(builder.sext(a, wide), builder.sext(b, wide))
        even, odd = (_shuffled(builder, products, list(range(first, 2 * LANES, 2))) for first in (0, 1))
        return builder.add(args[0], builder.add(even, odd))

    return total(total, types.int64, types.int64), generate


@_operation
def step_bytes(_: Any, total: Any) -> Any:
    """The size of what `add_multiple` reads as its number."""
    size = 2 if total.dtype == types.int64 else 4
    return types.int64(total), lambda context, builder, signature, args: ir.IntType(64)(size)
