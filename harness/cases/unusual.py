"""The cases whose models LiteRT's format allows, but which a delegate cannot be expected to handle.

They run only at the thorough depth or by name, and a failure says what is unusual.
"""

from harness.cases.depth import without_seed
from harness.cases.matching import PatternIndex

_ENCODING = "this model has an unusual encoding, which TFLite's converter does not write: "
_QUANTIZATION = "this model goes beyond the quantization specification: "

_PATTERNS: dict[str, tuple[str, ...]] = {
    _QUANTIZATION + "int8 weights of -128": ("*-qint8-per_*-weight_ends",),
    _QUANTIZATION + "int8 weights whose zero point is not 0": ("FULLY_CONNECTED-qint8-weights_zero_point-*",),
    _ENCODING + "an options table on CAST": ("CAST-*-with_options",),
    _ENCODING + "an axis or a count as a vector of one element": (
        "CUMSUM-*-vector_axis",
        "TOPK_V2-*-vector_k",
    ),
    _ENCODING + "a convolution without a bias": (
        *("CONV_2D-*-no_bias", "CONV_2D-*-omitted_bias"),
        *("DEPTHWISE_CONV_2D-*-no_bias", "DEPTHWISE_CONV_2D-*-omitted_bias"),
    ),
    _ENCODING + "tensors with no elements, joined or unpacked": (
        "CONCATENATION-float32-empty-shapes_2x0x3_and_2x0x4-axis_2",
        "UNPACK-float32-empty-shape_2x0x3-num_2-axis_0",
    ),
    _ENCODING + "a PRELU whose alpha has as many axes as its input": (
        "PRELU-*-graph_same_tensor_twice",
        *("PRELU-*-shape_2x3x5x7", "PRELU-*-shape_2x2x3x1x2x2x3", "PRELU-*-shapes_2x3x5x7_and_2x1x1x7"),
    ),
    _ENCODING + "an int16 PRELU with an int8 alpha": ("PRELU-qint16-*",),
    _ENCODING + "an empty options table on RESHAPE": ("RESHAPE-*-empty_options",),
    _ENCODING + "a RESHAPE that has no int32 vector for its shape, or an option that contradicts it": (
        *("RESHAPE-*-shape_1x4x6x6-new_shape_*", "RESHAPE-*-shape_2x3x5-new_shape_*"),
        *(f"RESHAPE-*-{topic}-*" for topic in ("old_scalar", "stale_option", "matrix", "int64")),
    ),
    _ENCODING + "a SOFTMAX from 8 to 16 bits": ("SOFTMAX-*-to_qint16-*",),
    _ENCODING + "a SPLIT_V with int64 sizes": ("SPLIT_V-*fed-int64",),
    _ENCODING + "a STRIDED_SLICE with more entries in `begin` than its input has axes": (
        *("STRIDED_SLICE-*-shape_4x5-begin_1x1x2-*", "STRIDED_SLICE-*-shape_4x5-begin_1x1x1x2-*"),
        "STRIDED_SLICE-*-shape_3x4x5-begin_1x2x1x1-*",
    ),
    _ENCODING + "an LSTM whose state is a flat vector": ("UNIDIRECTIONAL_SEQUENCE_LSTM-*-flat_state",),
}
_REASONS = {pattern: reason for reason, patterns in _PATTERNS.items() for pattern in patterns}
_INDEX = PatternIndex(_REASONS)


def why_unusual(name: str) -> str | None:
    """Returns the sentence for a failure of the case with this name, or None if its model is ordinary."""
    patterns = _INDEX.matching(without_seed(name))
    return _REASONS[min(patterns)] if patterns else None
