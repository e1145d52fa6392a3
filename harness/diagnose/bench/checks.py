"""What is to be timed, and the verdict on a backend's runs of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from harness.accuracy.profiles import Profile
from harness.cases import Case
from harness.diagnose import oracle
from harness.diagnose.compare.by_litert import is_random
from harness.diagnose.compare.findings import NOT_JUDGED, RUNTIME_WRONG, Findings, same_arrays
from harness.diagnose.compare.model import compare_model
from harness.diagnose.compare.reference import narrowed, with_fallback
from harness.diagnose.model_with_inputs import ModelWithInputs, every_tensor
from harness.diagnose.oracle import LITERT_KERNELS, Witnesses
from harness.diagnose.target import Target
from harness.errors import InvalidModel
from harness.model import Graph
from harness.runner.execution import Execution, Job
from harness.runner.judge import prepare_built
from harness.runner.reference_kernels import LITERT_REFERENCE
from harness.runner.result import WRONG, Result, Verdict


@dataclass(frozen=True)
class Ruling:
    verdict: str
    message: str = ""  # why it does not pass, or a reservation
    result: Result | None = None  # with the worst elements
    in_part: bool = False  # it is not judged as a whole, but what could be checked is right


class Work(ABC):
    name: str

    @abstractmethod
    def fed_model(self, profile: Profile) -> ModelWithInputs:
        """Its first feed is the one that is timed."""

    @abstractmethod
    def judge(self, target: Target, execution: Execution) -> Ruling: ...

    def job(self, profile: Profile) -> Job:
        return self.fed_model(profile).job()

    @abstractmethod
    def facts(self) -> dict[str, Any]:
        """For the JSON file."""


class CaseWork(Work):
    def __init__(self, case: Case) -> None:
        self.name, self._case = case.name, case
        self._prepared = cache(
            lambda profile: prepare_built(replace(case.build(profile).sessions[0], threads=1))
        )

    def fed_model(self, profile: Profile) -> ModelWithInputs:
        return ModelWithInputs.of(self._prepared(profile).built)

    def job(self, profile: Profile) -> Job:
        prepared = self._prepared(profile)
        return replace(prepared.job, watched=prepared.built.left_out)

    def judge(self, target: Target, execution: Execution) -> Ruling:
        prepared = self._prepared(target.profile)
        result = oracle.weigh(prepared, execution, target.name, target.profile, self.name).result
        return Ruling(result.verdict, result.message, result)

    def facts(self) -> dict[str, Any]:
        return {"op": self._case.op, "dtype": self._case.dtype}


class ModelWork(Work):
    """Judged as `compare` does it, since no bound holds through a whole network."""

    def __init__(
        self, name: str, model: ModelWithInputs, witnesses: Witnesses, facts: dict[str, Any] | None = None
    ) -> None:
        self.name, self._witnesses, self._facts, self._model = name, witnesses, facts or {}, model
        self._ruled: list[tuple[Any, Execution, Ruling]] = []

    def fed_model(self, profile: Profile) -> ModelWithInputs:
        return with_fallback(narrowed(self._model, profile))

    def facts(self) -> dict[str, Any]:
        return self._facts

    def judge(self, target: Target, execution: Execution) -> Ruling:
        if execution.verdict:
            return self._unfinished(target, execution)
        if len(execution.left) == len(self._model.graph.nodes):
            return Ruling(Verdict.UNSUPPORTED, "fell back: it takes no node of this model")
        who = target.spec, dict(target.options), target.profile
        for other, earlier, ruling in self._ruled:
            if other == who and same_outputs(earlier, execution):
                return ruling
        ruling = _ruling_on(compare_model(self._model, target, self._witnesses, whole=execution))
        self._ruled.append((who, execution, ruling))
        return ruling

    def _unfinished(self, target: Target, execution: Execution) -> Ruling:
        verdict, message = str(execution.verdict), execution.message
        if execution.outputs and verdict not in WRONG:
            return Ruling(NOT_JUDGED, f"it stops after run {len(execution.outputs)}: {message}")
        if message.startswith(InvalidModel.__name__):  # it holds the file to rules that LiteRT does not
            return Ruling(Verdict.UNSUPPORTED, message)
        if verdict in WRONG and verdict != Verdict.FAIL:
            job = self.job(target.profile)
            # A node that falls back runs on LiteRT's optimized kernels.
            names = (LITERT_KERNELS,) if execution.left else (LITERT_KERNELS, LITERT_REFERENCE)
            if all(self._witnesses[name].execute(job).verdict in WRONG for name in names):
                return Ruling(NOT_JUDGED, f"LiteRT does not get through these inputs either. {message}")
        return Ruling(verdict, message)


def _ruling_on(findings: Findings) -> Ruling:
    if findings.faults:
        fault = findings.faults[0]
        nodes = " + ".join(f"{node} ({findings.rows[node].label})" for node in fault.nodes)
        where = f"node {nodes}" if nodes else "the whole model"
        result = fault.evidence.result
        return Ruling(result.verdict, f"{where}: {result.message}", result)
    if not any(row.verdict == Verdict.PASS for row in findings.rows):
        return Ruling(NOT_JUDGED, "no node of this model could be judged")
    if findings.whole.verdict != Verdict.PASS:
        return Ruling(NOT_JUDGED, findings.whole.note, in_part=True)
    notes = (f"node {row.node}: {row.note}" for row in findings.rows if row.note == RUNTIME_WRONG)
    return Ruling(Verdict.PASS, "; ".join(notes))


def same_outputs(these: Execution, those: Execution) -> bool:
    return len(these.outputs) == len(those.outputs) and all(map(same_arrays, these.outputs, those.outputs))


def has_variables(graph: Graph) -> bool:
    return any(tensor.variable for tensor in every_tensor(graph))


def is_unrepeatable(graph: Graph) -> bool:
    """It draws random numbers, or may keep a state in a tensor that the harness cannot read."""
    return bool(oracle.foreign_in(graph)) or is_random(graph)
