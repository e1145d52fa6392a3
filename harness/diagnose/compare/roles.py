"""Finds out from a graph which of its inputs are token ids, positions and attention masks."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from harness.model import Array, Graph, Node, Tensor
from harness.model.graph import OMITTED, subgraph_indices
from harness.ops.composite import COMPOSITE

# The operands whose values an operator passes on, apart from their type, their order or a clamp.
_PASSED_ON: dict[str, Sequence[int]] = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "BROADCAST_TO", "TILE", "PAD"), (0,)),
    **dict.fromkeys(("SLICE", "STRIDED_SLICE", "SPLIT_V", "UNPACK", "GATHER", "GATHER_ND"), (0,)),
    **dict.fromkeys(("CAST", "QUANTIZE", "DEQUANTIZE", "RELU"), (0,)),
    **dict.fromkeys(("CONCATENATION", "PACK", "MINIMUM", "MAXIMUM"), range(1 << 16)),
    **dict.fromkeys(("SELECT", "SELECT_V2"), (1, 2)),
    "SPLIT": (1,),
}
_ARITHMETIC = {"ADD", "SUB", "MUL", "DIV", "NEG", "TANH", "SELECT", "SELECT_V2"}
_ARITHMETIC |= {"EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"}
_ARITHMETIC |= {"LOGICAL_AND", "LOGICAL_OR", "LOGICAL_NOT"}
_PRODUCTS = ("BATCH_MATMUL", "FULLY_CONNECTED", "CONV_2D", "STABLEHLO_DOT_GENERAL")
_POSITION_NAME = re.compile("(?<![a-z])pos(ition)?s?(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Ids:
    """The input chooses rows of a table."""

    values: range


@dataclass(frozen=True)
class Positions:
    length: int | None  # of the cache or table that they must fit, if there is one


@dataclass(frozen=True)
class Mask:
    additive: bool = False  # otherwise it holds 0 and 1
    inverted: bool = False  # 1 hides a token


Role: TypeAlias = Ids | Positions | Mask


class _Use(NamedTuple):
    """A node that an input reaches through nothing but data movement and elementwise arithmetic."""

    node: Node
    operand: int
    offsets: tuple[int, int] | None  # the least and the most that was added; None after other arithmetic
    axis: int | None  # its place in a vector of coordinates
    inverted: bool  # the operand falls where the input rises


def roles_of(graph: Graph) -> dict[int, Role]:
    """By input. A name counts only where the graph leaves a doubt."""
    graph = inlined(graph)
    readers: dict[int, list[tuple[Node, int]]] = {}
    scores: set[int] = set()  # the results of matrix products, and what is made of them
    for node in graph.nodes:
        for operand, index in enumerate(node.inputs):
            readers.setdefault(index, []).append((node, operand))
        carries = node.op in _PASSED_ON or node.op in _ARITHMETIC
        if node.op in _PRODUCTS or (carries and scores.intersection(node.inputs)):
            scores.update(node.outputs)
    roles: dict[int, Role] = {}
    for index in graph.inputs:
        tensor, uses = graph.tensors[index], list(_uses(graph, readers, index))
        if not tensor.foreign and (role := _index_role(graph, tensor, uses) or _mask(tensor, uses, scores)):
            roles[index] = role
    if any(
        isinstance(role, Positions) for role in roles.values()
    ):  # a custom operator may hide the attention
        for index in set(graph.inputs) - roles.keys():
            if (
                "mask" in (tensor := graph.tensors[index]).name.lower()
                and tensor.shape
                and not tensor.foreign
            ):
                roles[index] = Mask(additive=_is_real(tensor) and len(tensor.shape) > 2)
    return roles


def token_positions(graph: Graph, roles: Mapping[int, Role]) -> int | None:
    """Returns the input with the tokens' own positions. Others may say where in a cache to write."""
    found = {index: graph.tensors[index] for index, role in roles.items() if isinstance(role, Positions)}
    ranks = {i: (bool(_POSITION_NAME.search(t.name)), sequence_length(t.shape)) for i, t in found.items()}
    return max(ranks, key=ranks.__getitem__, default=None)


def token_count(graph: Graph, roles: Mapping[int, Role]) -> int:
    """Returns the number of tokens that one run takes, or 0 if they have no positions."""
    if (positions := token_positions(graph, roles)) is None:
        return 0
    ids = (index for index, role in roles.items() if isinstance(role, Ids))
    return max(sequence_length(graph.tensors[index].shape) for index in (positions, *ids))


def sequence_length(shape: Sequence[int]) -> int:
    """Returns the number of tokens in an input of ids or positions."""
    return next((size for size in reversed(shape) if size != 1), 1)


def inlined(graph: Graph) -> Graph:
    """Puts each composite's decomposition in its place. The graph's own tensors keep their indices."""
    tensors, nodes = list(graph.tensors), []

    def add(part: Graph, places: Mapping[int, int]) -> None:
        for node in part.nodes:
            inputs, outputs = (tuple(places.get(i, OMITTED) for i in s) for s in (node.inputs, node.outputs))
            if node.op != COMPOSITE.name or not (called := subgraph_indices(node.options)):
                nodes.append(replace(node, inputs=inputs, outputs=outputs))
                continue
            body = part.called[called[0]]
            inner = {index: len(tensors) + index for index in range(len(body.tensors))}
            tensors.extend(body.tensors)
            inner.update([*zip(body.outputs, outputs, strict=False), *zip(body.inputs, inputs, strict=False)])
            add(body, inner)

    add(graph, {index: index for index in range(len(tensors))})
    return replace(graph, tensors=tuple(tensors), nodes=tuple(nodes))


def _uses(graph: Graph, readers: Mapping[int, Sequence[tuple[Node, int]]], start: int) -> Iterator[_Use]:
    pending: list[tuple[int, tuple[int, int] | None, int | None, bool]] = [(start, (0, 0), None, False)]
    seen = set()
    while pending:
        index, *state = pending.pop(0)
        for node, operand in readers.get(index, ()):
            yield (use := _Use(node, operand, *state))  # type: ignore[arg-type]
            if operand not in _PASSED_ON.get(node.op, ()) and node.op not in _ARITHMETIC:
                continue
            offsets, inverted = _offsets_after(graph, use), use.inverted != _inverts(graph, use)
            is_coordinate = (
                node.op in ("PACK", "CONCATENATION") and math.prod(graph.tensors[index].shape) == 1
            )
            for output in node.outputs:
                if (key := (output, offsets is None)) not in seen:
                    seen.add(key)
                    pending.append((output, offsets, operand if is_coordinate else use.axis, inverted))


def _constant(graph: Graph, node: Node, operand: int) -> Array | None:
    index = node.inputs[operand] if 0 <= operand < len(node.inputs) else OMITTED
    data = None if index == OMITTED else graph.tensors[index].data
    return data if data is not None and data.size and data.dtype.kind in "biuf" else None


def _offsets_after(graph: Graph, use: _Use) -> tuple[int, int] | None:
    node = use.node
    if use.offsets is None or any(graph.tensors[index].dtype.kind == "b" for index in node.outputs):
        return None
    if use.operand in _PASSED_ON.get(node.op, ()):
        return use.offsets
    other = _constant(graph, node, 1 - use.operand)
    if (
        other is None
        or other.dtype.kind != "i"
        or (node.op != "ADD" and (node.op, use.operand) != ("SUB", 0))
    ):
        return None
    least, most = int(other.min()), int(other.max())
    least, most = (least, most) if node.op == "ADD" else (-most, -least)
    return use.offsets[0] + least, use.offsets[1] + most


def _inverts(graph: Graph, use: _Use) -> bool:
    op, other = use.node.op, _constant(graph, use.node, 1 - use.operand)
    if op in ("NEG", "LOGICAL_NOT"):
        return True
    if op in ("SUB", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"):
        return use.operand == (0 if op.startswith("LESS") else 1)
    if other is None:
        return False
    if op in ("EQUAL", "NOT_EQUAL"):
        return bool(other.any()) == (op == "NOT_EQUAL")
    return op in ("MUL", "DIV", "SELECT", "SELECT_V2") and bool(other.max() < 0)


def _is_real(tensor: Tensor) -> bool:
    return tensor.dtype.kind == "f" or tensor.quantization is not None


def _index_role(graph: Graph, tensor: Tensor, uses: Sequence[_Use]) -> Ids | Positions | None:
    if tensor.dtype.kind not in "iuf" or tensor.quantization:
        return None
    count, rows, lengths = sequence_length(tensor.shape), [], []
    for use in uses:
        if use.offsets is not None:
            least, most = use.offsets
            # An offset that leaves no row belongs to a branch for negative ids, which count from the end.
            if allowed := range(max(-least, 0), _rows(graph, use) - most):
                rows.append(allowed)
            if (last := _last_start(graph, use)) is not None:
                lengths.append(max(last - most, 0) + count)
    is_angle = any(use.node.op in ("SIN", "COS") for use in uses)
    if tensor.dtype.kind != "f" and (lengths or is_angle or (rows and _POSITION_NAME.search(tensor.name))):
        return Positions(min([*lengths, *(each.stop for each in rows)], default=None))
    common = rows and range(max(each.start for each in rows), min(each.stop for each in rows))
    return Ids(common) if common else None


def _length(graph: Graph, index: int, axis: int) -> int:
    """Returns the length of a tensor's axis, or 0 if only a run tells it."""
    tensor = graph.tensors[index]
    if index == OMITTED or not -len(tensor.shape) <= axis < len(tensor.shape):
        return 0
    is_free = len(tensor.signature or ()) == len(tensor.shape) and (tensor.signature or ())[axis] < 0
    return 0 if is_free else tensor.shape[axis]


def _rows(graph: Graph, use: _Use) -> int:
    """Returns the number of rows among which this operand chooses, or 0."""
    node = use.node
    match node.op, use.operand:
        case "EMBEDDING_LOOKUP", 0 if len(node.inputs) > 1:
            return _length(graph, node.inputs[1], 0)
        case "GATHER", 1:
            return _length(graph, node.inputs[0], node.options.get("axis", 0))
        case "GATHER_ND", 1 if _length(graph, node.inputs[1], -1) == 1:
            return _length(graph, node.inputs[0], 0)
        case "STABLEHLO_GATHER", 1 if len(axes := list(node.options.get("start_index_map") or ())) == 1:
            return _length(graph, node.inputs[0], axes[0])
        case "STABLEHLO_SCATTER", 1 if (
            len(axes := list(node.options.get("scatter_dims_to_operand_dims") or ())) == 1
        ):
            return _length(graph, node.inputs[0], axes[0])
        case "ONE_HOT", 0 if (depth := _constant(graph, node, 1)) is not None and depth.dtype.kind == "i":
            return int(depth.flat[0])
    return 0


def _last_start(graph: Graph, use: _Use) -> int | None:
    """Returns the last place at which the slice fits, if this operand says where one is written or read."""
    node = use.node
    if node.op == "STABLEHLO_DYNAMIC_UPDATE_SLICE" and use.operand >= 2:
        part, axis = node.inputs[1], use.operand - 2
    elif use.axis is None or not node.outputs:
        return None
    elif (node.op, use.operand) == ("DYNAMIC_UPDATE_SLICE", 2):
        part, axis = node.inputs[1], use.axis
    elif (node.op, use.operand) == ("SLICE", 1):
        part, axis = node.outputs[0], use.axis
    else:
        return None
    whole, taken = (_length(graph, index, axis) for index in (node.inputs[0], part))
    return whole - taken if whole and taken else None


def _mask(tensor: Tensor, uses: Sequence[_Use], scores: set[int]) -> Mask | None:
    """A mask reaches the softmax of an attention without a matrix product on the way."""
    ends = [use for use in uses if use.node.op in ("SOFTMAX", "EXP")]
    direct = [use.node for use in uses if use.offsets == (0, 0)]
    is_named = "mask" in tensor.name.lower()
    if not tensor.shape or (tensor.shape[-1] == 1 and -1 not in (tensor.signature or ())):
        return None
    if not _is_real(tensor):
        return Mask(inverted=bool(ends) and ends[0].inverted) if ends or is_named else None
    ends = [use for use in ends if is_named or use.node.inputs[0] in scores]
    if not ends or any(node.op in _PRODUCTS for node in direct):
        return None
    if any(node.op == "ADD" for node in direct) and not ends[0].inverted:
        return Mask(additive=True)
    return Mask(inverted=ends[0].inverted)
