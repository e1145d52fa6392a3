"""Finds short limits that cover the cases which a backend took, and none of those which it declined."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from harness.cases.tags import Tag
from harness.runner.features import DYNAMIC_SHAPE, SEVERAL_SESSIONS, Value, features_of
from harness.runner.known.patterns import compact
from harness.runner.result import WRONG, Result, Verdict
from harness.runner.support.boxes import Boxes, TaggedNode
from harness.runner.support.limits import Entry, Limit, Support

_REFUSED = (Verdict.UNSUPPORTED, Verdict.DECLINED)
_TAKEN = (Verdict.PASS, Verdict.COMPILED, Verdict.NOT_JUDGED, *WRONG)
# A backend can be wrong in the first run of such a case, and so never come to declining it.
_DECLINED_LATE = (Tag.RESIZE, DYNAMIC_SHAPE, SEVERAL_SESSIONS)
_FEWEST_FOR_ALL = 5  # operators, or half of them, that a limit must serve to be stated once for all


def is_refused(result: Result) -> bool:
    return result.actual in _REFUSED


def infer(results: Sequence[Result], suite: Callable[[], Iterable[str]] = tuple) -> Support:
    """`results` are one backend's. The patterns of `except` match no other name that `suite` lists."""
    described = [result for result in results if result.nodes and not result.missing]
    refused = list(filter(is_refused, described))
    taken = _with_substance([r for r in described if r.actual in _TAKEN and not is_refused(r)], refused)
    common = _common(taken, refused)
    taken, refused = (list(filter(Support(common=common).covers, each)) for each in (taken, refused))
    accepted = _by_op(node for result in taken for node in _nodes(result))
    rejected = _by_op(node for result in refused if len(result.nodes or ()) == 1 for node in _nodes(result))
    boxes = {op: Boxes(nodes, rejected.get(op, [])) for op, nodes in accepted.items()}
    if not boxes:
        return Support()
    # A graph that was declined does not say for which node, but one that is unlike all that were taken does.
    for op, nodes in _by_op(_suspects(filter(_support(common, boxes).covers, refused), boxes)).items():
        boxes[op] = Boxes(accepted[op], [*rejected.get(op, []), *nodes])
    support = _support(common, boxes)
    left = {result.case for result in refused if support.covers(result)}
    if not left:
        return support
    others = {*suite(), *(result.case for result in results)} - {r.case for r in results if is_refused(r)}
    return replace(support, excepted=tuple(compact(left, others)))


def _nodes(result: Result) -> list[TaggedNode]:
    return [TaggedNode(text, tuple(result.tags or ())) for text in result.nodes or ()]


def _by_op(nodes: Iterable[TaggedNode]) -> dict[str, list[TaggedNode]]:
    found: dict[str, list[TaggedNode]] = {}
    for node in dict.fromkeys(nodes):
        found.setdefault(node.op, []).append(node)
    return found


def _with_substance(taken: list[Result], refused: list[Result]) -> list[Result]:
    """A pass on empty tensors counts only if other cases of the operator and type are taken too.

    It does not count either if some of their empty tensors are declined.
    """

    def kinds(result: Result) -> set[tuple[str, Value | None]]:
        return {(node.op, node.values.get("type")) for node in map(features_of, result.nodes or ())}

    shown = {kind for r in taken if r.elements != 0 or r.actual in WRONG for kind in kinds(r)}
    declined = {kind for r in refused if Tag.EMPTY in (r.tags or ()) for kind in kinds(r)} & shown
    doubtful = {op for op, _ in declined}
    return [
        result
        for result in taken
        if kinds(result) <= shown
        and not (result.actual == Verdict.PASS and Tag.EMPTY in (result.tags or ()) and result.op in doubtful)
    ]


def _common(taken: Sequence[Result], refused: Sequence[Result]) -> Entry:
    """Finds the tags and the ranks that no operator is taken with."""
    seen = {
        tag
        for result in taken
        for tag in result.tags or ()
        if result.actual not in WRONG or tag not in _DECLINED_LATE
    }
    nodes = [features_of(text) for result in taken for text in result.nodes or ()]
    ops = {node.op for node in nodes}
    rank = max((int(node.values.get("rank", 0)) for node in nodes), default=0)
    tags: dict[str, set[str]] = {}
    higher: set[str] = set()
    for result in refused:
        own = [features_of(text) for text in result.nodes or ()]
        if all(node.op in ops for node in own):
            higher.update(node.op for node in own if int(node.values.get("rank", 0)) > rank)
            for tag in set(result.tags or ()) - seen:
                tags.setdefault(tag, set()).add(result.op)
    fewest = max(1, min(_FEWEST_FOR_ALL, len(ops) // 2))
    without = frozenset(tag for tag, served in tags.items() if len(served) >= fewest)
    return Entry((), (Limit("rank", high=rank),) if len(higher) >= fewest else (), without)


def _support(common: Entry, boxes: dict[str, Boxes]) -> Support:
    alike: dict[Entry, list[str]] = {}
    for op in sorted(boxes):
        for entry in boxes[op].entries:
            alike.setdefault(entry, []).append(op)
    return Support(tuple(replace(entry, ops=tuple(ops)) for entry, ops in alike.items()), common)


def _suspects(graphs: Iterable[Result], boxes: dict[str, Boxes]) -> Iterator[TaggedNode]:
    """Of several in one graph, the node whose operator is suspected most often is chosen."""
    found = [
        [node for node in _nodes(graph) if node.op in boxes and boxes[node.op].is_outside(node)]
        for graph in graphs
        if len(graph.nodes or ()) > 1
    ]
    counts = Counter(op for nodes in found for op in {node.op for node in nodes})
    return (max(nodes, key=lambda node: counts[node.op]) for nodes in found if nodes)
