"""Changes the bytes of a `.tflite` file without writing it anew, so that all else in it stays as it was."""

import struct
from collections.abc import Iterator, Sequence
from typing import Any

from ai_edge_litert import schema_py_generated as fb

from harness.errors import Unsupported
from harness.model import schema
from harness.model.flat import Reader, Writer, layout
from harness.model.graph import subgraph_indices
from harness.model.reader import read_signatures, refusing_damage

ALIGNMENT = 64  # of the weights behind a flatbuffer
_ADDRESS = struct.Struct("<Q")
_BY_SUBGRAPH = b"model_control_dependencies"  # metadata that LiteRT would apply to the wrong subgraphs


def with_first_subgraph(content: bytes, index: int) -> bytes:
    """Returns the model with this subgraph as its first, which is the one that a backend runs.

    A new root table is put in front of the file. It lists the subgraphs in the new order, with signatures
    to match, and points into the old bytes for all the rest. Raises InvalidModel or Unsupported.
    """
    if not index:
        return content
    with refusing_damage():
        file, out = Reader(content), Writer(ALIGNMENT)
        old = file.table(layout("Model"), file.root)
        subgraphs = file.positions(old["subgraphs"])
        called = {each for node in _operators(file) for each in _called_by(file, node[1])}
        if 0 in called:
            raise Unsupported("a node calls the first subgraph, so no other can take its place")
        order = [index, *range(1, len(subgraphs))]
        place = len(order) if index in called else index  # the old first subgraph's
        order[place : place + 1] = [0]
        signatures = [
            fb.SignatureDefT(
                *([fb.TensorMapT(*pair) for pair in side.items()] for side in (each.inputs, each.outputs)),
                each.name,
                {index: 0, 0: place}.get(each.subgraph, each.subgraph),
            )
            for each in sorted(read_signatures(content), key=lambda each: each.subgraph != index)
        ]
        metadata = [
            -at
            for at in file.positions(old["metadata"])
            if file.raw(file.table(layout("Metadata"), at)["name"]) != _BY_SUBGRAPH
        ]
        fields = {name: -at for name, at in old.items()} | {
            "version": old["version"],
            "subgraphs": out.positions([-subgraphs[each] for each in order]),
            "metadata": out.positions(metadata),
            "signatureDefs": out.positions([out.packed(each) for each in signatures]),
        }
        front = out.finish(out.table(layout("Model"), **fields), schema.FILE_IDENTIFIER)
        return b"".join([front, *moved(content, len(front))])


def with_inputs(content: bytes, inputs: Sequence[int]) -> bytes:
    """Returns the model with these tensors as the inputs of its first subgraph, which must list some.

    The new list is put behind the file.
    """
    file, subgraph = Reader(content), layout("SubGraph")
    first = file.positions(file.table(layout("Model"), file.root)["subgraphs"])[0]
    place, padding = file.place(subgraph, first, "inputs"), bytes(-len(content) % 4)
    offset = struct.pack("<I", len(content) + len(padding) - place)
    listed = struct.pack(f"<I{len(inputs)}i", len(inputs), *inputs)
    view = memoryview(content)
    return b"".join([view[:place], offset, view[place + len(offset) :], padding, listed])


def moved(content: bytes, distance: int) -> list[bytes | memoryview]:
    """Returns the model in pieces, with `distance` added to each offset of data behind the flatbuffer."""
    file, buffer, operator = Reader(content), layout("Buffer"), layout("Operator")
    buffers = file.positions(file.table(layout("Model"), file.root)["buffers"])
    # The offsets 0 and 1 stand for none.
    places = {file.place(buffer, at, "offset") for at in buffers if file.table(buffer, at)["offset"] > 1}
    field = "largeCustomOptionsOffset"
    places |= {file.place(operator, at, field) for at, node in _operators(file) if node[field] > 1}
    pieces: list[bytes | memoryview] = []
    view, done = memoryview(content), 0
    for place in sorted(places):
        pieces += view[done:place], _ADDRESS.pack(_ADDRESS.unpack_from(content, place)[0] + distance)
        done = place + _ADDRESS.size
    return [*pieces, view[done:]]


def _operators(file: Reader) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yields the position and the fields of each node of every subgraph."""
    for subgraph in file.positions(file.table(layout("Model"), file.root)["subgraphs"]):
        for at in file.positions(file.table(layout("SubGraph"), subgraph)["operators"]):
            yield at, file.table(layout("Operator"), at)


def _called_by(file: Reader, node: dict[str, Any]) -> Iterator[int]:
    for union, names in schema.UNIONS.items():
        if node[union] and (table := names.get(node[f"{union}Type"])):
            yield from subgraph_indices(schema.unpack_options(file.unpacked(table, node[union])))
