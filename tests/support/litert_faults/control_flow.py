"""The operators that call subgraphs."""

import numpy as np
from models import f32, tensor

from harness.accuracy.profiles import STANDARD
from harness.cases import Case
from harness.cases.shared import odml
from harness.cases.shared.subgraphs import Builder
from harness.model import write_model
from litert_faults.fault import Fault


def swap_once():
    """(again, a, b) becomes (false, b, a). The result is b."""
    variables = tensor("again", (), "bool"), tensor("a", (1,)), tensor("b", (1,))
    g = Builder(variables, iter([1, 2]))
    results = g.while_(
        lambda h, again, a, b: [h.call("LOGICAL_OR", again, again)],
        lambda h, again, a, b: [h.call("LOGICAL_NOT", again), b, a],
        *variables,
    )
    return write_model(g.graph(results[2]))


FAULTS = [Fault("WHILE cannot swap", "WHILE", [np.array(True), f32(1), f32(2)], 1, model=swap_once())]


def attention_on_a_batch():
    """Equal keys weigh the values, which are all 1, alike."""
    sample = odml.attention(None, "float32", 2, (1, 3), (2, 1), None, None, "bias")
    graph = Case("attention", sample).build(STANDARD).graph
    inputs = [np.ones(graph.tensors[index].shape, np.float32) for index in graph.inputs]
    title = "Attention with one key head fails on a batch"
    return Fault(title, sample.op, inputs, 1, slack=1e-6, model=write_model(graph))


FAULTS.append(attention_on_a_batch())
DECLINED = {"STABLEHLO_COMPOSITE-float16-odml.*": "(MEAN) failed to prepare"}
