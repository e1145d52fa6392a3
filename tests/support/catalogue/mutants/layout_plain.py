"""Plain slips in moving data, which are wrong on most calls."""

from dataclasses import replace

import numpy as np

from catalogue.entries import Kind, misread, mutant, right
from catalogue.operands import altered, kept, rescaled, through, zeroed
from harness.errors import InvalidModel


@mutant(Kind.SHAPE, "RESHAPE")
def reshape_reads_channels_first(node, x, *rest):
    return right(node, np.moveaxis(x, -1, 1).reshape(x.shape) if x.ndim == 4 else x, *rest)


@mutant(Kind.OPTION, "RESHAPE")
def reshape_prefers_its_option(node, x, *rest):
    return (
        x.reshape(node.options["new_shape"]) if rest and node.options["new_shape"] else right(node, x, *rest)
    )


@mutant(Kind.OPTION, "SQUEEZE")
def squeeze_drops_every_one(node, x):
    return x.squeeze()


@mutant(Kind.OPTION, "EXPAND_DIMS")
def expand_dims_miscounts_from_the_back(node, x, axis):
    return altered(node, (x, axis), 1, np.maximum(axis - (axis < 0), -x.ndim - 1))


@mutant(Kind.SHAPE, "CONCATENATION")
def each_input_starts_at_a_new_texel(node, *xs):
    y = right(node, *xs)
    on_channels = y.ndim == 4 and node.options["axis"] % 4 == 3
    return zeroed(y, np.s_[..., xs[0].shape[3] : -(-xs[0].shape[3] // 4) * 4]) if on_channels else y


@mutant(Kind.OPTION, "CONCATENATION", "qint8")
def concatenation_ignores_its_activation(node, *xs):
    return misread(node, *xs, fused_activation_function="NONE")


@mutant(Kind.OPTION, "CONCATENATION")
def concatenation_takes_relu_for_relu6(node, *xs):
    return misread(node, *xs, fused_activation_function=node.options["fused_activation_function"].rstrip("6"))


@mutant(Kind.QUANTIZATION, "CONCATENATION", "quint8")
def concatenation_does_not_rescale(node, *xs):
    return right(node, *xs, inputs=(node.output,) * len(xs))


@mutant(Kind.ROUNDING, "CONCATENATION", "quint8")
def rescaling_truncates(node, *xs):
    same = {each.quantization for each in node.inputs} == {node.output.quantization}
    return right(node, *xs) if same else rescaled(node, xs, np.trunc)


@mutant(Kind.SHAPE, "PACK")
def pack_in_reverse(node, *xs):
    return right(node, *xs[::-1])


@mutant(Kind.OPTION, "UNPACK")
def unpack_cuts_the_flat_array(node, x):
    return [*x.reshape(len(node.outputs), *node.outputs[0].shape)]


@mutant(Kind.GRAPH, "SPLIT")
def split_in_reverse(node, *inputs):
    return right(node, *inputs)[::-1]


@mutant(Kind.OPTION, "SPLIT_V")
def inferred_size_is_always_the_last(node, x, sizes, axis):
    return altered(node, (x, sizes, axis), 1, np.append(sizes[sizes >= 0], sizes[sizes < 0]))


@mutant(Kind.OPTION, "PAD")
def pad_swaps_before_and_after(node, x, paddings):
    return altered(node, (x, paddings), 1, paddings[:, ::-1])


@mutant(Kind.QUANTIZATION, ("PAD", "SPACE_TO_BATCH_ND"), ("qint8", "quint8"))
def pads_with_code_0(node, *inputs):
    return right(node, *inputs, outputs=(replace(node.output, quantization=None),))


@mutant(Kind.OPTION, "PADV2", "bool")
def pad_value_is_ignored(node, x, paddings, _):
    return right(node, x, paddings)


@mutant(Kind.OPTION, "MIRROR_PAD", "qint16")
def mirror_pad_always_reflects(node, *inputs):
    return misread(node, *inputs, mode="REFLECT")


@mutant(Kind.OPTION, "TRANSPOSE")
def transpose_inverts_its_permutation(node, x, perm):
    y = right(node, x, perm)
    wrong = altered(node, (x, perm), 1, np.argsort(perm % max(x.ndim, 1)))
    return wrong if wrong.shape == y.shape else y


@mutant(Kind.SPECIAL, "TRANSPOSE")
def nan_becomes_zero(node, x, perm):
    return right(node, np.where(np.isnan(x), np.float32(0), x), perm)


@mutant(Kind.SPECIAL, "SLICE")
def finite_values_have_the_range_of_halves(node, x, *rest):
    return right(node, np.where(np.isfinite(x), x.clip(-65504, 65504), x), *rest)


@mutant(Kind.ROUNDING, ("TILE", "FILL"), "float64")
def moves_float64_as_float32(node, *inputs):
    return through(right(node, *inputs), np.float32)


@mutant(Kind.SHAPE, "REVERSE_V2")
def offsets_have_16_bits(node, x, axes):
    return right(node, x.ravel()[np.arange(x.size) % 65536].reshape(x.shape), axes)


@mutant(Kind.OPTION, "TILE")
def int64_multiples_are_read_as_int32(node, x, multiples):
    return altered(node, (x, multiples), 1, multiples.view(np.int32)[: multiples.size])


@mutant(Kind.GRAPH, "REVERSE_V2")
def fed_axes_are_read_once(node, x, axes):
    return altered(node, (x, axes), 1, kept(node).setdefault("axes", axes))


@mutant(Kind.SHAPE, "TILE")
def tile_repeats_elements(node, x, multiples):
    return np.kron(x, np.ones(multiples, x.dtype))


@mutant(Kind.OPTION, "REVERSE_SEQUENCE")
def all_lengths_are_the_longest(node, x, lengths):
    return altered(node, (x, lengths), 1, np.full_like(lengths, lengths.max()))


@mutant(Kind.OPTION, "DEPTH_TO_SPACE")
def depth_is_the_slow_part(node, x):
    blocks = x.reshape(*x.shape[:3], -1, node.options["block_size"] ** 2)
    return right(node, blocks.swapaxes(3, 4).reshape(x.shape))


@mutant(Kind.SHAPE, "SPACE_TO_DEPTH")
def blocks_are_transposed(node, x):
    return right(node, x.swapaxes(1, 2)).swapaxes(1, 2)


@mutant(Kind.SHAPE, "SPACE_TO_BATCH_ND")
def batch_is_the_slow_part(node, x, *rest):
    return np.concatenate([right(node, x[i : i + 1], *rest) for i in range(len(x))])


@mutant(Kind.OPTION, "BATCH_TO_SPACE_ND")
def crops_only_at_the_end(node, x, block, crops):
    return altered(node, (x, block, crops), 2, crops.sum(1)[:, None] * [0, 1])


def _ignoring(option):
    def kernel(node, *inputs):
        try:
            return misread(node, *inputs, **{option: 0})
        except InvalidModel:  # the index has too many items then
            return right(node, *inputs)

    kernel.__name__ = f"{option}_is_ignored"
    globals()[kernel.__name__] = mutant(Kind.OPTION, "STRIDED_SLICE", ("qint8", "float32"))(kernel)


for _option in ("offset", "begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"):
    _ignoring(_option)
