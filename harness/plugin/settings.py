"""What the user asked for, checked before anything runs."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pytest

from harness.accuracy.profiles import find_profile
from harness.backends import registry
from harness.backends.registry import BackendSpec
from harness.errors import UsageError
from harness.plugin import keywords, values
from harness.plugin.known import KnownFailures
from harness.plugin.orders import Orders, has_remote_workers
from harness.plugin.selection import Selection
from harness.runner.handle import DEFAULT_TIMEOUT, BackendHandle, check_taken
from harness.runner.result import BackendInfo
from pytest_tflite_harness.options import LOCAL, ORDERS, given_in


class Settings:
    """Raises UsageError for anything that does not exist.

    `orders` are given in an xdist worker. A controller of `remote` workers leaves the backends to them.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        keyword: str,
        folder: Path,
        orders: Orders | None = None,
        remote: bool = False,
    ) -> None:
        self._given, self._remote = given, remote
        self._vetted = (orders.vetted or {}) if orders else None
        self.is_remote_worker = orders is not None and orders.vetted is None
        self.selection = Selection(given)
        self.profile = find_profile(given["profile"]) if "profile" in given else None
        self.json = values.results_path(given, folder)
        self.known = KnownFailures(given, folder, self.json, orders.entries if orders else None)
        self.timeout = values.seconds(given.get("timeout", DEFAULT_TIMEOUT))
        self.options = dict(map(values.backend_option, given.get("backend-option", ())))

        self._folder = folder
        self._handles: dict[str, BackendHandle] = {}
        self._found: dict[str, BackendSpec] = {}
        self.backends: list[BackendSpec] = []
        self.required: list[BackendSpec] = []
        self.by_default: set[BackendSpec] = set()  # those of the backends that the user did not name
        if not remote:
            self._choose_backends(given, keyword)

    def _choose_backends(self, given: Mapping[str, Any], keyword: str) -> None:
        self._delegate = self._start_delegate()
        chosen = [self._find(name) for name in given.get("backend", ())]
        chosen += [self._delegate] if self._delegate else []
        self.required = [self._find(name) for name in given.get("require-backend", ())]
        if self._delegate and len(chosen) > 1 and self._delegate not in self.required:
            self.required.append(self._delegate)  # or the other backends would make the run green without it
        named = keywords.backends_named(keyword, [*chosen, *registry.registered().values()])
        if named and keywords.is_conjunction(keyword):
            chosen = []  # -k would drop the others anyway, and collecting them takes time
        elif not chosen:
            chosen = [spec for spec in registry.registered().values() if spec.default]
            self.by_default = set(chosen) - {*named, *self.required}
        self.backends = list(dict.fromkeys([*chosen, *named, *self.required]))
        self._check_options()

    def handle(self, spec: BackendSpec) -> BackendHandle:
        if spec.name not in self._handles:
            self._handles[spec.name] = BackendHandle(
                spec,
                self.options,
                self.timeout,
                "in-process" in self._given,
                (self._vetted or {}).get(spec.name),
            )
        return self._handles[spec.name]

    def started(self) -> dict[str, BackendInfo]:
        return {name: handle.info for name, handle in self._handles.items()}

    def orders(self) -> Orders:
        return Orders(dict(self._given), self.known.entries, None if self._remote else self.started())

    def surely_unavailable(self, spec: BackendSpec) -> bool:
        """The same in every xdist process. It starts only our own backends, since a fixture may yet prepare
        for another.
        """
        if self.is_remote_worker:  # its neighbour may have the device
            return False
        if spec.own_kernels:
            return bool(self.handle(spec).info.unavailable)
        info = (self.started() if self._vetted is None else self._vetted).get(spec.name)
        return bool(info and info.unavailable)

    def close(self) -> None:
        for handle in self._handles.values():
            handle.close()

    def rerun_options(self, spec: BackendSpec, profile: str) -> list[tuple[str, str]]:
        takes = self.handle(spec).takes
        texts = [
            text for text in self._given.get("backend-option", ()) if takes(values.backend_option(text)[0])
        ]
        which = [("backend", spec.name if spec.origin else spec.target)]
        if spec is self._delegate:
            which = [("delegate", self._given["delegate"][0])]
            which += (("delegate-option", text) for text in self._given.get("delegate-option", ()))
            which += [("interpreter", self._given["interpreter"])] if "interpreter" in self._given else []
        return [
            *which,
            ("profile", profile),
            *(("backend-option", text) for text in texts),
            *([("timeout", self._given["timeout"])] if "timeout" in self._given else []),
        ]

    def _start_delegate(self) -> BackendSpec | None:
        """It is started now, so that a library that cannot be loaded stops the run before any case."""
        if "delegate" not in self._given:
            for name in ("delegate-option", "interpreter"):
                if name in self._given:
                    raise UsageError(f"--{name} needs --delegate PATH")
            return None
        path, *more = self._given["delegate"]
        if more:
            raise UsageError("a run takes one --delegate; start another run for the next")
        options: dict[str, str] = {}
        for key, value in (
            values.key_and_text(text, "delegate") for text in self._given.get("delegate-option", ())
        ):
            if options.setdefault(key, value) != value:
                raise UsageError(f"the delegate option {key!r} is given twice, with different values")
        library = str(values.path_in(self._folder, path))
        spec = registry.for_delegate(library, options, self._given.get("interpreter", "LiteRt"))
        if spec.name.casefold() in (name.casefold() for name in registry.registered()):
            spec = replace(spec, name=library)  # its results must not pass for another backend's
        self.handle(spec)
        self._found[spec.name] = spec
        return spec

    def _find(self, name: str) -> BackendSpec:
        """A `module:Class` is started now, to learn its name."""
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


@dataclass(eq=False)
class Checked:
    """Given to pytest as a plugin, it hands over settings that exist already, with their started backends."""

    settings: Settings
    uses_harness = True  # the hooks look for this, since they must not import us to find out


def settings_for(config: pytest.Config) -> Settings:
    for plugin in config.invocation_params.plugins or ():
        if isinstance(plugin, Checked):
            return plugin.settings
    given, orders = given_in(config.option), None
    if hasattr(config, "workerinput"):
        # A controller without options of ours has not heard of the harness yet.
        sent = config.workerinput.get(ORDERS)
        orders = (
            Orders.unpacked(sent) if sent else Orders(vetted={} if config.workerinput.get(LOCAL) else None)
        )
        given = orders.given
    folder = config.invocation_params.dir
    return Settings(given, config.option.keyword, folder, orders, has_remote_workers(config))
