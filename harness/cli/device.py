"""The flags of `tflite-harness run --device`."""

import argparse
from typing import Any

from harness.errors import UsageError
from pytest_tflite_harness.options import destination, given_in

_OPTIONS: dict[str, dict[str, Any]] = {
    "device": {
        "metavar": "TARGET",
        "help": "run the cases on ssh://[USER@]HOST[:PORT][/FOLDER], adb, or adb://[SERIAL][/FOLDER]",
    },
    "runner": {"metavar": "FILE", "help": "a runner that is built for the device (default: build ours)"},
    "runner-option": {
        "action": "append",
        "metavar": "KEY=VALUE",
        "help": "goes to the runner as --KEY VALUE, such as accelerator=npu; repeatable",
    },
    "send": {
        "action": "append",
        "metavar": "PATH",
        "help": "a file or folder to put beside the runner, such as libLiteRt.so; repeatable",
    },
    "ssh-config": {"metavar": "FILE", "help": "ssh reads this in place of ~/.ssh/config"},
    "ssh-option": {
        "action": "append",
        "metavar": "KEY=VALUE",
        "help": "goes to ssh -o, such as IdentityFile=KEY; repeatable",
    },
    "batch-size": {"metavar": "MB", "help": "the most that a batch takes on the device (default: 32)"},
    "reconnect": {"metavar": "S", "help": "seconds to wait for a device that was lost (default: 300)"},
    "restart": {"action": "store_const", "const": True, "help": "do not carry on with an interrupted run"},
}
# Of the options that `run` shares with pytest. Any other is refused, so that none is ignored.
_TAKEN = (
    *("backend", "delegate", "delegate-option", "interpreter", "compile", "profile", "timeout"),
    *("op", "dtype", "case", "depth", "seed", "shard"),
    *("json", "known-failures", "strict-known", "write-known-failures", "support", "write-support"),
    *("bit-exact", "rounding"),
)
_REASONS = {
    "backend-option": "use --runner-option, as in --runner-option threads=2",
    "require-backend": "a device that cannot be judged gives exit status 2 anyway",
    "in-process": "the cases run on the device",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("on a device that cannot run the harness")
    for name, settings in _OPTIONS.items():
        group.add_argument(f"--{name}", dest=destination(name), **settings)


def given_for_device(arguments: argparse.Namespace) -> dict[str, Any] | None:
    """Returns all options by name, or None without --device. Raises UsageError for a wrong mixture."""
    values = {name: getattr(arguments, destination(name)) for name in _OPTIONS}
    own = {name: value for name, value in values.items() if value is not None}
    if "device" not in own:
        if own:
            raise UsageError(f"--{next(iter(own))} needs --device TARGET")
        return None
    given = given_in(arguments)
    if name := next((name for name in given if name not in _TAKEN), None):
        reason = f": {_REASONS[name]}" if name in _REASONS else ""
        raise UsageError(f"--{name} does not go with --device{reason}")
    if arguments.workers or arguments.processes not in (None, "0", "1"):
        flag = "--tx" if arguments.workers else "-n"
        raise UsageError(f"{flag} does not go with --device; for several devices, give each a --shard")
    return given | own
