"""An export with the outputs that a board has returned for it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from harness.accuracy.profiles import find_profile
from harness.boards import expectations
from harness.boards.bundle import RUNNER
from harness.boards.deriving import derived
from harness.boards.exporting import EXPECTED
from harness.boards.format import (
    LOG,
    NO_COMPILED_FILE,
    Case,
    DamagedFile,
    Record,
    Stored,
    first_word,
    parse_manifest,
    read_log,
    read_manifest,
    unescaped,
)
from harness.boards.replay import Replay
from harness.cases import BuiltCase, Run
from harness.cases.steps import Step
from harness.cases.suite import find_case
from harness.compilers.compiler import COMMAND_KEY
from harness.errors import InvalidModel, Unsupported, UsageError, internal_error
from harness.model import Graph, read_model
from harness.report.printing import visible
from harness.runner.compiling import first_runs
from harness.runner.execution import Execution, Job
from harness.runner.features import describe
from harness.runner.judge import Prepared, assess, prepare_built
from harness.runner.known.entry import Entry, excused, for_versions, widest_bound
from harness.runner.model_record import with_model
from harness.runner.reference_kernels import ReferenceKernels
from harness.runner.result import BackendInfo, Result, Verdict
from harness.runner.scope import Scope, ShardRecord
from harness.runner.support.limits import Support

_ONE_SESSION = "the case has several sessions, and the runner ran only the first"


class _NoExpectation(Exception):
    """This release cannot derive an expectation that the release which wrote the export could."""


class Returned:
    """Raises UsageError where the export is damaged, or the outputs are not its own."""

    def __init__(self, folder: Path, outputs: Path) -> None:
        self._folder, self._outputs = folder, outputs
        manifest = read_manifest(folder)
        self.cases, self._profile = manifest.cases, manifest.header["profile"][0]
        self.release = manifest.header["harness"][0]  # which wrote the export
        if not (folder / EXPECTED).is_dir():
            raise UsageError(f"{folder} has no folder {EXPECTED}; judge in the folder that export wrote")
        self.scope = self._scope(manifest.header)
        if not (outputs / LOG).exists():
            raise UsageError(f"there is no {outputs / LOG}; run {RUNNER.name}, and copy its outputs back")
        log = read_log(outputs)
        self._header = [(key, unescaped(text)) for key, text in log.header]
        said = dict(self._header)
        for key in ("export", "backend"):
            if not said.get(key):
                raise UsageError(f"{outputs / LOG} is damaged: it has no line '{key}' before its first case")
        if said["export"] != manifest.id:
            raise UsageError(
                f"{outputs} holds the outputs of another export ({said['export']!r}, where {folder} is "
                f"{manifest.id!r}), even if that had the same cases; run this one on the board"
            )
        self.started = said.get("started")
        self.backend = BackendInfo(
            visible(said["backend"]),
            options={key: _typed(text) for key, text in self._pairs("option")},
            versions=dict(self._pairs("version")),
            flags=[list(pair) for pair in self._pairs("flag")],
        )
        self._compiled: dict[str, Case] = {}  # the cases as the board got them, if they were compiled
        if "sources" in manifest.header:
            self._read_sources(*manifest.header["sources"])
        self._records = _latest(log.records)
        self.retried = sorted({record.name for record in log.records if record.ending == "lost"})
        self.gaps = 0  # how many of the cases judged so far lack their outputs

    def _read_sources(self, name: str, size: str, crc: str) -> None:
        """The manifest of a compiled export lacks the cases of which the compiler made no model."""
        first, *lines = Stored(name, int(size), crc).read(self._folder / EXPECTED).decode().splitlines()
        self._compiled = {case.name: case for case in self.cases}
        self.cases = parse_manifest(self._folder / EXPECTED / name, lines).cases
        said, info = json.loads(first), self.backend
        self.backend = replace(
            info,
            options={**info.options, COMMAND_KEY: said["command"]},
            versions={**info.versions, **said["versions"]},
            flags=[*(info.flags or ()), ["compile", said["command"]]],
        )

    def _scope(self, header: dict[str, list[str]]) -> Scope:
        scope = Scope(header["depth"][0], int(header["seed"][0]) if "seed" in header else None)
        scope = replace(scope, selection=[unquote(option) for option in header.get("chosen", ())])
        if "shard" not in header:
            return scope
        *numbers, selection = header["shard"]
        index, count, cases = map(int, numbers)
        shard = ShardRecord(index=index, count=count, cases=cases, selection=selection)
        name, size, crc = header["selection"]
        names = Stored(name, int(size), crc).read(self._folder / EXPECTED).decode().split()
        return replace(scope, shard=shard, names=names)

    def _pairs(self, kind: str) -> list[tuple[str, str]]:
        return [first_word(text) for key, text in self._header if key == kind]

    def ending_of(self, case: str) -> str | None:
        """The word that ends the case in the log. It is empty if none does, and None if the log lacks it."""
        return self._records[case].ending if case in self._records else None

    @property
    def hardware(self) -> dict[str, Any]:
        said = dict(self._pairs("hardware"))
        cores = _typed(said.get("cores", ""))
        known = {key: said.get(key, "unknown") for key in ("system", "machine", "cpu")}
        return {**known, "cores": cores if isinstance(cores, int) else None}

    def judge(
        self,
        case: Case,
        known: Sequence[Entry] = (),
        reference: ReferenceKernels | None = None,
        support: Support | None = None,
    ) -> Result:
        """`known` has the entries that list this case. None of them excuses an output that is missing."""
        backend = self.backend.name
        result = partial(Result, case.name, backend, case.op, case.dtype, self._profile)
        known = for_versions(known, self.backend.versions)
        result = partial(result, bit_exact=reference.rounding if reference else None)
        leeway = widest_bound(known, backend, self._profile) or 0
        try:
            record = self._records.get(case.name)
            # A runner that passes over the lines of further sessions has run only the first.
            keys = {line[0] for line in record.lines} if record else set()
            whole = not case.others or bool(case.ending) or "session" in keys
            prepared = self._prepared(case, whole)
            execution, gap = self._execution(case, record, prepared.job)
            own = find_case(case.name)  # an export does not store the tags
            described = describe(prepared.built, own.sample.tags if own else frozenset())
            found = assess(prepared, execution, partial(result, **described._asdict()), leeway)
            found = reference.held(found, prepared, execution) if reference and not gap else found
        except DamagedFile:
            raise
        except _NoExpectation as reason:
            return result(Verdict.NOT_JUDGED.value, message=str(reason))
        except Exception as error:
            return result(Verdict.NOT_JUDGED.value, message=internal_error(error))
        if not whole and found.verdict == Verdict.PASS:
            found = replace(found, verdict=Verdict.UNSUPPORTED.value, message=_ONE_SESSION, bound_used=None)
        found = support.applied(found) if support else found
        gap = "" if found.verdict == Verdict.OUT_OF_SCOPE else gap
        self.gaps += bool(gap)
        if gap:
            return replace(found, missing=True)
        found = with_model(excused(found, known), prepared.built, execution)
        return reference.with_opinion(found, prepared) if reference else found

    def _execution(self, case: Case, record: Record | None, job: Job) -> tuple[Execution, str]:
        """Returns what became of the case, and what of it did not come back."""
        if case.ending:
            return Execution([], Verdict(case.ending[0]), case.ending[1]), ""
        if case.name not in self._compiled:
            replay = Replay(record, self._outputs, job)
            return replay.execution(), replay.gap
        given = self._compiled[case.name]
        pairs = list(zip(job.sessions, (given, *given.others), strict=False))
        first, *others = (replace(session, nodes=each.nodes) for session, each in pairs)
        compiled = first_runs(replace(first, others=tuple(others)), sum(len(each.runs) for _, each in pairs))
        replay = Replay(record, self._outputs, compiled.job)
        return compiled.finish(replay.execution()), replay.gap

    def _prepared(self, case: Case, whole: bool) -> Prepared:
        """Unless it is to be `whole`, it has only the first session."""
        parts = [(each, *each.load(self._folder)) for each in (case, *case.others)]
        content = case.files["expected"].read(self._folder / EXPECTED)
        runs, note = expectations.unpack(content, [feed for _, _, feeds in parts for feed in feeds])
        remaining, sessions = iter(runs), []
        for each, model, feeds in parts:
            graph, own = read_model(model), tuple(islice(remaining, len(feeds)))
            left_out = tuple(node for node in range(len(graph.nodes)) if node not in each.nodes)
            own = self._derived(graph, own) if each.derived else own
            sessions.append(BuiltCase(graph, own, note, model, left_out))
        built = sessions[0]
        if whole:
            built = replace(
                built, others=tuple(sessions[1:]), steps=tuple(Step(*each) for each in case.steps)
            )
        return replace(prepare_built(built), digest=case.hash)

    def _derived(self, graph: Graph, runs: Sequence[Run]) -> tuple[Run, ...]:
        try:
            return derived(graph, runs, find_profile(self._profile))
        except (Unsupported, InvalidModel) as cause:
            raise _NoExpectation(
                f"this release has no expectation for its model ({cause}); "
                f"judge it with release {self.release}, or export again"
            ) from None


def _latest(records: Sequence[Record]) -> dict[str, Record]:
    """A runner that started a case, and went on to another without ending it, was killed there."""
    died = "the runner started this case, and never ended it"
    ended = [each if each.ending else replace(each, ending="crash", message=died) for each in records[:-1]]
    return {record.name: _as_today(record) for record in (*ended, *records[-1:])}


def _as_today(record: Record) -> Record:
    """The runner of an earlier release logs a missing `--compiled` file as `unsupported`."""
    is_missing = record.ending == "unsupported" and record.message.startswith(NO_COMPILED_FILE)
    return replace(record, ending="error") if is_missing else record


def _typed(text: str) -> int | str:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 18 else text
