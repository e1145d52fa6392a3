"""Flags that several commands have."""

import argparse
import os

from pytest_tflite_harness.options import OPTIONS, destination

_TARGET = {
    "backend": "a backend's name, or module:Class",
    "delegate": "the external delegate in this shared library, in place of --backend",
    "delegate-option": None,
    "interpreter": None,
    "backend-option": "an option for the backend; repeatable",
    "profile": "strict, standard, fp16 or bf16 (default: the backend's own)",
    "timeout": "seconds that a backend in a worker process gets for each model (default: 60)",
    "in-process": "run the backend in this process, for a debugger",
}


def add_target(parser: argparse.ArgumentParser) -> None:
    for name, summary in _TARGET.items():
        settings = {**OPTIONS[name], "help": summary or OPTIONS[name]["help"]}
        parser.add_argument(f"--{name}", dest=destination(name), **settings)


def processes(text: str) -> str:
    if text not in ("auto", "logical") and not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"must be a number of processes or auto, not {text!r}")
    return text


def process_count(given: str | None) -> int:
    """Takes what `processes` has checked. The default is one for each core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, int(given)) if given and given.isdigit() else cores


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--signature", metavar="NAME", help="only this signature (default: every one)")
    parser.add_argument(
        "--input",
        dest="inputs",
        metavar="[NAME=]FILE",
        action="append",
        default=[],
        help=".npy, .npz or raw bytes; repeatable, in the model's order (default: seeded values)",
    )
    parser.add_argument("--seed", metavar="N", default="0", help="chooses the seeded values (default: 0)")


def add_reproducer(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", "--overwrite", action="store_true", help="write into a folder that exists")
    parser.add_argument(
        "--max-time", metavar="S", default="120", help="seconds to spend on reducing a model (default: 120)"
    )
