"""Checks on a session, and on the arrays that go into it and come out of a kernel or a backend."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from harness.errors import InvalidInput, WrongOutput
from harness.model import Array, Shape


def left_to_the_runtime(session: Any, nodes: Iterable[int]) -> list[int]:
    """Those of the nodes that the session says it does not run itself."""
    delegated = getattr(session, "delegated_nodes", None)
    delegated = delegated() if callable(delegated) else delegated
    return [] if delegated is None else sorted(set(nodes) - set(delegated))


def checked_inputs(inputs: Sequence[Array], wanted: Sequence[tuple[str, np.dtype[Any]]]) -> list[Array]:
    """The inputs in C order. `wanted` has each one's name and dtype; any shape is a possible resize."""
    if not isinstance(inputs, list | tuple):
        raise InvalidInput(f"run takes a list of arrays, as in run([x]), not a {type(inputs).__name__}")
    if len(inputs) != len(wanted):
        raise InvalidInput(f"wrong number of inputs: the model has {len(wanted)}, but got {len(inputs)}")
    for array, (name, dtype) in zip(inputs, wanted, strict=True):
        if not isinstance(array, np.ndarray | np.generic):
            raise InvalidInput(f"input {name!r} must be a numpy array, not a {type(array).__name__}")
        if array.dtype != dtype:
            raise InvalidInput(f"input {name!r} has the wrong dtype: expected {dtype}, got {array.dtype}")
    arrays = (np.asarray(array, order="C") for array in inputs)
    return [array if array.flags.aligned else array.copy() for array in arrays]


def check_outputs(outputs: Any, wanted: Sequence[tuple[Shape, np.dtype[Any]]] | None) -> None:
    """Without `wanted`, any list of arrays will do."""
    if wanted is None:
        if not isinstance(outputs, list | tuple) or not all(hasattr(array, "shape") for array in outputs):
            raise WrongOutput(f"expected a list of arrays, got {_describe(outputs)}")
        return
    if not isinstance(outputs, list | tuple):
        raise WrongOutput(
            f"wrong number of outputs: expected a list of {len(wanted)}, got {_describe(outputs)}"
        )
    if len(outputs) != len(wanted):
        raise WrongOutput(f"wrong number of outputs: expected {len(wanted)}, got {len(outputs)}")
    for index, (array, (shape, dtype)) in enumerate(zip(outputs, wanted, strict=True)):
        if not hasattr(array, "dtype") or not hasattr(array, "shape"):
            raise WrongOutput(f"output {index} has the wrong dtype: expected {dtype}, got {_describe(array)}")
        if array.dtype != dtype:
            raise WrongOutput(f"output {index} has the wrong dtype: expected {dtype}, got {array.dtype}")
        if tuple(array.shape) != shape:
            raise WrongOutput(
                f"output {index} has the wrong shape: expected {list(shape)}, got {list(array.shape)}"
            )


def _describe(value: Any) -> str:
    return "None" if value is None else f"a bare {type(value).__name__}"
