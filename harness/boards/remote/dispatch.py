"""Takes a run's cases to the device batch by batch, and carries on when the device or the connection fails.

A case is blamed for taking the device down only if that happens twice, the second time with no other case
in the batch. So a power cut or a lost connection costs time, and gives no verdict.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeVar

from harness.accuracy.profiles import Profile
from harness.boards import format as export_format
from harness.boards.exporting import EXPECTED, CompileStep, export
from harness.boards.format import FINAL, FORMAT, LOG, LOG_MARK, read_manifest
from harness.boards.remote.address import Address
from harness.boards.remote.batches import cuts_around, next_batch
from harness.boards.remote.checkpoint import Checkpoint, Step, abandoned
from harness.boards.remote.connection import ConnectionLost
from harness.boards.remote.runner import Runner
from harness.boards.remote.workspace import DeviceFacts, RunnerExit, Workspace, probe
from harness.boards.returned import Returned
from harness.cases import Case
from harness.errors import UsageError
from harness.report.progress import Meter
from harness.runner.result import WRONG, Result, Verdict
from harness.runner.scope import Scope
from harness.runner.support.limits import Support

_Value = TypeVar("_Value")
START_SECONDS = 60.0  # that a runner may take beyond the timeouts, to start the backend again
RETRY_SECONDS = 2.0
_MOST_LOSSES = 8  # of the connection, with no progress between them
_MOST_FRUITLESS = 2  # batches in a row that give nothing
_OUTPUTS = "outputs"
_HINTS: dict[int | None, str] = {  # by the shell's exit status
    126: "; is it built for this device, and may programs run from that folder?",
    127: "; does the device have that program, and the libraries that it is linked with?",
}


@dataclass(frozen=True)
class Plan:
    cases: Sequence[Case]
    profile: Profile
    scope: Scope
    support: Support | None
    judge: Callable[[Returned, export_format.Case], Result]
    timeout: float
    batch_bytes: float
    reconnect_seconds: float
    compile_step: CompileStep | None


class _HungError(Exception):
    """The runner has ended no case for far longer than its own timeout allows."""


class Dispatcher:
    """The results gather in the checkpoint."""

    def __init__(
        self,
        plan: Plan,
        address: Address,
        device: DeviceFacts,
        runner: Runner,
        checkpoint: Checkpoint,
        meter: Meter,
    ) -> None:
        self._plan, self._address, self._device, self._runner = plan, address, device, runner
        self._checkpoint, self._meter = checkpoint, meter
        self._workspace = self._workspace_of(checkpoint.token)
        self._outputs = checkpoint.batch / _OUTPUTS
        self._connected, self._has_runner = True, False
        self._ended, self._ended_at = 0, 0.0  # how many cases of this batch, and when the last one did
        self._failed = self._fruitless = 0
        self._log_problem = ""
        self._sent_again: set[str] = set()  # for outputs that were missing or damaged

    def _workspace_of(self, token: str) -> Workspace:
        return Workspace(self._address, f"{self._device.folder.rstrip('/')}/tflite-harness-{token}")

    def run(self) -> None:
        """Raises UsageError or KeyboardInterrupt if it stops early. The cases that had ended are judged."""
        try:
            self._run()
        except KeyboardInterrupt:
            if self._connected and self._checkpoint.sent.exists():
                self._meter.say("stopping the runner")
                with suppress(UsageError):
                    self._connected = False  # until it proves to be
                    self._workspace.fetch(self._outputs)
                    self._connected = True
                    self._store(self._judged(self._returned(), finished=False))
            raise
        finally:
            self._clear_up()

    def _run(self) -> None:
        checkpoint = self._checkpoint
        if checkpoint.sent.exists():
            self._finish_batch()
        self._make_room()
        while pending := [case for case in self._plan.cases if case.name not in checkpoint.results]:
            self._show()
            if self._export(pending):
                checkpoint.on_device.touch()
                self._retrying(self._send)
                checkpoint.sent.touch()
                self._finish_batch()

    def _make_room(self) -> None:
        """Removes what runs that were killed have left on the device."""
        own = [self._checkpoint.token] if self._checkpoint.on_device.exists() else []
        for token in chain(own, abandoned(self._checkpoint)):
            self._retrying(self._workspace_of(token).remove)
            self._device = replace(self._device, free_bytes=self._retrying(self._probe).free_bytes)

    def _clear_up(self) -> None:
        """Without a connection the batch stays, for the next run to look at."""
        if self._checkpoint.on_device.exists():
            with suppress(UsageError):
                if self._connected:
                    self._checkpoint.drop_batch()
                    self._workspace.remove()
                    self._checkpoint.on_device.unlink()
                    return
            self._meter.note(f"{self._workspace.folder} is left on the device")

    def _export(self, pending: Sequence[Case]) -> bool:
        """Returns False if none of the next cases needs the device."""
        plan, checkpoint, free = self._plan, self._checkpoint, self._device.free_bytes
        limit = plan.batch_bytes
        if free is not None:
            if (free := free - self._runner.size) <= 0:
                raise UsageError(
                    f"{self._device.folder} on the device has no room for the runner and its files "
                    f"({self._runner.size / 1e6:,.1f} MB); name another folder in --device"
                )
            limit = min(limit, free // 2)
        checkpoint.drop_batch()
        step = Step()
        cases = next_batch(
            pending, plan.profile, plan.support, limit, free, checkpoint.cuts, step.results.append
        )
        if first := next(cases, None):
            scope = Scope(plan.scope.depth, plan.scope.seed)
            export(
                checkpoint.batch,
                chain([first], cases),
                plan.profile,
                scope,
                plan.compile_step and plan.compile_step.anew(),
                plain=True,  # which every runner reads, also one that a user gives with --runner
            )
        if step.results:
            checkpoint.add(step)
        return first is not None

    def _send(self) -> None:
        batch = [path for path in self._checkpoint.batch.iterdir() if path.name != EXPECTED]
        self._workspace.send(batch, None if self._has_runner else self._runner.files)
        self._has_runner = True

    def _finish_batch(self) -> None:
        ended = self._wait_for_runner()
        self._retrying(lambda: self._workspace.fetch(self._outputs))
        finished = ended is not None and ended.status == 0
        self._has_runner = self._has_runner and finished  # a reboot may have cost those files
        returned = self._returned()
        step = self._judged(returned, finished)
        if not finished:
            self._find_suspects(step, returned, ended)
        self._store(step)
        self._fruitless = 0 if step.results or step.suspects else self._fruitless + 1
        if self._fruitless >= _MOST_FRUITLESS and not (finished and returned):
            raise UsageError(self._failure(ended))

    def _failure(self, ended: RunnerExit | None) -> str:
        if ended and ended.status == 0:
            return f"the runner's log cannot be used: {self._log_problem or f'it wrote no {_OUTPUTS}/{LOG}'}"
        said = f": {ended.said}" if ended and ended.said else ""
        hint = _HINTS.get(ended.status if ended else None, "")
        return f"on {self._address.text}, {_what_happened(ended)}{said}{hint}"

    def _wait_for_runner(self) -> RunnerExit | None:
        """Returns None if it hangs."""

        def follow() -> RunnerExit | None:
            return self._workspace.follow(self._runner.command, self._on_progress)

        self._ended, self._ended_at = 0, time.monotonic()
        with suppress(_HungError):
            while not (ended := self._retrying(follow)):
                pass
            return ended
        return None

    def _on_progress(self, ended: int) -> None:
        if ended > self._ended:
            self._ended, self._ended_at = ended, time.monotonic()
        if time.monotonic() - self._ended_at > 2 * self._plan.timeout + START_SECONDS:
            raise _HungError
        self._show()

    def _show(self) -> None:
        total = len(self._plan.cases)
        done = min(total, len(self._checkpoint.results) + self._ended)
        self._meter.show(done, total, f"{done:,} of {total:,} cases, {self._failed:,} failed")

    def _returned(self) -> Returned | None:
        """Returns None if no log came back that can be read."""
        try:
            returned = Returned(self._checkpoint.batch, self._outputs)
        except UsageError as error:
            self._log_problem = str(error) if (self._outputs / LOG).exists() else ""
            return None
        if (earlier := self._checkpoint.backend) and earlier != returned.backend:
            now, before = vars(returned.backend), vars(earlier)
            key = next(key for key in now if now[key] != before[key])
            raise UsageError(
                f"the runner now reports the {key} {now[key]}, and earlier results have {before[key]}; "
                "--restart starts afresh"
            )
        return returned

    def _judged(self, returned: Returned | None, finished: bool) -> Step:
        """A case whose outputs are missing or damaged gets no result the first time, and is sent again."""
        if not returned:
            return Step()
        step = Step(backend=returned.backend, hardware=returned.hardware)
        for case in returned.cases:
            if finished or case.ending or returned.ending_of(case.name) in FINAL:
                result = self._plan.judge(returned, case)
                if result.missing and case.name not in self._sent_again:
                    self._sent_again.add(case.name)
                else:
                    step.results.append(result)
        return step

    def _find_suspects(self, step: Step, returned: Returned | None, ended: RunnerExit | None) -> None:
        """Adds to the step of a batch that was cut short which cases may have caused that."""
        manifest = read_manifest(self._checkpoint.batch)
        names = [case.name for case in manifest.cases]
        endings = {name: returned.ending_of(name) for name in names} if returned else {}
        vanished = ended is not None and ended.status is None
        if ended and ended.status == 2:
            return  # it stopped of its own accord
        # A runner that hangs is stopped by us, and may note that as an interruption.
        step.suspects = [name for name, ending in endings.items() if ending not in (None, *FINAL)]
        if vanished and not step.suspects:  # its log, or the end of it, was lost
            unfinished = [name for name in names if endings.get(name) not in FINAL]
            step.suspects = [name for name in unfinished if name not in names[: self._ended]] or unfinished
        if not step.suspects:
            return
        what = _what_happened(ended)
        if len(names) == 1 and self._checkpoint.suspected[names[0]]:
            verdict = Verdict.CRASH if ended else Verdict.TIMEOUT
            step.results.append(self._blamed(manifest, returned, f"{verdict} {what} during this case, twice"))
            return
        place = "during" if len(step.suspects) == 1 else "at or after"
        self._meter.note(f"{what} {place} {step.suspects[0]}, which gets another try")
        later = [case.name for case in self._plan.cases if case.name not in self._checkpoint.results]
        later = later[later.index(step.suspects[-1]) + 1 :]
        step.cuts = cuts_around(step.suspects, later[0] if later else None)

    def _blamed(self, manifest: export_format.Manifest, returned: Returned | None, ending: str) -> Result:
        """Judges the one case of a batch by the log that its runner could not write."""
        (case,), backend = manifest.cases, returned.backend if returned else self._checkpoint.backend
        if not backend:
            raise UsageError(
                f"the device or the runner went down twice at {case.name}, and no log has come back; "
                "name a folder in --device that a reboot keeps"
            )
        header = [f"{LOG_MARK} {FORMAT}", f"export {manifest.id}", f"backend {backend.name}"]
        lines = [*header, f"case {case.name}", f"end {export_format.escaped(ending)}"]
        (self._outputs / LOG).write_bytes("\n".join(lines).encode())
        returned = Returned(self._checkpoint.batch, self._outputs)
        return self._plan.judge(returned, next(each for each in returned.cases if each.name == case.name))

    def _store(self, step: Step) -> None:
        self._checkpoint.drop_batch()
        self._checkpoint.add(step)
        self._ended = 0
        self._failed = sum(each.as_counted().verdict in WRONG for each in self._checkpoint.results.values())

    def _retrying(self, action: Callable[[], _Value]) -> _Value:
        losses = 0
        while True:
            ended = self._ended
            try:
                return action()
            except ConnectionLost as cause:
                self._connected = self._has_runner = False
                losses = 1 if self._ended > ended else losses + 1
                if losses == _MOST_LOSSES:
                    raise UsageError(
                        f"the connection to {self._address.text} keeps failing: {cause}"
                    ) from None
                self._reconnect(cause)

    def _reconnect(self, cause: ConnectionLost) -> None:
        seconds = self._plan.reconnect_seconds
        self._meter.note(f"lost {self._address.text}: {cause}; trying again for {seconds:g} s")
        deadline = time.monotonic() + seconds
        while True:
            try:
                self._probe()
            except UsageError as error:  # a device that is starting may not have mounted its disk yet
                if isinstance(error, _OtherDeviceError) or time.monotonic() >= deadline:
                    raise UsageError(f"lost {self._address.text}: {error}") from None
                time.sleep(min(RETRY_SECONDS, seconds))
            else:
                self._connected, self._ended_at = True, time.monotonic()  # it may have been asleep
                return

    def _probe(self) -> DeviceFacts:
        now = probe(self._address)
        for key, value in now.identity.items():
            if value != self._device.identity[key]:
                raise _OtherDeviceError(f"a device with another {key} answers now, {value.strip()}")
        return now


class _OtherDeviceError(UsageError):
    """The address now leads to another device, or the device has another system."""


def _what_happened(ended: RunnerExit | None) -> str:
    if not ended:
        return "the runner hung"
    if ended.status is None:
        return "the device or the runner went down"
    return f"the runner ended with status {ended.status}"
