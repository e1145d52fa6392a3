"""Tries moves until none helps. It keeps only what is valid, and what blames the backend alone."""

import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from harness.cases import BuiltCase
from harness.diagnose import oracle
from harness.diagnose.model_with_inputs import ModelWithInputs, has_control_flow, shaped
from harness.diagnose.oracle import Evidence, Witnesses
from harness.diagnose.shrink import options, sessions, shapes, structure, values
from harness.diagnose.shrink.moves import Moves, Stage
from harness.diagnose.shrink.symptom import as_badly, same_way
from harness.diagnose.target import Target
from harness.errors import Unsupported, one_line
from harness.reference.propagation import intervals_hold
from harness.runner.judge import Prepared, prepare_built
from harness.runner.reference_kernels import LITERT_REFERENCE
from harness.runner.result import WITHIN_BOUNDS, WRONG, Result, Verdict

DEFAULT_SECONDS = 120.0
INTERRUPTED = "the search was interrupted, so a smaller model may fail too"
_LOOP_SECONDS = 2.0
_Move = Callable[[Stage], Moves]
_NODES: tuple[_Move, ...] = (structure.fewer_runs, structure.fewer_nodes, structure.plainer_nodes)
_ROUND: tuple[_Move, ...] = (
    *_NODES,
    structure.fewer_operands,
    shapes.shorter_axes,
    options.default_options,
    values.smaller_parameters,
    shapes.lower_ranks,
)
_LAST = (options.plain_quantization, values.simpler_values)  # these cost the most while the model is large
# How the operators' rules and numpy refuse what a blind move has made.
_INVALID = (Unsupported, ValueError, LookupError, ArithmeticError)


@dataclass(frozen=True)
class Shrunk:
    first: Evidence
    last: Evidence
    attempts: int = 0  # models that the backend was given
    caveat: str = ""  # why it may not be the smallest


def shrink(
    first: Evidence,
    target: Target,
    witnesses: Witnesses,
    seconds: float = DEFAULT_SECONDS,
    progress: Callable[[int, BuiltCase], None] = lambda attempts, best: None,
    trusted: bool = True,
) -> Shrunk:
    """Ctrl-C ends the search, with the best so far. A `trusted` model is a case, made to suit its bounds."""
    search = _Search(first, target, witnesses, time.monotonic() + seconds, progress, trusted)
    try:
        caveat = search.run(_ROUND, _LAST)
    except TimeoutError:
        caveat = f"the search stopped after {seconds:g} s, so a smaller model may fail too"
    except KeyboardInterrupt:
        caveat = INTERRUPTED
    if search.best is not first and search.best.result.verdict != Verdict.TIMEOUT:
        target.handle.close()  # a new process, which earlier models have left nothing in
        if not search.shows(search.best.prepared):
            return Shrunk(
                first, first, search.attempts, "smaller models fail only after other work, or not each time"
            )
    return Shrunk(first, search.best, search.attempts, caveat)


def fewest_nodes(first: Evidence, target: Target, witnesses: Witnesses, seconds: float) -> Evidence:
    """Removes only nodes, runs and fused activations, which is quick and enough to tell causes apart."""
    search = _Search(first, target, witnesses, time.monotonic() + seconds, lambda *_: None, trusted=True)
    with suppress(TimeoutError):
        if not search.run(_NODES):
            if search.has_a_part_with_wrong_results():
                search.repeat(_NODES)
            search.keep_what_fails_as_badly(structure.single_nodes)
            search.keep_what_fails_as_badly(options.no_activations)
    return search.best


class _Search:
    def __init__(
        self,
        first: Evidence,
        target: Target,
        witnesses: Witnesses,
        deadline: float,
        progress: Callable[[int, BuiltCase], None],
        trusted: bool,
    ) -> None:
        self._first, self._target, self._witnesses = first, target, witnesses
        self._deadline, self._progress = deadline, progress
        self.best, self.attempts = first, 0
        self._seen = {first.prepared.digest}
        self._hazards = _hazards(first.built)
        self._trusted = trusted
        self._is_sought: Callable[[Result], bool] = partial(same_way, first.result)

    def run(self, first: Sequence[_Move], last: Sequence[_Move] = ()) -> str:
        if self.best.built.others and not self._target.handle.is_isolated:
            return "it is not reduced, because in this process the backend may remember earlier models"
        self._simplify_protocol()
        if self.best.built.others:
            return "the fault needs these sessions together, so their models are not reduced"
        try:
            if not self._trusted and not intervals_hold(self._first.built.graph):
                raise Unsupported("no bound covers these operators together")
            self._stage, prepared = self._completed(ModelWithInputs.of(self.best.built))
        except _INVALID as error:
            return f"it is not reduced, because the harness cannot judge variations of it: {one_line(error)}"
        if not self._trusted and not self.shows(prepared):
            return "it is not reduced, because the operators' own bounds are too wide to show the fault"
        self._opinion = self._second_opinion(prepared)
        self.repeat(first, last)
        return ""

    def repeat(self, first: Sequence[_Move], last: Sequence[_Move] = ()) -> None:
        while sum(map(self._exhaust, first)) or sum(map(self._exhaust, last)):  # each gets its turn
            pass

    def has_a_part_with_wrong_results(self) -> bool:
        """Looks for one, to go on with. A wrong shape may be what makes a later node raise an error."""
        if self.best.result.verdict == Verdict.FAIL:
            return False
        self._is_sought, self._seen = lambda result: result.verdict == Verdict.FAIL, set()
        return self._exhaust(structure.fewer_nodes)

    def keep_what_fails_as_badly(self, moves: _Move) -> None:
        """A node that is alone, or has lost its activation, has another bound and may show other values."""
        self._is_sought, self._seen = partial(as_badly, self.best.result), set()
        self._exhaust(moves)

    def _simplify_protocol(self) -> None:
        """Each attempt gets a new process, since the fault may be in what an earlier model left behind."""
        for simpler in sessions.simpler_protocols(self.best.built):
            if time.monotonic() > self._deadline:
                raise TimeoutError
            self._target.handle.close()
            if evidence := self.shows(prepare_built(simpler)):
                self.best = evidence
                self._simplify_protocol()
                return

    def _exhaust(self, moves: Callable[[Stage], Moves]) -> bool:
        tried: set[Hashable] = set()
        before = self.best
        while True:
            for key, make in moves(self._stage):
                if key not in tried:
                    tried.add(key)
                    if self._adopt(make):
                        break
            else:
                return self.best is not before

    def _adopt(self, make: Callable[[], ModelWithInputs]) -> bool:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        try:
            with np.errstate(all="ignore"):
                stage, prepared = self._completed(make())
        except _INVALID:
            return False
        if prepared.digest in self._seen or not _hazards(prepared.built) <= self._hazards:
            return False
        self._seen.add(prepared.digest)
        evidence = self.shows(prepared)
        if (
            not evidence
            or not oracle.reference_passes(prepared, stage.computed, self._target.profile)
            or (self._opinion in WITHIN_BOUNDS and self._second_opinion(prepared) not in WITHIN_BOUNDS)
            # Stray memory can make a model fail once.
            or (evidence.result.verdict == Verdict.FAIL and not self.shows(prepared))
        ):
            return False
        self._stage, self.best = stage, evidence
        return True

    def shows(self, prepared: Prepared) -> Evidence | None:
        self.attempts += 1
        self._progress(self.attempts, self.best.built)
        evidence = oracle.examine_on(self._target, prepared, self._first.result.case)
        return evidence if self._is_sought(evidence.result) else None

    def _completed(self, fed_model: ModelWithInputs) -> tuple[Stage, Prepared]:
        """With the shapes of what it computes, and its expectation."""
        profile = self._target.profile
        if has_control_flow(fed_model.graph):  # a move can make a loop endless
            computed = oracle.computed_within_limits(fed_model, "its loop", _LOOP_SECONDS)
        else:
            computed = oracle.computed(fed_model)
        tensors = (
            shaped(t, computed[i][0]) if i in computed else t for i, t in enumerate(fed_model.graph.tensors)
        )
        fed_model = fed_model.with_graph(tensors=tuple(tensors))
        built = replace(oracle.bounded(fed_model, profile), threads=self.best.built.threads)
        return Stage(fed_model, computed, profile), prepare_built(built)

    def _second_opinion(self, prepared: Prepared) -> str:
        """Where LiteRT's reference passes the case, it must pass what the case becomes."""
        if self._target.name == LITERT_REFERENCE:
            return WRONG[0]
        reference = self._witnesses[LITERT_REFERENCE]
        return oracle.examine(prepared, reference, self._target.profile).result.verdict


def _hazards(built: BuiltCase) -> set[str]:
    """A move must not bring in a new one, such as a zero divisor, and with it another fault."""
    results = [expected.interval.value for run in built.all_runs for expected in run.expected]
    tests: dict[str, Callable[..., object]] = {
        "nan": lambda values: np.isnan(values).any(),
        "inf": lambda values: np.isinf(values).any(),
        "empty": lambda values: not values.size,
    }
    return {name for name, test in tests.items() if any(map(test, results))}
