"""A backend with a fault at chosen inputs, and sweeps from tests."""

import json
import os
import time
from pathlib import Path

import numpy as np
from stored import check_opens_whole

import harness
from harness.cli import main


class Planted:
    """CpuRef, but for the inputs from `low` to `high`, or for the NaNs."""

    name = "Planted"
    profile = "strict"
    runs = 0

    def __init__(self, fault="none", low=1.0, high=1.0, nans=False):
        self.fault, self.low, self.high, self.nans = fault, low, high, nans
        self.reference = harness.get_backend("CpuRef")

    def load(self, model):
        if self.fault == "decline":
            raise harness.Unsupported("no such kernel")
        if self.fault == "load":
            raise RuntimeError("the compiler failed")
        if self.fault == "fall_back":
            self.delegated_nodes = ()
        self.inner = self.reference.load(model)
        return self

    def run(self, inputs):
        Planted.runs += 1
        if str(Planted.runs) == os.environ.get("INTERRUPTED_RUN"):
            raise KeyboardInterrupt
        if "PID_FILE" in os.environ and Planted.runs > 1:
            time.sleep(1.1 if Planted.runs == 2 else 0)  # so that a checkpoint is due
            while Planted.runs > 2:
                Path(os.environ["PID_FILE"]).write_text(str(os.getpid()))
                time.sleep(600)
        (y,), x = self.inner.run(inputs), inputs[-1]
        hit = np.isnan(x) if self.nans else (self.low <= x) & (x <= self.high)
        if hit.any():
            getattr(self, f"_{self.fault}", lambda x, y, hit: None)(x, y, hit)
        return [y]

    def _wrong(self, x, y, hit):
        y[hit] = 77

    def _zero(self, x, y, hit):
        y[hit] = 0

    def _one_less(self, x, y, hit):
        y[hit] -= (y[hit] > np.iinfo(y.dtype).min).astype(y.dtype)

    def _raise(self, x, y, hit):
        raise ValueError("[/bad] value")

    def _raise_once(self, x, y, hit):
        self.fault = "none"
        raise ValueError("a race")

    def _decline_late(self, x, y, hit):
        raise harness.Unsupported("not these values")

    def _abort(self, x, y, hit):
        os.abort()

    def _hang(self, x, y, hit):
        time.sleep(600)

    def _spoil_input(self, x, y, hit):
        x[:] = y[:] = 0


def planted(fault="none", **options):
    words = [f"--backend-option={key}={value}" for key, value in {"fault": fault, **options}.items()]
    return ["--backend", "swept:Planted", *words]


def sweep(*words, in_process=True):
    """The exit status, and the JSON document if there is one. It writes to the current folder."""
    file = Path("sweep.json")
    file.unlink(missing_ok=True)
    status = main(["sweep", *map(str, words), "--json", str(file), *["--in-process"] * in_process])
    if file.exists():
        check_opens_whole(file)
    return status, json.loads(file.read_text(), parse_constant=_not_json) if file.exists() else None


def _not_json(word):
    raise AssertionError(f"{word} is not JSON")


def floats_between(low, high):
    """For positive limits."""
    return int(np.float32(high).view(np.int32)) - int(np.float32(low).view(np.int32)) + 1
