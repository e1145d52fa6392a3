"""TFLite's quantization specification for int8, as a check of a case's model and inputs."""

import numpy as np

from harness.model.graph import OMITTED

# The places of the input, the weights and the bias, and the weights' axis that may have several scales.
LAYERS = {
    "CONV_2D": (0, 1, 2, 0),
    "DEPTHWISE_CONV_2D": (0, 1, 2, 3),
    "FULLY_CONNECTED": (0, 1, 2, 0),
    "TRANSPOSE_CONV": (2, 1, 3, 0),
}
KEEP_PARAMETERS = {
    "AVERAGE_POOL_2D",
    "BATCH_TO_SPACE_ND",
    "CONCATENATION",
    "GATHER",
    "MAX_POOL_2D",
    "MAXIMUM",
}
KEEP_PARAMETERS |= {"MINIMUM", "PAD", "PADV2", "RESHAPE", "RESIZE_BILINEAR", "SLICE", "SPACE_TO_BATCH_ND"}
KEEP_PARAMETERS |= {"SPACE_TO_DEPTH", "SQUEEZE", "TRANSPOSE"}
FIXED_OUTPUTS = {
    "L2_NORMALIZATION": (1 / 128, 0),
    "LOG_SOFTMAX": (16 / 256, 127),
    "LOGISTIC": (1 / 256, -128),
    "SOFTMAX": (1 / 256, -128),
    "TANH": (1 / 128, 0),
}
# These take or make weights, which alone may have several scales.
PER_AXIS = {*LAYERS, "BATCH_MATMUL", "DENSIFY", "DEQUANTIZE", "EMBEDDING_LOOKUP", "QUANTIZE"}


def breaches(built):
    """Lists the ways in which the case goes beyond the specification."""
    main = built.graph
    fed = {index: [run.inputs[place] for run in built.runs] for place, index in enumerate(main.inputs)}
    found = [
        *_of_graph(main, fed),
        *(words for each in main.subgraphs().values() for words in _of_graph(each, {})),
    ]
    if max(main.subgraphs(), default=0) > len(main.subgraphs()):
        found.append("a gap in the subgraphs' indices, which the file fills with an empty subgraph")
    return sorted(set(found))


def _of_graph(graph, fed):
    values = fed | {index: [each.data] for index, each in enumerate(graph.tensors) if each.data is not None}
    for each in graph.tensors:
        if each.quantization and each.dtype.kind in "iu":
            limits, zero_points = np.iinfo(each.dtype), each.quantization.zero_points
            if not limits.min <= min(zero_points) <= max(zero_points) <= limits.max:
                yield "a zero point is outside its type"
            if each.dtype.itemsize > 1 and any(zero_points):
                yield "a tensor of more than 8 bits has a zero point"
    for node in graph.nodes:
        int8 = [graph.tensors[i] for i in (*node.inputs, *node.outputs) if i != OMITTED]
        int8 = [each for each in int8 if each.type == "qint8" and not each.blocks]
        if node.op not in PER_AXIS and any(len(each.quantization.scales) > 1 for each in int8):
            yield "an activation has several scales"
        if node.op in KEEP_PARAMETERS and len({each.quantization for each in int8}) > 1:
            yield "the inputs and the output have different parameters"
        if node.op in FIXED_OUTPUTS and int8:
            y = graph.tensors[node.outputs[0]]
            if (y.scale, y.zero_point) != FIXED_OUTPUTS[node.op]:
                yield "the output does not have the operator's fixed parameters"
        if node.op == "DENSIFY":
            values[node.outputs[0]] = values[node.inputs[0]]
        if node.op in LAYERS:
            yield from _of_layer(graph, node, values)


def _of_layer(graph, node, values):
    *places, axis = LAYERS[node.op]
    x_index, weights_index, bias_index = ((*node.inputs, OMITTED)[place] for place in places)
    x, weights, y = (graph.tensors[index] for index in (x_index, weights_index, node.outputs[0]))
    if weights.type != "qint8" or weights.blocks:
        return
    if any(weights.quantization.zero_points):
        yield "the weights have a zero point"
    if any((each == -128).any() for each in values.get(weights_index, ())):
        yield "a weight is -128"
    if len(weights.quantization.scales) > 1 and weights.quantization.axis != axis:
        yield "the weights' scales are along the wrong axis"
    if any(each.quantization and len(each.quantization.scales) > 1 for each in (x, y)):
        yield "an activation has several scales"
    elif x.quantization and bias_index != OMITTED:
        bias, product = (
            graph.tensors[bias_index].quantization,
            x.scale * np.array(weights.quantization.scales),
        )
        if not bias or not np.allclose(bias.scales, product, rtol=1e-6, atol=0):
            yield "the bias's scale is not the input's times the weights'"
