"""The generated graphs of the default suite.

Generating them takes seconds, so a file lists each one's name and operators, and a graph is generated only
when it is needed. `scripts/list_drawn_cases.py` writes that file.

A change to the generator, or to the sampler of one of their operators, gives these names other graphs.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from itertools import count
from pathlib import Path

from harness.accuracy.profiles import BF16, FP16, Profile
from harness.cases import BuiltCase, Case, Sample, seeded
from harness.cases.case import name_for
from harness.cases.generated import operators
from harness.cases.generated.generator import generate
from harness.cases.ops import SAMPLERS
from harness.errors import LeftOut, Unsupported
from harness.model import Operation
from harness.ops.record import FUSED

LISTING = Path(__file__).with_suffix(".txt")
_GRAPHS = 600
_SELDOM_QUANTIZED = {
    "ABS",
    "BATCH_MATMUL",
    "DIV",
    "HARD_SWISH",
    "MAXIMUM",
    "MINIMUM",
    "NEG",
    "PRELU",
    "SQUARE",
}
_TYPES = {"float32": 0.7, "qint8": 0.3}


class _OnlyCommonNodes:
    """Vetoes what real models seldom hold. One node that a delegate declines wastes the whole graph."""

    def operator(self, op: str, type_name: str) -> bool:
        return op == "EXPAND_DIMS" or (type_name == "qint8" and op in _SELDOM_QUANTIZED)

    def nodes(self, nodes: Sequence[Operation]) -> bool:
        node, options = nodes[-1], nodes[-1].options
        tensors, later = (*node.inputs, *node.outputs), node.inputs[1:]
        is_dynamic_range = node.type == "float32" and any(x.quantization for x in later)
        return (
            any(len(x.shape) > 4 or 0 in x.shape or x.bits for x in tensors)
            or options.get(FUSED) == "TANH"
            or options.get("beta", 1) != 1
            or options.get("filter_width") == options.get("filter_height") == 1
            or (is_dynamic_range and node.op != "FULLY_CONNECTED")
            or (node.op == "PRELU" and later[0].data is None)
            or (node.op == "RESHAPE" and len(node.output.shape) < 2)
            or (
                node.op in ("CONCATENATION", "SPLIT")
                and len(node.inputs if "axis" in options else node.outputs) < 2
            )
        )


class _OnlyListedNodes(_OnlyCommonNodes):
    """Also vetoes the operators that the file does not list for the graph."""

    def __init__(self, ops: Collection[str]) -> None:
        self._ops = ops

    def operator(self, op: str, type_name: str) -> bool:
        return op not in self._ops or super().operator(op, type_name)

    def nodes(self, nodes: Sequence[Operation]) -> bool:
        return any(node.op not in self._ops for node in nodes) or super().nodes(nodes)


def _generated(name: str) -> Sample:
    """What suits half precision suits float32 too."""
    op, type_name, _ = name.split("-")
    return generate(op, type_name, seeded(name), FP16, _OnlyCommonNodes(), grouped=True)[0]


class _ListedGraph(Case):
    """It answers what the file says of it without being generated."""

    has_large_count = is_thorough_only = False

    def __init__(self, name: str, ops: Sequence[str]) -> None:
        op, type_name, _ = name.split("-")
        vars(self).update(name=name, op=op, type=type_name, ops=frozenset(ops))

    @cached_property
    def sample(self) -> Sample:
        return _generated(self.name)

    def build(self, profile: Profile) -> BuiltCase:
        """The intervals of bfloat16 are eight times as wide, so it gets another graph of these operators."""
        if profile != BF16:
            return super().build(profile)
        vetoes = _OnlyListedNodes(self.ops)
        try:
            return generate(self.op, self.type, seeded(self.name), profile, vetoes, grouped=True)[1]
        except Unsupported:
            raise LeftOut("bfloat16 is too coarse for a graph of this case's operators") from None

    def variation(self, seed: int) -> None:
        """Its values are part of its sample. `fuzz` makes further graphs."""


@cache
def generated_cases() -> list[Case]:
    return [_ListedGraph(name, ops) for name, *ops in map(str.split, LISTING.read_text().splitlines())]


def listing() -> Iterator[str]:
    """Yields the lines that the file should have."""
    found = 0
    for number in count():
        rng = seeded(f"start of generated graph {number}")
        op = operators.choose(rng, operators.GROUPS[number % len(operators.GROUPS)])
        type_name = operators.choose(rng, _TYPES)
        name = name_for(op, type_name, f"generated_{number}")
        try:
            if type_name in SAMPLERS[op].types and not _OnlyCommonNodes().operator(op, type_name):
                yield " ".join([name, *sorted({node.op for node in _generated(name).nodes})])
                found += 1
        except Unsupported:
            continue
        if found == _GRAPHS:
            return
