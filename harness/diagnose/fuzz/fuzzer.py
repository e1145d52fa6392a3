"""Generates graphs and judges them, in one process. A graph that fails is cut down to its cause at once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from harness.cases.generated.names import numbered_case
from harness.diagnose import oracle
from harness.diagnose.fuzz.causes import Cause, Failure
from harness.diagnose.fuzz.vetoes import LearnedVetoes
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.oracle import Evidence, Witnesses
from harness.diagnose.shrink.search import fewest_nodes
from harness.diagnose.target import Target
from harness.errors import internal_error
from harness.runner.execution import printable
from harness.runner.judge import assess, prepare_built
from harness.runner.known.entry import Entry, EntryIndex, excused, for_versions
from harness.runner.model_record import graph_record, with_model
from harness.runner.result import WRONG, Result, Verdict

_BATCH_SECONDS = 0.3  # so that progress shows, and Ctrl-C loses little
_SHRINKING_SECONDS = 20.0


@dataclass(frozen=True)
class Plan:
    seed: int
    ops: Sequence[str] = ()  # every graph holds one of these, if there are any
    known: Sequence[Entry] = ()


class Outcome(NamedTuple):
    result: Result
    failure: Failure | None = None


class Fuzzer:
    def __init__(self, plan: Plan, target: Target) -> None:
        self._plan, self._target = plan, target
        self._known = EntryIndex(for_versions(plan.known, target.handle.info.versions))
        self._vetoes, self._witnesses = LearnedVetoes(target.handle), Witnesses(target.timeout)

    def batch(self, numbers: Sequence[int]) -> list[Outcome]:
        """Does the first of these graphs, as many as take a moment."""
        outcomes, deadline = [], time.monotonic() + _BATCH_SECONDS
        for number in numbers:
            outcomes.append(self._outcome(number))
            if time.monotonic() > deadline:
                break
        return outcomes

    def _outcome(self, number: int) -> Outcome:
        plan, target = self._plan, self._target
        result = partial(Result, f"graph {number}", target.name, "", "", target.profile.name)
        try:
            case = numbered_case(target.profile, plan.seed, number, plan.ops, self._vetoes)
            result = partial(Result, case.name, target.name, case.op, case.dtype, target.profile.name)
            prepared = prepare_built(case.build(target.profile))
            execution = target.handle.execute(replace(prepared.job, watched=prepared.job.nodes))
            evidence = Evidence(prepared, execution, assess(prepared, execution, result))
            if evidence.result.verdict in WRONG:
                return self._explained(evidence)
            if evidence.result.verdict == Verdict.PASS:
                self._vetoes.passed(prepared.built.graph)
            elif evidence.result.verdict == Verdict.UNSUPPORTED:
                self._vetoes.declined(prepared.built.graph, execution.left)
            return Outcome(evidence.result)
        except Exception as error:
            return Outcome(result(Verdict.NOT_JUDGED.value, message=printable(internal_error(error))))

    def _explained(self, evidence: Evidence) -> Outcome:
        result, profile = evidence.result, self._target.profile
        if result.worst and not oracle.reference_passes(
            evidence.prepared, oracle.computed(ModelWithInputs.of(evidence.built)), profile
        ):
            message = f"the harness's own reference kernels are outside the bound too: {result.message}"
            return Outcome(replace(result, verdict=Verdict.NOT_JUDGED.value, message=message))
        smallest = fewest_nodes(evidence, self._target, self._witnesses, _SHRINKING_SECONDS)
        cause = Cause.of(smallest)
        if cause.nodes == 1:
            self._vetoes.fails_alone(smallest.built.graph)
        own = replace(smallest.result, case=cause.name, op=cause.ops[-1])
        own = excused(own, self._known.listing(cause.name))
        result = with_model(result, evidence.built, evidence.execution)
        if result.graphs and cause.nodes < len(evidence.built.graph.nodes):
            part = graph_record(smallest.built.graph, "The smallest part that still fails")
            result = replace(result, graphs=[*result.graphs, part])
        result = replace(result, message=f"{result.message}\nthe cause: {cause.name}")
        if own.observed:
            result = replace(result, verdict=own.verdict, observed=result.verdict, reason=own.reason)
        return Outcome(result, Failure(result.case, cause, smallest, own))

    def close(self) -> None:
        self._witnesses.close()
