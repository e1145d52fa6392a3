"""The inputs and outputs of a model, for an adapter whose runtime takes and gives bare buffers."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.delegate.checks import checked_inputs
from harness.errors import Unsupported
from harness.model import Array, Graph, Shape, Tensor, read_model


@dataclass(frozen=True)
class ModelIO:
    """Holds the tensors that a session's `run` takes and gives, in the model's order."""

    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]

    @classmethod
    def of(cls, graph: Graph) -> "ModelIO":
        return cls(*(tuple(graph.tensors[index] for index in side) for side in (graph.inputs, graph.outputs)))

    def static_inputs(self, arrays: Sequence[Array]) -> list[Array]:
        """Returns the arrays in C order. Raises Unsupported for a resize, and InvalidInput for any slip."""
        arrays = checked_inputs(arrays, [(tensor.name, tensor.dtype) for tensor in self.inputs])
        self.refuse_resize([array.shape for array in arrays])
        return arrays

    def refuse_resize(self, inputs: Sequence[Shape], outputs: Sequence[Shape] = ()) -> None:
        """Raises Unsupported if one of these shapes is not the model's."""
        for side, tensors, shapes in (("input", self.inputs, inputs), ("output", self.outputs, outputs)):
            for index, (tensor, shape) in enumerate(zip(tensors, shapes, strict=False)):
                if shape != tensor.shape:
                    raise Unsupported(
                        f"its shapes are static, and {side} {index} would go from {list(tensor.shape)} "
                        f"to {list(shape)}"
                    )


def model_io(model: bytes) -> ModelIO:
    """Reads the inputs and outputs of the model's first subgraph."""
    return ModelIO.of(read_model(model))
