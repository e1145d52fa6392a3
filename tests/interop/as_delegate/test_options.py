"""The delegate reads a node's options from the runtime's structs, or leaves the node alone."""

import re

import pytest
from host import Interpreter, invoke, start
from hosted import QUIET, model
from models import f32, one_node

import harness
from harness.bridge import options, params
from harness.model import Node, schema
from harness.native.plan import delegated_nodes
from harness.native.subgraph import Subgraph
from harness.native.visit import visit
from harness.ops import OPERATORS

pytestmark = QUIET
_TOO_NEW = "builtin_code out of range|Didn't find op for builtin opcode"


def read_back(op, given, version=1):
    content = model(Node(op, (0,), (1,), given, version))
    address = lambda context: Subgraph(context).node(0)[0].builtin_data  # noqa: E731
    try:
        interpreter = Interpreter(model_content=content)
    except ValueError as error:
        if Interpreter.__module__.startswith("tflite_runtime") and re.search(_TOO_NEW, str(error)):
            pytest.skip(f"tflite-runtime is older than {op}")
        raise
    return options.read_options(Interpreter, op, version, visit(interpreter, address), rank=2)


def builtin_operators():
    """Those that the harness has, and those with a row that waits for them."""
    rows = {op for op in schema.OPERATOR_CODES if options._fields(op)}
    return sorted(
        rows
        | {
            op
            for op, r in OPERATORS.items()
            if not (r.attributes or r.calls_subgraphs or r.has_body or r.state_inputs)
        }
        - {"VAR_HANDLE"}
    )


@pytest.mark.parametrize("op", builtin_operators())
def test_options_read_back(op):
    changes = {bool: lambda value: not value, int: lambda value: 1, float: lambda value: 0.75}
    defaults = schema.complete_options(op, {})
    given = {
        name: changes[type(value)](value)
        for name, value in defaults.items()
        if type(value) in changes and not options._fields(op)[name].since
    }
    named = {"fused_activation_function": "RELU_N1_TO_1", "padding": "VALID", "new_shape": (4, -1)}
    named |= {"boundaries": (-1.5, 2.0, 7.0), "combiner": "SQRTN", "idx_out_type": "INT64"}
    named |= {"edge_padding_low": (1, -2), "edge_padding_high": (3, 0), "interior_padding": (0, 4)}
    named |= {"reduce_function": "MINIMUM", "start_index_map": (1, 0), "slice_sizes": (2, 5)}
    given |= {name: value for name, value in named.items() if name in defaults}
    assert read_back(op, given, 2 if op == "BROADCAST_TO" else 1) == schema.complete_options(op, given)


@pytest.mark.parametrize(
    "row",
    [None, {"pot_scale_int16": params.BOOL}, dict(reversed(params.PARAMS["AddOptions"].items()))],
    ids=["absent", "incomplete", "misplaced"],
)
def test_a_node_whose_options_cannot_be_read_goes_to_the_runtime(row, monkeypatch, request):
    def forget():
        for function in (options._fields, options._struct, options._found_in_place):
            function.cache_clear()

    request.addfinalizer(forget)
    forget()
    monkeypatch.setitem(params.PARAMS, "AddOptions", row or {})
    delegate = harness.as_delegate("CpuRef")
    content = one_node("ADD", f32(0), f32(0), fused_activation_function="RELU6")
    interpreter = start(content, delegate, resolver="BUILTIN_REF")
    assert delegated_nodes(interpreter) == {}
    assert "cannot read" in delegate.declined[0]
    assert invoke(interpreter, f32(5), f32(5))[0] == 6
