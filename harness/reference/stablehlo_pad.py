"""Says what STABLEHLO_PAD and DILATE must give."""

from harness.model import Array, Operation
from harness.ops.stablehlo_pad import DILATE, STABLEHLO_PAD
from harness.reference.shared.movement import along, moves, spread_out


@moves(STABLEHLO_PAD)
def pad(node: Operation, x: Array, value: Array) -> Array:
    low, high, gaps = (
        node.options[name] or () for name in ("edge_padding_low", "edge_padding_high", "interior_padding")
    )
    return along(x, list(map(spread_out, x.shape, (gap + 1 for gap in gaps), low, high)), value)


@moves(DILATE)
def dilate(node: Operation, x: Array, dilations: Array, value: Array) -> Array:
    return along(x, list(map(spread_out, x.shape, dilations.tolist())), value)
