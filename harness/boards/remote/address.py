"""Reads the value of `--device`, and gives the command line that reaches that device."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import UsageError
from harness.files import read_whole
from harness.runner import values

_FORMS = "ssh://[USER@]HOST[:PORT][/FOLDER], adb, or adb://[SERIAL][/FOLDER]"
_SSH = re.compile(
    r"(?:(?P<user>\w[\w.@+-]*)@)?"
    r"(?:\[(?P<ipv6>[0-9A-Fa-f:][\w:.%-]*)\]|(?P<host>\w[\w.%+-]*))"
    r"(?::(?P<port>[0-9]{1,5}))?"
)
# ssh keeps the first value that it gets for an option, so the user's come between these two.
_FIXED = ("BatchMode=yes", "RemoteCommand=none", "ClearAllForwardings=yes")
_DEFAULTS = ("ConnectTimeout=20",)


@dataclass(frozen=True)
class Address:
    text: str  # as the user wrote it
    client: tuple[str, ...]  # with one more word, it runs that line in the device's shell
    folder: str  # absolute, or from the folder in which that shell starts; empty if the user named none


def parse_address(text: str, ssh_config: str | None = None, ssh_options: Sequence[str] = ()) -> Address:
    """Raises UsageError for a slip, or if the client is not installed."""
    scheme, _, rest = text.partition("://")
    place, slash, folder = rest.partition("/")
    if place.startswith("-") or place.rpartition("@")[2].startswith("-"):
        raise UsageError(f"a device's name cannot start with '-', as in {text!r}")
    if scheme.lower() == "ssh":
        client = _ssh(text, place, ssh_config, ssh_options)
    elif scheme.lower() == "adb":
        if ssh_config is not None or ssh_options:
            raise UsageError("--ssh-config and --ssh-option need --device ssh://HOST")
        # -T refuses a device before Android 7, whose shell would garble binary data.
        client = ["adb", *(["-s", place] if place else []), "shell", "-T"]
        folder, slash = (folder, slash) if folder else ("data/local/tmp", "/")
    else:
        raise UsageError(f"--device is {_FORMS}; not {text!r}")
    if not shutil.which(client[0]):
        package = "OpenSSH's client" if client[0] == "ssh" else "Android's platform tools"
        raise UsageError(f"{client[0]} is not on the PATH; install {package}")
    if folder == "~" or folder.startswith("~/"):
        return Address(text, tuple(client), f".{folder[1:]}")
    return Address(text, tuple(client), slash + folder if folder else "")


def _ssh(text: str, place: str, config: str | None, options: Sequence[str]) -> list[str]:
    found = _SSH.fullmatch(place)
    if not found or not 0 < int(found["port"] or 22) < 65536:
        raise UsageError(f"--device is {_FORMS}; not {text!r}")
    for option in options:
        values.key_and_text(option, "an ssh option")
    words = ["ssh", "-T"]
    if config is not None:
        read_whole(path := values.path_in(Path(), config))
        words += ["-F", str(path.absolute())]
    words += (word for option in (*_FIXED, *options, *_DEFAULTS) for word in ("-o", option))
    words += ["-l", found["user"]] if found["user"] else []
    words += ["-p", found["port"]] if found["port"] else []
    return [*words, "--", found["ipv6"] or found["host"]]
