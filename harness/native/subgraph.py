"""A subgraph of a live interpreter, reached through its TfLiteContext."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import addressof, byref, c_void_p, sizeof

from harness.native import structs


class Subgraph:
    """Make it inside a delegate's `Prepare`. It is valid for as long as the interpreter lives."""

    def __init__(self, address: int) -> None:
        self.address = address
        self.context = structs.Context.from_address(address)
        # The runtime takes its functions for delegates out of the context when `Prepare` returns.
        self._functions = structs.Context.from_buffer_copy(self.context)
        # An old runtime has other fields of its own behind the context, and no composite to call these for.
        self._longer = structs.ContextWithSubgraphs.from_buffer_copy(
            structs.ContextWithSubgraphs.from_address(address)
        )

    def plan(self) -> tuple[int, ...]:
        """The indices of the nodes that run, in order."""
        plan = c_void_p()
        _require(self._functions.get_execution_plan(self.address, byref(plan)), "give its execution plan")
        return structs.ints(plan.value)

    def node(self, index: int) -> tuple[structs.Node, structs.Registration]:
        """Views that last until nodes are added."""
        node, registration = c_void_p(), c_void_p()
        status = self._functions.get_node(self.address, index, byref(node), byref(registration))
        _require(status, f"give node {index}")
        return structs.Node.from_address(node.value or 0), structs.Registration.from_address(
            registration.value or 0
        )

    def decomposition(self, index: int) -> Subgraph | None:
        """Returns the subgraph that a node calls if it is a composite, and otherwise None."""
        node, registration = self.node(index)
        if registration.builtin_code != structs.COMPOSITE_CODE or not node.builtin_data:
            return None
        called, context = structs.CompositeParams.from_address(node.builtin_data).subgraph_index, c_void_p()
        _require(
            self._longer.acquire_subgraph(self.address, called, byref(context)), f"give subgraph {called}"
        )
        try:
            return Subgraph(context.value or 0)
        finally:
            self._longer.release_subgraph(self.address, called)

    def tensor(self, index: int) -> structs.Tensor:
        """A view that lasts until tensors are added, as any kernel's `prepare` may do."""
        if not 0 <= index < self.context.tensors_size:
            raise IndexError(f"there is no tensor {index} among {self.context.tensors_size}")
        return structs.Tensor.from_address(self.context.tensors + index * sizeof(structs.Tensor))

    def replace(self, nodes: Sequence[int], kernel: structs.Registration, delegate: structs.Delegate) -> None:
        """Gives the nodes to a delegate. The runtime makes one kernel for each partition."""
        status = self._functions.replace_nodes(
            self.address, kernel, structs.int_array(nodes), addressof(delegate)
        )
        _require(status, "hand over the nodes")


def _require(status: int, action: str) -> None:
    if status != structs.OK:
        raise RuntimeError(f"the runtime would not {action} (status {status})")
