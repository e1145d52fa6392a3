"""Writes a first known-failures file from the results of a run."""

import json
from collections.abc import Sequence

from harness.errors import cause_in
from harness.report.failure import number_text
from harness.report.wording import counted
from harness.runner.known.patterns import compact
from harness.runner.known.reading import FORMAT
from harness.runner.result import LARGEST_SHARE, WRONG, Result

_LONGEST_QUOTE = 120


def draft(results: Sequence[Result], suite: Sequence[str]) -> str:
    """One entry per backend, operator and verdict. Its patterns match no other case, whether run or not."""
    groups: dict[tuple[str, str, str, str], list[Result]] = {}
    for result in sorted(results, key=lambda result: result.case):
        if result.verdict in WRONG:
            groups.setdefault((result.backend, result.profile, result.op, result.verdict), []).append(result)
    names = {*suite, *(result.case for result in results)}
    scopes = {key[:2] for key in groups}
    lines = [f"format = {FORMAT}", *(_scope(*next(iter(scopes))) if len(scopes) == 1 else ())]
    for (backend, profile, _, verdict), group in sorted(groups.items()):
        wrong = {result.case for result in group}
        patterns = compact(wrong, names - wrong)
        lines += ["", "[[known]]", *_list("cases", patterns)]
        lines += _scope(backend, profile) if len(scopes) > 1 else ()
        lines += [f"verdict = {_quoted(verdict)}", f"reason = {_quoted(_reason(group))}"]
    return "\n".join([*lines, ""])


def _scope(backend: str, profile: str) -> list[str]:
    return [*_list("backends", [backend]), *_list("profiles", [profile])]


def _list(key: str, texts: Sequence[str]) -> list[str]:
    if len(texts) == 1:
        return [f"{key} = [{_quoted(texts[0])}]"]
    return [f"{key} = [", *(f"    {_quoted(text)}," for text in texts), "]"]


def _reason(group: Sequence[Result]) -> str:
    shares = [LARGEST_SHARE if result.bound_used is None else result.bound_used for result in group]
    size = f", up to {max(shares):.3g} times the bound" if 1 < max(shares) < LARGEST_SHARE else ""
    example = cause_in(group[0].message)[:_LONGEST_QUOTE]
    if group[0].worst:
        element = group[0].worst[0]
        got, expected, *inputs = map(number_text, (element["got"], element["expected"], *element["inputs"]))
        example = f"{group[0].case} gives {got} for {', '.join(inputs) or 'an element'}, not {expected}"
    return f"Not yet explained ({counted(len(group), 'case')}{size}): {example}"


def _quoted(text: str) -> str:
    """JSON's escapes are TOML's too, but TOML also forbids DEL and lone surrogates."""
    quoted = json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
    return quoted.encode(errors="replace").decode()
