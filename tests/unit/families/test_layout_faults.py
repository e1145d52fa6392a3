"""The general cases catch the faults of delegates that move data, and accept other right answers."""

from dataclasses import replace

import numpy as np
import pytest
from running import cases

from harness.accuracy.compare import compare
from harness.accuracy.profiles import FP16, STANDARD
from harness.backends.cpu_ref import CpuRef
from harness.delegate.kernels import ANY_TYPE
from harness.errors import InvalidInput, InvalidModel, WrongOutput
from harness.model import write_model

REFERENCE = CpuRef()


def right(node, *inputs):
    return REFERENCE._kernel_for(node)(*inputs)


def passes(op, kernel, case, profile=STANDARD):
    backend = type("Planted", (CpuRef,), {})
    backend.kernel(op, ANY_TYPE)(kernel)
    trial = case.build(profile)
    try:
        session = backend().load(write_model(trial.graph))
        pairs = [
            pair for run in trial.runs for pair in zip(session.run(run.inputs), run.expected, strict=True)
        ]
    except (InvalidInput, InvalidModel, WrongOutput):
        return False
    return all(compare(*pair).ok for pair in pairs)


def with_options(**options):
    return lambda node, *inputs: right(replace(node, options={**node.options, **options}), *inputs)


def with_operand(at, change):
    def kernel(node, *inputs):
        tensors = list(node.inputs)
        tensors[at] = replace(tensors[at], data=change(tensors[at].data))
        return right(replace(node, inputs=tuple(tensors)), *inputs)

    return kernel


def with_data(change):
    return lambda node, x, *rest: right(node, change(x).astype(x.dtype), *rest)


def keeping_the_first_operand():
    first = {}
    return lambda node, *inputs: with_operand(1, lambda data: first.setdefault(node.output, data))(
        node, *inputs
    )


def rescaling(rounded):
    def kernel(node, *xs):
        y = node.output
        steps = [(x - float(t.zero_point)) * t.scale / y.scale for x, t in zip(xs, node.inputs, strict=True)]
        codes = rounded(np.concatenate(steps, node.options["axis"])) + y.zero_point
        return codes.clip(0, 255).astype(np.uint8)

    return kernel


def without_zero_point(node, *inputs):
    return right(replace(node, outputs=(replace(node.output, quantization=None),)), *inputs)


def channels_first(node, x, *rest):
    return right(node, np.moveaxis(x, -1, 1).reshape(x.shape) if x.ndim == 4 else x, *rest)


def depth_is_the_slow_part(node, x):
    blocks = x.reshape(*x.shape[:3], -1, node.options["block_size"] ** 2)
    return right(node, blocks.swapaxes(3, 4).reshape(x.shape))


def batch_is_the_slow_part(node, x, *rest):
    return np.concatenate([right(node, x[i : i + 1], *rest) for i in range(len(x))])


def repeating(node, x, multiples):
    return np.kron(x, np.ones(multiples, x.dtype))


def with_16_bit_indices(node, x, *rest):
    return right(node, x.ravel()[np.arange(x.size) % 65536].reshape(x.shape), *rest)


def channels_in_fours(node, *xs):
    """Each input starts at a new texel."""
    y = right(node, *xs).copy()
    if y.ndim == 4 and node.options["axis"] % 4 == 3:
        y[..., xs[0].shape[3] : -(-xs[0].shape[3] // 4) * 4] = 0
    return y


FAULTS = {
    "RESHAPE in another layout": ("RESHAPE-*", channels_first),
    "RESHAPE prefers its option": (
        "RESHAPE-*option*",
        lambda node, x, _: x.reshape(node.options["new_shape"]),
    ),
    "SQUEEZE drops every 1": ("SQUEEZE-*", lambda node, x: x.squeeze()),
    "EXPAND_DIMS miscounts from the back": ("EXPAND_DIMS-*", with_operand(1, lambda a: a - (a < 0))),
    "CONCATENATION aligns channels": ("CONCATENATION-*", channels_in_fours),
    "the activation is ignored": ("CONCATENATION-qint8-f*", with_options(fused_activation_function="NONE")),
    "RELU for RELU6": ("CONCATENATION-*RELU6*", with_options(fused_activation_function="RELU")),
    "no rescaling": ("CONCATENATION-quint8-*", lambda node, *xs: np.concatenate(xs, node.options["axis"])),
    "rescaling truncates": ("CONCATENATION-quint8-rescaled-calibrated", rescaling(np.trunc)),
    "PACK in reverse": ("PACK-*", lambda node, *xs: right(node, *xs[::-1])),
    "UNPACK cuts the flat array": (
        "UNPACK-*",
        lambda n, x: [*x.reshape(len(n.outputs), *n.outputs[0].shape)],
    ),
    "SPLIT in reverse": ("SPLIT-*", lambda node, *inputs: right(node, *inputs)[::-1]),
    "SPLIT_V takes -1 for the last": ("SPLIT_V-*", with_operand(1, lambda a: np.append(a[a >= 0], a[a < 0]))),
    "PAD swaps before and after": ("PAD-*", with_operand(1, lambda a: a[:, ::-1])),
    "PAD with a stored 0": ("PAD-q*", without_zero_point),
    "SPACE_TO_BATCH_ND pads with a stored 0": ("SPACE_TO_BATCH_ND-q*", without_zero_point),
    "PADV2 ignores its value": ("PADV2-bool-*", lambda node, x, paddings, _: right(node, x, paddings)),
    "always REFLECT": ("MIRROR_PAD-qint16-*", with_options(mode="REFLECT")),
    "the inverse permutation": ("TRANSPOSE-*4x4x4*", with_operand(1, np.argsort)),
    "NaN is lost": ("TRANSPOSE-float32-nan", with_data(np.nan_to_num)),
    "infinities are clamped": ("PAD-float32-inf", with_data(lambda x: x.clip(-3e38, 3e38))),
    "half precision's range": ("SLICE-float32-huge", with_data(lambda x: x.clip(-65504, 65504))),
    "int32 through float32": ("TILE-int32-*", with_data(lambda x: x.astype(np.float32))),
    "float64 through float32": ("TILE-float64-*", with_data(lambda x: x.astype(np.float32))),
    "16-bit indices": ("REVERSE_V2-*large*", with_16_bit_indices),
    "int64 is read as int32": ("TILE-*random*", with_operand(1, lambda a: a.view(np.int32)[: a.size])),
    "a fed operand is read once": ("REVERSE_V2-*-fed", keeping_the_first_operand()),
    "TILE repeats elements": ("TILE-*", repeating),
    "only one axis is reversed": ("REVERSE_V2-*", with_operand(1, lambda a: a[:1])),
    "all lengths are the longest": ("REVERSE_SEQUENCE-*", with_operand(1, lambda a: a * 0 + a.max())),
    "ONNX's other order of depth": ("DEPTH_TO_SPACE-*", depth_is_the_slow_part),
    "blocks are transposed": ("SPACE_TO_DEPTH-*", lambda n, x: right(n, x.swapaxes(1, 2)).swapaxes(1, 2)),
    "batch and block are swapped": ("SPACE_TO_BATCH_ND-*", batch_is_the_slow_part),
    "crops only at the end": ("BATCH_TO_SPACE_ND-*", with_operand(2, lambda a: a.sum(1)[:, None] * [0, 1])),
    "offset is ignored": ("STRIDED_SLICE-*offset", with_options(offset=False)),
    **{
        f"{name}_mask is ignored": (
            f"STRIDED_SLICE-qint8-*-{name}_mask_*",
            with_options(**{f"{name}_mask": 0}),
        )
        for name in ("begin", "end", "ellipsis", "new_axis", "shrink_axis")
    },
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(fault):
    pattern, kernel = FAULTS[fault]
    caught = next(case for case in cases(pattern) if not passes(case.op, kernel, case))
    assert passes(caught.op, right, caught)


@pytest.mark.parametrize("rounded", [np.rint, lambda steps: np.floor(steps + 0.5)])
def test_any_rounding_to_nearest_may_rescale(rounded):
    chosen = cases("CONCATENATION-quint8-rescaled-*")
    assert [case.name for case in chosen if not passes(case.op, rescaling(rounded), case)] == []


def test_half_precision_passes_only_its_own_profile():
    halved = with_data(lambda x: x.astype(np.float16))
    chosen = cases("PADV2-float32-[hin]*") + cases("TILE-float64-*") + cases("SLICE-float32-graph_*")
    with np.errstate(over="ignore"):
        verdicts = {tuple(passes(c.op, halved, c, profile) for profile in (FP16, STANDARD)) for c in chosen}
    assert verdicts == {(True, False)}
