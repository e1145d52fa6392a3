"""Fused kernels for the `odml` composites. They go by the attributes, and never look at the decomposition.

Each computes in the type of its operands, and rounds in other places than the decomposition's steps.
"""

import numpy as np

from harness.ops.composite import attributes_of
from mutation.entries import right

COMPOSITE = "STABLEHLO_COMPOSITE"
_BLOCK = 4  # keys


def _mean(x, axis):
    return x.sum(axis, keepdims=True) / x.dtype.type(np.prod(np.take(x.shape, axis)))


def rms_norm(x, scale, epsilon):
    return x * scale / np.sqrt(_mean(x * x, -1) + x.dtype.type(epsilon))


def l2_norm(x, epsilon, axis):
    return x / np.sqrt((x * x).sum(axis, keepdims=True) + x.dtype.type(epsilon))


def group_norm(x, scale, bias, epsilon, num_groups, channel_axis, sub_type):
    """The mean is folded into the bias."""
    last = np.moveaxis(x, channel_axis, -1)
    rows = last.reshape(-1, 1, last.shape[-1]) if sub_type else last.reshape(len(x), -1, last.shape[-1])
    groups = rows.reshape(*rows.shape[:2], num_groups, -1)
    mean = _mean(groups, (1, 3))
    spread = np.sqrt(_mean(np.square(groups - mean), (1, 3)) + x.dtype.type(epsilon))
    gain = scale.reshape(num_groups, -1) / spread
    y = groups * gain + (bias.reshape(num_groups, -1) - mean * gain)
    return np.moveaxis(y.reshape(last.shape), -1, channel_axis)


def scaled_dot_product_attention(query, key, value, mask, scale=None, logit_cap=None):
    """As in FlashAttention: the keys come in blocks, the sums are rescaled, and the division is last."""
    number, repeats = query.dtype.type, query.shape[2] // key.shape[2]
    query, key, value = (x.swapaxes(1, 2) for x in (query, key.repeat(repeats, 2), value.repeat(repeats, 2)))
    logits = query @ key.swapaxes(2, 3) * number(scale or query.shape[-1] ** -0.5)
    logits = (np.tanh(logits / number(logit_cap)) * number(logit_cap) if logit_cap else logits) + mask
    top, total, y = number(-np.inf), number(0), number(0)
    for start in range(0, key.shape[2], _BLOCK):
        block = logits[..., start : start + _BLOCK]
        before, top = top, np.maximum(top, block.max(-1, keepdims=True))
        weights, kept = np.exp(block - top), np.exp(before - top)
        total = total * kept + weights.sum(-1, keepdims=True)
        y = y * kept + weights @ value[:, :, start : start + _BLOCK]
    return (y / total).swapaxes(1, 2)


def update_kv_cache(keys, values, positions, key, value, kv_cache_max):
    keys, values = keys.copy(), values.copy()
    keys[:, positions % kv_cache_max], values[:, positions % kv_cache_max] = key, value
    return [keys, values]


def runtime_bmm(a, b, tokens, is_src, is_global):
    end = tokens.flat[2]
    if is_src:
        return a[..., :end] @ b[..., :end].swapaxes(2, 3)
    return a @ (b * (np.arange(b.shape[2]) < end)[:, None]).swapaxes(2, 3)


def embedding_lookup(ids, table):
    return table[ids]


_KERNELS = (rms_norm, l2_norm, group_norm, scaled_dot_product_attention, update_kv_cache, runtime_bmm)
KERNELS = {f"odml.{kernel.__name__}": kernel for kernel in (*_KERNELS, embedding_lookup)}


def fused(node, *inputs, **misread):
    """Runs the composite's fused kernel with these values for attributes, or else its decomposition."""
    if (kernel := KERNELS.get(node.options["name"])) is None:
        return right(node, *inputs)
    return kernel(*inputs, **{**attributes_of(node), **misread})
