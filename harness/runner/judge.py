"""Runs a case on a backend and gives the verdict."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, Protocol

import numpy as np

from harness.accuracy.compare import Comparison, compare
from harness.accuracy.expected import Expected, QuantizedRules
from harness.accuracy.profiles import BF16, Profile, find_profile
from harness.cases import BuiltCase, Case
from harness.cases.steps import letter, run_order, steps_text
from harness.errors import LeftOut, UsageError, internal_error
from harness.model import Array, Tensor, write_model
from harness.model.parts import parts
from harness.runner.detail import error_plot, mean_error, model_facts
from harness.runner.execution import Execution, Job, printable, same_bits, within_resources
from harness.runner.features import Description, describe, outline
from harness.runner.handle import BackendHandle
from harness.runner.known.entry import Entry, excused, for_versions, widest_bound
from harness.runner.model_record import with_model
from harness.runner.result import LARGEST_SHARE, WRONG, Element, Result, Verdict, WrongOutputRecord, is_users
from harness.runner.support.limits import Support, out_of_scope
from harness.runner.symptom import symptom_of

_WORST_SHOWN = 5
_WORST_SEARCHED = 1000  # for so many with distinct inputs


@dataclass
class Prepared:
    built: BuiltCase
    job: Job
    digest: str
    # Backends often agree to the bit, and then one comparison serves them all.
    compared: dict[tuple[int, int], tuple[Array, Comparison]] = field(default_factory=dict)

    def compare(self, run: int, output: int, got: Array) -> Comparison:
        earlier = self.compared.get((run, output))
        if earlier is None or not same_bits([got], [earlier[0]]):
            earlier = self.compared[run, output] = (
                got,
                compare(got, self.built.all_runs[run].expected[output]),
            )
        return earlier[1]


def build_case(case: Case, profile: Profile) -> BuiltCase:
    """Raises LeftOut for a case of the suites that would hide a gross error in bfloat16."""
    built = case.build(profile)
    if profile == BF16 and not is_users(case.name) and (blind := _blind_spot(built)):
        raise LeftOut(f"bfloat16 is too coarse for this case: {blind}")
    return built


@lru_cache(maxsize=1)  # the suites give each case to one backend after another
def prepare(case: Case, profile: Profile) -> Prepared:
    """Raises LeftOut as `build_case` does."""
    return prepare_built(build_case(case, profile))


@lru_cache(maxsize=1)
def description(case: Case, profile: Profile) -> Description:
    return describe(prepare(case, profile).built, case.sample.tags)


def prepare_described(case: Case, profile: Profile) -> tuple[Prepared, Description]:
    return prepare(case, profile), description(case, profile)


def result_outside(support: Support, case: Case, profile: Profile, backend: str) -> Result | None:
    """Gives the result of a case that the support file does not cover. Raises LeftOut as `prepare` does."""
    # Most are known from their sample, which saves building them.
    objection = support.objection(case.name, *outline(case.sample))
    if objection := objection or support.objection(case.name, *description(case, profile)):
        return out_of_scope(Result(case.name, backend, case.op, case.dtype, profile.name, ""), objection)
    return None


def _blind_spot(built: BuiltCase) -> str | None:
    return next((str(spot) for spot in built.blind_spots if not spot.within_precision), None)


def prepare_built(built: BuiltCase) -> Prepared:
    job = _job(built)
    digest = hashlib.sha1(usedforsecurity=False)
    for session in job.sessions:
        digest.update(session.model)
        for feed in session.feeds:
            for array in feed:
                digest.update(array.tobytes())
    digest.update(steps_text(job.steps).encode())
    return Prepared(built, job, digest.hexdigest()[:16])


def _job(built: BuiltCase) -> Job:
    return Job(
        built.model or write_model(built.graph),
        tuple(node for node in range(len(built.graph.nodes)) if node not in built.left_out),
        tuple(run.inputs for run in built.runs),
        tuple(tuple((output.shape, output.dtype) for output in run.expected) for run in built.runs),
        others=tuple(map(_job, built.others)),
        steps=built.steps,
        threads=built.threads,
    )


class Reference(Protocol):
    """What `judge` needs of `ReferenceKernels`, which itself builds on `assess`."""

    rounding: str | None

    def concluded(
        self, result: Result, prepared: Prepared, execution: Execution, known: Sequence[Entry]
    ) -> Result: ...


def judge(
    case: Case,
    backend: BackendHandle,
    profile: Profile | None = None,
    known: Sequence[Entry] = (),
    reference: Reference | None = None,
    support: Support | None = None,
    preparing: Callable[[Case, Profile], tuple[Prepared, Description]] = prepare_described,
) -> Result:
    """Without a profile, the backend's own applies. `known` has the entries that list this case."""
    profile = profile or find_profile(backend.info.profile)
    known = for_versions(known, backend.info.versions)
    leeway = widest_bound(known, backend.info.name, profile.name)
    result = partial(Result, case.name, backend.info.name, case.op, case.dtype, profile.name)
    result = partial(result, bit_exact=reference.rounding if reference else None)
    if backend.info.unavailable:
        return excused(result(Verdict.UNAVAILABLE.value, message=backend.info.unavailable), known)
    try:
        if support and (outside := result_outside(support, case, profile, backend.info.name)):
            return outside
        prepared, (tags, nodes) = preparing(case, profile)
        result = partial(result, tags=tags, nodes=nodes)
        execution = backend.execute(prepared.job)
        execution = within_resources(execution) if case.has_large_count else execution
        found = assess(prepared, execution, result, leeway or 0)
        found = support.applied(found) if support else found
        found = reference.concluded(found, prepared, execution, known) if reference else excused(found, known)
        return with_model(found, prepared.built, execution)
    except LeftOut as reason:
        return result(Verdict.LEFT_OUT.value, message=str(reason))
    except UsageError:  # in a user's own check
        raise
    except Exception as error:
        return result(Verdict.NOT_JUDGED.value, message=printable(internal_error(error)))


def assess(
    prepared: Prepared, execution: Execution, result: Callable[..., Result], leeway: float = 0
) -> Result:
    """`result` is Result with its fields before the verdict filled in.

    Errors up to `leeway` times the bound will be excused, so they must not hide anything else.
    """
    result = partial(_with_context, prepared.built, execution, result, **model_facts(prepared.built))
    compared = {
        (run, output): prepared.compare(run, output, got)
        for run, outputs in enumerate(execution.outputs)
        for output, got in enumerate(outputs)
    }
    used = min(max((each.bound_used for each in compared.values()), default=0.0), LARGEST_SHARE)
    wrong = [at for at, comparison in compared.items() if not comparison.ok]
    beyond = [at for at in wrong if compared[at].bound_used > leeway]
    # Wrong numbers come first: a backend that is wrong and then declines a resize is still wrong.
    if beyond or (wrong and execution.verdict not in WRONG):
        run, output = (beyond or wrong)[0]
        session, _ = run_order(prepared.built.protocol)[run]
        own = float(min(compared[run, output].bound_used, LARGEST_SHARE))
        shown = WrongOutputRecord(run=run, session=session, output=output, bound_used=own)
        result = partial(result, wrong_output=shown)
        message, worst = _explain(
            prepared.built, run, output, execution.outputs[run][output], compared[run, output]
        )
        plot = error_plot(compared[run, output].shares, prepared.built.all_runs[run])
        mean = mean_error(
            (execution.outputs[r][o], prepared.built.all_runs[r].expected[o], each.shares)
            for (r, o), each in compared.items()
        )
        later = execution.verdict.value if execution.verdict and execution.verdict in WRONG else None
        expected = prepared.built.all_runs[run].expected[output]
        symptom = symptom_of(
            parts(execution.outputs[run][output]),
            expected.parts().interval.value,
            compared[run, output].shares,
            isinstance(expected.rules, QuantizedRules),
        )
        result = partial(result, plot=plot, mean_error=mean, followed_by=later, symptom=symptom.value)
        return result(Verdict.FAIL.value, prepared.digest, message, used, worst)
    if execution.verdict:
        return result(execution.verdict.value, prepared.digest, execution.message)
    if blind := _blind_spot(prepared.built):
        return result(Verdict.NOT_JUDGED.value, prepared.digest, blind, used)
    return result(Verdict.PASS.value, prepared.digest, bound_used=used)


def _with_context(
    built: BuiltCase, execution: Execution, make: Callable[..., Result], *fields: Any, **named: Any
) -> Result:
    """Makes the result, which says so if the harness chose several threads.

    A failure lists the steps of several sessions, and says if the model is unusual.
    """
    result = make(*fields, **named)
    lines = [f"it ran with the option threads={execution.threads}"] if execution.threads else []
    if result.verdict in WRONG:
        lines += [f"the steps: {steps_text(built.protocol)}"] if built.others else []
        lines += [built.unusual] if built.unusual else []
    return replace(result, message="\n".join(filter(None, [result.message, *lines]))) if lines else result


def _explain(
    case: BuiltCase, place: int, output: int, got: Array, comparison: Comparison
) -> tuple[str, list[Element]]:
    """`place` counts the runs of all sessions."""
    session, run = run_order(case.protocol)[place]
    built = case.sessions[session]
    expected = built.runs[run].expected[output]
    what = comparison.bias or f"{comparison.wrong} of {comparison.shares.size} elements are outside the bound"
    whose = f" in session {letter(session)}" if case.others else ""
    lines = [f"{what} (output {output}, run {run + 1} of {len(built.runs)}{whose})"]
    lines += [_units(built, output)] if isinstance(expected.rules, QuantizedRules) else []
    operands = built.runs[run].operands
    if expected.interval.is_complex:
        lines.append("a complex number counts as two: the last index is 0 for its real part, 1 for the other")
        operands = tuple(x[..., None] for x in operands)
    return "\n".join([*lines, case.note]).strip(), _worst(parts(got), expected.parts(), comparison, operands)


def _units(built: BuiltCase, index: int) -> str:
    graph = built.graph
    produced = {i for node in graph.nodes for i in node.outputs}
    shown = [t for i, t in enumerate(graph.tensors) if i not in produced or i == graph.outputs[index]]
    return f"values are stored integers ({'; '.join(_parameters(t) for t in shown if t.quantization)})"


def _parameters(tensor: Tensor) -> str:
    if tensor.quantization and len(scales := tensor.quantization.scales) > 1:
        return f"{tensor.name}: {len(scales)} scales from {min(scales):.3g} to {max(scales):.3g}"
    return f"{tensor.name}: scale {tensor.scale:.9g}, zero point {tensor.zero_point}"


def _worst(got: Array, expected: Expected, comparison: Comparison, shown: Sequence[Array]) -> list[Element]:
    """The elements furthest out; among equals, those with the largest error. One per distinct input."""
    interval, shares = expected.interval, comparison.shares
    with np.errstate(all="ignore"):
        error = np.nan_to_num(np.abs(got.astype(np.float64) - interval.value), nan=np.inf)
    candidates = np.flatnonzero(shares > (1 if comparison.wrong else 0.5))
    if candidates.size > _WORST_SEARCHED:  # only those that can come first need sorting
        theirs = shares.ravel()[candidates]
        candidates = candidates[theirs >= np.partition(theirs, -_WORST_SEARCHED)[-_WORST_SEARCHED]]
    order = np.lexsort((-error.ravel()[candidates], -shares.ravel()[candidates]))
    operands = [np.broadcast_to(operand, got.shape) for operand in shown]
    elements: dict[str, Element] = {}
    for position in candidates[order[:_WORST_SEARCHED]]:
        at: Any = np.unravel_index(position, got.shape)
        value, inputs = interval.value[at], [plain(operand[at]) for operand in operands]
        edge = interval.high[at] if got[at] > value else interval.low[at]
        element: Element = {
            "index": [int(i) for i in at],
            "inputs": inputs,
            "expected": plain(value),
            "got": plain(got[at]),
            "bound": plain(abs(edge - value)) if np.isfinite(value) else 0,
        }
        elements.setdefault(str(inputs or position), element)
        if len(elements) == _WORST_SHOWN:
            break
    return list(elements.values())


def plain(number: Any) -> int | float | str:
    """A numpy number as JSON can hold it."""
    if np.iscomplexobj(number):
        return str(number).strip("()")
    value: int | float = number.item()
    return value if math.isfinite(value) else str(value)
