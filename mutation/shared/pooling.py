"""[]"""

import numpy as np

BILINEAR, NEAREST = RESIZES = "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"
SOFTMAXES, L2, LRN = ("SOFTMAX", "LOG_SOFTMAX"), "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION"


def real(node, x):
    return (x.astype(np.float64) - node.inputs[0].zero_point) * node.inputs[0].scale


def stored(node, values, rounding=np.rint):
    y = node.output
    if y.dtype.kind == "f":
        return values.astype(y.dtype)
    limits = np.iinfo(y.dtype)
    codes = rounding(np.nan_to_num(values / y.scale)) + y.zero_point
    return codes.clip(limits.min, limits.max).astype(y.dtype)


def total(terms):
    return terms.sum(-1, keepdims=True)
