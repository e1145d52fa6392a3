"""One `run --device`, from its options to its exit status."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import harness
from harness.accuracy.profiles import find_profile
from harness.boards import format as export_format
from harness.boards.exporting import CompileStep
from harness.boards.remote.address import parse_address
from harness.boards.remote.checkpoint import Checkpoint, digest_of, held
from harness.boards.remote.connection import ConnectionLost
from harness.boards.remote.dispatch import Dispatcher, Plan
from harness.boards.remote.runner import Runner, RunnerChoice
from harness.boards.remote.workspace import DeviceFacts, probe
from harness.boards.returned import Returned
from harness.commands import command_line
from harness.errors import UsageError, internal_error
from harness.files import check_writable, writing
from harness.report.conclusion import BoardRun, conclude
from harness.report.ending import Ending
from harness.report.progress import Meter, progress
from harness.runner import values
from harness.runner.handle import DEFAULT_TIMEOUT
from harness.runner.known.failures import KnownFailures
from harness.runner.reference_kernels import ReferenceKernels
from harness.runner.result import BackendInfo, Result, Verdict
from harness.runner.selection import Selection
from harness.runner.settings import compiler_in
from harness.runner.support.files import SupportFiles
from harness.runner.wording import counted

_BATCH_MEGABYTES, _RECONNECT_SECONDS = 32, 300
# These options choose the backend, so a command that shows a failure again has them.
_TARGET = (
    *("device", "ssh-config", "ssh-option", "runner", "runner-option", "send"),
    *("backend", "delegate", "delegate-option", "interpreter", "compile", "timeout"),
)
# No result depends on these, so a run can be resumed with others.
_FREE = (
    "json",
    "write-known-failures",
    "write-support",
    "strict-known",
    "batch-size",
    "reconnect",
    "restart",
)


class DeviceRun:
    """Checks the `given` options, by name, before the device is asked for anything."""

    def __init__(self, given: Mapping[str, Any], junit_xml: str | None) -> None:
        self._given = given
        self._address = parse_address(given["device"], given.get("ssh-config"), given.get("ssh-option", ()))
        timeout = values.seconds(given.get("timeout", DEFAULT_TIMEOUT))
        self._choice = RunnerChoice(given, timeout)
        self._results_path = values.results_path(given, Path())
        self._junit_path = None if junit_xml is None else values.path_in(Path(), junit_xml)
        if self._junit_path:
            _check_junit_path(self._junit_path)
        self._known = KnownFailures(given, Path(), self._results_path)
        self._support_files = SupportFiles(given, Path())
        if len(self._support_files.texts) > 1:
            raise UsageError("a run with --device has one backend, and so one --support file")
        # It applies before the runner has named its backend, which is checked once it has.
        self._support = next(iter(self._support_files.by_name.values()), None)
        self._reference = ReferenceKernels.of(given, timeout)
        selection = Selection(given)
        if not selection.cases:
            raise UsageError("there is no case to run; choose more cases, or fewer shards")
        self._plan = Plan(
            selection.cases,
            find_profile(given.get("profile", "standard")),
            selection.scope,
            self._support,
            self._judge,
            timeout,
            1e6 * values.above_zero(given.get("batch-size", _BATCH_MEGABYTES), "--batch-size", "megabytes"),
            values.seconds(given.get("reconnect", _RECONNECT_SECONDS), "--reconnect"),
            CompileStep(compiler) if (compiler := compiler_in(given, Path.cwd())) else None,
        )

    def _judge(self, returned: Returned, case: export_format.Case) -> Result:
        self._support_files.check([returned.backend.name])
        self._support_files.check_versions(returned.backend.name, lambda: returned.backend)
        return returned.judge(case, self._known.listing(case.name), self._reference, self._support)

    def run(self) -> int:
        """Returns the exit status. Raises UsageError if it stops before any case has come back."""
        with closing(self._reference), ExitStack() as stack:
            with progress("Running") as meter:
                meter.say(f"connecting to {self._address.text}")
                try:
                    device = probe(self._address)
                except ConnectionLost as cause:
                    raise UsageError(f"cannot reach {self._address.text}: {cause}") from None
                meter.say("preparing the runner")
                runner = self._choice.runner_for(device)
                options = {name: value for name, value in self._given.items() if name not in _FREE}
                place = [self._address.client, device.name, device.folder]
                checkpoint = stack.enter_context(held(place, options))
                problem = self._dispatch(device, runner, checkpoint, meter)
            if problem and not checkpoint.backend:
                if not (checkpoint.on_device.exists() or checkpoint.suspected):
                    checkpoint.finish()
                raise UsageError(problem)
            return self._conclude(checkpoint, problem)

    def _dispatch(self, device: DeviceFacts, runner: Runner, checkpoint: Checkpoint, meter: Meter) -> str:
        """Returns why it stopped early, if it did."""
        try:
            checkpoint.begin(self._facts(device, runner), "restart" in self._given, meter.note)
            if checkpoint.results:
                meter.note(f"carrying on after {self._count(checkpoint)}; --restart starts afresh")
            Dispatcher(self._plan, self._address, device, runner, checkpoint, meter).run()
        except KeyboardInterrupt:
            return "interrupted"
        except UsageError as error:
            return str(error)
        except OSError as error:
            return f"cannot use {error.filename or 'the disk of this machine'}: {error.strerror}"
        except Exception as error:
            return internal_error(error)
        return ""

    def _facts(self, device: DeviceFacts, runner: Runner) -> dict[str, str]:
        """Returns what the results depend on beside the options."""
        return {
            "the harness": _stamp_of_sources(),
            "the list of cases": digest_of([case.name for case in self._plan.cases]),
            "a known failure": digest_of([repr(entry) for entry in self._known.entries]),
            "the support file": digest_of(self._support_files.texts),
            **{f"the device's {key}": value for key, value in device.identity.items()},
            **{f"the file {name}": digest for name, digest in runner.digests().items()},
        }

    def _count(self, checkpoint: Checkpoint) -> str:
        return f"{len(checkpoint.results):,} of {counted(len(self._plan.cases), 'case')}"

    def _conclude(self, checkpoint: Checkpoint, problem: str) -> int:
        flags = [*_flags(self._given, _TARGET), *self._reference.flags]
        backend = checkpoint.backend or BackendInfo(self._address.text)
        backend = replace(
            backend,
            flags=[list(flag) for flag in flags],
            support=next(iter(self._support_files.texts.values()), None),
        )
        found = (checkpoint.results.get(case.name) for case in self._plan.cases)
        results = [replace(result, backend=backend.name) for result in found if result]
        ending = Ending(self._known, self._results_path, self._support_files.draft_path)
        if problem:
            ending.notes.append(f"stopped after {self._count(checkpoint)}; the same command carries on")
            ending.broke(problem)

        def rerun(result: Result) -> str:
            files = ["known-failures"] if self._known.listing(result.case) else []
            files += ["support"] if result.verdict == Verdict.DECLINED else []
            more = [("profile", result.profile), *_flags(self._given, files), ("case", result.case)]
            return command_line(["run"], [*flags, *more])

        run = BoardRun(results, len(self._plan.cases), backend, checkpoint.hardware, self._plan.scope)
        status = conclude(run, ending, rerun, self._junit_path)
        if not (problem or ending.lost_a_file):
            checkpoint.finish()
        return status


def _check_junit_path(path: Path) -> None:
    """Makes its folder, as pytest does."""
    with writing(path, "JUnit XML"):
        path.parent.mkdir(parents=True, exist_ok=True)
    check_writable(path, "JUnit XML")


def _flags(given: Mapping[str, Any], names: Sequence[str]) -> list[tuple[str, str]]:
    lists = {name: given[name] for name in names if name in given}
    return [(name, each) for name, v in lists.items() for each in (v if isinstance(v, list) else [v])]


@cache
def _stamp_of_sources() -> str:
    """In a checkout, cases and bounds change while the version stays."""
    files = sorted(Path(harness.__file__).parent.rglob("*.py"))
    return digest_of(
        [harness.__version__, *((each.st_size, each.st_mtime_ns) for each in map(os.stat, files))]
    )
