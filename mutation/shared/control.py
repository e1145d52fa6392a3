"""[]"""

from harness.backends.control_flow import _with_open_inputs
from harness.backends.cpu_ref import CpuRef
from mutation.entries import mutant
from mutation.shared.operands import kept


def slip(kind, op, type_name="float32"):
    """A node's type is its first input's, a condition or a counter, and a case's is that of its data."""

    def add(kernel):
        backend = type(kernel.__name__, (CpuRef,), {"__module__": __name__})
        backend.kernel(op, ("bool", "int32"))(kernel)
        return mutant(kind, op, type_name)(backend)

    return add


def calls(node):
    if "calls" not in kept(node):
        kept(node)["calls"] = [CpuRef().load_graph(_with_open_inputs(graph)).call for graph in node.subgraphs]
    return kept(node)["calls"]
