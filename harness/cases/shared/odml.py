"""Describes the `odml` composites of LiteRT's converters. Attributes and decomposition always agree.

`--op odml.rms_norm` selects one composite's cases, for `bench` too. The operands and attributes are those
that LiteRT's delegates read. In the second run of a norm, x is as small as the root of epsilon, so that a
kernel which ignores it fails.

- `odml.rms_norm` takes x and a scale, with `epsilon`.
- `odml.l2_norm` takes x, with `epsilon` and `axis`.
- `odml.group_norm` takes x, a scale and a bias, with `epsilon`, `num_groups`, `channel_axis`, and `sub_type`,
  which is 1 for a layer norm.
- `odml.scaled_dot_product_attention` takes a query, key, value and mask, with the optional `scale` and
  `logit_cap`. Heads may share keys, and masks are causal or additive.
- `odml.update_kv_cache` takes two caches, consecutive positions, a key and a value, with `kv_cache_max`.
- `odml.runtime_bmm` takes two matrices and the counts of tokens, with `is_src` and `is_global`. With
  `is_src`, the first is 0 beyond the count in one run. `is_global` changes no result.
- `odml.embedding_lookup` takes ids, which half precision cannot hold, and a table.
- `test.function` is a name that no delegate knows. Its cases have two outputs, an input that is unused or
  passed on, nesting, resizes, and one name for two decompositions.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from harness.cases import Draw, Sample, TensorSpec, fed, tensor
from harness.cases.fills import Fill, indices_below
from harness.cases.shared.subgraphs import Builder, Function, calling
from harness.model import Array, Shape, Tensor
from harness.ops.composite import COMPOSITE
from harness.ops.record import Operator

_MASKED = -1e4  # no weight is left of it, and half precision holds it


def composite(
    name: str,
    attributes: Mapping[str, Any],
    inputs: Mapping[str, TensorSpec],
    steps: Function,
    typed_by: str = "",
) -> Sample:
    """Describes one composite. It has the type of its first input, unless `typed_by` names another."""
    typed_by = typed_by or next(iter(inputs))
    return calling(
        COMPOSITE, inputs, lambda g, *xs: g.composite(name, attributes, steps, *xs), typed_by=typed_by
    )


def normal(draw: Draw) -> Array:
    return np.asarray(draw.rng.standard_normal(draw.shape))


def _gains(draw: Draw) -> Array:
    return np.asarray(draw.rng.uniform(0.5, 2, draw.shape) * draw.rng.choice([1, 1, -1], draw.shape))


def partly_faint(epsilon: float) -> Fill:
    """The second run's values are so small that epsilon matters, if the format holds their squares."""

    def fill(draw: Draw) -> Array:
        faint = draw.run % 2 and epsilon > 8 * draw.format.tiny
        return (normal(draw) + 0.5) * (math.sqrt(epsilon) if faint else 1)

    return fill


def _reduced(g: Builder, op: str, x: Tensor, *axes: int) -> Tensor:
    return g.call(op, x, g.constant([axis % len(x.shape) for axis in axes], np.int32), keep_dims=True)


def _reshaped(g: Builder, x: Tensor, *shape: int) -> Tensor:
    return g.call("RESHAPE", x, g.constant(shape, np.int32))


def _times(g: Builder, x: Tensor, factor: float) -> Tensor:
    return g.call("MUL", x, g.constant(np.float32(factor), x.dtype))


def normalized(g: Builder, x: Tensor, reduction: str, epsilon: float, *axes: int) -> Tensor:
    """Divides by the root of epsilon plus the squares' SUM or MEAN."""
    squares = _reduced(g, reduction, g.call("MUL", x, x), *axes)
    return g.call("MUL", x, g.call("RSQRT", g.call("ADD", squares, g.constant(epsilon, x.dtype))))


def rms_norm(op: Operator, type_name: str, shape: Shape, epsilon: float, constant_scale: bool) -> Sample:
    """The operands are x and a scale for each place on its last axis."""
    inputs = {
        "x": tensor(type_name, shape, fill=partly_faint(epsilon)),
        "scale": tensor(type_name, shape[-1:], fill=_gains, constant=constant_scale),
    }

    def steps(g: Builder, x: Tensor, scale: Tensor) -> list[Tensor]:
        return [g.call("MUL", normalized(g, x, "MEAN", epsilon, -1), scale)]

    return composite("odml.rms_norm", {"epsilon": epsilon}, inputs, steps)


def l2_norm(op: Operator, type_name: str, shape: Shape, epsilon: float, axis: int) -> Sample:
    inputs = {"x": tensor(type_name, shape, fill=partly_faint(epsilon))}
    attributes = {"axis": axis, "epsilon": epsilon}
    return composite(
        "odml.l2_norm", attributes, inputs, lambda g, x: [normalized(g, x, "SUM", epsilon, axis)]
    )


def group_norm(op: Operator, type_name: str, shape: Shape, epsilon: float, groups: int, form: str) -> Sample:
    """`shape` has the channels last. The form `layer` is the layer norm that shares this composite's name."""
    batch, *image, channels = shape
    first = form == "channels_first"
    shape = (batch, channels, *image) if first else shape
    inputs = {
        "x": tensor(type_name, shape, fill=partly_faint(epsilon)),
        "scale": tensor(type_name, (channels,), fill=_gains, constant=True),
        "bias": tensor(type_name, (channels,), fill=normal, constant=True),
    }
    grouped, axes = {
        "channels_last": ((batch, math.prod(image), groups, channels // groups), (1, 3)),
        "channels_first": ((batch, groups, math.prod(image) * channels // groups), (2,)),
        "layer": ((batch * math.prod(image), channels), (1,)),
    }[form]

    def steps(g: Builder, x: Tensor, scale: Tensor, bias: Tensor) -> list[Tensor]:
        x = _reshaped(g, x, *grouped)
        y = normalized(g, g.call("SUB", x, _reduced(g, "MEAN", x, *axes)), "MEAN", epsilon, *axes)
        if first:
            scale, bias = (_reshaped(g, each, channels, *[1] * len(image)) for each in (scale, bias))
        return [g.call("ADD", g.call("MUL", _reshaped(g, y, *shape), scale), bias)]

    attributes = {"channel_axis": 1 if first else len(shape) - 1, "epsilon": epsilon, "num_groups": groups}
    return composite("odml.group_norm", {**attributes, "sub_type": int(form == "layer")}, inputs, steps)


def attention(
    op: Operator,
    type_name: str,
    batch: int,
    tokens: tuple[int, int],
    heads: tuple[int, int],
    scale: float | None,
    logit_cap: float | None,
    mask: str,
) -> Sample:
    """`tokens` and `heads` count the query's, then the key's. The axes are batch, token, head, depth."""
    (queries, keys), (all_heads, groups), depth = tokens, heads, 8

    def masked(draw: Draw) -> Array:
        """The queries are the last tokens so far, and every other run has room for one more."""
        seen = np.tri(queries, keys, keys - queries - draw.run % 2, bool)
        return np.where(seen, normal(draw) * (mask != "causal"), _MASKED)

    masks = (batch, all_heads) if mask == "bias_by_head" else (1, 1)
    inputs = {
        "query": tensor(type_name, (batch, queries, all_heads, depth), fill=normal),
        "key": tensor(type_name, (batch, keys, groups, depth), fill=normal),
        "value": tensor(type_name, (batch, keys, groups, depth), fill=normal),
        "mask": tensor(type_name, (*masks, queries, keys), fill=masked),
    }

    def steps(g: Builder, query: Tensor, key: Tensor, value: Tensor, mask: Tensor) -> list[Tensor]:
        def swapped(x: Tensor) -> Tensor:
            return g.call("TRANSPOSE", x, g.constant([0, 2, 1, 3], np.int32))

        def product(x: Tensor, y: Tensor, **options: Any) -> Tensor:
            """Neighbouring heads share a key and a value, so their rows go into one matrix."""
            z = g.call("BATCH_MATMUL", _reshaped(g, x, batch, groups, -1, x.shape[-1]), swapped(y), **options)
            return _reshaped(g, z, batch, all_heads, queries, z.shape[-1])

        logits = product(swapped(_times(g, query, scale or depth**-0.5)), key, adj_y=True)
        if logit_cap:
            logits = _times(g, g.call("TANH", _times(g, logits, 1 / logit_cap)), logit_cap)
        return [swapped(product(g.call("SOFTMAX", g.call("ADD", logits, mask), beta=1.0), value))]

    attributes = {name: value for name, value in (("logit_cap", logit_cap), ("scale", scale)) if value}
    return composite("odml.scaled_dot_product_attention", attributes, inputs, steps)


def update_kv_cache(op: Operator, type_name: str, kv_cache_max: int, tokens: int, heads: int) -> Sample:
    """The new keys and values go to consecutive positions: inside the caches, and at either end."""
    cache, new = (tensor(type_name, (1, length, heads, 4)) for length in (kv_cache_max, tokens))
    positions = fed([start + np.arange(tokens) for start in (2, 0, kv_cache_max - tokens)])
    inputs = {"key_cache": cache, "value_cache": cache, "positions": positions, "key": new, "value": new}

    def steps(
        g: Builder, keys: Tensor, values: Tensor, at: Tensor, key: Tensor, value: Tensor
    ) -> list[Tensor]:
        first = g.call("SLICE", at, g.constant([0], np.int32), g.constant([1], np.int32))
        start = g.call("CONCATENATION", g.constant([0], np.int32), first, g.constant([0, 0], np.int32))
        return [g.call("DYNAMIC_UPDATE_SLICE", *pair, start) for pair in ((keys, key), (values, value))]

    return composite("odml.update_kv_cache", {"kv_cache_max": kv_cache_max}, inputs, steps)


def runtime_bmm(
    op: Operator, type_name: str, batches: Shape, rows: int, is_src: bool, is_global: bool
) -> Sample:
    """It multiplies a by the transpose of b. Entries 1 and 2 of the third operand count the tokens to read.

    With `is_src` the tokens lie on the summed axis, and a is 0 beyond them. Otherwise they are b's rows, and
    all count. The other axis is longer than their number, so that a kernel which cuts it short is wrong.
    """
    ends = (32, 64) if is_src else (32, 32)
    depth, columns = (64, 40) if is_src else (40, 32)
    inputs = {
        "a": tensor(
            type_name,
            (*batches, rows, depth),
            fill=lambda draw: normal(draw) * (np.arange(depth) < (ends[draw.run % 2] if is_src else depth)),
        ),
        "b": tensor(type_name, (*batches, columns, depth), fill=normal),
        "tokens": fed([[[[[end - rows - run, end, end, 0, 0, 0, 0]]]] for run, end in enumerate(ends)]),
    }

    def steps(g: Builder, a: Tensor, b: Tensor, tokens: Tensor) -> list[Tensor]:
        return [g.call("BATCH_MATMUL", a, b, adj_y=True)]

    return composite("odml.runtime_bmm", {"is_global": is_global, "is_src": is_src}, inputs, steps)


def embedding_lookup(op: Operator, type_name: str, table: Shape, tokens: int) -> Sample:
    inputs = {
        "ids": tensor("int32", (tokens,), fill=indices_below(table[0])),
        "table": tensor(type_name, table, constant=True),
    }

    def steps(g: Builder, ids: Tensor, rows: Tensor) -> list[Tensor]:
        return [g.call("GATHER", rows, ids)]

    return composite("odml.embedding_lookup", {}, inputs, steps, typed_by="table")
