"""Sorts the results of several files into columns: one for each backend, or for each way it was run."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.report.exactness import mode_text
from harness.report.stored.reading import Stored
from harness.runner.result import BackendInfo, Result, Verdict
from harness.runner.support.inference import infer
from harness.runner.support.limits import Support

# Of two results for one case, the earlier in this order counts.
GRAVITY = (
    *(Verdict.CRASH, Verdict.TIMEOUT, Verdict.ERROR, Verdict.FAIL, Verdict.DECLINED),
    *(Verdict.NOT_JUDGED, Verdict.KNOWN, Verdict.COMPILED, Verdict.UNSUPPORTED, Verdict.PASS),
    *(Verdict.UNAVAILABLE, Verdict.OUT_OF_SCOPE, Verdict.LEFT_OUT),
)


@dataclass(frozen=True)
class Part:
    """What one file has of one backend under one profile. Unavailable results have no profile to speak of."""

    file: Stored
    info: BackendInfo
    profile: str | None
    results: list[Result]

    @property
    def bit_exact(self) -> str | None:
        """The rounding, if its run had --bit-exact."""
        return next((result.bit_exact for result in self.results if result.bit_exact), None)


@dataclass
class Column:
    label: str
    parts: list[Part]

    @property
    def info(self) -> BackendInfo:
        return self.parts[0].info

    @property
    def profile(self) -> str:
        return self.parts[0].profile or ""

    @cached_property
    def results(self) -> list[Result]:
        """One for each case, by name."""
        kept: dict[str, Result] = {}
        for part in self.parts:
            for result in part.results:
                if (other := kept.setdefault(result.case, result)) is not result:
                    kept[result.case] = min(other, result, key=_standing)
        return [kept[case] for case in sorted(kept)]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(result.verdict for result in self.results)

    @cached_property
    def inferred_support(self) -> Support:
        """The limits that set the cases which it took apart from those which it declined."""
        return infer(self.results)


def _standing(result: Result) -> tuple[int, float]:
    return GRAVITY.index(Verdict(result.verdict)), -(result.bound_used or 0)


def _hardware(part: Part, key: str) -> dict[str, Any]:
    return {key: part.file.document.get("hardware", {}).get(key)}


# What may tell two runs of a backend apart.
SETTINGS: tuple[Callable[[Part], dict[str, Any]], ...] = (
    lambda part: part.info.options,
    lambda part: part.info.versions,
    lambda part: _hardware(part, "machine"),
    lambda part: part.file.document.get("versions", {}),
)


def differences(settings: Sequence[dict[str, Any]]) -> list[str]:
    """For each of them, the words for where it is unlike the others. Empty if all are equal."""
    keys = dict.fromkeys(key for each in settings for key in each)
    unlike = [key for key in keys if any(each.get(key) != settings[0].get(key) for each in settings)]
    return [", ".join(f"{key} {shown(each.get(key))}" for key in unlike) for each in settings if unlike]


def shown(value: Any) -> str:
    return value if isinstance(value, str) else "unset" if value is None else json.dumps(value)


def merge(files: Sequence[Stored]) -> list[Column]:
    by_backend: dict[str, list[Part]] = {}
    for file in files:
        for part in _parts(file):
            by_backend.setdefault(part.info.name, []).append(part)
    columns = []
    for name, parts in sorted(by_backend.items()):
        ran = [part for part in parts if part.profile is not None]
        profiles = _split(ran, [part.profile or "" for part in ran])
        has_modes = len({part.bit_exact for part in ran}) > 1
        own = [
            Column(f"{name} ({'; '.join(words)})" if words else name, chosen)
            for profile, alike in profiles.items()
            for mode, same in _split(alike, [mode_text(part.bit_exact) for part in alike]).items()
            for words, chosen in _runs(same, [profile] * (len(profiles) > 1) + [mode] * has_modes)
        ] or [Column(name, [])]
        own[0].parts += (part for part in parts if part.profile is None)
        columns += own
    return columns


def _parts(file: Stored) -> Iterator[Part]:
    found: dict[str, dict[str | None, list[Result]]] = {}
    for result in file.results:
        profile = None if result.actual == Verdict.UNAVAILABLE else result.profile
        found.setdefault(result.backend, {}).setdefault(profile, []).append(result)
    for backend, by_profile in found.items():
        if None in by_profile and len(by_profile) > 1:  # it was lost on the way
            lost = by_profile.pop(None)
            next(iter(by_profile.values())).extend(lost)
        yield from (Part(file, file.info(backend), *each) for each in by_profile.items())


def _split(parts: Sequence[Part], keys: Sequence[str]) -> dict[str, list[Part]]:
    found: dict[str, list[Part]] = {}
    for key, part in zip(keys, parts, strict=True):
        found.setdefault(key, []).append(part)
    return dict(sorted(found.items()))


def _runs(parts: list[Part], words: list[str]) -> Iterator[tuple[list[str], list[Part]]]:
    """Parts that repeat each other's cases are runs of their own, if anything sets them apart."""
    names = [{result.case for result in part.results} for part in parts]
    if sum(map(len, names)) > len(set().union(*names)):
        settings = list(SETTINGS)
        # A shard takes whichever machine is free.
        if not any(part.file.document.get("shard") for part in parts):
            settings.append(lambda part: _hardware(part, "cpu"))
        for setting in settings:
            keys = differences([setting(part) for part in parts])
            if len(set(keys)) > 1:
                for key, alike in _split(parts, keys).items():
                    yield from _runs(alike, [*words, key])
                return
    yield words, parts
