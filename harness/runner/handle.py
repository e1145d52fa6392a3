"""A backend as the suites hold it: started once, here or in a worker, or known to be unavailable."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from harness.accuracy.profiles import find_profile
from harness.backends import registry
from harness.backends.registry import BackendSpec
from harness.compilers.compiler import COMMAND_KEY
from harness.errors import BackendCrashed, BackendTimedOut, Unavailable, UsageError, one_line, unknown
from harness.process.spill import for_a_child
from harness.process.worker import RESTART_PAUSES, Worker
from harness.runner.compiling import execute_compiled
from harness.runner.execution import Execution, Job, ended_by, execute, printable
from harness.runner.result import FAILED_TO_START, LOST, BackendInfo, Verdict

DEFAULT_TIMEOUT = 60.0


def _threads_for(job: Job, info: BackendInfo, option_names: Sequence[str] | None) -> int | None:
    """A job's count holds for a backend that names the option `threads`, unless the user has set that."""
    is_free = "threads" in (option_names or ()) and "threads" not in info.options
    return job.threads if job.threads > 1 and is_free else None


class _Started:
    """Lives where the backend does. It takes those of the options that its constructor names."""

    def __init__(self, spec: BackendSpec, options: Mapping[str, Any]) -> None:
        name = spec.name
        taken = fixed = dict(spec.arguments)
        self.option_names: tuple[str, ...] | None = None
        self._on_threads: dict[int, Any] = {}  # further instances, or None for a count that it refuses
        try:
            backend_class = registry.load_class(spec)
            if not spec.origin:  # an inherited name would pass a subclass off as its parent
                name = str(vars(backend_class).get("name", backend_class.__name__))
            names = registry.option_names(backend_class)
            self.option_names = names and tuple(key for key in names if key not in fixed)
            taken = {key: value for key, value in options.items() if names is None or key in names} | fixed
            self.backend = registry.construct(backend_class, taken)
            profile = find_profile(getattr(self.backend, "profile", "standard")).name
            versions: dict[Any, Any] = getattr(self.backend, "versions", dict)()
            self.info = BackendInfo(name, profile, taken, {str(k): str(v) for k, v in versions.items()})
        except Unavailable as reason:
            self.info = BackendInfo(
                name, options=taken, unavailable=printable(str(reason)) or "no reason given"
            )
        except (Exception, SystemExit) as error:
            if isinstance(error, UsageError) and (taken or not spec.origin):
                raise  # a plugin's own slip must not end the run, but the user's should
            self.info = BackendInfo(
                name, options=taken, unavailable=printable(f"{FAILED_TO_START}: {one_line(error)}")
            )

    def describe(self) -> tuple[BackendInfo, tuple[str, ...] | None]:
        return self.info, self.option_names

    def execute(self, job: Job) -> Execution:
        threads = _threads_for(job, self.info, self.option_names)
        if threads and (backend := self._with_threads(threads)) is not None:
            return replace(execute(backend, job), threads=threads)
        return execute(self.backend, job)

    def _with_threads(self, threads: int) -> Any:
        if threads not in self._on_threads:
            self._on_threads[threads] = None
            with suppress(Exception, SystemExit):  # a device may allow only one instance, or other counts
                options = {**self.info.options, "threads": threads}
                self._on_threads[threads] = registry.construct(type(self.backend), options)
        return self._on_threads[threads]

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return function(self.backend, *arguments)


class BackendHandle:
    """Raises UsageError for an option or a library that the backend refuses.

    `vetted` is what another process of this run found when it started the same backend. The user's input is
    then known to be good, so a refusal means that the device is busy or gone.
    """

    def __init__(
        self,
        spec: BackendSpec,
        options: Mapping[str, Any] | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        in_process: bool = False,
        vetted: BackendInfo | None = None,
    ) -> None:
        self._fixed = dict(spec.arguments)
        self._make = partial(_Started, replace(spec, compiler=None), options or {})
        self._compiler = spec.compiler
        versions = spec.compiler.check() if spec.compiler and not vetted else {}
        self._worker = Worker(self._make, timeout) if spec.isolated and not in_process else None
        self.info = vetted or BackendInfo(spec.name, options=self._fixed)
        self.option_names: tuple[str, ...] | None = None
        if not vetted:
            try:
                self.info, self.option_names = self._start()
            except BackendCrashed as crash:
                self.info = replace(self.info, unavailable=f"{FAILED_TO_START}: {crash}")
            if spec.compiler:
                options = {**self.info.options, COMMAND_KEY: spec.compiler.command}
                self.info = replace(self.info, options=options, versions={**self.info.versions, **versions})
        elif not vetted.unavailable:
            self._start_again()
        if self.info.unavailable:
            self.close()

    def _start(self) -> tuple[BackendInfo, tuple[str, ...] | None]:
        if self._worker:
            return self._worker.call(_Started.describe)
        self._here = self._make()
        return self._here.describe()

    def _start_again(self) -> None:
        """If this fails, the backend stays unavailable: no later case pays for another attempt."""
        reason = None
        for pause in RESTART_PAUSES:
            time.sleep(pause)
            try:
                info, self.option_names = self._start()
                reason = info.unavailable
            except BackendTimedOut as error:
                reason = str(error)
                break
            except (BackendCrashed, UsageError) as error:
                reason = str(error)
            if not reason:
                return
            self.close()
        self.info = replace(self.info, unavailable=printable(f"{LOST}: {reason}"))

    @property
    def is_isolated(self) -> bool:
        """Whether it runs in a worker, so that the next job after `close` gets a new process."""
        return self._worker is not None

    def takes(self, option: str) -> bool:
        return option in self.info.options and option not in self._fixed

    def execute(self, job: Job) -> Execution:
        return execute_compiled(self._compiler, job, self._execute) if self._compiler else self._execute(job)

    def _execute(self, job: Job) -> Execution:
        if self._worker and not self._worker.running and not self.info.unavailable:
            self._start_again()
        if self.info.unavailable:
            return ended_by(Unavailable(self.info.unavailable), [])
        if not self._worker:
            return self._here.execute(job)
        feeds = tuple([tuple(map(for_a_child, feed)) for feed in job.feeds])
        try:
            execution = self._worker.call(_Started.execute, replace(job, feeds=feeds))
        except BackendCrashed as crash:  # the backend's other exceptions come back in the execution
            return replace(ended_by(crash, []), threads=_threads_for(job, self.info, self.option_names))
        if execution.verdict == Verdict.ERROR and (output := self._worker.output()):
            execution.message += f"\nits output was:\n{output}"
        if execution.verdict == Verdict.CRASH:  # the process lives, but says that it has lost its device
            self._worker.close()
        return execution

    def apply(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(backend, *arguments)`, called where the backend lives. Raises BackendCrashed."""
        if self._worker:
            return self._worker.call(_Started.apply, function, *arguments)
        return self._here.apply(function, *arguments)

    def close(self) -> None:
        if self._worker:
            self._worker.close()


def check_taken(options: Iterable[str], handles: Sequence[BackendHandle], kind: str) -> None:
    """Raises UsageError for an option that none of the backends has."""
    if any(handle.info.unavailable and handle.option_names is None for handle in handles):
        return  # it did not get far enough to name its options
    for option in options:
        if not any(handle.takes(option) for handle in handles):
            raise unknown(kind, option, (name for handle in handles for name in handle.option_names or ()))
