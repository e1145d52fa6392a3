"""What grouping knows about a case: its tags and its nodes, also where an older file does not record them."""

from collections.abc import Mapping, Sequence
from functools import cache

from harness.cases.suite import find_case
from harness.cases.tags import Tag
from harness.runner.features import Value, features_of
from harness.runner.result import Result

# The tags that make a case special, by kind. One fault often shows under several tags of a kind.
HAZARDS: Mapping[str, frozenset[str]] = {
    "not finite": frozenset({Tag.NAN, Tag.INF, Tag.DOMAIN}),
    "large": frozenset({Tag.LARGE, Tag.HUGE, Tag.OVERFLOW, Tag.INF}),
    "small": frozenset({Tag.TINY, Tag.SUBNORMAL, Tag.UNDERFLOW, Tag.ZERO}),
    **{tag: frozenset({tag}) for tag in (Tag.EXTREME_SCALES, Tag.EMPTY, Tag.UNUSUAL, Tag.LARGE_COUNT)},
}
_SPECIAL = frozenset().union(*HAZARDS.values())
# Each of these features is the larger of two that a node has, one for each axis of an image.
WINDOW: Mapping[str, tuple[str, str]] = {
    "stride": ("stride_h", "stride_w"),
    "dilation": ("dilation_h_factor", "dilation_w_factor"),
    "filter_size": ("filter_height", "filter_width"),
}


def type_of(result: Result) -> str:
    """The dtype, with the q of a quantized one."""
    return f"q{result.dtype}" if f"-q{result.dtype}-" in f"{result.case}-" else result.dtype


def kind_of_type(name: str) -> str:
    """Kernels for types of one kind tend to share their code."""
    return "quantized" if name.startswith("q") else "float" if "float" in name else "exact"


def tags_of(result: Result) -> Sequence[str]:
    return _of_sample(result)[0] if result.tags is None else result.tags


def special_tags(result: Result) -> frozenset[str]:
    return _SPECIAL.intersection(tags_of(result))


def hazards_of(result: Result) -> set[str]:
    """The NaN that an infinity turns into says nothing about large values."""
    tags = special_tags(result)
    tags -= {Tag.INF} if Tag.NAN in tags else set()
    return {kind for kind, own in HAZARDS.items() if own & tags}


def operators_of(result: Result) -> set[str]:
    if result.nodes:
        return {text.partition(" ")[0] for text in result.nodes}
    return {result.op, *(result.ops if len(result.ops or ()) > 1 and result.ops else ())}


def is_one_node(result: Result) -> bool:
    return len(result.nodes or operators_of(result)) == 1


def nodes_of(result: Result, op: str) -> list[Mapping[str, Value]]:
    """Lists the features of the case's nodes of one operator. A lone node counts once for each run's rank."""
    if result.nodes:
        nodes = [_values(text) for text in result.nodes if text.partition(" ")[0] == op]
    else:
        nodes = [_unrecorded(result) if op == result.op else {}]
    nodes = [node if "type" in node else {**node, "type": type_of(result)} for node in nodes]
    if len(result.ranks or ()) > 1 and is_one_node(result):
        return [{**nodes[0], "rank": rank} for rank in result.ranks or ()]
    return nodes


@cache
def _values(text: str) -> Mapping[str, Value]:
    return _with_window(features_of(text).values)


def _with_window(values: Mapping[str, Value]) -> Mapping[str, Value]:
    derived: dict[str, Value] = {}
    for name, (first, second) in WINDOW.items():
        if isinstance(height := values.get(first), int) and isinstance(width := values.get(second), int):
            derived |= {name: max(height, width), f"{name}_differs": height != width}
    return {**values, **derived} if derived else values


def _unrecorded(result: Result) -> Mapping[str, Value]:
    """Makes up for the node that a file of an earlier release lacks."""
    values = dict(_of_sample(result)[1])
    if result.ranks:
        values |= {"rank": max(result.ranks), "elements": result.elements or 0}
        values["broadcast"] = bool(result.broadcast)
    return _with_window(values)


def _of_sample(result: Result) -> tuple[Sequence[str], Mapping[str, Value]]:
    """Gives the tags and the options of the suite's case. That of a graph would have to be generated."""
    return _of_case(result.case) if is_one_node(result) else ((), {})


@cache
def _of_case(name: str) -> tuple[Sequence[str], Mapping[str, Value]]:
    if not (case := find_case(name)):
        return (), {}
    sample = case.sample
    values = {key: value for key, value in sample.node.options.items() if isinstance(value, Value)}
    values["rank"] = max((len(spec.shape) for spec in sample.inputs.values()), default=0)
    return sorted(sample.tags), values
