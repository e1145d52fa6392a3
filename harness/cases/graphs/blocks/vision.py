"""The blocks of convolutional networks, and the heads of detectors."""

from functools import partial
from typing import Any

from harness.cases.graphs.blocks.block import Block, BlockNet, Size, layer_inputs
from harness.cases.graphs.blocks.feed_forward import hard_sigmoid
from harness.model import Tensor
from harness.ops.record import FUSED

_RELU: dict[str, Any] = {FUSED: "RELU"}
_ANCHORS, _CLASSES = 3, 5


def _image(g: BlockNet, s: Size, stride: int = 1) -> Tensor:
    return g.fed(s.batch, s.side // stride, s.side // stride, s.channels, fill=layer_inputs)


def _residual(g: BlockNet, s: Size) -> Tensor:
    x = _image(g, s)
    return g.add(g.conv(g.conv(x, s.channels, fused="RELU"), s.channels, 1), x, **_RELU)


def _downsampling_residual(g: BlockNet, s: Size) -> Tensor:
    """It pads as PyTorch does, which is not what SAME would add."""
    x = _image(g, s)
    inner = g.conv(g.pad(x, (1, 1), (1, 1), (0, 0)), s.channels, stride=2, padding="VALID", fused="RELU")
    return g.add(g.conv(inner, 2 * s.channels, 1), g.conv(x, 2 * s.channels, 1, stride=2), **_RELU)


def _inverted_residual(g: BlockNet, s: Size, expansion: int = 3, stride: int = 1) -> Tensor:
    x = _image(g, s)
    inner = g.depthwise(g.conv(x, expansion * s.channels, 1, fused="RELU6"), fused="RELU6", stride=stride)
    y = g.conv(inner, s.channels, 1)
    return g.add(x, y) if stride == 1 else y


def _bottleneck(g: BlockNet, s: Size) -> Tensor:
    x = g.fed(s.batch, s.side, s.side, 4 * s.channels, fill=layer_inputs)
    inner = g.conv(g.conv(x, s.channels, 1, fused="RELU"), s.channels, fused="RELU")
    return g.add(g.conv(inner, 4 * s.channels, 1), x, **_RELU)


def _excited(g: BlockNet, s: Size) -> Tensor:
    """The second half of MobileNetV3's inverted residual."""
    x = g.op("HARD_SWISH", g.depthwise(_image(g, s)))
    squeezed = g.conv(g.reduced("MEAN", x, 1, 2), s.channels // 2, 1, fused="RELU")
    return g.conv(g.mul(x, hard_sigmoid(g, g.conv(squeezed, s.channels, 1))), s.channels, 1)


def _dense(g: BlockNet, s: Size) -> Tensor:
    """Each layer reads all earlier ones, through a batch normalization that cannot be folded."""
    x = _image(g, s)
    for size in (3, 1):
        normalized = g.add(g.mul(x, g.values(x.shape[3])), g.values(x.shape[3]), **_RELU)
        x = g.joined(x, g.conv(normalized, s.channels // 2, size))
    return x


def _u_net(g: BlockNet, s: Size) -> Tensor:
    skip = g.conv(_image(g, s), s.channels, fused="RELU")
    below = g.pool("MAX_POOL_2D", skip, 2, stride=2, padding="VALID")
    return g.conv(g.joined(skip, g.doubled(below, s.channels)), s.channels, 1)


def _feature_pyramid(g: BlockNet, s: Size) -> list[Tensor]:
    coarse, fine = (g.conv(_image(g, s, stride), s.channels, 1) for stride in (2, 1))
    enlarged = g.op("RESIZE_NEAREST_NEIGHBOR", coarse, g.integers(s.side, s.side), half_pixel_centers=True)
    return [g.depthwise(g.add(fine, enlarged)), g.depthwise(coarse)]


def _pooling_pyramid(g: BlockNet, s: Size) -> Tensor:
    levels = [g.conv(_image(g, s), s.channels // 2, 1)]
    for _ in range(2):
        levels.append(g.pool("MAX_POOL_2D", levels[-1]))
    return g.conv(g.joined(*levels), s.channels, 1)


def _atrous_pyramid(g: BlockNet, s: Size) -> Tensor:
    x = _image(g, s)
    pooled = g.conv(g.reduced("MEAN", x, 1, 2), s.channels // 2, 1)
    spread = g.op("RESIZE_BILINEAR", pooled, g.integers(s.side, s.side), align_corners=True)
    dilated = (g.conv(x, s.channels // 2, dilation=rate, fused="RELU") for rate in (2, 3))
    return g.conv(g.joined(*dilated, spread), s.channels, 1)


def _ssd_head(g: BlockNet, s: Size) -> list[Tensor]:
    """The boxes and the classes of two levels, each as one list."""
    levels = _image(g, s), _image(g, s, 2)

    def listed(count: int) -> Tensor:
        return g.joined(
            *(g.reshaped(g.conv(x, _ANCHORS * count, 1), s.batch, -1, count) for x in levels), axis=1
        )

    return [listed(4), g.op("LOGISTIC", listed(_CLASSES))]


def _yolo_head(g: BlockNet, s: Size) -> list[Tensor]:
    """It decodes each anchor's centre and size, beside its two scores."""
    cells = g.reshaped(g.conv(_image(g, s), _ANCHORS * 6, 1), s.batch, -1, _ANCHORS, 6)
    centre, size, scores = g.split(g.op("LOGISTIC", cells), 3)
    centre, size = g.add(g.mul(centre, 2.0), g.values(cells.shape[1], 1, 2)), g.mul(size, 2.0)
    return [g.joined(centre, g.mul(g.mul(size, size), g.values(_ANCHORS, 2))), scores]


BLOCKS = (
    Block("CONV_2D", "residual", _residual, large=True),
    Block("CONV_2D", "residual_downsampling", _downsampling_residual),
    Block("DEPTHWISE_CONV_2D", "inverted_residual", _inverted_residual, fewer_bits=True),
    # A delegate may fuse a block only at the proportions of real networks, where that saves most memory.
    Block(
        "DEPTHWISE_CONV_2D",
        "inverted_residual_times_6",
        partial(_inverted_residual, expansion=6),
        near_misses=False,
    ),
    *(
        Block(
            "DEPTHWISE_CONV_2D",
            f"inverted_residual_times_{expansion}_stride_{stride}",
            partial(_inverted_residual, expansion=expansion, stride=stride),
            plain_only=True,
        )
        for expansion, stride in ((1, 1), (4, 1), (4, 2), (6, 2))
    ),
    Block("CONV_2D", "bottleneck", _bottleneck, plain_only=True),
    Block(
        "DEPTHWISE_CONV_2D",
        "inverted_residual_excited",
        _excited,
        no_effect=("clamped_CONV_2D_3", "clamped_CONV_2D_4", "unclamped_ADD_5", "clamped_MUL_6"),
    ),
    Block("CONCATENATION", "dense", _dense),
    Block("TRANSPOSE_CONV", "u_net", _u_net),
    Block("RESIZE_NEAREST_NEIGHBOR", "feature_pyramid", _feature_pyramid),
    Block("MAX_POOL_2D", "pooling_pyramid", _pooling_pyramid),
    Block("RESIZE_BILINEAR", "atrous_pyramid", _atrous_pyramid, no_effect=("clamped_CONV_2D_1",)),
    Block("CONV_2D", "ssd_head", _ssd_head),
    Block("CONV_2D", "yolo_head", _yolo_head),
)
