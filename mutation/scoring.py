"""Runs the suite on the catalogue, one operator at a time, so that each case is built once."""

from dataclasses import dataclass, field
from functools import cache

from harness.accuracy.profiles import find_profile
from harness.backends import registry
from harness.cases.suite import named_cases
from harness.runner.handle import BackendHandle
from harness.runner.judge import judge
from mutation.hints import hints

# On an operator of theirs, these slips change nothing in a model that TFLite's converter can write. They
# alone may be caught by the unusual cases of the thorough depth.
NEED_AN_UNUSUAL_MODEL = {
    "a_probability_of_one_wraps",
    "int16_results_have_only_12_bits",
    "relu_n1_to_1_without_a_bias_is_dropped",
    "reshape_prefers_its_option",
    "the_states_zero_point_is_ignored",
    "the_weights_zero_point_is_ignored",
}


@dataclass
class Tally:
    ran: int = 0
    failed: list = field(default_factory=list)  # the results with wrong numbers or shapes
    broken: list = field(default_factory=list)  # a mutant that raises shows nothing about the cases

    def add(self, other):
        self.ran += other.ran
        self.failed += other.failed
        self.broken += other.broken


@cache
def _cases():
    return [case for case in named_cases() if not case.has_large_count]


def new_handle(entry):
    return BackendHandle(registry.find(entry.name), in_process=True)


def score(op, entries, to_the_end=False, sample=None):
    """A tally for each entry that concerns the operator. A mutant stops at the first case that it fails.

    Variants get the operator's own cases, or those of them that `sample` names. Mutants also get the cases of
    other operators that hold it.
    """
    dtypes = {entry: entry.dtypes(op) for entry in entries}
    handles = {entry: new_handle(entry) for entry in entries if dtypes[entry]}
    tallies = {entry: Tally() for entry in sorted(handles, key=lambda entry: entry.profile)}

    def attempt(entry, case):
        result, tally = judge(case, handles[entry], find_profile(entry.profile)), tallies[entry]
        if entry.kind and result.verdict == "fail":  # it must not owe that to an earlier case
            result = judge(case, new_handle(entry), find_profile(entry.profile))
        tally.ran += result.verdict in ("pass", "fail")
        if result.verdict == "fail":
            tally.failed.append(result)
        elif result.verdict not in ("pass", "unsupported", "left_out"):
            tally.broken.append(result)

    def is_due(entry, case, hinted):
        if not entry.kind:
            return not hinted and case.op == op and (sample is None or case.name in sample)
        if case.is_thorough_only and entry.backend.__name__ not in NEED_AN_UNUSUAL_MODEL:
            return False
        if hinted and entry.backend.__name__ not in hints().get(case.name, ()):
            return False
        if tallies[entry].failed and not to_the_end:
            return False
        # A failure must not be that of the mutant's kernel for another operator.
        return case.op == op or not any(map(entry.has_a_kernel_for, case.ops - {op}))

    cases = sorted((case for case in _cases() if op in case.ops), key=lambda case: case.op != op)
    for hinted in (False,) if to_the_end else (True, False):
        for case in cases:
            for entry in tallies:
                if case.dtype in dtypes[entry] and is_due(entry, case, hinted):
                    attempt(entry, case)
    return {entry.name: tally for entry, tally in tallies.items()}


def problem(entry, tally):
    """Words for a survivor, a false alarm or a broken entry, or None."""
    if tally.broken:
        return f"BROKEN {entry.name} on {tally.broken[0].case}: {tally.broken[0].message}"
    if not tally.ran:
        return f"BROKEN {entry.name}: it ran no case"
    if entry.kind and not tally.failed:
        return f"SURVIVOR {entry.name}: it passed {tally.ran} cases"
    if not entry.kind and tally.failed:
        first = tally.failed[0]
        where = f"{len(tally.failed)} cases, such as {first.case}"
        return f"FALSE ALARM {entry.name} on {where}: {first.message} {first.worst[:1]}"
    return None
