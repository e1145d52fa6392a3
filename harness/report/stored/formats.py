"""The fields that a report reads in each kind of file."""

import math
from typing import Any

from harness.report.stored.fields import (
    Check,
    Misfit,
    anything,
    by_name,
    count,
    flag,
    lines,
    listed,
    maybe,
    number,
    one_of,
    record,
    text,
    word,
)
from harness.runner.result import LARGEST_SHARE, Verdict


def _share(value: Any) -> float | None:
    share = float(number(value))
    if share < 0:
        raise Misfit(f"should not be negative, but is {share}")
    return None if math.isnan(share) else min(share, LARGEST_SHARE)


def _paired(inner: Check, first: str, second: str) -> Check:
    def check(value: Any) -> Any:
        found = inner(value)
        if len(found[first]) != len(found[second]):
            raise Misfit(f"should have as many items in {first} as in {second}")
        return found

    return check


def _stretch(**more: Check) -> Check:
    return _paired(record({"low": _INPUT, "high": _INPUT, "outside_bound": count, **more}), "low", "high")


def _shard(value: Any) -> Any:
    shard = record({"index": count, "count": count}, cases=count, selection=text)(value)
    if not 1 <= shard["index"] <= shard["count"]:
        raise Misfit(f"cannot be {shard['index']} of {shard['count']}")
    return shard


_VERDICT = one_of(*Verdict)
_WORST = listed(
    record(
        {"index": listed(count), "inputs": listed(number), "expected": number, "got": number, "bound": number}
    )
)
_RESULT = record(
    {"case": text, "backend": text, "op": text, "dtype": text, "verdict": _VERDICT},
    profile=text,
    hash=text,
    message=lines,
    bound_used=_share,
    worst=_WORST,
    observed=_VERDICT,
    reason=lines,
    ranks=listed(count),
    elements=count,
    ops=listed(text),
    broadcast=flag,
    plot=_paired(record({"against": text, "x": listed(number), "shares": listed(_share)}), "x", "shares"),
    mean_error=_share,
    followed_by=_VERDICT,
    missing=flag,
)
_BACKEND = record(
    {},
    profile=text,
    options=by_name(anything),
    versions=by_name(anything),
    unavailable=lines,
    flags=listed(listed(word, 2)),
    by_default=flag,
)
_ENVIRONMENT = {"versions": by_name(anything), "hardware": by_name(anything), "backends": by_name(_BACKEND)}

RESULTS = record(
    {"results": listed(_RESULT)},
    complete=flag,
    depth=text,
    seed=count,
    shard=_shard,
    profile=text,
    stale=listed(record({"file": text, "pattern": text, "cause": text})),
    **_ENVIRONMENT,
)

_INPUT = listed(number, 1, 2)
_POINT = maybe(
    record({"input": _INPUT, "got": number, "expected": number, "error": number, "bound_used": number})
)
_LOSS = {"verdict": text, "first": _INPUT, "last": _INPUT, "not_judged": count, "message": lines}

SWEEP = record(
    {
        **dict.fromkeys(("op", "type", "output_type", "backend", "profile", "unit"), text),
        **dict.fromkeys(("inputs", "inputs_in_range", "outside_bound", "not_judged"), count),
        **dict.fromkeys(("stopped", "bias", "command"), maybe(text)),
        **dict.fromkeys(("worst", "worst_share", "worst_inside"), _POINT),
        "verdict": _VERDICT,
        "options": by_name(anything),
        "quantization": by_name(record({"scale": number, "zero_point": number})),
        "range": maybe(listed(number, 2)),
        "sample": maybe(count),
        "ranges": listed(_stretch(inputs=count)),
        "failures": listed(record({**_LOSS, "narrowed": flag, "blamed": flag})),
        "bins": listed(_stretch(error=number, bound_used=_share)),
    },
    **_ENVIRONMENT,
)

_NODE = {"node": count, "op": text, "dtype": text, "output": text, "verdict": text}

COMPARISON = record(
    {
        "model": record({"path": text}),
        "backend": text,
        "profile": text,
        "faults": listed(
            record({**_NODE, "nodes": listed(count), "message": lines, "worst": _WORST}, bound_used=_share)
        ),
        "nodes": listed(
            record(
                _NODE,
                ran_by=text,
                judged_by=text,
                unit=text,
                error=number,
                bound_used=_share,
                accumulated=number,
                note=lines,
            )
        ),
        "whole": record({"verdict": text, "note": lines}),
    },
    command=text,
    inputs=record({}, files=listed(text), seed=count),
    **_ENVIRONMENT,
)

REPRODUCER = record({"command": text, "result": _RESULT}, caveat=lines, **_ENVIRONMENT)
