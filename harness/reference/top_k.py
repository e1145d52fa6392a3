"""Says what TOPK_V2 must give.

TOPK_V2 is exact, and equal elements keep their order. NaN is open: it comes last, as in LiteRT, or first.
Outside `strict`, subnormals may be ordered after flushing.
"""

import numpy as np

from harness.accuracy import Expected, Profile
from harness.model import Array, Operation
from harness.ops.top_k import TOPK_V2
from harness.reference.shared import results
from harness.reference.shared.axes import along_axes, float_readings, with_other_answers


@along_axes(TOPK_V2)
def top(node: Operation, x: Array, k: list[int], profile: Profile) -> tuple[Expected, ...]:
    """Equal elements keep their order. NaN comes last, as in TFLite; or first, as in PyTorch."""
    if node.inputs[0].dtype.kind != "f":
        orders = [np.argsort(~x, kind="stable")]
    else:
        orders = [np.argsort(-each, kind="stable") for each in float_readings(x, node, profile)]
        if np.isnan(x).any():
            orders.append(np.lexsort((-x, ~np.isnan(x))))
    indices = [order[..., : k[0]] for order in orders]
    values = [np.take_along_axis(x, each, -1) for each in indices]
    return tuple(
        with_other_answers(results.exact(first, y, profile), others, profile)
        for (first, *others), y in zip((values, indices), node.outputs, strict=True)
    )
