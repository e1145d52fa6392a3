"""Reads a builtin node's options from the runtime's C struct, or refuses to guess."""

import ctypes
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from harness.bridge.params import PARAMS, Kind
from harness.errors import InvalidModel, Unsupported
from harness.model import Graph, Node, Options, Tensor, schema, write_model
from harness.native.subgraph import Subgraph
from harness.native.visit import visit


def read_options(runtime: type, op: str, version: int, address: int | None, rank: int = 0) -> Options:
    """Raises Unsupported unless every option of the operator is known.

    `runtime` is its Interpreter class, and `rank` that of the node's first input.
    """
    defaults = schema.complete_options(op, {})
    if not defaults and not address:
        return {}
    fields = _fields(op)
    if not fields or not address:
        raise Unsupported("the delegate cannot read this operator's options")
    found = _found_in_place(runtime, op, version)
    unused = {name for name, kind in fields.items() if version < kind.since}
    if missing := [name for name in defaults if name not in found | unused]:
        raise Unsupported(f"the delegate cannot read {', '.join(missing)} in this runtime")
    try:
        values = {name: _value(op, name, address) for name in found}
        return _named(op, {name: x[:rank] if fields[name].per_axis else x for name, x in values.items()})
    except (KeyError, InvalidModel):
        raise Unsupported("an option has a value that the delegate does not know") from None


@cache
def _fields(op: str) -> dict[str, Kind]:
    _, table = schema.pack_options(op, {})
    return PARAMS.get(type(table).__name__.removesuffix("T"), {})


@cache
def _struct(op: str) -> Any:
    fields = [(name, kind.ctype) for name, kind in _fields(op).items()]
    return type(f"{op} params", (ctypes.Structure,), {"_fields_": fields})


def _value(op: str, name: str, address: int) -> Any:
    return _fields(op)[name].decode(getattr(_struct(op).from_address(address), name))


def _named(op: str, values: Mapping[str, Any]) -> Options:
    """From the numbers that a file holds to a node's options."""
    _, table = schema.pack_options(op, {})
    for name, value in values.items():
        first, *rest = name.split("_")
        setattr(table, first + "".join(word.title() for word in rest), value)
    return schema.unpack_options(table)


@cache
def _found_in_place(runtime: type, op: str, version: int) -> frozenset[str]:
    """The fields that read back right from a model in which each takes its sample values in turn."""
    fields = _fields(op)
    base = {name: kind.samples[0] for name, kind in fields.items()}
    trials = [{**base, name: value} for name, kind in fields.items() for value in kind.samples]
    nodes = tuple(Node(op, (), (), _named(op, values), version) for values in trials)
    model = write_model(Graph((Tensor("unused", np.dtype("float32"), ()),), nodes, (0,), (0,)))

    def look(context: int) -> frozenset[str]:
        addresses = [Subgraph(context).node(index)[0].builtin_data for index in range(len(trials))]
        pairs = list(zip(addresses, trials, strict=True))
        return frozenset(name for name in fields if all(_holds(op, name, at, v[name]) for at, v in pairs))

    return visit(runtime(model_content=model), look)


def _holds(op: str, name: str, address: int | None, value: Any) -> bool:
    try:
        return address is not None and np.array_equal(_value(op, name, address), value)
    except KeyError:
        return False
