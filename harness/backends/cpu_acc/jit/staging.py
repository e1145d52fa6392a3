"""Generates machine code from Python.

A staged function runs once, at compile time, and each operation on a `Value` emits an instruction. Python's
own lists and loops therefore unroll the code, which keeps a tile of sums in registers.
"""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

Operand: TypeAlias = "Value | float"
_Function = TypeVar("_Function", bound=Callable[..., "Value"])


def _operator(on_integers: str, on_floats: str = "") -> Callable[["Value", Operand], "Value"]:
    def apply(self: "Value", other: Operand) -> "Value":
        emit = getattr(self.builder, on_floats if self.is_float else on_integers)
        return self.new(emit(self.code, self.like(other).code))

    return apply


def _comparison(sign: str) -> Callable[["Value", Operand], "Value"]:
    def apply(self: "Value", other: Operand) -> "Value":
        emit = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self.new(emit(sign, self.code, self.like(other).code))

    return apply


class Value:
    """A number or a vector in compiled code. Integers are signed."""

    def __init__(self, builder: Any, code: Any) -> None:
        self.builder, self.code = builder, code

    @property
    def is_float(self) -> bool:
        return not isinstance(getattr(self.code.type, "element", self.code.type), ir.IntType)

    def new(self, code: Any) -> "Value":
        return Value(self.builder, code)

    def like(self, other: Operand) -> "Value":
        """Turns a Python number into a constant of this value's type, in every lane."""
        if isinstance(other, Value):
            return other
        return self.new(ir.Constant(self.code.type, float(other) if self.is_float else other))

    def choose(self, yes: "Value", no: Operand) -> "Value":
        return self.new(self.builder.select(self.code, yes.code, yes.like(no).code))

    __add__, __sub__, __mul__ = _operator("add", "fadd"), _operator("sub", "fsub"), _operator("mul", "fmul")
    __truediv__ = _operator("sdiv", "fdiv")
    __lshift__, __rshift__, __and__ = _operator("shl"), _operator("ashr"), _operator("and_")
    __xor__ = _operator("xor")
    __lt__, __le__, __gt__ = _comparison("<"), _comparison("<="), _comparison(">")
    differs_from = _comparison("!=")

    def __neg__(self) -> "Value":
        return self.new((self.builder.fneg if self.is_float else self.builder.neg)(self.code))


class Variable:
    """A value that a compiled loop may change."""

    def __init__(self, value: Value) -> None:
        self._like, self._slot = value, cgutils.alloca_once(value.builder, value.code.type)
        self.set(value)

    def get(self) -> Value:
        return self._like.new(self._like.builder.load(self._slot))

    def set(self, value: Value) -> None:
        self._like.builder.store(value.code, self._slot)


def repeat(times: Value, vectors: int | None = 1) -> Iterator[Value]:
    """Makes `for i in repeat(n)` a compiled loop.

    If LLVM vectorizes it, an iteration handles `vectors` vectors, or as many as LLVM likes for None. It is
    never unrolled otherwise, which would only slow the compiler down.
    """
    builder, index = times.builder, Variable(times.like(0))
    body, end = builder.append_basic_block("repeat"), builder.append_basic_block("repeated")
    builder.cbranch((times > 0).code, body, end)
    builder.position_at_end(body)
    yield index.get()
    index.set(index.get() + 1)
    hints = ir.MDValue(builder.module, [], str(len(builder.module.metadata)))
    hints.operands = hints, builder.module.add_metadata(["llvm.loop.unroll.disable"])
    if vectors:
        hints.operands += (
            builder.module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(vectors)]),
        )
    builder.cbranch((index.get() < times).code, body, end).set_metadata("llvm.loop", hints)
    builder.position_at_end(end)


def when(condition: Value) -> Any:
    """Makes `with when(condition)` a compiled `if`. Only a `Variable` carries a value out of it."""
    return condition.builder.if_then(condition.code)


def switch_on_size(count: Value, sizes: tuple[int, ...]) -> Iterator[int]:
    """Compiles the body of the `for` loop over it once for each of the ascending `sizes`.

    At run time one copy runs: that of the first size that is at least `count`, or else the last.
    """
    builder = count.builder
    end = builder.append_basic_block("sized")
    for size in sizes[:-1]:
        with builder.if_then((count <= size).code):
            yield size
            builder.branch(end)
    yield sizes[-1]
    builder.branch(end)
    builder.position_at_end(end)


def _staged_argument(builder: Any, kind: Any, code: Any) -> Any:
    if not isinstance(kind, types.BaseTuple):
        return Value(builder, code)
    members = [
        _staged_argument(builder, *each)
        for each in zip(kind, cgutils.unpack_tuple(builder, code), strict=True)
    ]
    return kind.instance_class(*members) if isinstance(kind, types.BaseNamedTuple) else members


def staged(function: Callable[..., None]) -> Any:
    """Makes a staged function callable from compiled code. Numbers, also in tuples, arrive as `Value`s."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function(*_staged_argument(builder, signature.args[0], arguments[0]))
        return context.get_dummy_value()

    return intrinsic(lambda _, *given: (types.void(types.StarArgTuple.from_types(given)), generate))


def any_width(function: _Function) -> _Function:
    """Lets compiled code call a staged function of a float32, with or without None as a second argument.

    Staged code can also call the function with a vector of any length.
    """

    def typer(x: Any, constants: Any = None) -> Any:
        return x if x == types.float32 else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return function(Value(builder, arguments[0]), *[None] * (len(arguments) - 1)).code

    type_callable(function)(lambda _: typer)
    lower_builtin(function, types.float32, types.VarArg(types.none))(generate)
    vars(function)["takes_vectors"] = True
    return function
