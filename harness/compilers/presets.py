"""What is known of each compiler: its command line, its node, and how to read what it prints."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from harness.compilers.outline import NamedNode
from harness.errors import BackendCrashed, Unsupported

MODEL, OUTPUT, FOLDER = "{model}", "{output}", "{folder}"
_TRACEBACK = (r"^Traceback \(most recent call last\):", BackendCrashed)  # a Python program exits with 1 then


def _last_words(output: str, node: NamedNode) -> str:
    """Returns the last line that names the node's operator."""
    op = re.escape(node.op.rpartition(":")[2])
    return ["", *re.findall(rf"^.*\b{op}\b.*$", output, re.MULTILINE)][-1]


def _velas_reason(output: str, node: NamedNode) -> str:
    """Vela warns of each node that it leaves, with its operator and its output, and then gives the reason."""
    warnings = re.findall(r"^Warning\b(.*)\n((?:(?!Warning|Network summary).+\n)+)", output, re.MULTILINE)
    # It adds _act to the name of an output that has a fused activation.
    marks = [*(f"'{name}{end}'" for name in node.outputs for end in ("", "_act")), f"operator: {node.op},"]
    reason = next((text for mark in marks for head, text in warnings if mark in head), "")
    return "; ".join(line.removeprefix("Reason:").strip(" -") for line in reason.splitlines())


def _edge_tpus_reason(output: str, node: NamedNode) -> str:
    """`--show_operations` prints a table with the columns Operator, Count and Status."""
    statuses = re.findall(rf"^{node.op.partition(':')[0]} +\d+ +(.+)$", output, re.MULTILINE)
    return "; ".join(status for status in statuses if not status.startswith("Mapped to Edge TPU"))


@dataclass(frozen=True)
class Preset:
    arguments: tuple[str, ...] = ()  # they follow the user's
    reserved: tuple[str, ...] = ()  # flags that the user cannot give as well
    version_flag: str | None = None
    node: str | None = None  # the accelerator's custom operator; None for any that the source model lacks
    # Lines that tell how a compiler which wrote no model ended. The first that is found counts.
    endings: tuple[tuple[str, type[Exception]], ...] = (_TRACEBACK,)
    reason: Callable[[str, NamedNode], str] = _last_words  # why it left a node for the processor


ANY_COMPILER = Preset()
PRESETS = {
    "vela": Preset(
        ("--output-dir", FOLDER, MODEL),
        ("--output-dir",),
        "--version",
        "CUSTOM:ethos-u",
        (_TRACEBACK, ("^Error: Input network uses a feature that is currently not supported.*", Unsupported)),
        _velas_reason,
    ),
    "edgetpu_compiler": Preset(
        ("--show_operations", "--out_dir", FOLDER, MODEL),
        ("--out_dir", "-o"),
        "--version",
        "CUSTOM:edgetpu-custom-op",
        (
            (r"^Internal compiler error", BackendCrashed),
            (r"^.*Model not quantized.*", Unsupported),
            (r"^.*Didn't find op for builtin opcode.*", Unsupported),  # its own TFLite is old
            (r"^.*only supports static-sized tensors.*", Unsupported),
            (r"^.*due to large activation tensors.*", Unsupported),
        ),
        _edge_tpus_reason,
    ),
}
