"""Says what the operators on resource variables must give. A variable holds the interval of its value.

VAR_HANDLE, READ_VARIABLE, ASSIGN_VARIABLE and CALL_ONCE add no error: a read has the bound of what was
assigned.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from harness.accuracy import Expected, Interval, Profile
from harness.errors import InvalidInput
from harness.model import Array, Operation
from harness.ops.variables import ASSIGN_VARIABLE, CALL_ONCE, READ_VARIABLE, VAR_HANDLE, variable_name
from harness.reference.propagation import expect_graph_between, handed_on
from harness.reference.registry import Outputs, reference, register_reference
from harness.reference.sessions import session_state
from harness.reference.shared.control_flow import at_points


@reference(VAR_HANDLE)
def var_handle(node: Operation, inputs: Sequence[Array], profile: Profile) -> Expected:
    """The number means something only to the two functions below."""
    handles = session_state().handles
    number = handles.setdefault(variable_name(node.options), len(handles))
    return handed_on(Interval.exactly(np.array(number)), node.output, profile)


def read(node: Operation, inputs: Sequence[Interval], profile: Profile) -> Outputs:
    if (value := session_state().variables.get(int(inputs[0].value))) is None:
        raise InvalidInput(f"{node.output.name!r} is read from a variable that has no value yet")
    if node.output.shape and node.output.shape != value.value.shape:  # TFLite resizes only one without axes
        raise InvalidInput(f"{node.output.name!r} is read from a variable of another shape")
    return (handed_on(value, node.output, profile),)


def assign(node: Operation, inputs: Sequence[Interval], profile: Profile) -> Outputs:
    session_state().variables[int(inputs[0].value)] = inputs[1]
    return ()


def call_once(node: Operation, inputs: Sequence[Interval], profile: Profile) -> Outputs:
    done, index = session_state().initializers, node.options["init_subgraph_index"]
    if index not in done:
        done.add(index)
        expect_graph_between(node.subgraphs[0], [], profile)
    return ()


for _op, _rule in ((READ_VARIABLE, read), (ASSIGN_VARIABLE, assign), (CALL_ONCE, call_once)):
    register_reference(_op, partial(at_points, _rule), between=_rule)
