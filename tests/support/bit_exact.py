"""Whether two backends give the same bits."""

import numpy as np

import harness
from harness.accuracy.profiles import STRICT
from harness.model import write_model


def differences(ours, theirs, chosen):
    """A line for each case whose integer outputs differ, and how many cases both backends ran."""
    lines, compared = [], 0
    for case in chosen:
        built = case.build(STRICT)
        model, feeds = write_model(built.graph), [list(run.inputs) for run in built.runs]
        try:
            other = _outputs(theirs, model, feeds)
        except harness.Unsupported:
            continue
        pairs = [
            (a, b) for a, b in zip(_outputs(ours, model, feeds), other, strict=True) if a.dtype.kind != "f"
        ]
        compared += bool(pairs)
        if wrong := sum(np.count_nonzero(a != b) for a, b in pairs):
            lines.append(f"{case.name}: {wrong} of {sum(a.size for a, _ in pairs)} differ")
    return lines, compared


def _outputs(backend, model, feeds):
    session = backend.load(model)
    return [output for feed in feeds for output in session.run(feed)]
