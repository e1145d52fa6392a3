"""A control for the threads' target: what this machine gives two threads that never wait for each other."""

from concurrent.futures import ThreadPoolExecutor

import harness


class TwoAtOnce(harness.Backend):
    """Each run is two runs of CpuAcc, in two sessions at the same time."""

    name = "TwoAtOnce"
    profile = "strict"

    def load(self, model):
        return Session(*(harness.get_backend("CpuAcc").load(model) for _ in range(2)))


class Session:
    def __init__(self, first, second):
        self.first, self.second, self.pool = first, second, ThreadPoolExecutor(1)

    def run(self, inputs):
        other = self.pool.submit(self.second.run, inputs)
        outputs = self.first.run(inputs)
        other.result()
        return outputs

    def close(self):
        self.pool.shutdown()
