"""Vectors at the width of the host, for staged code. They are LLVM's own, so they compile for any processor.

Memory is reached by address. Nothing here checks one: the caller must.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config

from harness.backends.cpu_acc.jit.staging import Value, Variable, repeat, switch_on_size

_FEATURES = (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(
    ","
)
HAS_AVX512 = "+avx512bw" in _FEATURES
HAS_AVX2 = "+avx2" in _FEATURES
HAS_VNNI = "+avx512vnni" in _FEATURES or ("+avxvnni" in _FEATURES and not HAS_AVX512)
LANES = 16 if HAS_AVX512 else 8  # of 32 bits. With NEON that is two registers, of which it has 32.
_INDEX = ir.IntType(32)


def _type(dtype: Any, lanes: int | None = None) -> Any:
    kind, size = np.dtype(dtype).kind, np.dtype(dtype).itemsize
    element = {4: ir.FloatType(), 8: ir.DoubleType()}[size] if kind == "f" else ir.IntType(8 * size)
    return ir.VectorType(element, lanes) if lanes else element


def _call(like: Value, name: str, result: Any, *arguments: Any) -> Value:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return like.new(like.builder.call(like.builder.module.declare_intrinsic(name, fnty=kind), arguments))


def _suffix(kind: Any) -> str:
    return str(
        f"v{kind.count}{kind.element.intrinsic_name}" if hasattr(kind, "count") else kind.intrinsic_name
    )


def shuffled(a: Value, b: Value, order: list[int]) -> Value:
    return a.new(a.builder.shuffle_vector(a.code, b.code, ir.VectorType(_INDEX, len(order))(order)))


def bits_as(value: Value, dtype: Any) -> Value:
    """Reinterprets integers or float32 as another type. A vector gets as many lanes as its bits fill."""
    kind, lanes = value.code.type, None
    if isinstance(kind, ir.VectorType):
        bits = kind.element.width if isinstance(kind.element, ir.IntType) else 32
        lanes = kind.count * bits // (8 * np.dtype(dtype).itemsize)
    return value.new(value.builder.bitcast(value.code, _type(dtype, lanes)))


def indexed(base: Value, offset: Value) -> Value:
    """Returns the address base + offset, in a form that lets several bases share one offset in a loop."""
    return base.new(base.builder.gep(_pointer(base, _type(np.int8)), [offset.code]))


def _pointer(address: Value, kind: Any) -> Any:
    if isinstance(address.code.type, ir.PointerType):
        return address.builder.bitcast(address.code, kind.as_pointer())
    return address.builder.inttoptr(address.code, kind.as_pointer())


def _mask(count: Value, lanes: int) -> Any:
    places = count.new(_type(np.int32, lanes)(list(range(lanes))))
    return (places < splat(converted((count < lanes).choose(count, lanes), np.int32), lanes)).code


def splat(value: Value, lanes: int = LANES) -> Value:
    one = value.new(
        value.builder.insert_element(ir.VectorType(value.code.type, 1)(None), value.code, _INDEX(0))
    )
    return shuffled(one, one, [0] * lanes)


def converted(value: Value, dtype: Any, unsigned: bool = False) -> Value:
    """Converts as a cast in C does. `unsigned` tells how to read an integer of fewer than 32 bits."""
    builder, old, new = value.builder, getattr(value.code.type, "element", value.code.type), _type(dtype)
    if old == new:
        return value
    if not isinstance(new, ir.IntType) and not value.is_float:
        value = converted(value, np.int32, unsigned) if old.width < 32 else value
        cast = builder.sitofp
    elif value.is_float:
        cast = {ir.FloatType(): builder.fptrunc, ir.DoubleType(): builder.fpext}.get(new, builder.fptosi)
    else:
        cast = builder.trunc if new.width < old.width else builder.zext if unsigned else builder.sext
    return value.new(cast(value.code, _type(dtype, getattr(value.code.type, "count", None))))


def at_least_one(count: Value) -> Value:
    """Lets LLVM drop the path around a loop of `count` turns, which makes it spill sums."""
    return function("smax", count, count.like(1))


def vectors_for(count: Value) -> Value:
    return count + (LANES - 1) >> LANES.bit_length() - 1


def function(name: str, *vectors: Value) -> Value:
    """Calls one of LLVM's intrinsic functions, such as sqrt."""
    kind = vectors[0].code.type
    return _call(vectors[0], f"llvm.{name}.{_suffix(kind)}", kind, *(each.code for each in vectors))


def halves(vector: Value) -> tuple[Value, Value]:
    order = list(range(count := vector.code.type.count))
    return shuffled(vector, vector, order[: count // 2]), shuffled(vector, vector, order[count // 2 :])


def joined(low: Value, high: Value) -> Value:
    return shuffled(low, high, list(range(2 * low.code.type.count)))


def avx512_registers(x: Value) -> int:
    """Returns how many AVX-512 registers x fills with float32: 0 for a scalar, or without AVX-512."""
    return getattr(x.code.type, "count", 0) // LANES if HAS_AVX512 else 0


def float_part(name: str, x: Value, *others: Value) -> Value:
    """Applies AVX-512's scalef, rcp14 or rsqrt14 to 1, 2, 4 or more registers."""
    if avx512_registers(x) > 1:
        return joined(*(float_part(name, *half) for half in zip(*map(halves, (x, *others)), strict=True)))
    given = [each.code for each in (x, *others)]
    given += x.code.type(None), ir.IntType(LANES)(-1)  # no lane is masked
    if name.endswith("14"):
        return _call(x, f"llvm.x86.avx512.{name}.ps.512", x.code.type, *given)
    return _call(x, f"llvm.x86.avx512.mask.{name}.ps.512", x.code.type, *given, _INDEX(4))  # round as usual


def registers(x: Value) -> int:
    """Returns how many AVX2 or AVX-512 registers x fills with 32-bit lanes: 0 for a scalar, or on Arm."""
    return getattr(x.code.type, "count", 0) // LANES if HAS_AVX2 else 0


def look_up(table: Sequence[float], index: Value) -> Value:
    """Returns table[index % len(table)] from 8 or `LANES` float32. `index` must fill `registers`."""
    if registers(index) > 1:
        return joined(*(look_up(table, half) for half in halves(index)))
    kind = _type(np.float32, LANES)
    name = "avx512.permvar.sf.512" if HAS_AVX512 else "avx2.permps"
    entries = kind([*map(float, table)] * (LANES // len(table)))
    return _call(index, f"llvm.x86.{name}", kind, entries, index.code)


def estimate(name: str, x: Value) -> Value:
    """Estimates 1 / x ("rcp") or 1 / sqrt(x) ("rsqrt") to 11 bits or more. x must fill `registers`."""
    if registers(x) > 1:
        return joined(*(estimate(name, half) for half in halves(x)))
    if HAS_AVX512:
        return float_part(f"{name}14", x)
    return _call(x, f"llvm.x86.avx.{name}.ps.256", x.code.type, x.code)


def is_nan(vector: Value) -> Value:
    return vector.new(vector.builder.fcmp_unordered("uno", vector.code, vector.code))


def number(address: Value, dtype: Any = np.int64) -> Value:
    return address.new(address.builder.load(_pointer(address, _type(dtype)), align=1))


def load(address: Value, dtype: Any, count: Value | None = None, lanes: int = LANES) -> Value:
    """Loads a vector. With `count` it reads at most that many numbers, and the other lanes are 0."""
    kind = _type(dtype, lanes)
    if count is None:
        return address.new(address.builder.load(_pointer(address, kind), align=1))
    if _can_mask(kind):
        arguments = _pointer(address, kind), _INDEX(1), _mask(count, lanes), kind(None)
        return _call(address, f"llvm.masked.load.{_suffix(kind)}.p0", kind, *arguments)
    vector = Variable(address.new(kind(None)))
    for most in switch_on_size(count, (lanes - 1, lanes)):
        if most == lanes:
            vector.set(load(address, dtype, lanes=lanes))
            continue
        for i in repeat(count):
            one = number(address + i * np.dtype(dtype).itemsize, dtype)
            vector.set(i.new(i.builder.insert_element(vector.get().code, one.code, i.code)))
    return vector.get()


def _can_mask(kind: Any) -> bool:
    """Without AVX-512, LLVM would give each narrow lane a branch of its own, which is slow to compile too."""
    return HAS_AVX512 or getattr(kind.element, "width", 32) >= 32


def store(vector: Value, address: Value, count: Value | None = None) -> None:
    kind, builder = vector.code.type, vector.builder

    def some(count: Value) -> None:
        if _can_mask(kind):
            arguments = vector.code, _pointer(address, kind), _INDEX(1), _mask(count, kind.count)
            _call(vector, f"llvm.masked.store.{_suffix(kind)}.p0", ir.VoidType(), *arguments)
            return
        for i in repeat(count):
            store(
                i.new(builder.extract_element(vector.code, i.code)), address + i * (kind.element.width // 8)
            )

    if count is None:
        builder.store(vector.code, _pointer(address, kind), align=1)
    elif HAS_AVX512:  # there a mask costs nothing
        some(count)
    else:
        with builder.if_else((count < kind.count).code, likely=False) as (part, whole):
            with part:
                some(count)
            with whole:
                store(vector, address)


def clamped(vector: Value, low: Value, high: Value) -> Value:
    """Clamps each lane, and leaves NaN as it is."""
    vector = (vector < low).choose(low, vector)
    return (vector > high).choose(high, vector)


def add_products(total: Value, a: Value, b: Value) -> Value:
    """Returns total + a * b. For int32, each lane of a and b holds two int16, and both products are added."""
    kind = total.code.type
    if total.is_float:
        return function("fmuladd", a, b, total)
    if kind.element.width == 64:
        return total + converted(a, np.int64) * converted(b, np.int64)
    a, b = bits_as(a, np.int16), bits_as(b, np.int16)
    if HAS_AVX2:  # LLVM finds this instruction by itself only where it knows nothing of the operands
        name = "avx512.pmaddw.d.512" if HAS_AVX512 else "avx2.pmadd.wd"
        return total + _call(total, f"llvm.x86.{name}", kind, a.code, b.code)
    both = converted(a, np.int32) * converted(b, np.int32)
    even, odd = (shuffled(both, both, list(range(first, 2 * LANES, 2))) for first in (0, 1))
    return total + (even + odd)


def add_byte_products(total: Value, a: Value, b: Value) -> Value:
    """Adds four products to each lane, of four uint8 in a and four int8 in b. It needs VNNI."""
    return _call(total, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", total.code.type, total.code, a.code, b.code)


def move_few(to: Value, at: Value, size: Value) -> None:
    """Copies fewer bytes than a vector has."""
    if HAS_AVX512:
        store(load(at, np.int8, size, 4 * LANES), to, size)
    else:
        cgutils.raw_memcpy(
            to.builder, _pointer(to, _type(np.int8)), _pointer(at, _type(np.int8)), size.code, 1
        )


def pause(beside: Value) -> None:
    """Tells the processor that this loop is spinning, so that it favours the core's other thread."""
    if HAS_AVX2:
        _call(beside, "llvm.x86.sse2.pause", ir.VoidType())


def byte_pair_products(a: Value, b: Value) -> Value:
    """Gives each int16 lane the saturated sum of two products, of uint8 in a and int8 in b. It needs AVX2."""
    name = "avx512.pmaddubs.w.512" if HAS_AVX512 else "avx2.pmadd.ub.sw"
    operands = (bits_as(each, np.int8).code for each in (a, b))
    return _call(a, f"llvm.x86.{name}", _type(np.int16, 2 * LANES), *operands)


def pick_bytes(table: Value, index: Value) -> Value:
    """Gives each byte the entry that its index, below 16, names in its own 16 bytes. It needs AVX2."""
    name = "avx512.pshuf.b.512" if HAS_AVX512 else "avx2.pshuf.b"
    return _call(table, f"llvm.x86.{name}", table.code.type, table.code, index.code)


def sum_of_lanes(vector: Value) -> Value:
    """Adds the lanes in pairs, until one number is left."""
    while vector.code.type.count > 1:
        low, high = halves(vector)
        vector = low + high
    return vector.new(vector.builder.extract_element(vector.code, _INDEX(0)))


def prefetch(address: Value) -> None:
    """Asks for a cache line that will soon be read. Any address is allowed."""
    arguments = _pointer(address, _type(np.int8)), _INDEX(0), _INDEX(3), _INDEX(1)  # read, keep, data
    _call(address, "llvm.prefetch.p0", ir.VoidType(), *arguments)
