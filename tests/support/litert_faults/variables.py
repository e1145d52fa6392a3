"""Resource variables."""

from dataclasses import replace

from models import f32, tensor

from harness.model import Graph, Node, write_model
from litert_faults.fault import Fault


def read_and_then_assigned():
    """The variable starts as 1. The read and the assignment each have a handle of their own."""
    handles = [tensor(name, (), "int32", resource=True) for name in ("first", "second")]
    named = Node("VAR_HANDLE", (), (0,), {"container": "", "shared_name": "state"})
    start = (named, Node("ASSIGN_VARIABLE", (0, 1), ()))
    initializer = Graph((handles[0], tensor("one", (1,), data=f32(1))), start, (), ())
    nodes = (Node("CALL_ONCE", (), (), {"init_subgraph_index": 1}), named, Node("READ_VARIABLE", (0,), (3,)))
    nodes += (replace(named, outputs=(1,)), Node("ASSIGN_VARIABLE", (1, 2), ()))
    tensors = (*handles, tensor("x", (1,)), tensor("y", (1,)))
    return write_model(Graph(tensors, nodes, (2,), (3,), {1: initializer}))


_TITLE = "Half precision assigns a variable before it reads it"
FAULTS = [Fault(_TITLE, "READ_VARIABLE", [f32(2)], 1, model=read_and_then_assigned())]
