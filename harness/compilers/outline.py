"""The nodes, inputs and outputs of a model that a compiler wrote.

The harness's own reader would refuse some of them: Vela's node reads scratch tensors that nothing writes.
"""

import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from harness.errors import InvalidModel, Unsupported
from harness.model import Shape, schema
from harness.model.flat import Reader, layout
from harness.model.graph import CUSTOM, OMITTED
from harness.model.reader import refusing_damage


@dataclass(frozen=True)
class Port:
    """An input or an output. Two are equal if the same bytes mean the same numbers in both."""

    type: str
    shape: Shape
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    name: str = field(compare=False)
    index: int = field(compare=False)  # among the tensors

    def __str__(self) -> str:
        pairs = zip(self.scales[:1], self.zero_points or (0,), strict=False)
        return f"{self.type} {list(self.shape)}" + "".join(
            f" (scale {s:.9g}, zero point {z})" for s, z in pairs
        )


@dataclass(frozen=True)
class NamedNode:
    """A node as it can be recognized in another model: by its operator and the names of its tensors."""

    op: str
    inputs: tuple[str, ...]  # without the constants, which a compiler may rename
    outputs: tuple[str, ...]


class Outline:
    """Describes a model's first subgraph. Raises InvalidModel."""

    def __init__(self, content: bytes) -> None:
        if content[4:8] != schema.FILE_IDENTIFIER:
            raise InvalidModel("it lacks the identifier TFL3" if content else "it is empty")
        self._content = content
        with refusing_damage("it"):
            self._file = file = Reader(content)
            model = file.table(layout("Model"), file.root)
            self._main = main = self._tables("SubGraph", model["subgraphs"])[0]
            self._tensors = self._tables("Tensor", main["tensors"])
            self.inputs = [self._port(index) for index in file.numbers(main["inputs"])]
            self.outputs = [self._port(index) for index in file.numbers(main["outputs"])]
            ops = [self._op(code) for code in self._tables("OperatorCode", model["operatorCodes"])]
            nodes = self._tables("Operator", main["operators"])
            computed = {index for node in nodes for index in file.numbers(node["outputs"])}
            computed = (computed | {port.index for port in self.inputs}) - {OMITTED}
            self.nodes = [
                NamedNode(
                    ops[node["opcodeIndex"]],
                    *(
                        tuple(self._name(index) for index in file.numbers(node[side]) if index in computed)
                        for side in ("inputs", "outputs")
                    ),
                )
                for node in nodes
            ]

    def _tables(self, kind: str, at: int) -> list[dict[str, Any]]:
        return [self._file.table(layout(kind), place) for place in self._file.positions(at)]

    def _name(self, index: int) -> str:
        return self._file.raw(self._tensors[index]["name"]).decode(errors="replace")

    def _op(self, code: dict[str, Any]) -> str:
        number = max(code["builtinCode"], code["deprecatedBuiltinCode"])
        op = schema.OPERATOR_NAMES.get(number) or f"builtin {number}"
        return CUSTOM + self._file.raw(code["customCode"]).decode(errors="replace") if op == "CUSTOM" else op

    def _port(self, index: int) -> Port:
        file, tensor = self._file, self._tensors[index]
        scales: tuple[float, ...] = ()
        zero_points: tuple[int, ...] = ()
        if tensor["quantization"]:
            table = file.table(layout("QuantizationParameters"), tensor["quantization"])
            if scales := file.numbers(table["scale"], "f"):
                zero_points = file.numbers(table["zeroPoint"], "q") or (0,) * len(scales)
        kind = schema.TYPE_NAMES.get(tensor["type"], "unknown").lower()
        return Port(kind, file.numbers(tensor["shape"]), scales, zero_points, self._name(index), index)

    def in_order_of(self, source: "Outline") -> bytes:
        """Returns the model with its inputs and outputs listed in the order of the source's.

        Nothing else changes. Raises Unsupported unless each of them has its like in the other model.
        """
        content = bytearray(self._content)
        for side, wanted, found in (
            ("input", source.inputs, self.inputs),
            ("output", source.outputs, self.outputs),
        ):
            indices = [port.index for port in _matched(side, wanted, found)]
            struct.pack_into(f"<{len(indices)}i", content, self._main[f"{side}s"] + 4, *indices)
        return bytes(content)


def _matched(side: str, wanted: Sequence[Port], found: Sequence[Port]) -> list[Port]:
    """Finds each by its name, or else as the only one of its type, shape and quantization."""
    if len(found) != len(wanted):
        raise Unsupported(f"the compiler changed the number of {side}s from {len(wanted)} to {len(found)}")
    names = {port.name for port in wanted}
    matched: list[Port] = []
    for port in wanted:
        renamed = [each for each in found if each.name not in names]
        candidates = [each for each in found if each.name == port.name] or renamed
        alike = {each.index: each for each in candidates if each == port}
        if not alike and len(candidates) == 1:
            raise Unsupported(f"the compiler changed the {side} {port.name!r} from {port} to {candidates[0]}")
        if len(alike) != 1:
            raise Unsupported(
                f"the compiler renamed the {side} {port.name!r}, so it cannot be told from the others"
            )
        matched += alike.values()
    if {port.index for port in matched} != {port.index for port in found}:
        raise Unsupported(f"the compiler renamed the {side}s, so they cannot be told apart")
    return matched
