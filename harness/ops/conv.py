"""Defines the convolutions in two and three dimensions: types, valid nodes and output shapes.

Quantized weights are int8, or uint8 with a quint8 input. CONV_2D also takes int4 weights, and so does a
quantized DEPTHWISE_CONV_2D. The shapes give CONV_2D's groups and DEPTHWISE_CONV_2D's multiplier, so
`depth_multiplier` is not read.

The output shape of a transposed convolution is constant or fed. For TRANSPOSE_CONV it cuts or extends the
result. For CONV_3D_TRANSPOSE, a CONV_3D of that shape must have the input's shape. Convolutions in three
dimensions have no groups.

LiteRT declines float16, a CONV_2D without a bias, the index -1 for the bias of CONV_2D and DEPTHWISE_CONV_2D,
and groups with per-tensor dynamic range.
"""

from harness.errors import InvalidModel
from harness.model import Operation, Shape
from harness.ops import checks
from harness.ops.record import ParallelAxes, register, same_axes
from harness.ops.shared.product_operands import dilations, is_dynamic, strides
from harness.ops.shared.products import FLOAT_WEIGHTS, USUAL_TYPES, SumOfProducts, misfit, with_channels
from harness.ops.shared.windows import slide


def _check_convolution(x: Shape, weights: Shape, rank: int = 4) -> None:
    if len(x) != rank or len(weights) != rank:
        raise InvalidModel(f"the input {list(x)} and the filter {list(weights)} must both have rank {rank}")
    if not x[-1]:
        raise InvalidModel(f"the input {list(x)} has no channels")


def _slid(node: Operation, x: Shape, taps: Shape, channels: int) -> Shape:
    axes = zip(x[1:-1], taps, strides(node), dilations(node), strict=True)
    return (x[0], *(slide(node.options["padding"], *axis).outputs for axis in axes), channels)


def conv_2d(node: Operation, x: Shape, weights: Shape) -> Shape:
    _check_convolution(x, weights)
    if not weights[3] or x[3] % weights[3] or weights[0] % (x[3] // weights[3]):
        raise misfit(x, weights, "the input and output channels must divide into the same number of groups")
    return _slid(node, x, weights[1:3], weights[0])


def depthwise_conv_2d(node: Operation, x: Shape, weights: Shape) -> Shape:
    """The shapes give the multiplier. TFLite does not read `depth_multiplier`, so it may be anything."""
    _check_convolution(x, weights)
    if weights[0] != 1 or weights[3] % x[3]:
        raise misfit(x, weights, "the filter must be [1, height, width, a multiple of the input's channels]")
    return _slid(node, x, weights[1:3], weights[3])


def conv_3d(node: Operation, x: Shape, weights: Shape) -> Shape:
    _check_convolution(x, weights, 5)
    if weights[3] != x[4]:
        raise misfit(x, weights, "their input channels differ")
    return _slid(node, x, weights[:3], weights[4])


def transpose_conv(node: Operation, x: Shape, weights: Shape) -> Shape:
    _check_convolution(x, weights)
    if weights[3] != x[3] or 0 in weights[1:3]:
        raise misfit(x, weights, "the filter must have at least one tap, and the input's channels")
    shape = checks.constant_integers(node.inputs[0])
    if len(shape) != 4 or min(shape) < 0 or (shape[0], shape[3]) != (x[0], weights[0]):
        raise InvalidModel(
            f"the output shape is {list(shape[:8])}, not [{x[0]}, height, width, {weights[0]}]"
        )
    return shape


def conv_3d_transpose(node: Operation, x: Shape, weights: Shape) -> Shape:
    """Unlike TRANSPOSE_CONV, it takes only an output of which a convolution has the input's shape."""
    _check_convolution(x, weights, 5)
    if weights[4] != x[4]:
        raise misfit(x, weights, "their input channels differ")
    shape = checks.constant_integers(node.inputs[0])
    if (
        len(shape) != 5
        or min(shape) < 0
        or shape[4] != weights[3]
        or _slid(node, shape, weights[:3], x[4]) != x
    ):
        raise misfit(x, weights, f"a convolution of the output {list(shape[:8])} must give the input's shape")
    return shape


def _conv_axes(node: Operation) -> ParallelAxes:
    """Fewer output channels would fall into other groups."""
    x, weights, *_ = node.inputs
    return with_channels(node, same_axes([0])) if x.shape[3] == weights.shape[3] else same_axes([0])


def _depthwise_axes(node: Operation) -> ParallelAxes:
    """In dynamic range a kernel quantizes all channels of an image with one step."""
    axes = with_channels(node, same_axes([0]), 3)
    if 3 not in axes or is_dynamic(node) or node.inputs[0].shape[3] != node.output.shape[3]:
        return same_axes([0])
    return {**axes, 3: {**axes[3], 0: 3}}


CONV_2D = register(SumOfProducts("CONV_2D", USUAL_TYPES, conv_2d, ("Conv",), parallel=_conv_axes))
DEPTHWISE_CONV_2D = register(
    SumOfProducts(
        "DEPTHWISE_CONV_2D",
        {**USUAL_TYPES, "float32": ("float32", "qint8")},
        depthwise_conv_2d,
        parallel=_depthwise_axes,
    )
)
TRANSPOSE_CONV = register(
    SumOfProducts(
        "TRANSPOSE_CONV",
        {**USUAL_TYPES, "float32": ("float32", "qint8"), "qint8": ("qint8",), "qint16": ("qint8",)},
        transpose_conv,
        ("ConvTranspose",),
        arity=4,
        optional_inputs=(3,),
        data_input=2,
        constant_inputs=(0,),
    )
)
CONV_3D = register(
    SumOfProducts(
        "CONV_3D",
        FLOAT_WEIGHTS,
        conv_3d,
    )
)
CONV_3D_TRANSPOSE = register(
    SumOfProducts(
        "CONV_3D_TRANSPOSE",
        FLOAT_WEIGHTS,
        conv_3d_transpose,
        arity=4,
        optional_inputs=(3,),
        data_input=2,
        constant_inputs=(0,),
    )
)
