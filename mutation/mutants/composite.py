"""Holds the mutants of STABLEHLO_COMPOSITE. Most are slips in the fused kernel of one `odml` composite."""

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.ops.composite import attributes_of
from mutation.entries import Kind, mutant, right
from mutation.shared.odml import COMPOSITE, fused

_ATTENTION = "scaled_dot_product_attention"


def slip(kind, name):
    """Decorates the kernel for `odml.NAME`. Other composites run through their decompositions."""

    def add(kernel):
        backend = type(kernel.__name__, (CpuRef,), {"__module__": kernel.__module__})
        backend.kernel(COMPOSITE, ("float32", "int32"), where={"name": f"odml.{name}"})(kernel)
        return mutant(kind, COMPOSITE)(backend)

    return add


@slip(Kind.OPTION, "rms_norm")
def rms_norm_has_a_fixed_epsilon(node, *xs):
    return fused(node, *xs, epsilon=1e-6)


@slip(Kind.OPTION, "rms_norm")
def rms_norm_adds_epsilon_to_the_root(node, x, scale):
    return x * scale / (np.sqrt((x * x).mean(-1, keepdims=True)) + np.float32(attributes_of(node)["epsilon"]))


@slip(Kind.OPTION, "rms_norm")
def rms_norm_ignores_its_scale(node, x, scale):
    return fused(node, x, np.ones_like(scale))


@slip(Kind.SHAPE, "rms_norm")
def rms_norm_counts_the_padding_of_its_channels(node, x, scale):
    padding = [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % 4)]
    return fused(node, np.pad(x, padding), np.pad(scale, padding[-1]))[..., : x.shape[-1]]


@slip(Kind.ROUNDING, "rms_norm")
def rms_norm_rounds_its_input_to_half_precision(node, x, scale):
    return fused(node, x.astype(np.float16).astype(x.dtype), scale)


@slip(Kind.OPTION, "l2_norm")
def l2_norm_ignores_its_axis(node, x):
    return fused(node, x, axis=-1)


@slip(Kind.OPTION, "l2_norm")
def l2_norm_ignores_epsilon(node, x):
    return fused(node, x, epsilon=0)


@slip(Kind.OPTION, "group_norm")
def group_norm_has_one_group(node, *xs):
    return fused(node, *xs, num_groups=1)


@slip(Kind.OPTION, "group_norm")
def group_norm_has_a_fixed_epsilon(node, *xs):
    return fused(node, *xs, epsilon=1e-5)


@slip(Kind.OPTION, "group_norm")
def layer_norm_is_taken_for_one_group(node, *xs):
    return fused(node, *xs, sub_type=0)


@slip(Kind.OPTION, "group_norm")
def group_norm_takes_its_channels_to_be_last(node, x, scale, bias):
    return fused(node, x.reshape(len(x), 1, -1, len(scale)), scale, bias, channel_axis=3).reshape(x.shape)


@slip(Kind.OPTION, _ATTENTION)
def attention_ignores_its_scale(node, *xs):
    return fused(node, *xs, scale=None)


@slip(Kind.OPTION, _ATTENTION)
def attention_has_a_default_scale_of_1(node, *xs):
    return fused(node, *xs, scale=attributes_of(node).get("scale", 1))


@slip(Kind.OPTION, _ATTENTION)
def attention_ignores_its_logit_cap(node, *xs):
    return fused(node, *xs, logit_cap=None)


@slip(Kind.SHAPE, _ATTENTION)
def attention_deals_out_shared_heads_in_turn(node, query, key, value, mask):
    key, value = (np.tile(x, (1, 1, query.shape[2] // x.shape[2], 1)) for x in (key, value))
    return fused(node, query, key, value, mask)


@slip(Kind.FAST_PATH, _ATTENTION)
def attention_takes_its_mask_for_booleans(node, query, key, value, mask):
    return fused(node, query, key, value, np.where(mask < -100, mask, 0))


@slip(Kind.SHAPE, _ATTENTION)
def attention_has_one_mask_for_all_heads(node, query, key, value, mask):
    return fused(node, query, key, value, mask[:, :1])


@slip(Kind.OPTION, "update_kv_cache")
def cache_wraps_one_position_early(node, *xs):
    return fused(node, *xs, kv_cache_max=attributes_of(node)["kv_cache_max"] - 1)


@slip(Kind.SHAPE, "update_kv_cache")
def cache_gets_only_the_first_new_token(node, keys, values, positions, key, value):
    return fused(node, keys, values, positions[:1], key[:, :1], value[:, :1])


@slip(Kind.OPTION, "runtime_bmm")
def runtime_bmm_always_cuts_the_sum(node, *xs):
    return fused(node, *xs, is_src=True)


@slip(Kind.OPTION, "runtime_bmm")
def runtime_bmm_always_cuts_the_output(node, *xs):
    return fused(node, *xs, is_src=False)


@slip(Kind.INDEX, "embedding_lookup")
def lookup_passes_its_ids_through_half_precision(node, ids, table):
    return table[ids.astype(np.float16).astype(int).clip(0, len(table) - 1)]


@mutant(Kind.CACHE, COMPOSITE)
class CompilesEachCompositeOnceByName(CpuRef):
    """Within one model, composites of one name and shape get the kernel of the first."""

    def load(self, model):
        self._first = {}
        return super().load(model)

    def _prepared(self, entry, node):
        if node.op == COMPOSITE:
            node = self._first.setdefault((node.options["name"], *(x.shape for x in node.inputs)), node)
        return super()._prepared(entry, node)


@mutant(Kind.GRAPH, COMPOSITE)
def inlining_leaves_an_input_that_is_passed_on_uncopied(node, *xs):
    (steps,) = node.subgraphs
    return [y * (index not in steps.inputs) for y, index in zip(right(node, *xs), steps.outputs, strict=True)]
