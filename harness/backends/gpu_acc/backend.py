"""What GpuAcc and CudaOnHost share: the CUDA source, and how its kernels are launched."""

from abc import abstractmethod
from collections.abc import Callable
from functools import lru_cache
from importlib.resources import files
from typing import Any

import numpy as np

from harness.backends.broadcast import geometry
from harness.backends.quantized import tables
from harness.delegate import Kernel, KernelBackend
from harness.model import Array, Operation, Options, Shape
from harness.model.graph import dtype_of, is_quantized
from harness.ops import OPERATORS

_BLOCK = 256
# Beyond it, each thread takes several turns. A small one would leave a GPU idle at its end.
_MAX_GRID = 1 << 20
_PACKET = 16  # bytes

DEFINITIONS: dict[str, str] = {}  # each kernel's line of CUDA C, by its name
# Each kernel's unit: the .cuh file that follows library.cuh in its source. A unit is compiled on first use.
UNITS: dict[str, str] = {}
LANES: dict[str, int] = {}  # for a kernel whose threads take packets: the elements in one
LIBRARY = "library"


def read_file(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")


def kernels_in(unit: str) -> list[str]:
    return [name for name, home in UNITS.items() if home == unit]


def source(unit: str = LIBRARY) -> str:
    texts = (read_file(f"{name}.cuh") for name in dict.fromkeys([LIBRARY, unit]))
    return "\n".join([*texts, *(DEFINITIONS[name] for name in kernels_in(unit)), ""])


def declare(name: str, line: str, unit: str = LIBRARY) -> None:
    """Adds the kernel that this line of CUDA C defines."""
    if name in DEFINITIONS:
        raise ValueError(f"there are two CUDA kernels named {name}")
    DEFINITIONS[name], UNITS[name] = line, unit


class CudaBackend(KernelBackend):
    profile = "strict"

    @abstractmethod
    def empty(self, shape: Shape, dtype: np.dtype[Any]) -> Any: ...

    @abstractmethod
    def launch(self, name: str, grid: int, block: int, arguments: tuple[Any, ...]) -> None:
        """Each argument is an array from `to_device` or `empty`, or an np.int64."""

    def run_over(self, name: str, inputs: tuple[Any, ...], out: Any, *rest: Any) -> Any:
        """Launches `name(*inputs, out, out.size, *rest)` with a thread for each element or packet.

        An int or a bool in `rest` arrives as an int64.
        """
        if out.size:
            grid = min(-(-out.size // (_BLOCK * LANES.get(name, 1))), _MAX_GRID)
            last = [np.int64(each) if isinstance(each, int) else each for each in (out.size, *rest)]
            self.launch(name, grid, _BLOCK, (*inputs, out, *last))
        return out


def instantiate(macro: str, name: str, types: tuple[str, ...], unit: str = LIBRARY) -> None:
    """Adds the kernels `name_TYPE` of a macro in the source that takes a name and a C type."""
    for type_name in types:
        declare(f"{name}_{type_name}", f"{macro}({name}_{type_name}, {dtype_of(type_name).name})", unit)


def define(
    name: str,
    expression: str,
    types: tuple[str, ...],
    ops: tuple[str, ...] | None = None,
    constants: tuple[str, Callable[[Operation], Array]] = ("float", lambda _: np.zeros(1, np.float32)),
    where: Options | None = None,
    results: tuple[str, ...] = (),
    fuses: tuple[str, ...] = (),
    unit: str = LIBRARY,
    packed: bool = True,
) -> None:
    """Adds an elementwise kernel for each type, for the operator `name` or for `ops`.

    `expression` sees x, or a and b, and k. `constants` is k's C type, where Stored stands for the
    tensors' own, and the function that makes k at load time. `results` has the dtypes of the output, if
    that is not the input's. An expression that takes longer than its loads and stores is not `packed`, which
    would only multiply the time to compile it.
    """
    ops = ops or (name,)
    is_binary = OPERATORS[ops[0]].arity == 2
    constants_type, make_constants = constants

    def entry_name(type_name: str, result: str) -> str:
        return f"{name}_{type_name}_to_{result}" if results else f"{name}_{type_name}"

    for type_name in types:
        stored = dtype_of(type_name).name
        for result in results or (stored,):
            entry, k_type = entry_name(type_name, result), constants_type.replace("Stored", stored)
            macro = "BINARY" if is_binary else "UNARY"
            widest = max(np.dtype(stored).itemsize, np.dtype(result).itemsize)
            lanes = LANES[entry] = _PACKET // widest if packed else 1
            declare(entry, f"{macro}({entry}, {lanes}, {stored}, {result}, {k_type}, {expression})", unit)

    @CudaBackend.prepare(ops, types, where=where, in_place=True, fuses=fuses)
    def prepare(backend: CudaBackend, node: Operation) -> Kernel:
        dtype = node.output.dtype
        entry, k = entry_name(node.type, dtype.name), backend.to_device(make_constants(node))
        # A folded activation on quantized values is a table, which reads the rounded result.
        table = tables.table(node.fused) if node.fused and is_quantized(node.type) else None
        folded = (k, 0) if table is None else (backend.to_device(table), table.size)

        def unary(x: Any, out: Any) -> Any:
            return backend.run_over(entry, (x,), backend.empty(x.shape, dtype) if out is None else out, k)

        @lru_cache(maxsize=1)  # an upload would make each launch wait for the one before
        def layout(a: Shape, b: Shape) -> tuple[Shape, Any, int]:
            shape, rows = geometry(a, b)
            return shape, backend.to_device(rows), len(rows)

        def binary(a: Any, b: Any, out: Any) -> Any:
            shape, rows, rank = layout(a.shape, b.shape)
            out = backend.empty(shape, dtype) if out is None else out
            return backend.run_over(entry, (a, b), out, rows, rank, k, *folded)

        return binary if is_binary else unary
