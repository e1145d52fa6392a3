"""One-node models of the operators that work along axes."""

from dataclasses import replace

import numpy as np
from models import tensor

from harness.model import Quantization, write_model
from harness.ops.builder import GraphBuilder, outputs_for


def along(op, x, second, source=None, target=None, **options):
    """A model with constant axes, or a constant k. `source` and `target` are (scale, zero point)."""
    second = np.array(second, np.int32)
    inputs = [tensor("x", x.shape, x.dtype, source), tensor("second", second.shape, "int32", data=second)]
    y, *rest = outputs_for(op, inputs, options, ["y", "indices"])
    builder, y = GraphBuilder(), replace(y, quantization=target and Quantization.per_tensor(*target))
    builder.add(op, inputs, [y, *rest], options)
    return write_model(builder.graph(y, *rest))
