"""What a case is like, by its name and by what its result records."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from harness.runner.result import Result, is_users


class Trait(NamedTuple):
    cost: float  # the evidence that it takes, in nats. Of two traits that fit as well, the cheaper is named
    words: str
    hazard: bool = False  # it often has just one case, and that suffices
    strict: bool = False  # it also follows from other causes, so it must explain all or nothing
    neighbour: str = ""


_HAZARDS = {
    "nan": "NaN",
    "inf": "infinities",
    "domain": "inputs outside the domain",
    "overflow": "overflow",
    "underflow": "underflow",
    "zero": "zeros",
    "subnormal": "subnormals",
    "huge": "huge values",
    "large": "large values",
    "tiny": "tiny values",
}
_HIGH_RANKS = (3, 4, 5, 6)
_SIZES = (4096, 65536)
_EMPTY = Trait(2.0, "empty tensors", hazard=True)
_NOT_FINITE = Trait(2.2, "NaN or infinities", hazard=True)
_WINDOW = re.compile(r"(stride|dilation|filter|batch|multiplier)_(\d+(?:x\d+)*)")
_SHAPE = re.compile(r"shapes?_((?:\d+(?:x\d+)*|scalar|_and_)+)")


def type_of(result: Result) -> str:
    """The dtype, with the q of a quantized one."""
    return f"q{result.dtype}" if f"-q{result.dtype}-" in f"{result.case}-" else result.dtype


def is_empty(result: Result) -> bool:
    """Whether its outputs have no elements."""
    return _names_a_zero(result.case) if result.elements is None else result.elements == 0


def _names_a_zero(case: str) -> bool:
    return any("0" in shape for shape in _named_shapes(case))


def traits_of(result: Result) -> set[Trait]:
    words = [] if is_users(result.case) else result.case.split("-")[2:]
    found = {trait for word in words for trait in _of_word(word)}
    if result.ranks is not None:
        found.update(_of_ranks(tuple(result.ranks), ""))
    elif shapes := _named_shapes(result.case):
        found.update(_of_ranks((max(map(len, shapes)),), " (going by the names)"))
    if result.elements == 0 or _names_a_zero(result.case):
        found.add(_EMPTY)
    if result.broadcast:
        found.add(Trait(2.5, "broadcasting"))
    for size in _SIZES:
        if (result.elements or 0) > size:
            found.add(Trait(3.5, f"more than {size:,} elements", strict=True))
    others = (op for op in result.ops or () if op != result.op and len(result.ops or ()) > 1)
    return found | {Trait(2.8, f"{op} in the graph", neighbour=op) for op in others}


def _named_shapes(case: str) -> list[list[str]]:
    found = next(filter(None, map(_SHAPE.fullmatch, case.split("-"))), None)
    return [[] if each == "scalar" else each.split("x") for each in found[1].split("_and_")] if found else []


@cache
def _of_ranks(ranks: tuple[int, ...], source: str) -> list[Trait]:
    high = (rank for rank in _HIGH_RANKS if max(ranks, default=0) >= rank)
    return [
        *(Trait(2.5, f"rank {rank}{source}") for rank in ranks),
        *(Trait(2.7 - rank / 100, f"rank {rank} or more{source}") for rank in high),
    ]


@cache
def _of_word(word: str) -> list[Trait]:
    if found := [part for part in word.split("_") if part in ("nan", "inf")]:
        return [_NOT_FINITE, *(Trait(2.0, _HAZARDS[part], hazard=True) for part in found)]
    if word in _HAZARDS:
        return [Trait(2.0, _HAZARDS[word], hazard=True)]
    if word == "empty":
        return [_EMPTY]
    return [] if word.startswith("seed_") else [Trait(3.0, word), *(Trait(3.2, w) for w in _families(word))]


def _families(word: str) -> Iterator[str]:
    if word.startswith("fused_") and word != "fused_NONE":
        yield "a fused activation"
    if word.startswith("resize"):
        yield "resizing"
    if word.startswith("constant") and word != "constant_none":
        yield "a constant operand"
    if found := _WINDOW.fullmatch(word):
        sizes = set(found[2].split("x"))
        if sizes != {"1"}:
            yield f"a {found[1]} above 1"
        if len(sizes) > 1:
            yield f"a {found[1]} that differs by axis"
