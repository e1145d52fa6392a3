"""Writes a first known-failures file from the results of a run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, Context

from harness.errors import cause_in
from harness.report.failure import number_text
from harness.report.grouping.group import Group
from harness.report.grouping.groups import group_failures
from harness.runner.allowance import allowance
from harness.runner.known.patterns import compact
from harness.runner.known.reading import FORMAT
from harness.runner.result import LARGEST_SHARE, Exactness, Result
from harness.runner.toml_files import list_lines, quoted
from harness.runner.wording import counted

_LONGEST_QUOTE = 120


def draft(results: Sequence[Result], suite: Sequence[str]) -> str:
    """Writes an entry for each fault, the gravest first. It matches no other case, run or not."""
    runs: dict[tuple[str, str], list[Result]] = {}
    for result in sorted(results, key=lambda result: (result.backend, result.profile, result.case)):
        runs.setdefault((result.backend, result.profile), []).append(result)
    faults = {scope: groups for scope, own in runs.items() if (groups := group_failures(own))}
    names = {*suite, *(result.case for result in results)}
    lines = [f"format = {FORMAT}", *(_scope(*next(iter(faults))) if len(faults) == 1 else ())]
    for scope, groups in faults.items():
        for group, part in ((each, part) for each in groups for part in _parts(each)):
            wrong = {result.case for result in part}
            lines += ["", "[[known]]", *list_lines("cases", compact(wrong, names - wrong))]
            lines += _scope(*scope) if len(faults) > 1 else ()
            lines += [f"verdict = [{', '.join(map(quoted, sorted({result.verdict for result in part})))}]"]
            lines += [*_limits(part), f"reason = {quoted(f'{group.title}: {_reason(part)}')}"]
    return "\n".join([*lines, ""])


def _parts(group: Group) -> Iterable[list[Result]]:
    """An entry that limits the size of an error excuses no crash, so a fault that shows as both needs two.

    Once its wrong numbers are within `max_bound_used`, a case gets the verdict of what followed them.
    """
    parts: dict[bool, list[Result]] = {}
    example = group.example
    for result in sorted(group.cases, key=lambda result: (result is not example, result.case)):
        parts.setdefault(result.bound_used is None, []).append(result)
        if result.followed_by and allowance(result).bound_used:
            message = f"{result.followed_by} after a run with wrong numbers"
            later = replace(result, verdict=result.followed_by, message=message, bound_used=None, worst=[])
            parts.setdefault(True, []).append(later)
    return parts.values()


def _limits(group: Sequence[Result]) -> Iterator[str]:
    """The widest that a case of the group needs, rounded up to two digits."""
    if group[0].exactness == Exactness.DIFFERS:
        yield f"bit_exact = {quoted(group[0].bit_exact or '')}"
        return
    columns = zip(*map(allowance, group), strict=True)
    for key, limits in zip(("max_bound_used", "max_mean_error"), columns, strict=True):
        if all(limits) and (widest := max(limits)) < LARGEST_SHARE / 2:
            yield f"{key} = {float(Context(2, ROUND_CEILING).create_decimal(f'{widest:.6g}')):g}"


def _scope(backend: str, profile: str) -> list[str]:
    return [*list_lines("backends", [backend]), *list_lines("profiles", [profile])]


def _reason(group: Sequence[Result]) -> str:
    shares = [LARGEST_SHARE if result.bound_used is None else result.bound_used for result in group]
    size = f", up to {max(shares):.3g} times the bound" if 1 < max(shares) < LARGEST_SHARE else ""
    example = cause_in(group[0].message)[:_LONGEST_QUOTE]
    if group[0].worst:
        element = group[0].worst[0]
        got, expected, *inputs = map(number_text, (element["got"], element["expected"], *element["inputs"]))
        example = f"{group[0].case} gives {got} for {', '.join(inputs) or 'an element'}, not {expected}"
    return f"not yet explained ({counted(len(group), 'case')}{size}); {example}"
