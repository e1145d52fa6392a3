"""What GpuAcc and CudaOnHost share: the CUDA source, and how its kernels are launched."""

from abc import abstractmethod
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np

from harness.backends.broadcast import geometry
from harness.delegate import Kernel, KernelBackend
from harness.model import Array, Operation, Options, Shape
from harness.model.graph import dtype_of
from harness.ops import OPERATORS

_BLOCK = 256
_MAX_GRID = 2048  # enough to fill any GPU; beyond it, each thread takes several elements

DEFINITIONS: dict[str, str] = {}  # each kernel's line of CUDA C, by its name


def read_file(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def source() -> str:
    return "\n".join([read_file("library.cuh"), *DEFINITIONS.values(), ""])


class CudaBackend(KernelBackend):
    profile = "strict"

    @abstractmethod
    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any: ...

    @abstractmethod
    def launch(self, name: str, grid: int, block: int, arguments: tuple[Any, ...]) -> None:
        """Each argument is an array from `to_device` or `empty`, or an np.int64."""

    def run_over(self, name: str, inputs: tuple[Any, ...], shape: Shape, *rest: Any) -> Any:
        out = self.empty(shape, inputs[0].dtype)
        if out.size:
            grid = min(-(-out.size // _BLOCK), _MAX_GRID)
            self.launch(name, grid, _BLOCK, (*inputs, out, np.int64(out.size), *rest))
        return out


def define(
    name: str,
    expression: str,
    types: tuple[str, ...],
    ops: tuple[str, ...] | None = None,
    constants: tuple[str, Callable[[Operation], Array]] = ("float", lambda _: np.zeros(1, np.float32)),
    where: Options | None = None,
) -> None:
    """Adds a kernel for each type, for the operator `name` or for `ops`.

    `expression` sees x, or a and b, and k. `constants` is k's C type, where Stored stands for the
    tensors' own, and the function that makes k at load time.
    """
    ops = ops or (name,)
    is_binary = OPERATORS[ops[0]].arity == 2
    constants_type, make_constants = constants
    for type_name in types:
        stored = dtype_of(type_name).name
        arguments = f"{name}_{type_name}, {stored}, {constants_type.replace('Stored', stored)}, {expression}"
        DEFINITIONS[f"{name}_{type_name}"] = f"{'BINARY' if is_binary else 'UNARY'}({arguments})"

    @CudaBackend.prepare(ops, types, where=where)
    def prepare(backend: CudaBackend, node: Operation) -> Kernel:
        entry, k = f"{name}_{node.type}", backend.to_device(make_constants(node))

        def binary(a: Any, b: Any) -> Any:
            shape, rows = geometry(a.shape, b.shape)
            return backend.run_over(entry, (a, b), shape, backend.to_device(rows), np.int64(len(rows)), k)

        return binary if is_binary else lambda x: backend.run_over(entry, (x,), x.shape, k)
