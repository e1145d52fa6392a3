"""The options that pytest and `tflite-harness run` share."""

from typing import Any

# What an xdist controller and its workers tell each other.
ORDERS, LOCAL, PROBLEM = "harness_orders", "harness_local", "harness_problem"

OPTIONS: dict[str, dict[str, Any]] = {
    "backend": {
        "action": "append",
        "metavar": "B",
        "help": "a backend's name, or module:Class; repeatable "
        "(default: CpuRef, CpuAcc, GpuAcc and all plugins)",
    },
    "delegate": {
        "action": "append",  # so that a second one is refused, and does not replace the first
        "metavar": "PATH",
        "help": "test the external delegate in this shared library",
    },
    "delegate-option": {
        "action": "append",
        "metavar": "KEY=VALUE",
        "help": "an option for that delegate, passed as text; repeatable",
    },
    "interpreter": {
        "metavar": "I",
        "help": "what loads that delegate: LiteRt (default), TensorFlow or TfliteRuntime",
    },
    "compile": {
        "metavar": "COMMAND",
        "help": "compile each model first: vela or edgetpu_compiler with its options, or a command with "
        "{model} and {output}. Without a backend, only the compiler is tested",
    },
    "op": {
        "action": "append",
        "metavar": "OP",
        "help": "only the cases whose models hold this operator or composite, graphs included, such as "
        "RELU6 or odml.rms_norm; repeatable",
    },
    "dtype": {
        "action": "append",
        "metavar": "TYPE",
        "help": "only this type, such as float32 or int8; qint8 is only the quantized one; repeatable",
    },
    "case": {
        "action": "append",
        "metavar": "NAME",
        "help": "only this case; * is a wildcard, so 'RELU6-*' is that operator's own cases; repeatable",
    },
    "depth": {
        "metavar": "D",
        "help": "quick (2,500 models), default, or thorough (adds unusual, large and random cases)",
    },
    "seed": {"metavar": "N", "help": "chooses the random cases of --depth thorough (default: 0)"},
    "shard": {"metavar": "I/N", "help": "only part I of N even parts of the chosen cases, such as 2/4"},
    "profile": {"metavar": "P", "help": "strict, standard, fp16 or bf16 (default: each backend's own)"},
    "bit-exact": {
        "action": "store_const",
        "const": True,
        "help": "quantized results must also equal those of TFLite's reference kernels",
    },
    "rounding": {
        "metavar": "R",
        "help": "how the reference kernels of --bit-exact round: "
        "litert (default), double (as in TFLite Micro) or single",
    },
    "backend-option": {
        "action": "append",
        "metavar": "KEY=VALUE",
        "help": "an option for each chosen backend that has it; numbers, true and false are converted; "
        "repeatable",
    },
    "require-backend": {
        "action": "append",
        "metavar": "B",
        "help": "fail if this backend is unavailable or nothing is judged on it; repeatable",
    },
    "timeout": {
        "metavar": "S",
        "help": "seconds per case for a backend in a worker, and per model for a compiler (default: 60)",
    },
    "in-process": {
        "action": "store_const",
        "const": True,
        "help": "run every backend in pytest's own process, for a debugger",
    },
    "json": {"metavar": "FILE", "help": "write the results to this file"},
    "known-failures": {
        "action": "append",
        "metavar": "FILE",
        "help": "a TOML file of cases that may fail, or shipped:BACKEND; repeatable",
    },
    "strict-known": {
        "action": "store_const",
        "const": True,
        "help": "fail if a known failure now passes, or matches no case",
    },
    "write-known-failures": {
        "metavar": "FILE",
        "help": "list this run's failures in a new known-failures file",
    },
    "support": {
        "action": "append",
        "metavar": "FILE",
        "help": "a TOML file of what a backend is meant to handle, or shipped:BACKEND; repeatable",
    },
    "write-support": {
        "metavar": "FILE",
        "help": "describe what the backend took in a new support file",
    },
}


def destination(name: str) -> str:
    return f"harness_{name.replace('-', '_')}"


def given_in(parsed: object) -> dict[str, Any]:
    """The options that the user set, by name, from what argparse or pytest parsed."""
    values = {name: getattr(parsed, destination(name), None) for name in OPTIONS}
    return {name: value for name, value in values.items() if value is not None}
