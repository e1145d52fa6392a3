"""The commands that show a stored result again."""

import json
from collections.abc import Sequence
from dataclasses import replace

from harness.commands import command_line, pytest_flags, shell_line
from harness.runner.result import BackendInfo, Result, is_users


def flags_of(info: BackendInfo, profile: str) -> list[tuple[str, str]]:
    """Files of the first release do not record them, and then they follow from the name and the options."""
    flags = [(name, value) for name, value in info.flags or ()] or _inferred(info)
    return [*flags, ("profile", profile)] if profile else flags


def with_flags(info: BackendInfo, more: Sequence[tuple[str, str]]) -> BackendInfo:
    """For outputs that were judged with options of which the machine that made them knew nothing."""
    return replace(info, flags=[list(flag) for flag in (*flags_of(info, ""), *more)]) if more else info


def _inferred(info: BackendInfo) -> list[tuple[str, str]]:
    options, flags = dict(info.options), [("backend", info.name)]
    if isinstance(options.get("library"), str) and isinstance(options.get("delegate_options"), list):
        flags = [("delegate", options.pop("library"))]
        pairs = (pair for pair in options.pop("delegate_options") if isinstance(pair, list))
        flags += (("delegate-option", "=".join(map(str, pair))) for pair in pairs)
        flags.append(("interpreter", str(options.pop("interpreter", "LiteRt"))))
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in options.items()}
    return [*flags, *(("backend-option", f"{key}={value}") for key, value in texts.items())]


def rerun_command(result: Result, flags: list[tuple[str, str]]) -> str:
    flags = [*flags, ("case", result.case)]
    if is_users(result.case):
        test = result.case.partition("::")[2].partition("-")[0].rpartition("::")[2]
        return shell_line(["pytest", f"-k={test}", *pytest_flags(flags)])
    return command_line(["run"], flags)


def repro_command(result: Result, flags: list[tuple[str, str]]) -> str | None:
    """Returns None where `repro` cannot reach the case or the backend."""
    if is_users(result.case) or result.case[:1] == "-" or "device" in dict(flags):
        return None
    return command_line(["repro", result.case], flags)
