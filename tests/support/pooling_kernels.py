"""Pools, row functions and resizes as a vendor might write them: in the working precision, step by step.

Each takes the name of a fault to plant. Without one it is right.
"""

import numpy as np

from harness.backends import fused
from harness.backends.cpu_ref import CpuRef


def _sum(terms):
    return np.cumsum(terms, -1, terms.dtype)[..., -1:]


def pool(node, x, fault):
    options, stored = node.options, node.output.dtype.kind != "f"
    taps, strides = (
        [options["filter_height"], options["filter_width"]],
        [options["stride_h"], options["stride_w"]],
    )
    same, sizes = options["padding"] == "SAME", np.array(x.shape[1:3])
    outputs = -((sizes if same else sizes - taps + 1) // np.negative(strides))
    before = (np.maximum((outputs - 1) * strides + taps - sizes, 0) + (fault == "odd padding in front")) // 2
    taps = taps[::-1] if fault == "height for width" else taps
    y = np.empty((len(x), *outputs, x.shape[3]), x.dtype)
    for i, j in np.ndindex(*outputs):
        top, left = np.multiply((i, j), strides) - before
        cells = x[:, max(top, 0) : max(top + taps[0], 1), max(left, 0) : max(left + taps[1], 1)]
        count = cells.shape[1] * cells.shape[2]
        cells = cells.reshape(len(x), count, x.shape[3]).swapaxes(1, 2)
        if node.op == "MAX_POOL_2D":
            zero = fault == "padding counts" and count < taps[0] * taps[1]
            y[:, i, j] = np.fmax.reduce(cells, -1, initial=0 if zero else -np.inf)
            continue
        total = _sum(cells * cells if node.op == "L2_POOL_2D" else cells)[..., 0]
        total = total.astype(np.int64).astype(np.int16) if fault == "sums in 16 bits" else total
        mean = total * x.dtype.type(1 / (taps[0] * taps[1] if fault == "padding counts" else count))
        y[:, i, j] = np.sqrt(mean) if node.op == "L2_POOL_2D" else mean
    if fault == "no activation":
        return y
    if fused.activation(node) == "TANH":
        return np.tanh(y)
    return y.clip(*(fused.stored_limits(node) if stored else fused.real_limits(node)))


def softmax(node, x, fault):
    z = x * x.dtype.type(1 if fault == "no beta" else node.options.get("beta", 1))
    top = 0 if fault == "no maximum" else z.max(-1, keepdims=True)
    top = np.maximum(top, 0) if fault == "maximum starts at 0" else top
    terms = np.exp(z - top)
    total = _sum(terms[..., : x.shape[-1] // 4 * 4 or None] if fault == "skips the tail" else terms)
    if node.op == "SOFTMAX":
        return terms * (1 / total)
    return np.log(terms / total) if fault == "log of SOFTMAX" else z - top - np.log(total)


def l2_normalization(node, x, fault):
    floor = {"no floor": 0, "floor under the root": 1e-3}.get(fault, 1e-6)
    return x / np.maximum(np.sqrt(_sum(x * x)), x.dtype.type(floor))


def local_response(node, x, fault):
    radius, total = node.options["radius"], np.empty_like(x)
    bias, alpha, beta = (x.dtype.type(node.options[name]) for name in ("bias", "alpha", "beta"))
    for c in range(x.shape[3]):
        total[..., c : c + 1] = _sum(np.square(x[..., max(c - radius, 0) : c + radius + 1]))
    alpha = alpha / (2 * radius + 1) if fault == "alpha per channel" else alpha
    return x * np.exp(-beta * np.log(bias + alpha * total))


def resize(node, x, size, fault):
    aligned = node.options["align_corners"] and fault != "no align_corners"
    offset = np.float32(node.options["half_pixel_centers"] and fault != "no half_pixel_centers") / 2
    for axis, outputs in enumerate(size.tolist(), 1):
        less = aligned and outputs > 1
        with np.errstate(divide="ignore"):
            inverse = np.float32(outputs - less) / np.float32(x.shape[axis] - less)
        at = (np.arange(outputs, dtype=np.float32) + offset) / inverse
        if node.op == "RESIZE_NEAREST_NEIGHBOR":
            at = np.rint(at) if aligned and fault == "ties to even" else at + aligned / 2
            x = x.take(at.astype(int), axis, mode="clip")
            continue
        at = at - offset if fault == "extrapolates" else np.maximum(at - offset, 0)
        a, b = (x.take(at.astype(int) + step, axis, mode="clip") for step in (0, 1))
        share = at - at.astype(int)
        share = np.rint(share * 32) / 32 if fault == "weights of 5 bits" else share
        x = a + (b - a) * share.astype(x.dtype).reshape(-1, *(1,) * (3 - axis))
    return x


KERNELS = {
    **dict.fromkeys(("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"), pool),
    **dict.fromkeys(("SOFTMAX", "LOG_SOFTMAX"), softmax),
    "L2_NORMALIZATION": l2_normalization,
    "LOCAL_RESPONSE_NORMALIZATION": local_response,
    **dict.fromkeys(("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), resize),
}


def vendor(fault=None, working=np.float32):
    class Vendor(CpuRef):
        name = "Vendor"

    @Vendor.kernel(KERNELS, ("float32", "qint8", "quint8", "qint16"))
    def kernel(node, x, *rest):
        source, y = node.inputs[0], node.output
        if node.type == "float32":
            return KERNELS[node.op](node, x.astype(working), *rest, fault).astype(y.dtype, order="C")
        if KERNELS[node.op] in (pool, resize):
            codes = KERNELS[node.op](
                node, x.astype(np.float64 if KERNELS[node.op] is pool else working), *rest, fault
            )
        else:
            real = (x.astype(float) - source.zero_point * (fault != "no zero point")) * source.scale
            codes = KERNELS[node.op](node, real, fault) / y.scale + y.zero_point
        codes = np.floor(codes) if fault == "truncates" else np.rint(codes)
        limits = np.iinfo(y.dtype)
        return (codes.astype(int) if fault == "wraps" else codes.clip(limits.min, limits.max)).astype(y.dtype)

    return Vendor()
