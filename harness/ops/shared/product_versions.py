"""The operator versions that TFLite's converter writes. The first feature that a node has decides."""

from harness.model import Operation
from harness.model.graph import name_of
from harness.ops.checks import is_per_channel
from harness.ops.record import FUSED
from harness.ops.shared.product_operands import channel_axis, dilations, roles


def version(node: Operation) -> int:
    x, weights, bias = roles(node.op, node.inputs)
    options, pair = node.options, (x.type, weights.type)
    int8, int4, dynamic = pair == ("qint8", "qint8"), pair == ("qint8", "qint4"), pair == ("float32", "qint8")
    # The converter takes the one scale of a single channel for a scale per channel.
    axis = channel_axis(node.op, len(weights.shape))
    per_channel = dynamic and (is_per_channel(weights) or weights.shape[axis : axis + 1] == (1,))
    asymmetric = dynamic and options.get("asymmetric_quantize_inputs")
    # The converter counts `quantized_bias_type` as set even at its default, and never on TRANSPOSE_CONV.
    int16 = pair == ("qint16", "qint8")
    features: dict[int, object] = {}
    if node.op == "CONV_2D":
        features = {
            8: int16,
            6: x.shape[3:] != weights.shape[3:],
            3: int8,
            7: int4,
            5: per_channel,
            2: dynamic,
        }
    elif node.op == "DEPTHWISE_CONV_2D":
        features = {6: per_channel, 4: dynamic, 3: int8, 7: int4, 2: dilations(node) != (1, 1)}
    elif node.op == "TRANSPOSE_CONV":
        features = {4: options[FUSED] != "NONE", 3: bias, 2: weights.type == "qint8"}
    elif node.op == "BATCH_MATMUL":
        features = {3: name_of(x.dtype) == "int16", 2: name_of(x.dtype) == "int8", 4: asymmetric}
    elif node.op == "FULLY_CONNECTED":
        features = {
            14: weights.bits == 2,
            13: pair == ("qint16", "qint4"),
            12: per_channel,
            11: int16,
            8: weights.sparsity,
            7: pair == ("qint16", "qint16"),
            6: bias is None and not node.omitted,
            5: options["keep_num_dims"],
            4: int8,
            10: int4,
            9: asymmetric,
            3: dynamic,
        }
    return next((number for number, present in features.items() if present), 1)
