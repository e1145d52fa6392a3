"""Asks TFLite's reference kernels about a case: for `--bit-exact`, and whether they share a failure.

They never clear a backend. A result that the ordinary bound denies stays wrong, whatever they compute.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache, partial
from typing import Any

from harness.accuracy.profiles import find_profile
from harness.backends import registry
from harness.backends.quantized.roundings import IN_FLOAT32, LITERT, ROUNDINGS, Build, rounded_as
from harness.cases.depth import without_seed
from harness.errors import UsageError, cause_in, one_line, resolve_name
from harness.runner.execution import Execution, execute, printable
from harness.runner.handle import DEFAULT_TIMEOUT, BackendHandle
from harness.runner.judge import Prepared, assess
from harness.runner.known.entry import Entry, EntryIndex, excused
from harness.runner.known.reading import shipped_entries
from harness.runner.quantized_results import Outputs, QuantizedResults, quantized_results
from harness.runner.result import WITHIN_BOUNDS, WRONG, Exactness, Result, Verdict

LITERT_REFERENCE = "LiteRtRef"
_SHORT_TIMEOUT = 10.0  # seconds for an opinion on which no verdict depends
_THEY = "LiteRT's reference kernels"
_NOT_HELD = "held only to the ordinary bound"
_FLOAT_STEPS = "depend on float arithmetic, or on a node that may fall back"
_WRAPPING_TABLES = ("GELU-qint16-*finest_output", "LOG-qint16-finest_output")  # no known failure lists these
_OPINIONS: dict[str, str] = {
    Verdict.PASS: "pass this case",
    Verdict.FAIL: "fail this case too",
    Verdict.ERROR: "fail this case too, with an error",
    Verdict.CRASH: "fail this case too, with a crash",
    Verdict.TIMEOUT: "gave no answer to this case in {timeout:g} s",
    Verdict.UNSUPPORTED: "decline this case",
}


class _NotHeld(Exception):
    """The reference's bits cannot serve for a case. The arguments are an `Exactness` and the cause."""


@dataclass
class _Answers:
    """What is known of the latest case. The suites give each case to one backend after another."""

    prepared: Prepared
    result: Result  # LiteRT's, under the ordinary bound
    outputs: Outputs
    emulated: dict[Build, Execution]


class ReferenceKernels:
    """Runs LiteRT's in a worker, which starts when it is first needed.

    `rounding` is set for `--bit-exact`. A verdict then depends on them, so they get the run's `timeout`.
    """

    def __init__(self, rounding: str | None = None, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.rounding = rounding
        self._timeout = max(timeout, _SHORT_TIMEOUT) if rounding else _SHORT_TIMEOUT
        self._handle: BackendHandle | None = None
        self._latest: _Answers | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any], timeout: float = DEFAULT_TIMEOUT) -> "ReferenceKernels":
        """From the options of a run, by name. Raises UsageError for a slip in them."""
        if "bit-exact" in given:
            return cls(resolve_name("rounding", given.get("rounding", LITERT), ROUNDINGS), timeout)
        if "rounding" in given:
            raise UsageError("--rounding needs --bit-exact")
        return cls()

    @property
    def flags(self) -> list[tuple[str, str]]:
        """The options that ask for the same check again."""
        chosen = [("rounding", self.rounding)] if self.rounding and self.rounding != LITERT else []
        return [("bit-exact", ""), *chosen] if self.rounding else []

    def close(self) -> None:
        if self._handle:
            self._handle.close()
        self._handle = self._latest = None

    def concluded(
        self, result: Result, prepared: Prepared, execution: Execution, known: Sequence[Entry]
    ) -> Result:
        """From the ordinary verdict to the final one. `known` has the entries that list the case."""
        return self.with_opinion(excused(self.held(result, prepared, execution), known), prepared)

    def with_opinion(self, result: Result, prepared: Prepared) -> Result:
        """Adds to a wrong result whether LiteRT's reference kernels fail the same case."""
        if result.verdict not in WRONG or result.reference_verdict:
            return result
        if result.backend == LITERT_REFERENCE:
            return replace(result, reference_verdict=result.verdict)
        try:
            theirs = self._answers(prepared, result).result
        except Exception as error:  # such as a full disk, which must not cost the verdict
            return _noted(result, f"{_THEY} could not run this case: {printable(one_line(error))}")
        if is_within_bounds(theirs):
            return _noted(result, f"{_THEY} {_OPINIONS[Verdict.PASS]}", reference_verdict=Verdict.PASS.value)
        return _noted(result, self._opinion(theirs), reference_verdict=theirs.verdict)

    def held(self, result: Result, prepared: Prepared, execution: Execution) -> Result:
        """With `--bit-exact`, fails a result that is within the bound, but is not the reference's."""
        if not self.rounding or result.verdict in WRONG or not execution.outputs:
            return result
        results = quantized_results(prepared.built, find_profile(result.profile))
        if not results.held:
            why = f"{_NOT_HELD}: its quantized results {_FLOAT_STEPS}"
            return (
                _noted(result, why, exactness=Exactness.FLOAT_STEPS.value) if results.has_others else result
            )
        answers = self._answers(prepared, result)
        theirs = answers.result
        if (
            theirs.verdict in WITHIN_BOUNDS and not is_within_bounds(theirs)
        ) or theirs.verdict == Verdict.UNAVAILABLE:
            cause = f"--bit-exact needs {_THEY}, which could not run: {theirs.message}"
            return replace(result, verdict=Verdict.NOT_JUDGED.value, message=cause)
        result = replace(
            result, reference_verdict=Verdict.PASS.value if is_within_bounds(theirs) else theirs.verdict
        )
        try:
            is_equal = self._is_equal(execution.outputs, answers, results, self.rounding)
            if not is_equal and (fault := _known_fault(result.case)):
                raise _NotHeld(Exactness.REFERENCE_WRONG, f"{_THEY} have a known fault here: {fault}")
        except _NotHeld as reason:
            exactness, why = reason.args
            return _noted(result, f"{_NOT_HELD}: {why}", exactness=exactness.value)
        if not is_equal:
            return self._failure(result, execution, answers, results)
        rest = f"some outputs are {_NOT_HELD}: they {_FLOAT_STEPS}" if results.has_others else ""
        return _noted(result, rest, exactness=Exactness.EQUAL.value)

    def expecting_its_bits(self, result: Result, prepared: Prepared) -> Prepared:
        """For a result that differs, its case with the reference's values as the only right ones."""
        results = quantized_results(prepared.built, find_profile(result.profile))
        wanted = self._bits(self._answers(prepared, result), results, self.rounding or LITERT)
        return replace(prepared, built=results.expecting(prepared.built, wanted), compared={})

    def _answers(self, prepared: Prepared, result: Result) -> _Answers:
        if not self._latest or self._latest.prepared is not prepared:
            self._latest = None
            self._handle = self._handle or BackendHandle(
                registry.find(LITERT_REFERENCE), timeout=self._timeout
            )
            execution = self._handle.execute(replace(prepared.job, threads=1))
            self._latest = _Answers(prepared, _assessed(prepared, execution, result), execution.outputs, {})
        return self._latest

    def _opinion(self, theirs: Result) -> str:
        if words := _OPINIONS.get(theirs.verdict):
            return f"{_THEY} {words.format(timeout=self._timeout)}"
        return f"{_THEY} could not run this case: {cause_in(theirs.message)}"

    def _is_equal(self, got: Outputs, answers: _Answers, results: QuantizedResults, rounding: str) -> bool:
        """The fixed-point builds also differ in the last bits of some multipliers. Any one may be met."""
        if not results.differences(got, self._bits(answers, results, rounding)):
            return True
        others = (_emulated(answers, Build(rounding, ops)) for ops in IN_FLOAT32 if rounding != LITERT)
        return any(not other.verdict and not results.differences(got, other.outputs) for other in others)

    def _bits(self, answers: _Answers, results: QuantizedResults, rounding: str) -> Outputs:
        """Another build's are computed by CpuRef, and only where that gives LiteRT's bits as LiteRT."""
        theirs = answers.result
        if not is_within_bounds(theirs):
            declines = theirs.verdict == Verdict.UNSUPPORTED
            what = "decline this case" if declines else f"are wrong here ({theirs.verdict})"
            kind = Exactness.REFERENCE_DECLINES if declines else Exactness.REFERENCE_WRONG
            raise _NotHeld(kind, f"{_THEY} {what}: {cause_in(theirs.message)}")
        if rounding == LITERT:
            return answers.outputs
        control = _emulated(answers, Build(LITERT))
        if control.verdict or results.differences(control.outputs, answers.outputs):
            why = f"the harness does not reproduce {_THEY} here, so it cannot compute {rounding} rounding"
            raise _NotHeld(Exactness.NOT_EMULATED, why)
        emulated = _emulated(answers, Build(rounding))
        if not is_within_bounds(ours := _assessed(answers.prepared, emulated, theirs)):
            why = f"with {rounding} rounding the reference kernels are wrong here: {cause_in(ours.message)}"
            raise _NotHeld(Exactness.REFERENCE_WRONG, why)
        return emulated.outputs

    def _failure(
        self,
        result: Result,
        execution: Execution,
        answers: _Answers,
        results: QuantizedResults,
    ) -> Result:
        """It keeps the ordinary `bound_used`, and lists the elements with the reference's values."""
        exact = _assessed(self.expecting_its_bits(result, answers.prepared), execution, result)
        first, _, rest = exact.message.partition("\n")
        whose = _THEY if self.rounding == LITERT else f"the reference kernels with {self.rounding} rounding"
        first = first.replace("are outside the bound", f"differ from {whose}")
        lines = [f"not bit-exact: {first}", rest, f"it is within the ordinary bound, and so are {_THEY}"]
        for other in (each for each in ROUNDINGS if each != self.rounding):
            try:
                if self._is_equal(execution.outputs, answers, results, other):
                    lines.append(f"these are the results that --rounding {other} asks for")
            except _NotHeld:
                continue
        return replace(
            result,
            verdict=Verdict.FAIL.value,
            message="\n".join(filter(None, lines)),
            bound_used=_assessed(answers.prepared, Execution(execution.outputs), result).bound_used,
            worst=exact.worst,
            wrong_output=exact.wrong_output and {**exact.wrong_output, "bound_used": None},
            exactness=Exactness.DIFFERS.value,
        )


def is_within_bounds(result: Result) -> bool:
    """A result that is not judged may be so because the harness broke, and then it has no share."""
    return result.verdict in WITHIN_BOUNDS and result.bound_used is not None


def _assessed(prepared: Prepared, execution: Execution, like: Result) -> Result:
    return assess(prepared, execution, partial(Result, like.case, "", like.op, like.dtype, like.profile))


def _emulated(answers: _Answers, build: Build) -> Execution:
    """Runs the case on CpuRef, node by node, with the arithmetic of that build."""
    if build not in answers.emulated:
        with rounded_as(build):
            backend = registry.create(registry.find("CpuRef"), {"fusion": False})
            answers.emulated[build] = execute(backend, answers.prepared.job)
    return answers.emulated[build]


def _known_fault(case: str) -> str | None:
    """The documented fault of LiteRT's that this case meets, even if its data keep it within the bound."""
    if any(fnmatchcase(without_seed(case), pattern) for pattern in _WRAPPING_TABLES):
        return "a steep int16 table wraps"
    return next((entry.reason.partition(":")[0] for entry in _shipped().listing(case)), None)


@cache
def _shipped() -> EntryIndex:
    return EntryIndex(shipped_entries(LITERT_REFERENCE))


def _noted(result: Result, line: str, **fields: Any) -> Result:
    return replace(result, message="\n".join(filter(None, [result.message, line])), **fields)
