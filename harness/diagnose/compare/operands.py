"""Random values for a tensor, and other operands for a node that cannot be judged on its own."""

from collections.abc import Callable, Iterator

import numpy as np

from harness.cases import Rng, seeded
from harness.diagnose.model_with_inputs import ModelWithInputs, has_control_flow, parameters
from harness.model import Array, Tensor
from harness.model.parts import joined

_SPARSE = 1 / 32


def plausible(tensor: Tensor, rng: Rng) -> Array:
    """Wide plain integers are indices or masks as a rule, and 0 and 1 suit nearly all of those."""
    values: Array
    if tensor.dtype.kind == "c":
        values = joined(rng.uniform(-1, 1, (*tensor.shape, 2)))
    elif tensor.dtype.kind == "f":
        values = rng.uniform(-1, 1, tensor.shape)
    elif tensor.dtype.kind in "iu" and tensor.dtype.itemsize <= 2:
        values = rng.randint(np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max + 1, tensor.shape)
    else:
        values = rng.randint(0, 2, tensor.shape)
    return np.asarray(values).astype(tensor.dtype)


def other_operands(alone: ModelWithInputs) -> Iterator[ModelWithInputs]:
    """Yields the node with new values in the inputs that it computes with. Its constants stay.

    A sum's bound grows with its terms. So most operands are zero at first, and then they are of one sign.
    """
    graph, fed = alone.graph, alone.fed()
    numbers = (i for i in graph.inputs if graph.tensors[i].dtype.kind == "f" or graph.tensors[i].quantization)
    drawn = sorted(set(numbers) - parameters(graph))
    ways: tuple[Callable[[Array, Rng], Array], ...] = (
        lambda x, rng: x * (rng.rand(*x.shape) < max(_SPARSE, 2 / max(x.size, 1))),
        lambda x, rng: np.abs(x),
        lambda x, rng: x,
        lambda x, rng: x / 16,
        lambda x, rng: x * 16,
    )
    for number, way in enumerate(ways if drawn and not has_control_flow(graph) else ()):
        rng = seeded(f"other operands {number}")
        yield alone.with_values(
            {
                i: [
                    _stored(way(np.asarray(rng.uniform(-1, 1, x.shape)), rng), graph.tensors[i])
                    for x in fed[i]
                ]
                for i in drawn
            }
        )


def _stored(values: Array, tensor: Tensor) -> Array:
    """For a quantized tensor, 1 stands for half of the range of its codes."""
    if tensor.quantization and tensor.dtype.kind != "f":
        limits = np.iinfo(tensor.dtype)
        codes = np.rint(values * (limits.max - limits.min) / 2) + tensor.quantization.zero_points[0]
        values = codes.clip(limits.min, limits.max)
    return np.asarray(values).astype(tensor.dtype)
