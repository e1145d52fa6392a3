"""Resource variables and CALL_ONCE, for any backend made of kernels."""

from typing import Any

import numpy as np

from harness.backends.control_flow import Calling
from harness.delegate import Kernel, KernelBackend
from harness.delegate.kernels import ANY_TYPE
from harness.delegate.variables import variables_being_loaded
from harness.errors import InvalidInput
from harness.model import Operation
from harness.ops.variables import variable_name


def _prepare_handle(backend: KernelBackend, node: Operation) -> Kernel:
    names, name = variables_being_loaded().names, variable_name(node.options)
    if name not in names:
        names.append(name)
    return lambda: backend.to_device(np.array(names.index(name), np.int32))


def _prepare_read(backend: KernelBackend, node: Operation) -> Kernel:
    variables = variables_being_loaded()

    def read(handle: Any) -> Any:
        name = variables.names[backend.to_host(handle).item()]
        if (value := variables.values.get(name)) is None:
            raise InvalidInput(f"the variable {name[1]!r} is read before anything is assigned to it")
        if value.dtype != node.output.dtype:
            raise InvalidInput(f"the variable {name[1]!r} is {value.dtype}, but read as {node.output.dtype}")
        return value.copy()

    return read


def _prepare_assign(backend: KernelBackend, node: Operation) -> Kernel:
    variables = variables_being_loaded()

    def assign(handle: Any, value: Any) -> list[Any]:
        variables.values[variables.names[backend.to_host(handle).item()]] = value.copy()
        return []

    return assign


class _CallOnce(Calling):
    def __init__(self, backend: KernelBackend, node: Operation) -> None:
        super().__init__(backend, node)
        self._called, self._index = variables_being_loaded().called_once, node.options["init_subgraph_index"]

    def __call__(self) -> list[Any]:
        if self._index not in self._called:
            self._sessions[0].call([])
            self._called.add(self._index)
        return []


def add_to(backend: type[KernelBackend]) -> None:
    backend.prepare("VAR_HANDLE", "resource")(_prepare_handle)
    backend.prepare("READ_VARIABLE", ANY_TYPE)(_prepare_read)
    backend.prepare("ASSIGN_VARIABLE", ANY_TYPE)(_prepare_assign)
    backend.prepare("CALL_ONCE", "resource")(_CallOnce)
