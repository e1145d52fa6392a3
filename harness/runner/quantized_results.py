"""Finds the outputs of a case that `--bit-exact` can hold to the bit, and compares them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from harness.accuracy.expected import Expected, Interval
from harness.accuracy.formats import FLOAT32
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase
from harness.cases.steps import run_order
from harness.model import Array, Graph, Tensor
from harness.model.graph import is_quantized, subgraph_indices

Outputs: TypeAlias = Sequence[Sequence[Array]]  # of each run, in the order of `BuiltCase.all_runs`
_SMALLEST_STEP = 2.0**-100  # a backend may flush what a far smaller one gives


@dataclass(frozen=True)
class QuantizedResults:
    """The keys of `held` are a run and an output. The values are 0, or half a step for a dequantized one."""

    held: Mapping[tuple[int, int], float]
    has_others: bool  # some depend on float arithmetic, or on a node that may fall back

    def differences(self, got: Outputs, wanted: Outputs) -> dict[tuple[int, int], int]:
        """How many elements differ in each output that has any. `got` may lack the later runs."""
        counts = {
            (run, output): _differing(got[run][output], wanted[run][output], slack)
            for (run, output), slack in self.held.items()
            if run < len(got)
        }
        return {place: count for place, count in counts.items() if count}

    def expecting(self, built: BuiltCase, wanted: Outputs) -> BuiltCase:
        """The same case, which accepts only these values in the outputs that are held."""
        runs = [list(session.runs) for session in built.sessions]
        for place, (session, number) in enumerate(run_order(built.protocol)):
            run = runs[session][number]
            expected = (
                _only(each, wanted[place][at], self.held[place, at]) if (place, at) in self.held else each
                for at, each in enumerate(run.expected)
            )
            runs[session][number] = replace(run, expected=tuple(expected))
        others = (replace(other, runs=tuple(own)) for other, own in zip(built.others, runs[1:], strict=True))
        return replace(built, runs=tuple(runs[0]), others=tuple(others))


def _differing(got: Array, wanted: Array, slack: float) -> int:
    return int(np.count_nonzero(np.abs(got - wanted) > slack if slack else got != wanted))


def _only(expected: Expected, value: Array, slack: float) -> Expected:
    value = value.astype(np.float64) if expected.rules else value
    interval = Interval.around(value, slack) if slack else Interval.exactly(value)
    return Expected(expected.dtype, interval, expected.rules)


def quantized_results(built: BuiltCase, profile: Profile) -> QuantizedResults:
    sessions = [_outputs(session, profile) for session in built.sessions]
    found = {
        (place, output): slack
        for place, (session, _) in enumerate(run_order(built.protocol))
        for output, slack in sessions[session].items()
        if built.all_runs[place].expected[output].interval.value.size
    }
    held = {place: slack for place, slack in found.items() if slack is not None}
    return QuantizedResults(held, len(held) < len(found))


def _outputs(built: BuiltCase, profile: Profile) -> dict[int, float | None]:
    """For each output that is a quantized result, how far it may be off; None if the bits are not defined.

    Indices and truth values that come from quantized values count too, and so do dequantized results.
    """
    graph, tensors = built.graph, built.graph.tensors
    quantized = {index for index, tensor in enumerate(tensors) if is_quantized(tensor.type)}
    inexact = {index for index, tensor in enumerate(tensors) if profile.narrow and _is_float(tensor)}
    written: set[int] = set()
    dequantized: dict[int, int] = {}
    for position, node in enumerate(graph.nodes):
        floats = {index for index in node.outputs if _is_float(tensors[index])}
        if quantized.intersection(node.inputs):
            quantized |= set(node.outputs) - floats
        if node.op == "DEQUANTIZE" and node.inputs[0] in written & quantized:
            dequantized[node.outputs[0]] = node.inputs[0]
        called = [graph.called[index] for index in subgraph_indices(node.options) if index in graph.called]
        unseen = [graph] if node.op == "READ_VARIABLE" else called  # where else its values may come from
        if position in built.left_out or inexact.intersection(node.inputs) or any(map(_has_floats, unseen)):
            inexact.update(node.outputs)
        inexact |= floats
        written.update(node.outputs)
    found: dict[int, float | None] = {}
    for output, index in enumerate(graph.outputs):
        if index in quantized:
            found[output] = None if index in inexact else 0
        elif (source := dequantized.get(index)) is not None:
            is_blurred = source in inexact or profile.precision(tensors[index].dtype) != FLOAT32
            found[output] = None if is_blurred else _half_step(tensors[source])
    return found


def _half_step(tensor: Tensor) -> float | None:
    scales = tensor.quantization.scales if tensor.quantization else ()
    return scales[0] / 2 if len(scales) == 1 and scales[0] > _SMALLEST_STEP else None


def _is_float(tensor: Tensor) -> bool:
    return tensor.dtype.kind in "fc"


def _has_floats(graph: Graph) -> bool:
    """Tells whether a node of it, or of a subgraph that it calls, writes floats."""
    graphs = (graph, *graph.subgraphs().values())
    return any(_is_float(each.tensors[i]) for each in graphs for node in each.nodes for i in node.outputs)
