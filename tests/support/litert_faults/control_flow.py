"""IF and WHILE."""

import numpy as np
from models import f32, tensor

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
