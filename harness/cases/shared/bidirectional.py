"""Describes a bidirectional recurrent node as two one-way ones."""

from abc import abstractmethod
from dataclasses import dataclass, replace

from harness.cases import Sample
from harness.cases.pairwise import Factors
from harness.cases.shared.recurrent import Layer, Variants, matrix
from harness.ops.shared.bidirectional import Bidirectional

FACTORS: Factors = {"merge_outputs": (False, True), "aux": (None, "weighted", "backward")}
VARIANTS: Variants = {
    "equal_widths": {"wider": 0, "steps": (3, 3)},
    "unequal_widths-merge_outputs": {"wider": 2, "merge_outputs": True},
    "one_step-time_major-merge_outputs": {"steps": (1, 1), "time_major": True, "merge_outputs": True},
    "aux_weighted-wider": {"aux": "weighted", "more_features": 3},
}


@dataclass(frozen=True)
class BothWays(Layer):
    merge_outputs: bool = False
    aux: str | None = None  # a second input: "weighted" in both directions, or the "backward" one's own
    wider: int = 2  # how many more units the backward direction has
    more_features: int = 0  # of a weighted second input

    @abstractmethod
    def one_way(self, wider: int) -> Sample:
        """Describes one direction, with so many more units than usual."""

    def sample(self) -> Sample:
        op, sides = self.op, {"forward": self.one_way(0), "backward": self.one_way(self.wider)}
        assert isinstance(op, Bidirectional)
        forward = sides["forward"]
        x, count = forward.tensors["x"], (op.arity - op.aux_input) // 2
        tensors, outputs, features = {"x": x}, {}, x.shape[-1] + self.more_features
        operands: dict[int, str] = {0: "x"}
        if self.aux:
            operands[op.aux_input] = "aux"
            tensors["aux"] = replace(
                x,
                shapes=tuple((*shape[:-1], features) for shape in x.shapes),
                signature=x.signature and (*x.signature[:-1], features),
            )
        for number, (side, one) in enumerate(sides.items()):
            outputs[f"{side}_y"] = one.tensors["y"]
            for place, (at, name) in enumerate(zip(op.positions[number], one.node.inputs[1:], strict=False)):
                if name:
                    operands[at] = f"{side}_{name}"
                    tensors[operands[at]] = spec = one.tensors[name]
                if name and self.aux == "weighted" and place < count:
                    operands[op.aux_input + 1 + number * count + place] = f"{side}_aux_{name}"
                    tensors[f"{side}_aux_{name}"] = matrix(spec.type, (spec.shape[0], features), 0.8)
        if self.merge_outputs:
            y, width = forward.tensors["y"], sum(each.shape[-1] for each in outputs.values())
            signature = y.signature and (*y.signature[:-1], width)
            outputs = {"y": replace(y, shapes=((*y.shape[:-1], width),), signature=signature)}
        options = {
            name: value for name, value in forward.node.options.items() if name in op.complete_options({})
        }
        both = replace(forward, op=op.name, tensors=tensors | outputs, outputs=tuple(outputs))
        node = replace(
            forward.node,
            op=op.name,
            inputs=tuple(map(operands.get, range(op.arity))),
            outputs=both.outputs,
            options=options | {"merge_outputs": self.merge_outputs},
        )
        return replace(both, nodes=(node,))
