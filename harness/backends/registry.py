"""Finds backends by name. Listing them imports none of them."""

import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, reduce
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import Unavailable, UsageError, one_line, resolve_name, unknown

if TYPE_CHECKING:
    from harness.compilers.compiler import Compiler
    from harness.delegate import Backend

ENTRY_POINT_GROUP = "harness.backends"
BUILT_IN = "built in"
EXTERNAL = "an external delegate"
COMPILER = "a compiler"
INTERPRETERS = ("LiteRt", "TensorFlow", "TfliteRuntime")  # those that can host an external delegate


@dataclass(frozen=True)
class BackendSpec:
    name: str
    target: str  # module:Class
    origin: str = BUILT_IN  # or the distribution that provides it; empty if the user gave module:Class
    default: bool = True  # plain `pytest` collects it
    isolated: bool = True  # the suites run it in a worker process
    own_kernels: bool = False  # it is made of our kernels, which it may compile on first use
    aborts: bool = False  # valid models can kill it, so even `get_backend` puts it in a worker
    problem: str = ""  # why it cannot be used at all
    arguments: tuple[tuple[str, Any], ...] = ()  # constructor keywords that are always passed
    compiler: "Compiler | None" = None  # each model goes through it first


_BUILT_IN = (
    BackendSpec("CpuRef", "harness.backends.cpu_ref:CpuRef", isolated=False, own_kernels=True),
    BackendSpec("CpuAcc", "harness.backends.cpu_acc:CpuAcc", isolated=False, own_kernels=True),
    BackendSpec("GpuAcc", "harness.backends.gpu_acc:GpuAcc", own_kernels=True),
    BackendSpec(
        "CudaOnHost", "harness.backends.gpu_acc:CudaOnHost", default=False, isolated=False, own_kernels=True
    ),
    *(
        BackendSpec(name, f"harness.backends.litert:{name}", default=False, aborts=True)
        for name in ("LiteRtRef", "LiteRtCpu", "Xnnpack", "TensorFlow", "TfliteRuntime")
    ),
    BackendSpec("AsDelegate", "harness.bridge.backend:AsDelegate", default=False),
    BackendSpec("WebGpu", "harness.backends.webgpu:WebGpu", default=False, aborts=True),
    BackendSpec("OpenVino", "harness.backends.open_vino:OpenVino", default=False, aborts=True),
    BackendSpec("TfliteMicro", "harness.backends.micro:TfliteMicro", default=False, aborts=True),
    BackendSpec("Tosa", "harness.backends.tosa:Tosa", default=False, aborts=True),
    BackendSpec("LiteRtNpu", "harness.backends.npu:LiteRtNpu", default=False, aborts=True),
)


@cache
def registered() -> dict[str, BackendSpec]:
    """The built-in backends, then the installed plugins."""
    specs = {spec.name: spec for spec in _BUILT_IN}
    for point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: (point.name, point.value)):
        origin = point.dist.name if point.dist else "a plugin"
        taken = next((spec for spec in specs.values() if spec.name.casefold() == point.name.casefold()), None)
        if taken:  # it must neither replace the other backend nor vanish in silence
            problem = f"its name {point.name} is already taken by {taken.target}"
            specs[origin] = BackendSpec(origin, point.value, origin, problem=problem)
        else:
            specs[point.name] = BackendSpec(point.name, point.value, origin)
    return specs


def find(name: str) -> BackendSpec:
    """A registered name in any letter case, or `module:Class`."""
    if ":" in name:
        return BackendSpec(name, name, origin="")
    return registered()[resolve_name("backend", name, registered())]


def for_delegate(path: str, options: Mapping[str, str], interpreter: str = "LiteRt") -> BackendSpec:
    """The external delegate in this library. Creating it raises UsageError if it cannot be loaded."""
    library = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 - leaves an unknown ~name as it is
    arguments = (
        ("library", str(library)),
        ("delegate_options", tuple(options.items())),
        ("interpreter", resolve_name("interpreter", interpreter, INTERPRETERS)),
    )
    target = "harness.backends.litert:ExternalDelegate"
    return BackendSpec(library.name, target, EXTERNAL, default=False, aborts=True, arguments=arguments)


def for_compiler(name: str) -> BackendSpec:
    """Stands for a compiler that has no device, under its program's name."""
    target = "harness.backends.no_device:NoDevice"
    return BackendSpec(name, target, COMPILER, default=False, isolated=False)


def load_class(spec: BackendSpec) -> "type[Backend]":
    """A plugin that does not import is `Unavailable`. A `module:Class` that does not is the user's slip."""
    if spec.problem:
        raise Unavailable(spec.problem)
    failure = Unavailable if spec.origin else UsageError
    module, _, attribute = spec.target.partition(":")
    try:
        found = reduce(getattr, attribute.split("."), import_module(module))
    except Unavailable:
        raise
    except (Exception, SystemExit) as error:
        raise failure(f"cannot import {spec.target}: {one_line(error)}") from error
    if not inspect.isclass(found) or not callable(getattr(found, "load", None)) or inspect.isabstract(found):
        raise failure(f"{spec.target} is not a backend: it must be a class with a method load(model)")
    return found


def option_names(backend_class: type) -> tuple[str, ...] | None:
    """The keywords of its constructor and the delegate layer's options, or None if it takes any."""
    parameters = inspect.signature(backend_class).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return None
    return (*(parameter.name for parameter in parameters), *_layer_options(backend_class))


def _layer_options(backend_class: type) -> list[str]:
    """A constructor's own keyword of the same name comes first."""
    own = inspect.signature(backend_class).parameters
    return [name for name in getattr(backend_class, "layer_options", ()) if name not in own]


def construct(backend_class: type, options: Mapping[str, Any]) -> Any:
    for_layer = {name: options[name] for name in _layer_options(backend_class) if name in options}
    backend = backend_class(**{name: value for name, value in options.items() if name not in for_layer})
    if for_layer:
        backend.set_layer_options(**for_layer)
    return backend


def check_options(name: str, backend_class: type, options: Mapping[str, Any]) -> None:
    accepted = option_names(backend_class)
    for option in options:
        if accepted is not None and option not in accepted:
            raise unknown(f"{name} option", option, accepted)


def create(spec: BackendSpec, options: Mapping[str, Any]) -> "Backend":
    backend_class = load_class(spec)
    check_options(spec.name, backend_class, options)
    return construct(backend_class, {**options, **dict(spec.arguments)})
