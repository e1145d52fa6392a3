"""Has what the mutants of branches and loops are written with."""

from harness.backends.control_flow import _with_open_inputs
from harness.backends.cpu_ref import CpuRef
from mutation.entries import mutant
from mutation.shared.operands import kept


def control_slip(kind, op, type_name="float32"):
    """A node's type is its first input's, a condition or a counter, and a case's is that of its data."""

    def add(kernel):
        backend = type(kernel.__name__, (CpuRef,), {"__module__": kernel.__module__})
        backend.kernel(op, ("bool", "int32"))(kernel)
        return mutant(kind, op, type_name)(backend)

    return add


def subgraph_calls(node):
    if "calls" not in kept(node):
        kept(node)["calls"] = [CpuRef().load_graph(_with_open_inputs(graph)).call for graph in node.subgraphs]
    return kept(node)["calls"]
