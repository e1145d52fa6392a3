"""Holds the mutants of FAKE_QUANT."""

import numpy as np

from harness.backends.levels import fake_quant_grid
from mutation.entries import Kind, misread, mutant, right

_OP = "FAKE_QUANT"


@mutant(Kind.QUANTIZATION, _OP)
def the_range_is_not_moved_onto_0(node, x):
    low, high, step = node.options["min"], node.options["max"], fake_quant_grid(node)[0]
    return np.asarray(np.rint((x.clip(low, high) - low) / step) * step + low, x.dtype)


@mutant(Kind.QUANTIZATION, _OP)
def the_range_is_widened_to_hold_0(node, x):
    return misread(node, x, min=min(node.options["min"], 0), max=max(node.options["max"], 0))


@mutant(Kind.OPTION, _OP)
def more_than_8_bits_only_clamp(node, x):
    step, lowest, highest = fake_quant_grid(node)
    return (
        np.asarray(x.clip(lowest * step, highest * step), x.dtype)
        if node.options["num_bits"] > 8
        else right(node, x)
    )


@mutant(Kind.OPTION, _OP)
def the_range_is_always_narrow(node, x):
    return misread(node, x, narrow_range=True)


@mutant(Kind.ROUNDING, _OP)
def a_level_is_chosen_by_truncating(node, x):
    return right(node, np.asarray(x - fake_quant_grid(node)[0] / 2, x.dtype))


@mutant(Kind.SPECIAL, _OP)
def a_level_is_an_integer_before_the_clamp(node, x):
    return right(node, np.where(np.isfinite(x) & (x > 2.0**31), -x, x))
