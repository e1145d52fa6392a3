"""Generates graphs and judges them, in one process. A graph that fails is cut down to its cause at once."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from harness.cases import Case, seeded
from harness.cases.generated import operators
from harness.cases.generated.names import new_case
from harness.cases.ops import SAMPLERS
from harness.diagnose import oracle
from harness.diagnose.fuzz.causes import Cause, Failure
from harness.diagnose.fuzz.vetoes import LearnedVetoes
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.oracle import Evidence, Witnesses
from harness.diagnose.shrink.search import fewest_nodes
from harness.diagnose.target import Target
from harness.errors import Unsupported, internal_error
from harness.runner.execution import printable
from harness.runner.judge import assess, prepare_built
from harness.runner.known.entry import Entry, EntryIndex, excused
from harness.runner.result import WRONG, Result, Verdict

_BATCH_SECONDS = 0.3  # so that progress shows, and Ctrl-C loses little
_SHRINKING_SECONDS = 20.0
_MOST_STARTS = 500  # operators tried for one graph. A backend that takes none of so many takes nothing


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
        self._plan, self._target, self._known = plan, target, EntryIndex(plan.known)
        self._vetoes, self._witnesses = LearnedVetoes(target.handle), Witnesses(target.timeout)
        self._starts = {
            f"{op} {type_name}": weight * share
            for op, weight in operators.weights().items()
            for type_name, share in operators.GRAPH_TYPES.items()
            if (op in plan.ops or not plan.ops) and type_name in SAMPLERS[op].types
        } or {
            f"{op} {name}": 1.0
            for op in plan.ops
            for name in operators.TENSOR_TYPES
            if name in SAMPLERS[op].types
        }

    def batch(self, numbers: Sequence[int]) -> list[Outcome]:
        """Does the first of these graphs, as many as take a moment."""
        outcomes, deadline = [], time.monotonic() + _BATCH_SECONDS
        for number in numbers:
            outcomes.append(self._outcome(self._case(number)))
            if time.monotonic() > deadline:
                break
        return outcomes

    def _case(self, number: int) -> Case:
        rng, make = (
            seeded(f"start of graph {self._plan.seed} {number}"),
            partial(new_case, profile=self._target.profile, seed=self._plan.seed, number=number),
        )
        for _ in range(_MOST_STARTS):
            op, type_name = operators.choose(rng, self._starts).split()
            try:
                if not self._vetoes.operator(op, type_name):
                    return make(op, type_name, vetoes=self._vetoes)
            except Unsupported:
                continue
        return make(*operators.choose(rng, self._starts).split())  # its verdict will say why it is declined

    def _outcome(self, case: Case) -> Outcome:
        target = self._target
        result = partial(Result, case.name, target.name, case.op, case.dtype, target.profile.name)
        try:
            prepared = prepare_built(case.build(target.profile))
            execution = target.handle.execute(replace(prepared.job, watched=prepared.job.nodes))
            evidence = Evidence(prepared, execution, assess(prepared, execution, result))
            if evidence.result.verdict in WRONG:
                return self._explained(evidence)
            if evidence.result.verdict == Verdict.PASS or execution.left:
                self._vetoes.note(prepared.built.graph, execution.left)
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
            self._vetoes.note(smallest.built.graph, [0])
        own = replace(smallest.result, case=cause.name, op=cause.ops[-1])
        own = excused(own, self._known.listing(cause.name))
        result = replace(result, message=f"{result.message}\nthe cause: {cause.name}")
        if own.observed:
            result = replace(result, verdict=own.verdict, observed=result.verdict, reason=own.reason)
        return Outcome(result, Failure(result.case, cause, smallest, own))

    def close(self) -> None:
        self._witnesses.close()
