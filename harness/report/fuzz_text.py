"""Words for the progress and the end of a fuzzing run."""

import textwrap
from collections.abc import Sequence

from harness.diagnose.fuzz.causes import Fault
from harness.diagnose.fuzz.tally import Tally
from harness.diagnose.target import Target
from harness.runner.result import WRONG, Verdict
from harness.runner.wording import counted, first_line


def state(tally: Tally) -> str:
    return f"{counted(tally.graphs, 'graph')}, {sum(tally.verdicts[each] for each in WRONG):,} wrong"


def summary(backend: str, tally: Tally, faults: Sequence[Fault]) -> str:
    verdicts = ", ".join(f"{tally.verdicts[each]:,} {each}" for each in Verdict if tally.verdicts[each])
    known = sum(fault.is_known for fault in faults)
    found = counted(len(faults) - known, "new fault") + (f" and {known} known" if known else "")
    tried = f"{counted(tally.graphs, 'graph')} in {tally.seconds:.0f} s"
    return f"{backend}: {tried} ({verdicts or 'none'}); {found}"


def describe_fault(number: int, fault: Fault, target: Target) -> str:
    example = fault.example
    result, nodes = example.result, example.smallest.built.graph.nodes
    lines = [
        f"{number}. {example.cause.name}: {result.actual} in {counted(fault.graphs, 'graph')}",
        f"nodes: {', '.join(node.op for node in nodes)}",
        f"known: {result.reason}" if fault.is_known else first_line(result.message),
    ]
    if others := sorted(fault.names - {example.cause.name}):
        lines += textwrap.wrap(
            f"also as: {', '.join(others)}",
            100,
            subsequent_indent="  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
    if not fault.is_known:
        lines.append(target.command("repro", example.graph))
    return "\n" + "\n   ".join(lines)
