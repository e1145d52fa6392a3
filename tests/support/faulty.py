"""Kernels with the slips that kernel authors make. Each is CpuRef with one kernel replaced."""

from dataclasses import replace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.model import Quantization

FAULTS = {}  # name: (backend class, a pattern for the cases of its operator and type)
FUSED = "fused_activation_function"


def right(node, *inputs, **changes):
    """What CpuRef computes, for a node with these fields changed."""
    return np.asarray(CpuRef()._kernel_for(replace(node, **changes))(*inputs))


def fault(op, type_name="float32"):
    def add(kernel):
        backend = type(kernel.__name__, (CpuRef,), {})
        backend.kernel(op, type_name)(kernel)
        FAULTS[kernel.__name__] = backend, f"{op}-{type_name}-*"
        return backend

    return add


def real(tensor, stored):
    return (stored.astype(np.float64) - tensor.zero_point) * tensor.scale


def stored(node, steps, low=None):
    limits = np.iinfo(node.output.dtype)
    codes = np.clip(steps + node.output.zero_point, limits.min if low is None else low, limits.max)
    return np.asarray(codes).astype(node.output.dtype)


# Rank, broadcast, batch


@fault("TANH")
def skips_the_tail(node, x):
    y = right(node, x).ravel()
    if y.size > 16:
        y[y.size - y.size % 4 :] = 0
    return y.reshape(x.shape)


@fault("ABS", "qint16")
def indexes_with_16_bits(node, x):
    return right(node, x).ravel()[np.arange(x.size) % 65536].reshape(x.shape)


@fault("ELU")
def computes_only_the_first_batch(node, x):
    return np.broadcast_to(right(node, x[:1]), x.shape) if x.ndim == 4 else right(node, x)


@fault("FLOOR", "float16")
def copies_a_scalar(node, x):
    return right(node, x) if x.ndim else x


@fault("SUB")
def swaps_when_the_left_is_broadcast(node, a, b):
    return right(node, b, a) if a.size < b.size else right(node, a, b)


@fault("MUL", "qint8")
def equal_sizes_mean_equal_shapes(node, a, b):
    shape = np.broadcast_shapes(a.shape, b.shape)
    if a.size == b.size:
        return np.resize(right(node, a.ravel(), b.ravel()), shape)
    return right(node, a, b)


@fault("DIV")
def takes_a_constant_for_the_divisor(node, a, b):
    return right(node, b, a) if node.inputs[0].data is not None else right(node, a, b)


# Special and large values


@fault("RELU")
def drops_nan(node, x):
    return np.fmax(x, 0)


@fault("EXP")
def drops_nan_in_the_last_element(node, x):
    y = right(node, x).ravel()
    y[-1:] = np.where(np.isnan(y[-1:]), 0, y[-1:])
    return y.reshape(x.shape)


@fault("EXP")
def overflows_early(node, x):
    return np.where(x > 88.7, np.float32(np.inf), right(node, x))


@fault("TANH")
def divides_infinity_by_infinity(node, x):
    growth = np.expm1(2 * x)
    return growth / (growth + 2)


@fault("TANH")
def forgets_very_large_inputs(node, x):
    return np.where(np.isfinite(x) & (np.abs(x) > 1e8), np.float32(0), right(node, x))


@fault("FLOOR")
def floors_through_int32(node, x):
    return np.where(np.isfinite(x), np.floor(x).clip(-(2.0**31), 2.0**31), x)


@fault("COS")
def leaves_the_range_far_out(node, x):
    return right(node, x) * np.where(np.abs(x) > 1e9, np.float32(50), np.float32(1))


@fault("ADD")
def saturates_sums(node, a, b):
    return right(node, a, b).clip(-65504, 65504)


@fault("DIV")
def guards_the_zero_divisor(node, a, b):
    return np.where(b == 0, np.float32(0), right(node, a, b))


@fault("MUL", "int32")
def multiplies_in_float32(node, a, b):
    return right(node, a, b).astype(np.float32).astype(np.int32)


# An option ignored or misread


@fault("RELU6")
def relu_for_relu6(node, x):
    return np.maximum(x, 0)


@fault("LEAKY_RELU")
def takes_the_larger_side(node, x):
    return np.maximum(x, x * np.float32(node.options["alpha"]))


@fault("LEAKY_RELU")
def treats_alpha_zero_as_unset(node, x):
    return right(node, x, options={"alpha": node.options["alpha"] or 0.2})


@fault("GELU")
def always_approximates(node, x):
    return right(node, x, options={"approximate": True})


@fault("GELU", "qint8")
def never_approximates(node, x):
    return right(node, x, options={"approximate": False})


def forgets_the_activation(name, type_name, when):
    def kernel(node, a, b):
        return right(
            node, a, b, options={**node.options, FUSED: "NONE"} if when(*node.inputs) else node.options
        )

    kernel.__name__ = f"forgets_the_activation_{name}"
    globals()[kernel.__name__] = fault("ADD", type_name)(kernel)  # so that faulty:NAME finds it


forgets_the_activation("when_broadcasting", "qint8", lambda a, b: a.shape != b.shape)
forgets_the_activation("with_a_scalar", "float32", lambda a, b: b.shape == ())
forgets_the_activation("with_a_bias", "qint8", lambda a, b: b.data is not None)
forgets_the_activation("at_rank_4", "float32", lambda a, b: len(a.shape) == len(b.shape) == 4)
forgets_the_activation("with_equal_scales", "qint8", lambda a, b: a.quantization == b.quantization)


@fault("MUL")
def cleans_up_after_a_constant(node, a, b):
    return right(node, a, b) if node.inputs[1].data is None else np.nan_to_num(right(node, a, b))


@fault("DIV", "float16")
def is_wrong_for_huge_divisors(node, a, b):
    return right(node, a, b) * np.where(np.abs(b) > 16384, np.float16(1.9), np.float16(1))


@fault("MUL")
def ignores_fused_tanh(node, a, b):
    return right(node, a, b, options={FUSED: node.options[FUSED].replace("TANH", "NONE")})


# Graph context


@fault("SUB")
def knows_x_minus_x_wrongly(node, a, b):
    return a if node.inputs[0] is node.inputs[1] else right(node, a, b)


@fault("LOGISTIC")
def overwrites_an_intermediate(node, x):
    y = right(node, x)
    if x.flags.writeable:
        x[...] = y
    return y


@fault("SQUARE")
def keeps_the_old_size(node, x):
    y = right(node, x).ravel()
    y[int(np.prod(node.output.shape)) :] = 0
    return y.reshape(x.shape)


# Quantization parameters


@fault("RELU", "qint8")
def does_not_rescale(node, x):
    return stored(node, np.maximum(x.astype(int) - node.inputs[0].zero_point, 0))


@fault("ADD", "quint8")
def uses_one_zero_point_for_both(node, a, b):
    first, second = node.inputs
    second = replace(second, quantization=Quantization.per_tensor(second.scale, first.zero_point))
    return right(node, a, b, inputs=(first, second))


@fault("SUB", "qint8")
def saturates_at_minus_127(node, a, b):
    return np.maximum(right(node, a, b), np.int8(-127))


@fault("EXP", "qint8")
def wraps_instead_of_saturating(node, x):
    steps = np.rint(np.exp(real(node.inputs[0], x)) / node.output.scale)
    return stored(node, np.where(steps < 2**31, steps, -(2**31)))


@fault("EXP", "qint16")
def does_not_interpolate(node, x):
    return right(node, x & np.int16(~127))


# Rounding


@fault("ROUND")
def rounds_ties_away(node, x):
    return np.where(np.abs(x % 1) == 0.5, np.trunc(x + np.copysign(np.float32(0.5), x)), np.rint(x))


@fault("LEAKY_RELU", "qint8")
def truncates_towards_zero(node, x):
    v = real(node.inputs[0], x)
    return stored(node, np.trunc(np.where(v < 0, v * node.options["alpha"], v) / node.output.scale))


@fault("LOGISTIC", "quint8")
def floors_its_table(node, x):
    return stored(node, np.floor(1 / (1 + np.exp(-real(node.inputs[0], x))) / node.output.scale))


@fault("RELU6", "quint8")
def truncates_the_limit(node, x):
    limit = min(int(6 / node.output.scale) + node.output.zero_point, 255)
    return np.minimum(right(node, x), np.uint8(limit))


@fault("DIV", "int32")
def floors_the_quotient(node, a, b):
    return right(node, a - a % b, b)


@fault("MUL", "float16")
def truncates_to_half(node, a, b):
    wide = right(node, a.astype(np.float32), b.astype(np.float32))
    return np.where(np.isnan(wide), wide, (wide.view(np.int32) & ~0x1FFF).view(np.float32)).astype(np.float16)


@fault("LOGISTIC")
def is_exp_in_the_tail(node, x):
    return np.where(x < -9, np.exp(x), right(node, x))


@fault("HARD_SWISH")
def has_a_short_sixth(node, x):
    return np.where(x > -3, x * (np.clip(x + 3, 0, 6) * np.float32(0.166666)), right(node, x))
