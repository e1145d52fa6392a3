"""What SOFTMAX, LOG_SOFTMAX and the two norms must give."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from harness.accuracy import row_bounds
from harness.accuracy.expected import Expected, Window
from harness.accuracy.long_sums import counted_terms
from harness.accuracy.profiles import Profile
from harness.accuracy.sum_bounds import strict_error
from harness.model import Array, Operation
from harness.model.graph import is_quantized
from harness.ops.pooling.rules import FIXED_OUTPUTS
from harness.ops.results import quantized, real, within
from harness.ops.sliding import patches

_SMALLEST_NORM = float(np.float32(1e-6))


def _top(x: Array) -> Array:
    return np.asarray(x.max(-1, keepdims=True, initial=-np.inf))


def _in_codes(node: Operation, value: Array, below: Array | float, above: Array | float) -> Expected:
    """1 LSB plus these real errors. Kernels assume the fixed scale, whatever the model has."""
    y = node.output
    stretch = np.abs(value / FIXED_OUTPUTS[node.op][node.type, y.type].scale - value / y.scale)
    low, high = (1 + error / y.scale + stretch for error in (below, above))
    return quantized(value, y, (low, high))


def _with_limits(
    expected: Expected, x: Array, profile: Profile, finish: Callable[[Array], Array]
) -> Expected:
    """Where a row's maximum is infinite, the formula gives NaN. The limit is defensible, and so is 0."""
    undefined = np.isinf(_top(x))
    if profile.strict or not undefined.any():
        return expected
    winners, value = x == _top(x), expected.window.value
    shared = finish(winners / winners.sum(-1, keepdims=True))
    nothing = finish(np.where(x < np.inf, 0, np.nan))
    slack = 4 * profile.precision(expected.dtype).eps * np.abs(shared)
    limit = Window.around(np.where(undefined, shared, value), np.where(undefined, slack, 0))
    return replace(expected, others=(limit, Window.exactly(np.where(undefined, nothing, value))))


def softmax(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    beta = node.options["beta"]
    x = real(inputs[0], node.inputs[0]) * beta
    terms = np.exp(z := x - _top(x))
    r = terms / terms.sum(-1, keepdims=True)
    if node.type == "qint16":
        return _in_codes(node, r, *row_bounds.table_softmax(terms))
    if is_quantized(node.type):
        # On Arm, TFLite's optimized kernel for 8-bit results has a table of 16 bits.
        error = r * row_bounds.accumulator_error(terms, 19 if node.output.type == "qint16" else 16)
        return _in_codes(node, r, error, error)
    fmt = profile.precision(node.output.dtype)
    if profile.strict:
        return within(r, 4 * fmt.ulp(r), node.output, profile)
    # A kernel may multiply by beta before it subtracts the maximum.
    each, total = row_bounds.exponential_errors(z, terms, 0 if beta == 1 else abs(x) + abs(_top(x)), fmt)
    # DIV's 2.5 ULP, and EXP's allowance just above the subnormals.
    width = fmt.magnitude(r) * (each + total + 2.5 * fmt.eps) + np.minimum(1.5 * fmt.tiny, r / 2)
    return _with_limits(within(r, width, node.output, profile), x, profile, np.asarray)


def log_softmax(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    x = real(inputs[0], node.inputs[0])
    terms = np.exp(z := x - _top(x))
    logarithm = np.log(terms.sum(-1, keepdims=True))
    r = z - logarithm
    if is_quantized(node.type):
        error = row_bounds.accumulator_error(terms)
        return _in_codes(node, r, error, error)
    fmt = profile.precision(node.output.dtype)
    if profile.strict:  # the sum is 1 plus what may be too little for float32 to hold
        return within(r, strict_error(r, np.ones(1), fmt), node.output, profile)
    _, total = row_bounds.exponential_errors(z, terms, 0, fmt)
    # LOG's bound and two subtractions. The logarithm may be added to the maximum first.
    width = total + fmt.eps * (np.maximum(5 * logarithm, 0.5) + abs(r) + abs(_top(x)) / 2)
    return _with_limits(within(r, width, node.output, profile), x, profile, np.log)


def l2_normalization(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """The norm is at least 1e-6. Quantized kernels have no such floor, but leave a row of zeros as it is."""
    x = real(inputs[0], node.inputs[0])
    total = np.square(x).sum(-1, keepdims=True)
    if is_quantized(node.type):
        return _in_codes(node, x / np.where(total > 0, np.sqrt(total), 1), 0, 0)
    fmt = profile.precision(node.output.dtype)
    squares = row_bounds.sum_of_squares(total, x.shape[-1], fmt, counted_terms(np.square(x), -1, fmt))
    window = squares.through(lambda each: x / np.maximum(np.sqrt(each), _SMALLEST_NORM))
    return _norm(window, 6, node, profile)  # SQRT's 3 ULP, DIV's 2.5 and a product


def local_response(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """x * (bias + alpha * s)^-beta, where s sums the squares up to `radius` channels away on both sides."""
    x, fmt = inputs[0].astype(np.float64), profile.precision(node.output.dtype)
    bias, alpha, beta = (node.options[name] for name in ("bias", "alpha", "beta"))
    taps = 2 * min(node.options["radius"], x.shape[3]) + 1
    total = patches(np.square(x).swapaxes(1, 3), "SAME", [taps], [1]).sum(-1).swapaxes(1, 3)
    # A running sum, which adds the new square and takes off the old, keeps two roundings from each channel.
    carried = fmt.eps * np.cumsum(np.where(np.isfinite(total), total, 0), -1)
    base = row_bounds.sum_of_squares(total, taps, fmt).widened(carried).through(lambda s: bias + alpha * s)
    base = base.widened(2 * fmt.eps * (abs(bias) + abs(alpha) * total))  # two constants and two operations
    base = replace(base, low=np.where(base.value > 0, np.maximum(base.low, fmt.tiny * fmt.eps), base.low))
    # OpenCL allows pow 16 ULP. As exp(-beta * log(base)) it also has the errors that grow with the exponent.
    exponent = np.nan_to_num(np.abs(beta * np.log(np.abs(base.value))), posinf=0)
    return _norm(base.through(lambda each: x * each**-beta), 16.5 + 8 * exponent, node, profile)


def _norm(window: Window, roundings: Array | float, node: Operation, profile: Profile) -> Expected:
    fmt, r = profile.precision(node.output.dtype), window.value
    expected = within(r, 4 * fmt.ulp(r), node.output, profile)
    if profile.strict:
        return expected
    return replace(expected, window=window.widened(roundings * fmt.eps * fmt.magnitude(r)))
