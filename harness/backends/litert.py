"""LiteRT's own interpreter as a backend."""

import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from harness.delegate import Backend
from harness.delegate.backend import thread_count
from harness.delegate.checks import checked_inputs
from harness.errors import Unsupported
from harness.model import Array

# Many kernels look at the tensor's type only when they are invoked. That is declining late, not failing.
_DECLINES_TYPE = re.compile(r"not supported|unsupported|only supports|only .* supported", re.IGNORECASE)


def _words(error: Exception) -> str:
    return " ".join(str(error).split())


class LiteRtSession:
    def __init__(self, interpreter: Any) -> None:
        self._interpreter = interpreter
        inputs = interpreter.get_input_details()
        self._inputs = [detail["index"] for detail in inputs]
        self._wanted = [(detail["name"], np.dtype(detail["dtype"])) for detail in inputs]
        self._shapes: list[tuple[int, ...]] | None = [tuple(detail["shape"]) for detail in inputs]
        self._outputs = [detail["index"] for detail in interpreter.get_output_details()]

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        arrays = checked_inputs(inputs, self._wanted)
        if [array.shape for array in arrays] != self._shapes:
            self._resize([array.shape for array in arrays])
        for index, array in zip(self._inputs, arrays, strict=True):
            self._interpreter.set_tensor(index, array)
        try:
            self._interpreter.invoke()
        except RuntimeError as error:
            if _DECLINES_TYPE.search(_words(error)):
                raise Unsupported(_words(error)) from None
            raise
        return [np.asarray(self._interpreter.get_tensor(index)) for index in self._outputs]

    def reset(self) -> None:
        self._interpreter.reset_all_variables()

    def _resize(self, shapes: list[tuple[int, ...]]) -> None:
        self._shapes = None  # if this fails halfway, the next run must resize again
        try:
            for index, shape in zip(self._inputs, shapes, strict=True):
                self._interpreter.resize_tensor_input(index, shape)
            self._interpreter.allocate_tensors()
        except (RuntimeError, ValueError) as error:
            raise Unsupported(f"cannot resize: {_words(error)}") from None
        self._shapes = shapes


class LiteRtRef(Backend):
    """LiteRT's reference kernels: a second opinion on the expectations."""

    name = "LiteRtRef"

    def __init__(self, threads: int = 1) -> None:
        self._threads = thread_count(threads)

    def load(self, model: bytes) -> LiteRtSession:
        try:
            interpreter = Interpreter(
                model_content=bytes(model),
                num_threads=self._threads,
                experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
            )
            interpreter.allocate_tensors()
        except (RuntimeError, ValueError) as error:
            raise Unsupported(_words(error)) from None
        return LiteRtSession(interpreter)

    def versions(self) -> dict[str, str]:
        return {"ai-edge-litert": version("ai-edge-litert")}
