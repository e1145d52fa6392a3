"""Judges a run against its expectations, which for large outputs are built one part at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from harness.accuracy.bias import TOO_NOISY
from harness.accuracy.expected import Expected
from harness.accuracy.profiles import Profile
from harness.cases import BuiltCase, Run
from harness.delegate.checks import check_outputs
from harness.diagnose import oracle
from harness.diagnose.compare.parts import LARGE, PART, Part, for_each, grid
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.oracle import Evidence
from harness.diagnose.target import Target
from harness.errors import WrongOutput
from harness.model import Array
from harness.process.spill import release
from harness.runner.execution import Execution, Job, ended_by
from harness.runner.judge import Prepared, prepare_built
from harness.runner.result import WRONG, Verdict

_NO_JOB = Job(b"", (), (), None)


@dataclass(frozen=True)
class Check:
    """Says what is right for the runs of a model."""

    model: ModelWithInputs
    build: Callable[[Part | None], BuiltCase]  # None stands for all outputs, whole
    parts: Sequence[Part] = ()  # none if the outputs are judged at once
    like: Sequence[Array] = ()  # with `parts`: arrays of the outputs' shapes and types
    parts_run: bool = False  # each part's case has a model that gives just that part
    first: BuiltCase | None = None  # the first of its cases, if that is at hand

    @classmethod
    def of(cls, built: BuiltCase) -> "Check":
        return cls(ModelWithInputs.of(built), lambda _: built, first=built)

    def with_note(self, note: str) -> "Check":
        """Adds a line to the message of a failure."""

        def noted(built: BuiltCase) -> BuiltCase:
            return replace(built, note=f"{built.note}\n{note}".strip())

        return replace(
            self, build=lambda part: noted(self.build(part)), first=self.first and noted(self.first)
        )

    def cases(self) -> Iterator[tuple[Part | None, BuiltCase]]:
        """Builds the case of each part in turn, or the one case of the whole."""
        for at, part in enumerate(self.parts or [None]):
            yield part, self.build(part) if at or not self.first else self.first
            release()

    def weigh(self, execution: Execution, backend: str, profile: Profile) -> Evidence:
        """With parts, the evidence is that of the one that decides: the first wrong one, or the worst.

        As in a check of the whole output, a gross error needs to be rejected in only one of its parts.
        """
        if not self.parts:
            return oracle.weigh(prepare_built(self.first or self.build(None)), execution, backend, profile)
        execution = self._with_right_shapes(execution)
        noisy: PartialEvidence | None = None
        worst, blind, telling = None, dict[int, Evidence](), set[int]()
        for evidence in for_each(self.parts, partial(self._weigh_part, execution, backend, profile)):
            part, verdict = evidence.part, evidence.result.verdict
            assert part
            if is_only_noisy(evidence):
                noisy = noisy or evidence
            elif verdict in WRONG or not execution.outputs:
                return self._located(evidence, part)
            if verdict == Verdict.NOT_JUDGED:
                blind.setdefault(part.output, evidence)
            elif part.output not in telling and _is_telling(evidence.built, part):
                telling.add(part.output)
            worst = max(worst or evidence, evidence, key=lambda each: each.result.bound_used or 0)
        assert worst
        if noisy or execution.verdict:
            return self._located(noisy, noisy.part) if noisy and noisy.part else worst
        passed = replace(worst, result=replace(worst.result, verdict=Verdict.PASS.value, message=""))
        return next((each for output, each in blind.items() if output not in telling), passed)

    def _weigh_part(
        self, execution: Execution, backend: str, profile: Profile, part: Part
    ) -> "PartialEvidence":
        built = self.first if self.first and part is self.parts[0] else self.build(part)
        own = replace(execution, outputs=[[y.copy() for y in part.among(run)] for run in execution.outputs])
        found = oracle.weigh(Prepared(built, _NO_JOB, ""), own, backend, profile)
        return PartialEvidence(found.prepared, found.execution, found.result, self, part)

    def _with_right_shapes(self, execution: Execution) -> Execution:
        for number, got in enumerate(execution.outputs):
            try:
                check_outputs(got, [(y.shape, y.dtype) for y in self.like])
            except WrongOutput as error:
                return ended_by(error, execution.outputs[:number])
        return execution

    def _located(self, evidence: Evidence, part: Part) -> Evidence:
        """Gives the wrong elements their indices in the whole output."""
        result, shape = evidence.result, self.like[part.output].shape
        if not result.worst:
            return evidence
        first, last = (
            part.index_in(shape, [end * (each.stop - each.start - 1) for each in part.region])
            for end in (0, 1)
        )
        counts, _, rest = result.message.partition("\n")
        message = f"{counts}, in the first wrong part of the output, from {first} to {last}\n{rest}".strip()
        worst = [each | {"index": part.index_in(shape, each["index"])} for each in result.worst]
        return replace(evidence, result=replace(result, message=message, worst=worst))


@dataclass(frozen=True)
class PartialEvidence(Evidence):
    """Its case covers only one part of the outputs, or none. `check` can build the rest."""

    check: Check
    part: Part | None


def without_arrays(evidence: Evidence, check: Check) -> Evidence:
    """Keeps only the verdict in memory, since a large model may have hundreds of wrong nodes."""
    part = evidence.part if isinstance(evidence, PartialEvidence) else None
    nothing = Prepared(BuiltCase(check.model.graph, ()), _NO_JOB, "")
    return PartialEvidence(nothing, Execution(), evidence.result, replace(check, first=None), part)


def is_only_noisy(evidence: Evidence) -> bool:
    """Tells whether every sum is within its worst case, but they are further off than independent roundings.

    A model's own values can do that to an honest kernel, as when one large term swallows many small ones.
    """
    result = evidence.result
    within = not evidence.execution.verdict and (result.bound_used or 0) <= 1
    return result.verdict == Verdict.FAIL and within and result.message.startswith(TOO_NOISY)


def check_of(evidence: Evidence) -> Check:
    return evidence.check if isinstance(evidence, PartialEvidence) else Check.of(evidence.built)


def reproducible(evidence: Evidence, target: Target) -> Evidence:
    """Returns evidence whose case a backend can run: the wrong part if that is wrong alone, or the whole."""
    if not isinstance(evidence, PartialEvidence):
        return evidence
    if evidence.part and evidence.check.parts_run:
        alone = oracle.examine(
            prepare_built(evidence.check.build(evidence.part)), target.handle, target.profile
        )
        if alone.result.verdict == evidence.result.verdict:
            return alone
    return oracle.examine(prepare_built(evidence.check.build(None)), target.handle, target.profile)


def around(
    model: ModelWithInputs,
    right: Sequence[Sequence[Array]],
    expect: Callable[[int, int, Array], Expected],
    note: str = "",
) -> Check:
    """`right` has the outputs of each run. `expect(run, output, values)` bounds some of those values."""

    def build(part: Part | None) -> BuiltCase:
        expected = [
            tuple(expect(run, at, y) for at, y in enumerate(part.among(outputs) if part else outputs))
            for run, outputs in enumerate(right)
        ]
        if part is None:
            return oracle.with_expectations(model, expected, note)
        return BuiltCase(model.graph, tuple(map(Run, model.feeds, expected)), note)

    steady = len({tuple(y.shape for y in outputs) for outputs in right}) == 1
    if not steady or sum(y.size for y in right[0]) <= LARGE:
        return Check(model, build)
    parts = [part for at, y in enumerate(right[0]) for part in grid(at, (y.size,), (PART,))]
    return Check(model, build, parts, right[0])


def _is_telling(built: BuiltCase, part: Part) -> bool:
    """Tells whether every gross error changes this part, and is rejected there."""
    values = (run.expected[part.output].interval.value for run in built.runs)
    return not built.blind_spots and any((y != y[:1]).any() for y in (y[np.isfinite(y)] for y in values))
