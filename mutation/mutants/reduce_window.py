"""Holds the mutants of STABLEHLO_REDUCE_WINDOW and REDUCE_WINDOW."""

from dataclasses import replace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.ops.shared.stablehlo import function_of
from mutation.entries import Kind, misread, mutant, right

_BOTH = ("STABLEHLO_REDUCE_WINDOW", "REDUCE_WINDOW")


@mutant(Kind.OPTION, _BOTH)
def a_window_of_maxima_starts_from_zero(node, x, init, *rest):
    return right(node, x, np.zeros_like(init) if function_of(node) == "MAXIMUM" else init, *rest)


@mutant(Kind.OPTION, _BOTH)
def a_window_is_a_pool_that_ignores_its_initial_value(node, x, init, *rest):
    return right(
        node, x, np.minimum(init, np.finfo(x.dtype).min) if function_of(node) == "MAXIMUM" else init, *rest
    )


@mutant(Kind.OPTION, "REDUCE_WINDOW")
def a_window_of_sums_starts_from_zero(node, x, init, *rest):
    return right(node, x, np.zeros_like(init) if function_of(node) == "ADD" else init, *rest)


@mutant(Kind.SPECIAL, _BOTH)
def a_window_of_minima_passes_over_nan(node, x, init, *rest):
    return right(node, np.where(np.isnan(x) & (function_of(node) == "MINIMUM"), init, x), init, *rest)


@mutant(Kind.ROUNDING, _BOTH)
def a_window_sums_halves(node, x, init, *rest):
    return right(node, x.astype(np.float16).astype(x.dtype) if function_of(node) == "ADD" else x, init, *rest)


@mutant(Kind.ROUNDING, _BOTH, "int32")
def a_window_of_integers_goes_through_float32(node, x, init, *rest):
    return right(node, x.astype(np.float32).clip(-2e9, 2e9).astype(x.dtype), init, *rest)


@mutant(Kind.OPTION, "STABLEHLO_REDUCE_WINDOW")
def the_ends_of_a_padding_change_places(node, x, init):
    ends = np.reshape(node.options["padding"], (-1, 2))[:, ::-1]
    return misread(node, x, init, padding=tuple(ends.ravel().tolist()))


@mutant(Kind.OPTION, "STABLEHLO_REDUCE_WINDOW")
def a_dilated_input_has_zeros_in_its_gaps(node, x, init):
    steps = node.options["base_dilations"]
    spread = np.zeros(np.maximum((np.array(x.shape) - 1) * steps + 1, 0), x.dtype)
    spread[tuple(slice(None, None, step) for step in steps)] = x
    return misread(node, spread, init, base_dilations=None)


@mutant(Kind.SPECIAL, "STABLEHLO_REDUCE_WINDOW", "int32")
def an_and_over_a_window_is_logical(node, x, init):
    return right(node, (x != 0).astype(x.dtype) if function_of(node) == "ALL" else x, init)


@mutant(Kind.CACHE, ("STABLEHLO_REDUCE_WINDOW", "STABLEHLO_SCATTER"))
class OneBodyForEachModel(CpuRef):
    """Every node gets the body that was read first."""

    def load_graph(self, graph):
        first = next(iter(graph.called.values()), None)
        return super().load_graph(replace(graph, called=dict.fromkeys(graph.called, first)))
