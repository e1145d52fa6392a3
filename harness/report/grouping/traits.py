"""What a case is like, by its sample and by what its result records."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from harness.cases import Sample, Tag
from harness.cases.suite import find_case
from harness.ops.record import FUSED
from harness.runner.result import Result, is_users


class Trait(NamedTuple):
    cost: float  # the evidence that it takes, in nats. Of two traits that fit as well, the cheaper is named
    words: str
    hazard: bool = False  # it often has just one case, and that suffices
    strict: bool = False  # it also follows from other causes, so it must explain all or nothing
    neighbour: str = ""


_TAGS = {
    Tag.NAN: "NaN",
    Tag.INF: "infinities",
    Tag.DOMAIN: "inputs outside the domain",
    Tag.OVERFLOW: "overflow",
    Tag.UNDERFLOW: "underflow",
    Tag.ZERO: "zeros",
    Tag.SUBNORMAL: "subnormals",
    Tag.HUGE: "huge values",
    Tag.LARGE: "large values",
    Tag.TINY: "tiny values",
    Tag.EMPTY: "empty tensors",
}
_CONTEXT = {
    Tag.RESIZE: "resizing",
    Tag.EXTREME_SCALES: "extreme scales",
    Tag.COMPUTED_SHAPE: "a computed shape",
}
_HIGH_RANKS = (3, 4, 5, 6)
_SIZES = (4096, 65536)
_EMPTY = Trait(2.0, _TAGS[Tag.EMPTY], hazard=True)
_NOT_FINITE = Trait(2.2, "NaN or infinities", hazard=True)
_WINDOW_OPTIONS = {
    "stride": "stride_",
    "dilation": "dilation_",
    "filter": "filter_",
    "multiplier": "depth_multiplier",
}


def type_of(result: Result) -> str:
    """The dtype, with the q of a quantized one."""
    return f"q{result.dtype}" if f"-q{result.dtype}-" in f"{result.case}-" else result.dtype


def is_empty(result: Result) -> bool:
    """Whether its outputs have no elements."""
    return _EMPTY in _of_case(result.case) if result.elements is None else result.elements == 0


def traits_of(result: Result) -> set[Trait]:
    found = set(_of_case(result.case))
    if result.ranks is not None:
        found.update(_of_ranks(tuple(result.ranks)))
    elif case := find_case(result.case):  # the oldest files have no ranks
        found.update(_of_ranks((max((len(spec.shape) for spec in case.sample.inputs.values()), default=0),)))
    if result.elements == 0:
        found.add(_EMPTY)
    if result.broadcast:
        found.add(Trait(2.5, "broadcasting"))
    for size in _SIZES:
        if (result.elements or 0) > size:
            found.add(Trait(3.5, f"more than {size:,} elements", strict=True))
    others = (op for op in result.ops or () if op != result.op and len(result.ops or ()) > 1)
    return found | {Trait(2.8, f"{op} in the graph", neighbour=op) for op in others}


@cache
def _of_ranks(ranks: tuple[int, ...]) -> list[Trait]:
    high = (rank for rank in _HIGH_RANKS if max(ranks, default=0) >= rank)
    return [
        *(Trait(2.5, f"rank {rank}") for rank in ranks),
        *(Trait(2.7 - rank / 100, f"rank {rank} or more") for rank in high),
    ]


@cache
def _of_case(name: str) -> frozenset[Trait]:
    """The words of the name are traits too, since they tell which data or which layer a case has."""
    words = [] if is_users(name) else name.split("-")[2:]
    found = {Trait(3.0, word) for word in words if word not in _TAGS and not word.startswith("seed_")}
    return frozenset(found.union(_of_sample(case.sample)) if (case := find_case(name)) else found)


def _of_sample(sample: Sample) -> Iterator[Trait]:
    tags = sample.tags
    yield from (Trait(2.0, words, hazard=True) for tag, words in _TAGS.items() if tag in tags)
    yield from (Trait(3.2, words) for tag, words in _CONTEXT.items() if tag in tags)
    if tags & {Tag.NAN, Tag.INF}:
        yield _NOT_FINITE
    options = sample.node.options
    if options.get(FUSED, "NONE") != "NONE":
        yield Trait(3.2, "a fused activation")
    if any(spec.constant for spec in sample.inputs.values()):
        yield Trait(3.2, "a constant operand")
    for word, prefix in _WINDOW_OPTIONS.items():
        sizes = {value for name, value in options.items() if name.startswith(prefix)}
        if sizes - {1}:
            yield Trait(3.2, f"a {word} above 1")
        if len(sizes) > 1:
            yield Trait(3.2, f"a {word} that differs by axis")
