"""Who runs which node, from an interpreter's execution plan."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from ctypes import c_void_p, sizeof
from typing import Any
from weakref import WeakKeyDictionary

from harness.errors import Unavailable
from harness.native import structs
from harness.native.layout import check_layout
from harness.native.subgraph import Subgraph
from harness.native.visit import visit

UNNAMED = "unnamed delegate"

_main_subgraphs: WeakKeyDictionary[Any, Subgraph] = WeakKeyDictionary()


def delegated_nodes(interpreter: Any) -> dict[int, str]:
    """The nodes of the main subgraph that a delegate took: each one's index in the model, and its owner.

    A composite counts as taken also if the runtime calls its decomposition, and delegates have all of that.

    Call it after `allocate_tensors()`. The first call for an interpreter applies a delegate that claims
    nothing, so the runtime allocates again: make it before setting inputs. Later calls only read.
    Raises `Unavailable` if the runtime's structs are not as expected.
    """
    owners = {
        node: _name(kernel) for kernel, nodes in _partitions(main_subgraph(interpreter)) for node in nodes
    }
    return dict(sorted(owners.items()))


def claimed_nodes(interpreter: Any) -> frozenset[int]:
    """Returns the keys of `delegated_nodes`. It reads no owner, for which an old runtime may lack a field."""
    return frozenset(node for _, nodes in _partitions(main_subgraph(interpreter)) for node in nodes)


def claims_inside(interpreter: Any) -> bool:
    """Tells whether a delegate has any node in the decomposition of a composite that the runtime runs."""
    subgraph = main_subgraph(interpreter)
    inner = filter(None, map(subgraph.decomposition, subgraph.plan()))
    return any(kernel.builtin_code == structs.DELEGATE_CODE for each in inner for kernel in _kernels(each))


def folded_nodes(interpreter: Any, nodes: Iterable[int]) -> set[int]:
    """Those of the nodes whose output a builtin kernel computed from constants when it was prepared."""
    subgraph = main_subgraph(interpreter)
    return {
        index
        for index in nodes
        for output in structs.ints(subgraph.node(index)[0].outputs)
        if subgraph.tensor(output).allocation_type == structs.FOLDED
    }


def main_subgraph(interpreter: Any) -> Subgraph:
    """The first call has the effect that `delegated_nodes` describes, and may raise as it does."""
    if interpreter not in _main_subgraphs:
        check_layout(type(interpreter))
        _main_subgraphs[interpreter] = visit(interpreter, Subgraph)
    return _main_subgraphs[interpreter]


def _partitions(subgraph: Subgraph) -> Iterator[tuple[structs.Registration, Iterable[int]]]:
    """Yields each kernel of the plan that is a delegate's, with the model's nodes that it stands for."""
    for index in subgraph.plan():
        inner = subgraph.decomposition(index)
        kernels = list(_kernels(inner)) if inner else [subgraph.node(index)[1]]
        if kernels and all(kernel.builtin_code == structs.DELEGATE_CODE for kernel in kernels):
            yield kernels[0], _originals(subgraph, index)


def _kernels(subgraph: Subgraph) -> Iterator[structs.Registration]:
    """Yields the kernels of a plan, with those of its decomposition in the place of each composite."""
    for index in subgraph.plan():
        inner = subgraph.decomposition(index)
        yield from _kernels(inner) if inner else [subgraph.node(index)[1]]


def _originals(subgraph: Subgraph, index: int) -> Iterator[int]:
    """A later delegate may have taken an earlier one's node."""
    node, registration = subgraph.node(index)
    if registration.builtin_code != structs.DELEGATE_CODE:
        yield index
    elif node.delegate:  # without one it is a node of the file that merely has this code
        for replaced in _replaced_nodes(node.builtin_data):
            yield from _originals(subgraph, replaced)


def _replaced_nodes(address: int) -> tuple[int, ...]:
    # Both kinds of params have their list of nodes right behind them, which tells them apart.
    for kind in (structs.DelegateParams, structs.OpaqueDelegateParams):
        nodes = kind.from_address(address).nodes_to_replace
        if nodes == address + sizeof(kind):
            return structs.ints(nodes)
    raise Unavailable("cannot read the execution plan: a delegate's node does not list what it replaced")


def _name(registration: structs.Registration) -> str:
    name = registration.custom_name
    if not name and registration.registration_external:  # an opaque delegate's, which starts with its name
        name = c_void_p.from_address(registration.registration_external).value
    return structs.text(name) or UNNAMED
