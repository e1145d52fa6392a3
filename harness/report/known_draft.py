"""Writes a first known-failures file from the results of a run."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import ROUND_CEILING, Context

from harness.errors import cause_in
from harness.report.failure import number_text
from harness.runner.allowance import allowance
from harness.runner.known.patterns import compact
from harness.runner.known.reading import FORMAT
from harness.runner.result import LARGEST_SHARE, WRONG, Exactness, Result
from harness.runner.toml_files import list_lines, quoted
from harness.runner.wording import counted

_LONGEST_QUOTE = 120


def draft(results: Sequence[Result], suite: Sequence[str]) -> str:
    """One entry per backend, operator, verdict and size of error. It matches no other case, run or not."""
    groups: dict[tuple[str, str, str, str, tuple[float, ...]], list[Result]] = {}
    for result in _failures(results):
        sizes = tuple(math.ceil(math.log2(limit)) if limit else math.inf for limit in allowance(result))
        sizes = () if result.exactness == Exactness.DIFFERS else sizes
        groups.setdefault((result.backend, result.profile, result.op, result.verdict, sizes), []).append(
            result
        )
    names = {*suite, *(result.case for result in results)}
    scopes = {key[:2] for key in groups}
    lines = [f"format = {FORMAT}", *(_scope(*next(iter(scopes))) if len(scopes) == 1 else ())]
    for (backend, profile, _, verdict, _), group in sorted(groups.items()):
        wrong = {result.case for result in group}
        patterns = compact(wrong, names - wrong)
        lines += ["", "[[known]]", *list_lines("cases", patterns)]
        lines += _scope(backend, profile) if len(scopes) > 1 else ()
        lines += [f"verdict = {quoted(verdict)}", *_limits(group), f"reason = {quoted(_reason(group))}"]
    return "\n".join([*lines, ""])


def _failures(results: Sequence[Result]) -> Iterator[Result]:
    """Once its wrong numbers are within `max_bound_used`, a case gets the verdict of what followed them."""
    for result in sorted(results, key=lambda result: result.case):
        if result.verdict in WRONG:
            yield result
            if result.followed_by and allowance(result).bound_used:
                message = f"{result.followed_by} after a run with wrong numbers"
                yield replace(result, verdict=result.followed_by, message=message, bound_used=None, worst=[])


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
    return f"Not yet explained ({counted(len(group), 'case')}{size}): {example}"
