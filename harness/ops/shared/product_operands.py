"""Which operand and which option is which."""

from collections.abc import Sequence
from typing import TypeVar

from harness.model import Operation, Shape

_Item = TypeVar("_Item")

TRANSPOSED = ("TRANSPOSE_CONV", "CONV_3D_TRANSPOSE")  # their first input is the output's shape
CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", *TRANSPOSED)
PRODUCTS = ("FULLY_CONNECTED", "BATCH_MATMUL")


def roles(op: str, items: Sequence[_Item]) -> tuple[_Item, _Item, _Item | None]:
    """The input, the weights and the bias, from one item for each of a node's inputs."""
    x, weights, *bias = (items[2], items[1], *items[3:]) if op in TRANSPOSED else items
    return x, weights, bias[0] if bias else None


def channel_axis(op: str, rank: int, adj_y: bool = False) -> int:
    """The axis of the weights that has the output's channels."""
    if op == "BATCH_MATMUL":
        return rank - 1 - adj_y
    if op == "CONV_3D_TRANSPOSE":
        return 3
    return rank - 1 if op in ("DEPTHWISE_CONV_2D", "CONV_3D") else 0


def is_dynamic(node: Operation) -> bool:
    """Dynamic range: the input is float, and a kernel may quantize it to suit the weights."""
    x, weights, _ = roles(node.op, node.inputs)
    return x.dtype.kind == "f" and weights.dtype.kind != "f"


def strides(node: Operation) -> Shape:
    return tuple(node.options[f"stride_{axis}"] for axis in _axes(node))


def dilations(node: Operation) -> Shape:
    return tuple(node.options.get(f"dilation_{axis}_factor", 1) for axis in _axes(node))


def _axes(node: Operation) -> str:
    return "dhw" if node.op.startswith("CONV_3D") else "hw"
