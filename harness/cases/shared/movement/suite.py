"""How an operator's cases are written down. They appear in case names: add to them, never edit one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.cases import Rng
from harness.cases.building import option_label
from harness.cases.combined import value_label
from harness.cases.shapes import label
from harness.model import Shape

QUANTIZED = ("qint8", "quint8", "qint16")
SIGNED = ("int8", "int16", "int32", "int64")
COMMON = ("float32", "float16", *QUANTIZED, *SIGNED, "uint8")
EVERY = (*COMMON, "bool", "uint16", "uint32", "uint64", "float64")


def without(types: Sequence[str], *lacking: str) -> tuple[str, ...]:
    return tuple(name for name in types if name not in lacking)


@dataclass(frozen=True)
class Layout:
    """One call of an operator, less its type and its data."""

    shapes: tuple[Shape, ...]  # of x, or of each input if there may be many
    given: Mapping[str, Any]  # the integer operands and the options
    topic: str = ""  # what it is about, in front of its name
    name: str = ""  # in place of the one that it would get

    @property
    def label(self) -> str:
        first, count = self.shapes[0], len(self.shapes)
        shapes = (
            f"shape_{label(first)}" + f"_times_{count}" * (count > 1)
            if len(set(self.shapes)) == 1
            else "shapes_" + "_and_".join(map(label, self.shapes))
        )
        words = (
            name if value is True else option_label(name, value_label(value))
            for name, value in self.given.items()
        )
        return self.name or "-".join(filter(None, (self.topic, shapes, *words)))


def at(*shapes: Shape, **given: Any) -> Layout:
    return Layout(shapes, given)


def about(topic: str, *shapes: Shape, **given: Any) -> Layout:
    return Layout(shapes, given, topic)


def resized(first: Layout, *others: Shape) -> list[Layout]:
    return [first, *(replace(first, shapes=(shape,) * len(first.shapes)) for shape in others)]


@dataclass(frozen=True)
class Suite:
    types: tuple[str, ...]  # those that LiteRT runs, and float16
    # For float32, qint8 and int32. Every type gets the first, and the frequent types the second too.
    layouts: Sequence[Layout]
    more: Sequence[Layout]  # for float32; qint8 and qint16 get the `large` ones too
    resizes: Sequence[Layout]
    # From an input's shape, which it may adjust: layouts without end that differ only in their operands.
    draws: Callable[[Rng, Shape], Iterator[Layout]]
    ranks: tuple[int, ...] = (2, 3, 4, 5, 6, 7)
    wide: tuple[str, ...] = ()  # the operands that may be int64
    reorders: bool = True  # a plain copy needs fewer cases


def numbers(values: Any) -> tuple[int, ...]:
    return tuple(int(value) for value in values)


def any_axis(rng: Rng, rank: int) -> int:
    return int(rng.randint(-rank, rank))


def scaled(shape: Shape, axis: int, factor: int) -> Shape:
    return tuple(
        length * factor if each == axis % len(shape) else length for each, length in enumerate(shape)
    )


def cut(topic: str, shape: Shape, *rows: tuple[int, int, int], **options: Any) -> Layout:
    """A row (begin, end, stride) for each item of the index. Those that a mask overrides mislead."""
    begin, end, strides = zip(*rows, strict=True)
    return about(topic, shape, begin=begin, end=end, strides=strides, **options)
