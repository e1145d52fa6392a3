"""Lists the cases of an operator that only moves data, from a table of its calls. A call's shapes and
arguments appear in case names: add calls, and never edit one.

Most names list the input's shape, and then the operands and options, as in
`PAD-qint8-shape_3-paddings_17x33`. float32 gets every case, and qint8 and int32 most. float16, quint8, qint16
and int64 get two ordinary calls, `sizes`, and the calls that kernels treat apart: channels that fill whole
vectors, a square matrix, a border of one, an offset beyond a byte. Other types get one call. From ten
elements on, an integer tensor holds 0, 1, -1 and both ends of its type, and a float tensor 0, ±1 and 6.

- `random`: lengths and operands are drawn from the name, and a failure prints them. With `fed` the operands
  change between runs, and `int64` is their type.
- `sizes`: up to eight runs have fed operands and axes from 2 to 4,099 long, as whole vectors and tiles and
  each with a rest.
- `resize_channels`: a call that models often make is resized through 1, 3, 4, 8 and 16 channels.
- `one_axis`: a slice takes one item along one axis, and all of the other axes.
- `same_shapes`: operands change while no shape does, through all 24 orders for TRANSPOSE.
- `fed_value`: PADV2's value changes between runs.
- `shape_2x3_times_17`: there are 17 inputs of that shape.
- `empty`, `one_empty`, `empty_input`: the output, one part, or only the input has no elements.
- `large`: there are more than 2^16 elements.
- `constant`, `constant_second`: every input, or the second, is a constant.
- `lowest_zero_point`, `highest_zero_point`: the padding is at an end of the type.
- `backwards`, `beyond`: a slice has negative strides, or limits that are out of range.
- `short_index`, `spare_bits`: a slice has fewer items than axes, or mask bits that no item has.
- `rescaled`: uint8 inputs have other parameters than the output. Those of `close_scales` differ by 2%.
- `graph_between_NEG_and_ABS`: the input is read again after the output's consumer, which shows a view that
  was overwritten.
- `graph_first_input_again`, `graph_last_output_only`: one tensor is two inputs, or nothing reads some
  outputs.

**Weak spots.** A slip that needs more than 2^18 elements can pass, and so can one that needs a rare option in
a type with few cases. Most `sizes` cases need a backend that takes resizes and fed operands.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from harness.cases import Case, Draw, Rng, Sample, Tag, TensorSpec, case_of, extras, named, seeded, table
from harness.cases.case import name_for, option_label, value_label
from harness.cases.fills import ordinary, with_landmarks
from harness.cases.pairwise import Factors
from harness.cases.quantization import covering
from harness.cases.registry import cases_for, sampler
from harness.cases.sample import NodeSpec, fed, fixed, one_node, tensor
from harness.cases.shapes import EVERY_RANK, frequent, label
from harness.cases.shared.index_width import (
    BEYOND_16_BITS,
    BEYOND_24_BITS,
    with_large_count,
)
from harness.cases.tags import UNUSUAL_ENCODING
from harness.model import Array, Shape
from harness.model.graph import dtype_of
from harness.ops.shared.movement import DataMovement

COMMON = ("float32", "float16", "qint8", "quint8", "qint16", "int8", "int16", "int32", "int64", "uint8")
EVERY = (*COMMON, "bool", "uint16", "uint32", "uint64", "float64")
MAIN = ("float32", "qint8")
NO = (0, 0)  # pads or crops neither end of an axis

# The ranks at which a type goes through many sizes, or the nearest that an operator has.
_SIZE_RANKS = {"float32": (2, 4), "qint8": (2, 4), "float16": (4,), "quint8": (3,), "qint16": (5,)}
_SIZE_RANKS |= {"int32": (2,), "int64": (3,), "bool": (4,)}
# The long axes of each run: whole vectors and tiles, each with a rest too, and offsets beyond a byte.
_LONG_AXES: tuple[Shape, ...] = ((), (16, 8), (19, 17), (256,), (67, 35), (261,), (1031,), (4099,))
_MOST_ELEMENTS = 10_000  # before an operator scales the shape
# The channel counts for which kernels have a special loop. The last image fills whole pages and tiles.
_IMAGES: tuple[Shape, ...] = (*((2, 3, 5, channels) for channels in (3, 1, 4, 8, 16)), (2, 4, 8, 128))


class MovementCall(NamedTuple):
    """Holds the shapes and arguments of one call of an operator, without its type and its data."""

    shapes: tuple[Shape, ...]  # of x, or of each input if there may be many
    arguments: Mapping[str, Any]  # the integer operands and the options
    prefix: str = ""
    name: str = ""  # in place of the label that it would get
    int64: tuple[str, ...] = ()  # the operands that are not int32
    hazards: frozenset[Tag] = frozenset()

    @property
    def label(self) -> str:
        if len(set(self.shapes)) > 1:
            shapes = "shapes_" + "_and_".join(map(label, self.shapes))
        else:
            times = f"_times_{len(self.shapes)}" if len(self.shapes) > 1 else ""
            shapes = f"shape_{label(self.shapes[0])}{times}"
        words = (k if v is True else option_label(k, value_label(v)) for k, v in self.arguments.items())
        return self.name or "-".join(filter(None, (self.prefix, shapes, *words)))

    def about(self, prefix: str) -> "MovementCall":
        return self._replace(prefix=prefix)

    def empty(self, prefix: str = "empty") -> "MovementCall":
        """Declares that an output has no elements."""
        return self._replace(prefix=prefix, hazards=frozenset({Tag.EMPTY}))

    def resized_to(self, *others: Shape) -> list["MovementCall"]:
        """Lists this call, and then the same with each other shape for all its inputs."""
        return [self, *(self._replace(shapes=(shape,) * len(self.shapes)) for shape in others)]


def at(*shapes: Shape, **arguments: Any) -> MovementCall:
    return MovementCall(shapes, arguments)


def images(*factors: tuple[int, int, int], **arguments: Any) -> list[MovementCall]:
    """Makes a session of images, with an input for each of the `factors` of height, width and depth."""
    return [
        at(*((n, h * i, w * j, c * k) for i, j, k in factors or [(1, 1, 1)]), **arguments)
        for n, h, w, c in _IMAGES
    ]


def numbers(values: Iterable[Any]) -> tuple[int, ...]:
    return tuple(values.tolist() if isinstance(values, np.ndarray) else map(int, values))


def any_axis(rng: Rng, rank: int) -> int:
    return int(rng.randint(-rank, rank))


def any_divisor(rng: Rng, length: int, highest: int) -> int:
    return int(rng.choice([each for each in range(1, highest + 1) if length % each == 0]))


def scaled(shape: Shape, axis: int, factor: int) -> Shape:
    lengths = list(shape)
    lengths[axis] *= factor
    return tuple(lengths)


def without_elements(sample: Sample) -> str:
    """Finds a sample unusual if all its inputs are empty."""
    empty = all(0 in each.shape for each in sample.inputs.values())
    return UNUSUAL_ENCODING + "tensors with no elements, joined or unpacked" if empty else ""


@dataclass(frozen=True)
class CallTable:
    """Holds the calls that one operator is tested with, and the functions that draw more."""

    op: DataMovement
    types: Sequence[str]  # those that LiteRT runs, and float16
    # These are for float32, qint8 and int32. Every type gets the first, and frequent types the second too.
    usual: Sequence[MovementCall]
    more: Sequence[MovementCall]  # for float32
    large: MovementCall  # for each width that fits 32 bits
    resizes: Sequence[MovementCall]
    # From an input's shape, which it may adjust, this draws calls that differ only in their operands.
    draws: Callable[[Rng, Shape], Iterator[MovementCall]]
    ranks: Sequence[int] = (2, 3, 4, 5, 6, 7)
    int64: tuple[str, ...] = ()  # the operands that may be int64
    reorders: bool = True  # a plain copy needs fewer cases
    # Kernels treat these apart: whole vectors, squares, images, and operands beyond a byte.
    fast_paths: Sequence[MovementCall] = ()
    # For float32 and qint8: axes of length 1, one axis at a time, counts beyond a small table.
    corners: Sequence[MovementCall] = ()
    # For float32 and qint8: an operand, a stride or an offset beyond 2^16, and a call beyond 2^24.
    far: Sequence[MovementCall] = ()
    farthest: MovementCall | None = None
    # Models make these calls most. Within a session only the shapes change.
    sessions: Sequence[Sequence[MovementCall]] = ()
    session_types: Sequence[str] = MAIN
    # Their operands change while every shape stays, so that nothing makes a delegate prepare the node again.
    same_shapes: Sequence[MovementCall] = ()
    unusual: Callable[[Sample], str] = lambda _: ""
    # The sampler needs a call for an input of exactly the given shape. By default it takes one of `draws`.
    any_call: Callable[[Rng, Shape], MovementCall] | None = None
    sampler_shapes: Sequence[Shape] = EVERY_RANK[1:]

    def register(self, *more: Callable[["CallTable"], Iterable[Case]]) -> None:
        """Registers the operator's sampler, its standard cases, and the cases that `more` list."""
        listings = (_listed_cases, _variations, _random_cases, _size_cases, *more)
        cases_for(self.op)(lambda _: (case for listing in listings for case in listing(self)))
        draw = self.any_call or (lambda rng, shape: next(self.draws(rng, shape)))
        sampler(
            self.op,
            self.types,
            {"shape": self.sampler_shapes, "call": lambda rng, row: draw(rng, row["shape"])},
        )(lambda _, type_name, shape, call: self.sample(type_name, call))

    def sample(self, type_name: str, *calls: MovementCall, note: str = "") -> Sample:
        """Makes a run of each call, or two of a lone one. An operand is fed if the calls differ in it."""
        op, first = self.op, calls[0]
        shapes = zip(self.data_names(first), zip(*(call.shapes for call in calls), strict=True), strict=True)
        inputs = {name: tensor(type_name, *each, fill=with_landmarks) for name, each in shapes}
        operands = {name: _operand(name, calls) for name in op.operands if name in first.arguments}
        if "value" in op.operands:
            constant = all(each.constant for each in operands.values())
            operands["value"] = tensor(type_name, (), fill=_value_to_pad_with, constant=constant)
        if operands:
            inputs = {name: (inputs | operands)[name] for name in op.operands}
        options = {name: value for name, value in first.arguments.items() if name not in operands}
        names = [f"y{i}" for i in range(options[op.outputs_option])] if op.outputs_option else ["y"]
        sample = one_node(
            op, inputs, options, dict.fromkeys(names, TensorSpec()), hazards=first.hazards, note=note
        )
        return replace(sample, unusual=why) if (why := self.unusual(sample)) else sample

    def data_names(self, call: MovementCall) -> list[str]:
        return [f"x{i}" for i in range(len(call.shapes))] if self.op.variadic else ["x"]


def _operand(name: str, calls: Sequence[MovementCall]) -> TensorSpec:
    type_name = "int64" if name in calls[0].int64 else "int32"
    values = [call.arguments[name] for call in calls]
    if len(set(values)) > 1:
        return fed(values, type_name)
    return fixed(np.reshape(values[0], (-1, 2)) if name == "paddings" else values[0], type_name)


def _value_to_pad_with(draw: Draw) -> Array:
    """The first value is not the one that PAD takes."""
    zero = draw.quantization.zero_point if draw.quantization else 0
    while (value := ordinary(draw)) == zero and draw.run == 0:
        pass
    return value


def _listed_cases(calls: CallTable) -> Iterator[Case]:
    for type_name in calls.types:
        chosen = [calls.usual[0]]
        if frequent([type_name]):
            # Models compute their shapes in int32.
            chosen = [*(calls.usual if type_name in (*MAIN, "int32") else calls.usual[:2]), *calls.fast_paths]
        if type_name in MAIN:
            chosen += [*calls.corners, *(call.about(BEYOND_16_BITS) for call in calls.far)]
        if type_name == "float32":
            chosen += calls.more
        if type_name in (*MAIN, "qint16"):
            chosen.append(calls.large.about("large"))
        yield from (case_of(call.label, calls.sample(type_name, call)) for call in chosen)
        for session in calls.sessions if type_name in calls.session_types else ():
            yield case_of(session[0].about("resize_channels").label, calls.sample(type_name, *session))
        if calls.farthest and type_name in MAIN:
            sample = with_large_count(
                calls.sample(type_name, calls.farthest), *calls.data_names(calls.farthest)
            )
            yield case_of(calls.farthest.about(BEYOND_24_BITS).label, sample)
        if calls.same_shapes and type_name in MAIN:
            yield case_of("fed-same_shapes", calls.sample(type_name, *calls.same_shapes))
    yield case_of("resize", calls.sample("float32", *(call for call in calls.resizes for _ in range(2))))


def _variations(calls: CallTable) -> Iterator[Case]:
    """Varies the first call's values, constants and neighbours."""
    op, first = calls.op, calls.usual[0]
    plain, data = calls.sample("float32", first), calls.data_names(first)
    for special in (extras.NAN, extras.INF, extras.HUGE, extras.TINY):
        yield case_of(special.tag, _with_special(plain, special, data))
    yield case_of("inf", _with_special(calls.sample("float16", first), extras.INF, data))
    # A delegate may make the output a view. Reading x again shows if y's consumer worked in place on that.
    between = extras.followed_by(extras.preceded_by(plain, data[0], "NEG"), "ABS")
    again = NodeSpec("NEG", (data[0],), ("again",))
    yield from named(
        {"constant": extras.constant(plain), "graph_between_NEG_and_ABS": extras.with_node(between, again)}
    )
    if op.outputs_option:
        yield case_of("graph_last_output_only", replace(plain, outputs=plain.outputs[-1:]))
    if op.variadic:
        yield case_of("graph_first_input_again", extras.read_twice(plain, data[0], data[-1]))
        for type_name in MAIN:
            yield case_of("constant_second", extras.constant(calls.sample(type_name, first), data[1]))
    if op.pads and "value" not in op.operands:
        for type_name, end, span in (("qint8", "lowest", (0.0, 7.9)), ("quint8", "highest", (-5.3, 0.0))):
            shifted = calls.sample(type_name, first).change(
                "x", quantization=covering(span, dtype_of(type_name))
            )
            yield case_of(f"{end}_zero_point", shifted)


def _with_special(sample: Sample, special: extras.Special, data: Sequence[str]) -> Sample:
    """A value to pad with gets the lowest special value, as in front of a maximum."""
    if "value" in sample.tensors:
        lowest = extras.Special(special.tag, lambda fmt: [min(special.values(fmt))])
        sample = extras.with_special(sample, lowest, "value")
    return extras.with_special(sample, special, *data)


def _random_cases(calls: CallTable) -> Iterator[Case]:
    def sample(
        op: DataMovement, type_name: str, rng: Rng, rank: int, fed: bool = False, int64: bool = False
    ) -> Sample:
        # The first axis is never 1, because a kernel with too few loops leaves that one out.
        lengths = (
            2 + rng.permutation(6)[:rank]
            if rank <= 4
            else [2, *rng.permutation([3, 2, 3, 2, 1, 2][: rank - 1])]
        )
        draws = calls.draws(rng, numbers(lengths))
        drawn = [next(draws)._replace(int64=calls.int64 if int64 else ())]
        if fed:
            drawn.append(next(call for call in draws if _follows(op, drawn[0], call)))
        return _with_note(calls, type_name, drawn)

    applies = {"fed": calls.op.constant_inputs, "int64": calls.int64}
    switches = {name: (False, True) for name, operands in applies.items() if operands}
    quantized = "qint8" if "qint8" in calls.types else "quint8"
    tables: list[tuple[str, Factors]] = [
        ("float32", {"rank": calls.ranks, **switches}),
        (quantized, {"rank": [4], **switches}),
    ]
    if 5 in calls.ranks and calls.reorders:
        tables.append((quantized, {"rank": [5]}))
    for type_name, factors in tables:
        yield from table(calls.op, type_name, sample, factors, prefix="random", with_rng=True)


def _size_cases(calls: CallTable) -> Iterator[Case]:
    """Takes one node through many sizes in one session, which costs a fraction of a case for each."""
    lowest, highest = min(calls.ranks), max(calls.ranks)
    for type_name in calls.types if calls.reorders else MAIN:
        for rank in sorted({min(max(rank, lowest), highest) for rank in _SIZE_RANKS.get(type_name, ())}):
            name = name_for(calls.op.name, type_name, f"sizes-rank_{rank}")
            yield Case(name, _with_note(calls, type_name, _size_sequence(calls, rank, seeded(name))))


def _size_sequence(calls: CallTable, rank: int, rng: Rng) -> list[MovementCall]:
    """Draws a call for each entry of `_LONG_AXES`, and leaves out one that no draw fits."""
    repeated = np.random.RandomState(bits := np.random.PCG64(rng.randint(2**31 - 1)))
    start = bits.state
    found: list[MovementCall] = []
    for long in (each for each in _LONG_AXES if math.prod(each) * 2 ** (rank - len(each)) < _MOST_ELEMENTS):
        for _ in range(100):
            bits.state = start  # the options are drawn first, and so repeat
            draws = islice(calls.draws(repeated, _shape_with(rng, rank, long)), 30)
            call = next((each for each in draws if not found or _follows(calls.op, found[-1], each)), None)
            if call and max(call.shapes[0]) >= min(long, default=0):  # a draw may set an axis to 1
                found.append(call)
                break
    return found


def _shape_with(rng: Rng, rank: int, long: Shape) -> Shape:
    """The first long axis is mostly the last one, along which kernels are vectorized."""
    shape = rng.randint(2, 4 if 1 < math.prod(long) < 200 else 3, rank)
    axes = np.arange(rank)[::-1] if rng.rand() < 0.7 else rng.permutation(rank)
    shape[axes[: len(long)]] = long
    return numbers(shape)


def _follows(op: DataMovement, before: MovementCall, call: MovementCall) -> bool:
    """Says whether the calls agree in every option and differ in every operand."""
    return all(
        (value != before.arguments[name]) == (name in op.operands) for name, value in call.arguments.items()
    )


def _with_note(calls: CallTable, type_name: str, drawn: Sequence[MovementCall]) -> Sample:
    return calls.sample(type_name, *drawn, note=", then ".join(call.label for call in drawn))
