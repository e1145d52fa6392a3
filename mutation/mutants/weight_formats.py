"""Holds the mutants of the kernels that unpack blockwise, int2 and uint4 weights."""

from dataclasses import replace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.model.blocks import changed_blocks
from harness.ops import OPERATORS
from mutation.entries import Kind, mutant, right
from mutation.shared.layers import DENSE, FUSED, cut, inputs_with, with_operand

_SCOPES = {DENSE: "float32", "EMBEDDING_LOOKUP": ("qint4", "qint2"), "DEQUANTIZE": ("qint4", "qint2")}


def in_each_kernel(kind, ops=tuple(_SCOPES), types=None):
    """Makes a mutant of each operator from `function(weights)`, which gives them as misread, or None."""

    def add(misreading):
        for op in ops:

            def kernel(node, *inputs, at=OPERATORS[op].weights_input):
                wrong = misreading(node.inputs[at]) if node.inputs[at].weight_format else None
                if wrong is None:
                    return right(node, *inputs)
                tensors = inputs_with(node, at, blocks=wrong.blocks)
                return with_operand(replace(node, inputs=tensors), at, wrong.data, *inputs)

            kernel.__name__ = f"{misreading.__name__}_in_{op.lower()}"
            globals()[kernel.__name__] = mutant(kind, op, types or _SCOPES[op], weight_formats=True)(kernel)

    return add


def _with_codes(w, codes):
    return replace(w, data=np.asarray(codes).astype(w.dtype).reshape(w.shape))


def _with_scales(w, change):
    if w.blocks and not w.blocks.zero_points:
        return replace(w, blocks=changed_blocks(w, lambda scales: change(scales).astype(scales.dtype)))


@in_each_kernel(Kind.SHAPE)
def blockwise_nibbles_are_swapped(w):
    if w.blocks and w.bits == 4:
        return _with_codes(w, w.data.reshape(-1, 2)[:, ::-1])


@in_each_kernel(Kind.SPECIAL)
def blockwise_minus_8_is_positive(w):
    if w.blocks and w.bits == 4:
        return _with_codes(w, np.where(w.data == -8, 8, w.data))


@in_each_kernel(Kind.SPECIAL)
def int2_is_unsigned(w):
    if w.bits == 2:
        return _with_codes(w, w.data & 3)


@in_each_kernel(Kind.SPECIAL)
def int2_is_ternary(w):
    if w.bits == 2:
        return _with_codes(w, np.maximum(w.data, -1))


@in_each_kernel(Kind.SHAPE)
def int2_starts_at_the_top_of_a_byte(w):
    if w.bits == 2 and w.data.size % 4 == 0:
        return _with_codes(w, w.data.reshape(-1, 4)[:, ::-1])


@in_each_kernel(Kind.QUANTIZATION)
def the_last_block_has_the_scale_of_the_one_before(w):
    return _with_scales(w, lambda s: s[:, np.arange(s.shape[1]).clip(0, max(s.shape[1] - 2, 0))])


@in_each_kernel(Kind.QUANTIZATION)
def block_scales_are_read_by_column(w):
    return _with_scales(w, lambda s: s.reshape(s.shape[::-1]).T)


@in_each_kernel(Kind.INDEX, (DENSE, "EMBEDDING_LOOKUP"))
def offset_of_a_blockwise_row_has_16_bits(w):
    if w.blocks and w.data.size > 65536:
        return _with_codes(w, np.resize(w.data.ravel()[:65536], w.shape))


@in_each_kernel(Kind.ROUNDING)
def block_scales_have_6_bits(w):
    return _with_scales(w, lambda s: cut(s, 6))


@in_each_kernel(Kind.QUANTIZATION)
def zero_points_of_blocks_are_ignored(w):
    if w.blocks:
        return replace(w, blocks=replace(w.blocks, zero_points=None))


@in_each_kernel(Kind.SPECIAL, ("DEQUANTIZE",), "quint4")
def uint4_loses_its_top_bit(w):
    return _with_codes(w, w.data & 7)


@mutant(Kind.OPTION, DENSE, weight_formats=True)
def blockwise_layer_ignores_its_activation(node, *inputs):
    return right(node, *inputs, options=node.options | ({FUSED: "NONE"} if node.inputs[1].blocks else {}))


@mutant(Kind.CACHE, DENSE)
class PackedBlocksAreCachedByTheirCodes(CpuRef):
    """Weights with the same codes get the scales of the first. It forgets them with the third model."""

    def load_graph(self, graph):
        self.earlier, self.packed = getattr(self, "packed", {}), {}

        def cached(w):
            key = w.data.tobytes()
            return replace(w, blocks=self.packed.setdefault(key, self.earlier.get(key, w.blocks)))

        return super().load_graph(
            replace(graph, tensors=tuple(cached(t) if t.blocks else t for t in graph.tensors))
        )
