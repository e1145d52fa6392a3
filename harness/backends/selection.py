"""What the kernels of SELECT and SELECT_V2 share."""

from harness.model import Operation, Shape

SELECTS = ("SELECT", "SELECT_V2")


def condition_shape(node: Operation, shape: Shape, rank: int) -> Shape:
    """As it broadcasts. SELECT lines its condition up with the first axis, not the last."""
    return shape + (1,) * (rank - len(shape)) if node.op == "SELECT" else shape
