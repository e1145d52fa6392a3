"""Pools, functions of a row, and resizes."""

import numpy as np
from models import f32
from pooling_models import image, layer, window

from litert_faults.fault import Fault, WrongShape

i8, i16 = np.int8, np.int16
LRN = "LOCAL_RESPONSE_NORMALIZATION"


def fault(title, op, x, right, slack=0, **keywords):
    return Fault(title, op, [x], right, slack=slack, model=layer(op, x, **keywords))


def channels(*values):
    return f32(*values).reshape(1, 1, 1, -1)


PAIR, PLAIN = window((1, 2)), {"bias": 0.0, "alpha": 1.0, "beta": 1.0}
NO_IMAGES = np.zeros((0, 2, 2, 1), np.float32)

FAULTS = [
    fault(
        "Pools ignore a fused TANH", "MAX_POOL_2D", image([1, 2]), 0.9640276, **window((1, 2), fused="TANH")
    ),
    fault(
        "AVERAGE_POOL_2D skips the top row",
        "AVERAGE_POOL_2D",
        f32(20, 0, 0, 0, 0).reshape(1, 5, 1, 1),
        f32(5, 4, 0).reshape(1, 3, 1, 1),
        **{**window((7, 1)), "padding": "SAME", "stride_h": 2},
    ),
    fault("Pools clamp infinities", "MAX_POOL_2D", image([1, np.inf]), np.inf, **PAIR),
    fault(
        "int16 AVERAGE_POOL_2D sums in 32 bits",
        "AVERAGE_POOL_2D",
        image([32767] * 65540, i16),
        32767,
        **window((1, 65540)),
    ),
    fault(
        "SOFTMAX aborts on a long flat row",
        "SOFTMAX",
        np.zeros(512, i8),
        -127.5,
        slack=0.5,
        scale=0.1,
        beta=1.0,
    ),
    fault("SOFTMAX aborts on a very fine input", "SOFTMAX", i8([0, 1]), 0, scale=2.0**-30, beta=1.0),
    fault("SOFTMAX overflows with a negative beta", "SOFTMAX", f32(0, 200), [1, 0], beta=-1.0),
    fault("The sum of exponentials overflows", "LOG_SOFTMAX", np.zeros(9000, i8), -19, scale=0.1),
    fault("LOG_SOFTMAX cuts off early", "LOG_SOFTMAX", i8([0, -125]), [127, -123], scale=0.125),
    fault("Local response misses a channel", LRN, channels(1, 1), 0.5, radius=1, **PLAIN),
    fault("Local response spreads NaN", LRN, channels(np.nan, 1), channels(np.nan, 1), radius=0, **PLAIN),
    fault(
        "RESIZE_BILINEAR overflows at an edge",
        "RESIZE_BILINEAR",
        image([3e38]),
        3e38,
        size=(1, 2),
        half_pixel_centers=True,
    ),
    fault(
        "Integer RESIZE_BILINEAR reads past the row",
        "RESIZE_BILINEAR",
        image([[0] * 7, [100] * 7], i16),
        image([[0] * 300, [100] * 300], i16),
        size=(2, 300),
    ),
    fault(
        "8-bit RESIZE_NEAREST_NEIGHBOR drifts",
        "RESIZE_NEAREST_NEIGHBOR",
        image([0, 1], i8),
        image([0] * 191 + [1] * 190, i8),
        size=(1, 381),
    ),
    fault(
        "Integer RESIZE_BILINEAR drifts",
        "RESIZE_BILINEAR",
        image([0, 700], i16),
        image(np.arange(1400).clip(max=700), i16),
        size=(1, 1400),
    ),
    fault("Pools lose NaN", "AVERAGE_POOL_2D", image([[1, np.nan]] * 2), np.nan, **window((2, 2))),
    fault(
        "Half-precision AVERAGE_POOL_2D overflows",
        "AVERAGE_POOL_2D",
        image([[20000] * 5] * 2, np.float16),
        20000,
        **window((2, 5)),
    ),
    WrongShape(
        "Pools fail on an empty batch",
        "MAX_POOL_2D",
        [NO_IMAGES],
        [0, 1, 1, 1],
        model=layer("MAX_POOL_2D", NO_IMAGES, **window((2, 2))),
    ),
    fault("SOFTMAX fails at rank 7", "SOFTMAX", np.zeros((1,) * 6 + (2,), np.float32), 0.5, beta=1.0),
]
