"""The cases of the operators that work along axes find planted faults, and pass other correct arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
from running import cases

from harness.accuracy.compare import compare
from harness.accuracy.profiles import FP16, STANDARD
from harness.backends.cpu_ref import CpuRef
from harness.model import write_model
from harness.ops.reductions.sum_expectation import grouped


def failures(pattern, kernel, profile=STANDARD):
    """The names of the cases that a backend with this kernel fails, one at a time."""

    def typed(node, *inputs):
        found = kernel(node, *inputs)
        found = found if isinstance(found, list) else [found]
        return [np.asarray(y).astype(tensor.dtype) for y, tensor in zip(found, node.outputs, strict=True)]

    backend = type("Other", (CpuRef,), {})
    backend.kernel(*pattern.split("-")[:2])(typed)
    for case in cases(pattern):
        trial = case.build(profile)
        session = backend().load(write_model(trial.graph))
        pairs = (pair for r in trial.runs for pair in zip(session.run(r.inputs), r.expected, strict=True))
        if not all(compare(*pair).ok for pair in pairs):
            yield case.name


def right(node, *inputs, **options):
    return CpuRef()._kernel_for(replace(node, options={**node.options, **options}))(*inputs)


def terms(node, x, axes):
    return grouped(x, axes.ravel().tolist(), node.options.get("keep_dims", False))


def on_terms(function):
    return lambda node, x, axes: function(terms(node, x, axes))


def through_reals(function, rounding=np.rint, dtype=np.float32):
    def kernel(node, x, axes):
        source, y, limits = node.inputs[0], node.output, np.iinfo(node.output.dtype)
        reals = (terms(node, x, axes).astype(dtype) - source.zero_point) * dtype(source.scale)
        return np.clip(rounding(function(reals, -1) / dtype(y.scale)) + y.zero_point, limits.min, limits.max)

    return kernel


def rounded(x, bits):
    fraction, exponent = np.frexp(x)
    return np.ldexp(np.rint(np.ldexp(fraction, bits)), exponent - bits)


def top_by(order):
    def kernel(node, x, k):
        indices = order(x)[..., : k.item()]
        return [np.take_along_axis(x, indices, -1), indices]

    return kernel


def keeps_the_first_axes():
    first = []

    def kernel(node, x, axes):
        first.append(node)
        return np.resize(right(first[0], x, axes), right(node, x, axes).shape)

    return kernel


def is_its_input(node, x, axes):
    return right(replace(node, outputs=node.inputs[:1]), x, axes)


FAULTS = {
    "truncates": ("MEAN-qint8-*", through_reals(np.mean, np.floor)),
    "ignores the output's scale": ("MEAN-quint8-*", is_its_input),
    "counts in 16 bits": ("MEAN-qint16-*", lambda n, x, a: right(n, x, a) * (x.size < 2**16)),
    "floors": ("MEAN-int32-*", on_terms(lambda t: t.sum(-1, np.int64) // t.shape[-1])),
    "sums in 32 bits": ("MEAN-int32-*", on_terms(lambda t: np.trunc(t.sum(-1, np.int32) / t.shape[-1]))),
    "has few bits in a long mean": ("MEAN-float32-long*", lambda n, x, a: rounded(right(n, x, a), 14)),
    "keeps the first axes": ("SUM-float32-fed*", keeps_the_first_axes()),
    "loses the end of a long sum": ("SUM-float32-long*", on_terms(lambda t: t[..., :65536].sum(-1))),
    "adds integers as doubles": ("SUM-int64-[kv]*", on_terms(lambda t: t.sum(-1, float))),
    "stops at the largest half": ("SUM-float32-*", lambda n, x, a: np.clip(right(n, x, a), -65504, 65504)),
    "skips a zero": ("REDUCE_PROD-float32-*", on_terms(lambda t: np.where(t == 0, 1, t).prod(-1))),
    "loses a factor": ("REDUCE_PROD-qint8-*", through_reals(lambda t, axis: t[..., :64].prod(axis))),
    "starts from the zero point": ("REDUCE_MAX-qint8-all*", on_terms(lambda t: t.max(-1, initial=-26))),
    "forgets the first elements": (
        "REDUCE_MIN-float32-nan",
        on_terms(lambda t: np.fmin.reduce(t[..., 9:], -1)),
    ),
    "skips the last": ("REDUCE_ANY-bool-long", on_terms(lambda t: t[..., :-1].any(-1))),
    "has no truth in nothing": ("REDUCE_ALL-bool-*", on_terms(lambda t: t.all(-1) & t.any(-1))),
    "takes the last tie": ("ARG_MAX-qint8-*", on_terms(lambda t: t.shape[-1] - 1 - t[..., ::-1].argmax(-1))),
    "has 16-bit indices": ("ARG_MAX-quint8-*", lambda n, x, a: right(n, x, a) % 65536),
    "compares halves": ("ARG_MIN-float32-close", on_terms(lambda t: t.astype(np.float16).argmin(-1))),
    "negates the lowest": ("ARG_MIN-int8-*", on_terms(lambda t: (-t).argmax(-1))),
    "ignores reverse": ("CUMSUM-int32-*", lambda n, x, a: right(n, x, a, reverse=False)),
    "subtracts the element": (
        "CUMSUM-float32-inf*",
        lambda n, x, a: right(n, x, a, exclusive=False) - (x if n.options["exclusive"] else 0),
    ),
    "reverses ties": ("TOPK_V2-float32-*", top_by(lambda x: np.argsort(x, kind="stable")[..., ::-1])),
    "compares bits": ("TOPK_V2-float32-*", top_by(lambda x: np.argsort(~x.view(np.int32), kind="stable"))),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name):
    assert next(failures(*FAULTS[name]), None)


def flushed(x):
    return np.where(np.abs(x) < np.finfo(x.dtype).tiny, x.dtype.type(0), x)


def backwards(operation, t):
    """One term after another, in their own precision."""
    start = np.full((*t.shape[:-1], 1), operation.identity, t.dtype)
    return flushed(operation.accumulate(np.concatenate([start, t[..., ::-1]], -1), -1)[..., -1])


def scan(node, x, axis):
    step = -1 if node.options["reverse"] else 1
    sums = np.add.accumulate(x.swapaxes(0, axis.item())[::step])
    sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]]) if node.options["exclusive"] else sums
    return sums[::step].swapaxes(0, axis.item())


HONEST = {
    "SUM": on_terms(lambda t: backwards(np.add, t)),
    "MEAN": on_terms(lambda t: backwards(np.add, t.astype(np.float32)) * (1 / np.float32(t.shape[-1]))),
    "REDUCE_PROD": on_terms(lambda t: backwards(np.multiply, t)),
    "REDUCE_MAX": on_terms(lambda t: np.fmax.reduce(t, -1, initial=-np.inf)),
    "ARG_MIN": on_terms(lambda t: t.argmin(-1)),
    "CUMSUM": scan,
    "TOPK_V2": top_by(lambda x: np.argsort(np.where(np.isnan(x), -np.inf, -x), kind="stable")),
}


@pytest.mark.parametrize(("profile", "dtype"), [(STANDARD, np.float32), (FP16, np.float16)])
@pytest.mark.parametrize("op", HONEST)
def test_other_float_arithmetic_passes(op, profile, dtype):
    def kernel(node, x, second):
        return HONEST[op](node, flushed(x.astype(dtype)), second)

    assert list(failures(f"{op}-float32-*", kernel, profile)) == []


@pytest.mark.parametrize("type_name", ["qint8", "qint16"])
@pytest.mark.parametrize(("op", "function"), [("MEAN", np.mean), ("SUM", np.sum), ("REDUCE_PROD", np.prod)])
def test_quantized_results_may_be_computed_in_float32(op, function, type_name):
    assert list(failures(f"{op}-{type_name}-*", through_reals(function))) == []
