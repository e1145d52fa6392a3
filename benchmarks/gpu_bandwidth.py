"""Times a kernel of GpuAcc against a copy on the device."""

from dataclasses import replace
from functools import partial

import numpy as np

from harness.accuracy.profiles import STRICT
from harness.backends.interpreter.stopwatch import Stopwatch
from harness.diagnose.bench.operators import case_for
from harness.diagnose.bench.rounds import Spread
from harness.model import write_model

RESIDENT = 1 << 26


def bandwidth(gpu, op, schedule, size=RESIDENT, launches=20):
    """As a share of a copy's; None if the results are wrong. Launches queue up, so Python's time is hidden.

    The inputs repeat those of a case that has been judged, so the outputs must repeat that case's.
    """
    built = case_for(op).build(STRICT)
    feed, graph = built.runs[0].inputs, built.graph
    (judged,) = gpu.load(write_model(graph)).run(feed)
    large = replace(graph, tensors=tuple(replace(each, shape=(size,)) for each in graph.tensors))
    session, resident = gpu.load(write_model(large)), [gpu.to_device(np.resize(x, size)) for x in feed]
    copied = gpu.empty((size,), judged.dtype)

    def queued(launch):
        for _ in range(launches - 1):
            launch()
        last = launch()
        gpu.xp.cuda.Device().synchronize()
        return last

    stopwatch = Stopwatch(3, untimed=1, clock=schedule.clock)
    copy, kernel = partial(gpu.xp.copyto, copied, resident[0]), partial(session.call, resident)
    shares = []
    for _ in range(schedule.rounds):
        copying, _ = stopwatch(partial(queued, copy))
        computing, (output,) = stopwatch(partial(queued, kernel))
        shares.append((len(feed) + 1) / 2 * copying / computing)
    return Spread.of(shares) if gpu.to_host(output).tobytes() == np.resize(judged, size).tobytes() else None
