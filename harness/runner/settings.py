"""The settings of a run: the options that the user gave, checked, and the backends that they choose."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.accuracy.profiles import find_profile
from harness.backends import registry
from harness.backends.registry import BackendSpec
from harness.compilers.compiler import Compiler
from harness.errors import UsageError
from harness.runner import values
from harness.runner.handle import DEFAULT_TIMEOUT, BackendHandle, check_taken
from harness.runner.known.entry import Entry
from harness.runner.known.failures import KnownFailures
from harness.runner.reference_kernels import ReferenceKernels
from harness.runner.result import BackendInfo
from harness.runner.selection import Selection
from harness.runner.support.files import SupportFiles

_CONTROLLER_ONLY = ("json", "write-known-failures", "strict-known", "write-support")


@dataclass(frozen=True)
class Orders:
    """What the controller of a distributed run tells its workers, which may share no file with it."""

    given: dict[str, Any] = field(default_factory=dict)  # a worker has not seen the controller's addopts
    entries: list[Entry] = field(default_factory=list)
    # The backends that the controller started, by name. None with --tx: it may lack the workers' devices.
    vetted: dict[str, BackendInfo] | None = None
    support: dict[str, str] = field(default_factory=dict)  # the text of each support file


def compiler_in(given: Mapping[str, Any], folder: Path) -> Compiler | None:
    """Returns the compiler that the options name, if any. It will run in `folder`."""
    if "compile" not in given:
        return None
    return Compiler(given["compile"], values.seconds(given.get("timeout", DEFAULT_TIMEOUT)), folder)


class Settings:
    """Checks the `given` options, by name, and raises UsageError for anything that does not exist.

    `orders` are given in an xdist worker. A controller of `remote` workers leaves the backends to them.
    `words` are those of a filter on the names of the tests, in lower case. A backend that one of them names
    joins the run, and replaces the others if a test `needs_all_words`.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        folder: Path,
        orders: Orders | None = None,
        remote: bool = False,
        words: Collection[str] = (),
        needs_all_words: bool = False,
    ) -> None:
        self.given, self._remote = given, remote
        self._vetted = (orders.vetted or {}) if orders else None
        self.is_remote_worker = orders is not None and orders.vetted is None
        self.selection = Selection(given)
        self.profile = find_profile(given["profile"]) if "profile" in given else None
        self.json = values.results_path(given, folder)
        self.known = KnownFailures(given, folder, self.json, orders.entries if orders else None)
        self.support = SupportFiles(given, folder, orders.support if orders else None)
        self.timeout = values.seconds(given.get("timeout", DEFAULT_TIMEOUT))
        self.reference = ReferenceKernels.of(given, self.timeout)
        self.options = dict(map(values.backend_option, given.get("backend-option", ())))

        self._folder = folder
        self.compiler: Compiler | None = None
        self._handles: dict[str, BackendHandle] = {}
        self._found: dict[str, BackendSpec] = {}
        self.backends: list[BackendSpec] = []
        self.required: list[BackendSpec] = []
        self.by_default: set[BackendSpec] = set()  # those of the backends that the user did not name
        if not remote:
            self._choose_backends(words, needs_all_words)

    def _choose_backends(self, words: Collection[str], needs_all_words: bool) -> None:
        self.compiler = compiler_in(self.given, self._folder)
        given, self._delegate = self.given, self._start_delegate()
        chosen = [self._find(name) for name in given.get("backend", ())]
        chosen += [self._delegate] if self._delegate else []
        if self.compiler and not chosen:
            chosen = [self._start_compiler(self.compiler)]
        self.required = [self._find(name) for name in given.get("require-backend", ())]
        if self._delegate and len(chosen) > 1 and self._delegate not in self.required:
            self.required.append(self._delegate)  # or the other backends would make the run green without it
        named = [spec for spec in (*chosen, *registry.registered().values()) if spec.name.casefold() in words]
        if named and needs_all_words:
            chosen = []  # the filter would drop the others anyway, and collecting them takes time
        elif not chosen:
            chosen = [spec for spec in registry.registered().values() if spec.default]
            self.by_default = set(chosen) - {*named, *self.required}
        self.backends = list(dict.fromkeys([*chosen, *named, *self.required]))
        if self.compiler:
            if len(self.backends) > 1:
                raise UsageError("--compile goes with one --delegate or one --backend, or with none")
            self.handle(self.backends[0])  # a compiler that does not work stops the run before any case
        self._check_options()
        self.support.check([spec.name for spec in self.backends])
        for spec in () if self._remote else self.backends:  # a remote worker checks its own
            self.support.check_versions(spec.name, partial(self._info, spec))

    def _info(self, spec: BackendSpec) -> BackendInfo:
        return self.handle(spec).info

    def handle(self, spec: BackendSpec) -> BackendHandle:
        if spec.name not in self._handles:
            self._handles[spec.name] = BackendHandle(
                replace(spec, compiler=self.compiler),
                self.options,
                self.timeout,
                "in-process" in self.given,
                (self._vetted or {}).get(spec.name),
            )
        return self._handles[spec.name]

    def started(self) -> dict[str, BackendInfo]:
        return {name: handle.info for name, handle in self._handles.items()}

    def orders(self) -> Orders:
        given = {name: value for name, value in self.given.items() if name not in _CONTROLLER_ONLY}
        return Orders(given, self.known.entries, None if self._remote else self.started(), self.support.texts)

    def surely_unavailable(self, spec: BackendSpec) -> bool:
        """Whether the backend is known to be unavailable. The answer is the same in every process of a run.

        Only our own backends are started to find out, since a fixture may yet prepare for another.
        """
        if self.is_remote_worker:  # its neighbour may have the device
            return False
        if spec.own_kernels:
            return bool(self.handle(spec).info.unavailable)
        info = (self.started() if self._vetted is None else self._vetted).get(spec.name)
        return bool(info and info.unavailable)

    def close(self) -> None:
        self.reference.close()
        for handle in self._handles.values():
            handle.close()

    def rerun_options(self, spec: BackendSpec, profile: str) -> list[tuple[str, str]]:
        takes = self.handle(spec).takes
        texts = [
            text for text in self.given.get("backend-option", ()) if takes(values.backend_option(text)[0])
        ]
        which = [("backend", spec.name if spec.origin else spec.target)]
        if spec is self._delegate:
            which = [("delegate", self.given["delegate"][0])]
            which += (("delegate-option", text) for text in self.given.get("delegate-option", ()))
            which += [("interpreter", self.given["interpreter"])] if "interpreter" in self.given else []
        if self.compiler:
            which = [
                *(which if spec.origin != registry.COMPILER else ()),
                ("compile", self.compiler.command),
            ]
        return [
            *which,
            ("profile", profile),
            *self.reference.flags,
            *(("backend-option", text) for text in texts),
            *([("timeout", self.given["timeout"])] if "timeout" in self.given else []),
        ]

    def _start_delegate(self) -> BackendSpec | None:
        """Starts the delegate, so that a library that cannot be loaded stops the run before any case."""
        if "delegate" not in self.given:
            for name in ("delegate-option", "interpreter"):
                if name in self.given:
                    raise UsageError(f"--{name} needs --delegate PATH")
            return None
        path, *more = self.given["delegate"]
        if more:
            raise UsageError("a run takes one --delegate; start another run for the next")
        options: dict[str, str] = {}
        for text in self.given.get("delegate-option", ()):
            key, value = values.key_and_text(text, "a delegate option")
            if options.setdefault(key, value) != value:
                raise UsageError(f"the delegate option {key!r} is given twice, with different values")
        library = str(values.path_in(self._folder, path))
        spec = registry.for_delegate(library, options, self.given.get("interpreter", "LiteRt"))
        if spec.name.casefold() in (name.casefold() for name in registry.registered()):
            spec = replace(spec, name=library)  # its results must not pass for another backend's
        self.handle(spec)
        self._found[spec.name] = spec
        return spec

    def _start_compiler(self, compiler: Compiler) -> BackendSpec:
        spec = registry.for_compiler(compiler.name)
        if spec.name.casefold() in (name.casefold() for name in registry.registered()):
            spec = replace(spec, name=f"compiler {spec.name}")  # its results must not pass for a backend's
        self._found[spec.name] = spec
        return spec

    def _find(self, name: str) -> BackendSpec:
        """Finds a backend. One that is given as `module:Class` is started now, to learn its name."""
        known = {spec.name.casefold(): spec for spec in self._found.values()}
        if name in self._found or name.casefold() in known:
            return self._found.get(name) or known[name.casefold()]
        spec = registry.find(name)
        if not spec.origin:
            if str(self._folder) not in sys.path:
                sys.path.append(str(self._folder))
            handle = self.handle(spec)
            taken = {*known, *(other.casefold() for other in registry.registered())}
            if handle.info.name.casefold() in taken:  # its results must not pass for another backend's
                handle.info = replace(handle.info, name=spec.target)
            spec = replace(spec, name=handle.info.name)
            self._handles[spec.name] = handle
        self._found[name] = spec
        return spec

    def _check_options(self) -> None:
        if not self.options or self._vetted:
            return
        handles = [self.handle(spec) for spec in self.backends]
        if not all(handle.info.unavailable for handle in handles):  # or the run will say why
            check_taken(self.options, handles, "backend option")
