"""Backends that measure the suites: mutants, which must be caught, and variants, which must pass.

Each is a class that the command can load, as in `--backend mutation.mutants.conv:NAME`.

The variants cover other orders of summation, FMA or none, Winograd's method, flushed subnormals, single,
double and float rounding in requantization, legal fusions, half precision under `fp16`, and bfloat16 under
`bf16`.
"""

import pkgutil
from functools import cache
from importlib import import_module

from mutation.entries import MUTANTS, VARIANTS


@cache
def load():
    """All mutants and all variants."""
    for package in ("mutation.mutants", "mutation.variants"):
        for module in pkgutil.iter_modules(import_module(package).__path__):
            import_module(f"{package}.{module.name}")
    return list(MUTANTS.values()), list(VARIANTS.values())
