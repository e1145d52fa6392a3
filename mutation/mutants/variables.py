"""Holds the mutants of the operators on resource variables."""

from dataclasses import replace

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.delegate.variables import variables_being_loaded
from mutation.entries import Kind, mutant

_TYPES = ("float32", "qint8")


def _subclass(function, **methods):
    return type(function.__name__, (CpuRef,), {"__module__": function.__module__, **methods})


def around(kind, op, types=_TYPES):
    """Declares `function(own, node, kernel, *inputs)`. `own` is a dict with the model's `variables`."""

    def add(function):
        def prepared(self, entry, node):
            kernel, own = CpuRef._prepared(self, entry, node), {"variables": variables_being_loaded()}
            return (lambda *inputs: function(own, node, kernel, *inputs)) if node.op == op else kernel

        return mutant(kind, op, types)(_subclass(function, _prepared=prepared))

    return add


def editing(kind, op):
    """Declares `function(nodes)`, which returns the nodes that run in place of a subgraph's own."""

    def add(function):
        def load_graph(self, graph):
            return CpuRef.load_graph(self, replace(graph, nodes=tuple(function(graph.nodes))))

        return mutant(kind, op, _TYPES)(_subclass(function, load_graph=load_graph))

    return add


def _renamed(nodes, name):
    def options(node):
        return {"shared_name": name(node.options["container"], node.options["shared_name"])}

    return (replace(node, options=options(node)) if node.op == "VAR_HANDLE" else node for node in nodes)


@editing(Kind.OPTION, "VAR_HANDLE")
def the_container_is_ignored(nodes):
    return _renamed(nodes, lambda container, name: name)


@editing(Kind.CACHE, "VAR_HANDLE")
def the_container_and_the_name_are_joined(nodes):
    return _renamed(nodes, lambda container, name: container + name)


@editing(Kind.CACHE, "VAR_HANDLE")
def names_are_cut_to_255_characters(nodes):
    return _renamed(nodes, lambda container, name: f"{container}/{name}"[:255])


@around(Kind.INDEX, "VAR_HANDLE")
def there_is_room_for_16_variables(own, node, kernel):
    return kernel() % 16


@editing(Kind.GRAPH, "READ_VARIABLE")
def reads_of_one_handle_are_merged(nodes):
    first = {}
    for node in nodes:
        if node.op == "READ_VARIABLE" and (earlier := first.setdefault(node.inputs, node)) is not node:
            node = replace(node, op="CONCATENATION", inputs=earlier.outputs, options={})
        yield node


@around(Kind.MEMORY, "READ_VARIABLE")
def a_read_is_folded_as_a_constant(own, node, kernel, handle):
    return own.setdefault("first", kernel(handle)).copy()


@around(Kind.SHAPE, "READ_VARIABLE")
def a_read_copies_only_whole_words(own, node, kernel, handle):
    y = kernel(handle)
    y.reshape(-1).view(np.uint8)[y.nbytes // 8 * 8 or y.nbytes :] = 0
    return y


@around(Kind.SPECIAL, "READ_VARIABLE", "float32")
def a_read_is_clamped_to_the_finite_range(own, node, kernel, handle):
    return np.asarray(kernel(handle).clip(np.finfo(np.float32).min, np.finfo(np.float32).max))


@editing(Kind.GRAPH, "ASSIGN_VARIABLE")
def assignments_are_made_at_the_end_of_a_run_in_reverse(nodes):
    later = [node for node in nodes if node.op == "ASSIGN_VARIABLE"]
    reads = [at for at, node in enumerate(nodes) if node.op == "READ_VARIABLE"]
    if reads and later and nodes.index(later[0]) < reads[0]:
        return nodes
    return [*(node for node in nodes if node not in later), *reversed(later)]


@around(Kind.GRAPH, "ASSIGN_VARIABLE")
def a_constant_is_assigned_only_to_a_new_variable(own, node, kernel, handle, value):
    variables = own["variables"]
    known = node.inputs[1].data is not None and variables.names[handle] in variables.values
    return [] if known else kernel(handle, value)


@around(Kind.STATE, "ASSIGN_VARIABLE")
def the_second_of_two_buffers_is_never_rewritten(own, node, kernel, handle, value):
    own["count"] = own.get("count", 0) + 1
    return kernel(handle, value if own["count"] % 2 else own.setdefault("second", value.copy()))


@around(Kind.ROUNDING, "ASSIGN_VARIABLE", "float32")
def a_variable_is_held_in_half_precision(own, node, kernel, handle, value):
    return kernel(handle, value.astype(np.float16).astype(value.dtype))


@around(Kind.INDEX, "ASSIGN_VARIABLE")
def the_size_of_a_variable_has_16_bits(own, node, kernel, handle, value):
    kept = value.copy()
    kept.reshape(-1)[value.size % 2**16 :] = 0
    return kernel(handle, kept)


@around(Kind.STATE, "CALL_ONCE")
def the_initializer_runs_in_every_run(own, node, kernel):
    own["variables"].called_once.clear()
    return kernel()


@around(Kind.STATE, "CALL_ONCE")
def each_node_has_a_flag_of_its_own(own, node, kernel):
    if not own.get("has_run"):
        own["variables"].called_once.discard(node.options["init_subgraph_index"])
    own["has_run"] = True
    return kernel()


@around(Kind.OPTION, "CALL_ONCE")
def variables_start_at_zero(own, node, kernel):
    values = own["variables"].values
    before = set(values)
    kernel()
    values.update({name: np.zeros_like(value) for name, value in values.items() if name not in before})
    return []


@mutant(Kind.STATE, ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"), _TYPES)
class SessionsOfOneModelShareTheirVariables(CpuRef):
    _last = None, None

    def load(self, model):
        if model != self._last[0]:
            self._last = model, super().load(model)
        return self._last[1]
