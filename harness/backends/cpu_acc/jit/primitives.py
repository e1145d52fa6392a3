"""Scalar operations that numba lacks or does not vectorize. They name no instruction set.

numba widens float32 to float64 wherever a Python float meets it, so kernels write constants as `f32(...)`.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

Number: TypeAlias = Any  # a machine scalar inside compiled code
Scalar: TypeAlias = Callable[..., Number]  # a function that compiled code can call
_Function = TypeVar("_Function", bound=Callable[..., Any])

f32: Any = np.float32
f64: Any = np.float64
i32: Any = np.int32
i64: Any = np.int64
u64: Any = np.uint64  # it may overflow, and as an index it is not checked for a sign


def scalar(function: _Function) -> _Function:
    """Makes a function callable from compiled code, inlined so that the loop around it vectorizes."""
    return cast(_Function, register_jitable(error_model="numpy", forceinline=True)(function))


def _primitive(typer: Callable[..., Any]) -> Callable[..., Number]:
    return cast(Callable[..., Number], intrinsic(typer))


def _call(builder: Any, name: str, arguments: Any) -> Any:
    kind = arguments[0].type
    function = builder.module.declare_intrinsic(name, [kind], ir.FunctionType(kind, [kind] * len(arguments)))
    return builder.call(function, arguments)


def _llvm_function(name: str) -> Callable[..., Number]:
    return _primitive(
        lambda _, x: (x(x), lambda context, builder, signature, args: _call(builder, name, args))
    )


ceil, fabs, floor, rint, sqrt = (
    _llvm_function(f"llvm.{name}") for name in ("ceil", "fabs", "floor", "rint", "sqrt")
)


@_primitive
def copysign(_: Any, x: Any, sign: Any) -> Any:
    return x(x, x), lambda context, builder, signature, args: _call(builder, "llvm.copysign", args)


@_primitive
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Computes a * b + c in the type of a, fused where the processor can."""
    return a(a, a, a), lambda context, builder, signature, args: _call(builder, "llvm.fmuladd", args)


@_primitive
def add_in_any_order(_: Any, total: Any, term: Any) -> Any:
    """Adds, and lets LLVM reorder the additions, so that a loop can keep a sum in each lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return (
            builder.fadd(*args, flags=["reassoc"]) if isinstance(total, types.Float) else builder.add(*args)
        )

    return total(total, total), generate


@_primitive
def larger(_: Any, a: Any, b: Any) -> Any:
    """Returns the larger float, in a form that vectorizes. A NaN in b counts as -inf; a must not be NaN."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (top, new), flags = args, ["nnan", "nsz"]
        new = builder.select(builder.fcmp_ordered("ord", new, new), new, new.type(-np.inf))
        return builder.select(builder.fcmp_ordered(">", new, top, flags=flags), new, top, flags=flags)

    return a(a, a), generate


@_primitive
def polynomial(_: Any, x: Any, coefficients: Any) -> Any:
    """Evaluates a polynomial in the type of x. The highest power's coefficient comes first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        terms = (
            context.cast(builder, c, coefficients.dtype, x) for c in cgutils.unpack_tuple(builder, args[1])
        )
        return reduce(lambda total, term: _call(builder, "llvm.fmuladd", [total, args[0], term]), terms)

    return x(x, coefficients), generate


def _bit_cast(source: Any, target: Any) -> Callable[..., Number]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return _primitive(lambda _, x: (target(source), generate))


bits32 = _bit_cast(types.float32, types.int32)
from_bits32 = _bit_cast(types.int32, types.float32)
bits64 = _bit_cast(types.float64, types.int64)
from_bits64 = _bit_cast(types.int64, types.float64)


@_primitive
def leading_zeros(_: Any, x: Any) -> Any:
    return x(x), lambda context, builder, signature, args: builder.ctlz(
        args[0], ir.Constant(ir.IntType(1), 0)
    )


@_primitive
def call(_: Any, *given: Any) -> Any:
    """Calls the C function whose address is the first argument. The others and the result are integers."""

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        function, *arguments = (builder.extract_value(packed[0], at) for at in range(len(given)))
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)] * len(arguments))
        return builder.call(builder.inttoptr(function, kind.as_pointer()), arguments)

    return types.int64(types.StarArgTuple.from_types([types.int64] * len(given))), generate


def declare_elementwise(builder: Any) -> None:
    """Tells LLVM that the current function writes an element only after all reads of that element.

    Its loops then vectorize in place too, and use the host's widest vectors, which LLVM avoids by default.
    """
    for argument in builder.function.args:
        if isinstance(argument.type, ir.PointerType):
            argument.add_attribute("noalias")
    set.add(builder.function.attributes, '"prefer-vector-width"="512"')  # llvmlite knows no such name


@_primitive
def elementwise(_: Any) -> Any:
    return types.void(), lambda context, builder, signature, args: declare_elementwise(builder)


@scalar
def clamp(x: Number, low: Number, high: Number) -> Number:
    """Clamps x and leaves NaN as it is, which min and max do not promise."""
    x = low if x < low else x
    return high if x > high else x


@scalar
def round_half_away(x: Number) -> Number:
    """Rounds a number of any size to a whole float64, with ties away from 0."""
    return copysign(floor(fabs(f64(x)) + 0.5), f64(x))


@scalar
def nearest(x: Number) -> Number:
    """Rounds a float32 to int32, with ties away from 0. Adding 1/2 would take the float below 1/2 to 1."""
    return i32(x + copysign(f32(0.5 - 2.0**-25), x))


# numba has no float16, so a half travels as its 16 bits.


@scalar
def from_half(half: Number) -> Number:
    sign, rest = i32(half & 0x8000) << 16, i32(half & 0x7FFF)
    normal = (rest << 13) + ((255 - 31 if rest >= 0x7C00 else 127 - 15) << 23)
    subnormal = bits32(f32(rest) * f32(2.0**-24))
    return from_bits32(i32(sign | (subnormal if rest < 0x400 else normal)))


@scalar
def to_half(x: Number) -> Number:
    """Rounds a float32 to the bits of the nearest float16, with ties to even."""
    sign, rest = (bits32(x) >> 16) & 0x8000, bits32(fabs(x))
    normal = min((rest - ((127 - 15) << 23) + 0xFFF + ((rest >> 13) & 1)) >> 13, 0x7C00)
    # At 1/2 the gap between float32 values is the subnormal half's step, so adding it rounds.
    subnormal = bits32(fabs(x) + f32(0.5)) - bits32(f32(0.5))
    finite = subnormal if fabs(x) < f32(2.0**-14) else normal
    return np.uint16(sign | (0x7E00 if x != x else finite))
