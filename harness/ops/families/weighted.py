"""Convolutions and matrix products. harness.ops.weighted has their parts."""

from harness.ops.record import register
from harness.ops.weighted import convolution_cases, product_cases, shapes
from harness.ops.weighted import sums_expectation as sums
from harness.ops.weighted.record import Weighted

_FLOATS = {"float32": ("float32",), "float16": ("float16",)}
_NARROW = ("qint8", "qint4")
_TYPES = {
    **_FLOATS,
    "float32": ("float32", *_NARROW, "quint8"),
    "qint8": _NARROW,
    "quint8": ("quint8",),
    "qint16": _NARROW,
}

CONV_2D = register(
    Weighted("CONV_2D", _TYPES, shapes.conv_2d, sums.conv_2d, convolution_cases.conv_2d, ("Conv",))
)
DEPTHWISE_CONV_2D = register(
    Weighted(
        "DEPTHWISE_CONV_2D",
        {**_TYPES, "float32": ("float32", "qint8")},
        shapes.depthwise_conv_2d,
        sums.depthwise_conv_2d,
        convolution_cases.depthwise_conv_2d,
    )
)
FULLY_CONNECTED = register(
    Weighted(
        "FULLY_CONNECTED",
        {**_TYPES, "qint16": (*_NARROW, "qint16")},
        shapes.fully_connected,
        sums.fully_connected,
        product_cases.fully_connected,
        ("Dense", "Linear"),
    )
)
BATCH_MATMUL = register(
    Weighted(
        "BATCH_MATMUL",
        {
            **_FLOATS,
            "float32": ("float32", "qint8"),
            "int8": ("int8",),
            "qint8": ("qint8",),
            "qint16": ("qint8", "qint16"),
        },
        shapes.batch_matmul,
        sums.batch_matmul,
        product_cases.batch_matmul,
        ("MatMul",),
        arity=2,
        optional_inputs=(),
    )
)
TRANSPOSE_CONV = register(
    Weighted(
        "TRANSPOSE_CONV",
        {**_TYPES, "float32": ("float32", "qint8"), "qint8": ("qint8",), "qint16": ("qint8",)},
        shapes.transpose_conv,
        sums.transpose_conv,
        convolution_cases.transpose_conv,
        ("ConvTranspose",),
        arity=4,
        optional_inputs=(3,),
        data_input=2,
        constant_inputs=(0,),
    )
)
CONV_3D = register(Weighted("CONV_3D", _FLOATS, shapes.conv_3d, sums.conv_3d, convolution_cases.conv_3d))
