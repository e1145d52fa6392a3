"""Defines VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE and CALL_ONCE, with which streaming models keep a state.

A variable belongs to a session, and all subgraphs share it. A handle names it, and holds none of its data.

- Handles with the same `container` and `shared_name` mean one variable. IF and WHILE may take a handle as an
  operand.
- A resize keeps a variable. On our backends `session.reset()` empties it, and CALL_ONCE, which assigns the
  first values, runs again. A TFLite interpreter's `reset` does not reach it.
- A read before any assignment, or as another type, raises `InvalidInput`. A handle as the model's input or
  output, or a plain int32 in place of a handle, raises `Unsupported`.

A backend of kernels gets all four from `harness.backends.variables.add_to(MyBackend)`. XNNPACK takes the
reads and assignments of float and 8-bit variables, but no read of a scalar, and leaves CALL_ONCE to the
runtime.
"""

from collections.abc import Sequence

from harness.errors import InvalidModel, Unsupported
from harness.model import Graph, Operation, Options, Shape, Tensor
from harness.ops import checks
from harness.ops.record import Operator, operator_of, register


def variable_name(options: Options) -> tuple[str, str]:
    """Returns the container and the shared name. VAR_HANDLE nodes that agree in both mean one variable."""
    return options.get("container") or "", options.get("shared_name") or ""


def has_resource_variables(graph: Graph) -> bool:
    """Tells whether any node of the graph or of its subgraphs reads or changes a variable."""
    operators = (operator_of(node) for each in (graph, *graph.subgraphs().values()) for node in each.nodes)
    return any(operator and operator.uses_variables for operator in operators)


def _check_handle(tensor: Tensor) -> None:
    if tensor.type == "int32":
        raise Unsupported(f"{tensor.name!r} is a variable's number; only a handle from VAR_HANDLE is taken")
    if not tensor.resource:
        raise InvalidModel(f"the handle {tensor.name!r} is {tensor.type}; it must be a resource")


class VarHandle(Operator):
    name, arity = "VAR_HANDLE", 0

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 0)
        _check_handle(node.output)

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        return ((),)


class _UsesVariables(Operator):
    uses_variables = True

    def output_shapes(self, node: Operation, shapes: Sequence[Shape]) -> tuple[Shape, ...]:
        raise Unsupported("only a run tells the shape that a variable has")


class _Access(_UsesVariables):
    """The handle comes first. The value comes second, whether it is an input or the output."""

    data_input = 1

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, self.arity, 2 - self.arity)
        handle, value = *node.inputs, *node.outputs
        _check_handle(handle)
        if value.resource:
            raise Unsupported(f"{value.name!r} is a handle, which a variable cannot hold")


class ReadVariable(_Access):
    """Gives a copy of the stored values that were assigned last, whatever its output's scale is."""

    name, arity = "READ_VARIABLE", 1


class AssignVariable(_Access):
    """Keeps a copy of the value, which may have another shape than the last one."""

    name, arity = "ASSIGN_VARIABLE", 2


class CallOnce(_UsesVariables):
    """Runs the subgraph, unless some node has run it before in this session."""

    name, arity, calls_subgraphs = "CALL_ONCE", 0, True

    def validate(self, node: Operation) -> None:
        checks.count_operands(node, 0, 0)
        if len(node.subgraphs) != 1:
            raise InvalidModel("its options name no subgraph")
        if node.subgraphs[0].inputs or node.subgraphs[0].outputs:
            raise InvalidModel("its subgraph must have no inputs and no outputs")


VAR_HANDLE = register(VarHandle())
READ_VARIABLE = register(ReadVariable())
ASSIGN_VARIABLE = register(AssignVariable())
CALL_ONCE = register(CallOnce())
