"""How a mutant or a variant is declared."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from harness.backends.cpu_ref import CpuRef
from harness.model.graph import dtype_of

MUTANTS, VARIANTS = {}, {}
_REFERENCE = CpuRef()


class Kind(StrEnum):
    """The classes of fault in public bug reports against delegates."""

    SHAPE = "rank, broadcast, batch"
    SPECIAL = "special and large values"
    OPTION = "an option ignored or misread"
    GRAPH = "graph context"
    QUANTIZATION = "quantization parameters"
    ROUNDING = "rounding and precision"
    FAST_PATH = "a fast path"
    FUSION = "fusion of blocks"
    CACHE = "merging and caching"
    MEMORY = "memory planning"
    STATE = "sessions and threads"
    INDEX = "index width"


@dataclass(frozen=True)
class Entry:
    backend: type
    profile: str
    kind: Kind | None = None  # None for a variant
    scope: tuple = ()  # pairs of operator and type; empty for those of its own kernels

    @property
    def name(self):
        return f"{self.backend.__module__}:{self.backend.__name__}"

    def has_a_kernel_for(self, op):
        return any(entry.owner is not CpuRef for entry in self.backend.kernel_entries(op))

    def dtypes(self, op):
        """Those of the operator's cases on which it can differ from CpuRef."""
        own = ((op, t) for e in self.backend.kernel_entries(op) if e.owner is not CpuRef for t in e.types)
        return {dtype_of(type_name).name for each, type_name in self.scope or own if each == op}


def _listed(names):
    return (names,) if isinstance(names, str) else tuple(names)


def _register(table, backend, profile, kind, ops, types):
    entry = Entry(backend, profile, kind, tuple((op, t) for op in _listed(ops) for t in _listed(types)))
    assert entry.name not in table, f"{entry.name} is declared twice"
    table[entry.name] = entry
    return backend


def mutant(kind, ops, types="float32", *, profile="standard", weight_formats=False):
    """Decorates a kernel, `function(node, *inputs)`, which replaces CpuRef's for these operators and types.

    For a slip outside the kernels it decorates a subclass of CpuRef, which is tried on these cases.
    """

    def add(slip):
        if not isinstance(slip, type):
            kernel, slip = slip, type(slip.__name__, (CpuRef,), {"__module__": slip.__module__})
            slip.kernel(ops, types, weight_formats=weight_formats)(kernel)
        return _register(MUTANTS, slip, profile, kind, ops, types)

    return add


def variant(ops=(), types="float32", *, profile="standard"):
    """Decorates a subclass of CpuRef. Without `ops` it is tried wherever it has a kernel of its own."""
    return lambda backend: _register(VARIANTS, backend, profile, None, ops, types)


def right(node, *inputs, **changes):
    """What CpuRef computes, for a node with these fields changed."""
    result = _REFERENCE._kernel_for(replace(node, **changes))(*inputs)
    return [np.asarray(each) for each in result] if isinstance(result, list | tuple) else np.asarray(result)


def misread(node, *inputs, **options):
    """What CpuRef computes with these values for options."""
    return right(node, *inputs, options={**node.options, **options})
