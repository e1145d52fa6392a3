"""How CpuAcc's threads share a launch, and when its workers wake and sleep."""

import ctypes
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from types import SimpleNamespace

import numba
import numpy as np
import pytest
from running import ROOT, python

import harness
from harness.backends.cpu_acc.jit.compiler import compile_parallel, source, target
from harness.backends.cpu_acc.runtime import thread_pool, work_stealing
from harness.backends.cpu_acc.runtime.thread_pool import MIN_WAKING_COST, Program, ThreadPool


@cache
def adding_loop():
    def loop(start, stop, x, out, failing):
        if start <= failing < stop:
            raise MemoryError
        for i in range(start, stop):
            out[i] += x[x.size - 1 - i]

    return compile_parallel(loop, "add_reversed", source(np.dtype("i8")), target(np.dtype("i8")), numba.int64)


class Chain:
    """Each launch adds the last one's result in reverse, so it reads what another thread wrote."""

    def __init__(self, pool, size, failing=-1, cost=MIN_WAKING_COST, length=6):
        self.rows = np.zeros((length + 1, size), np.int64)
        pairs = zip(self.rows, self.rows[1:], strict=False)
        self.program = Program([adding_loop().launch((*pair, failing), size, cost) for pair in pairs], pool)

    def is_right(self, first=1):
        self.rows[0], self.rows[1:] = np.arange(first, first + self.rows.shape[1]), 0
        self.program.run()
        return np.array_equal(self.rows[1:], self.rows[:-1, ::-1])


def falls_asleep(pool):
    deadline = time.monotonic() + 60
    while any(pool.awake[1:]) and time.monotonic() < deadline:
        time.sleep(0.001)
    return not any(pool.awake[1:])


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_every_unit_runs_once_and_after_the_launch_before(threads):
    pool = ThreadPool(threads)
    chains = [Chain(pool, size) for size in (1, 2, 3, 5, 33, 113, 20_011)]
    assert [chain.program.is_parallel for chain in chains] == [False] + [True] * 6
    assert all(chain.is_right(first) for first in range(1, 40) for chain in chains)


def test_callers_that_share_a_pool_do_not_disturb_each_other():
    pool = ThreadPool(2)
    chains = [Chain(pool, size) for size in (50_000, 30_001, 77)]
    with ThreadPoolExecutor(3) as callers:
        assert all(callers.map(lambda chain: all(map(chain.is_right, range(1, 60))), chains))


def test_a_worker_runs_parts_sleeps_when_idle_and_wakes_again():
    pool = ThreadPool(2)
    chain = Chain(pool, 200_000)
    finished_by_workers = np.ctypeslib.as_array(
        ctypes.c_int64.from_address(pool.board + 8 * (2 * work_stealing.ROW + work_stealing._DONE))
    )
    for _ in range(2):
        before, deadline = int(finished_by_workers), time.monotonic() + 60
        while finished_by_workers == before and time.monotonic() < deadline:
            assert chain.is_right()
        assert finished_by_workers > before
        assert falls_asleep(pool)


@pytest.mark.parametrize(("times", "wakes"), [((1, 2, 3), False), ((1, 2, 2.0001), True)])
def test_small_runs_wake_a_worker_only_in_a_quick_series(times, wakes, monkeypatch):
    pool = ThreadPool(2)
    chain = Chain(pool, 100, cost=MIN_WAKING_COST // 2, length=1)
    monkeypatch.setattr(thread_pool, "time", SimpleNamespace(perf_counter=iter(times).__next__))
    assert all(chain.is_right() for _ in times)
    assert pool._started == wakes


def test_workers_end_with_their_pool():
    before, chain = set(threading.enumerate()), Chain(ThreadPool(3), 100)
    assert chain.is_right()
    workers = set(threading.enumerate()) - before
    del chain
    for worker in workers:
        worker.join(60)
    assert [worker.is_alive() for worker in workers] == [False, False]


def test_python_exits_while_a_daemon_is_in_a_run():
    script = """
import ctypes
from harness.backends.cpu_acc.runtime import thread_pool, work_stealing

pool = thread_pool.ThreadPool(2)
ctypes.c_int64.from_address(pool.board + 8 * (2 * work_stealing.ROW + work_stealing._BUSY)).value = 1
pool.wake(thread_pool.MIN_WAKING_COST)
"""
    done = python("-c", script, cwd=ROOT, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("length", [1, 2])
def test_a_loop_that_fails_is_an_error_on_any_thread_and_ends_the_run(threads, length):
    pool = ThreadPool(threads)
    for failing in (0, 7):
        chain = Chain(pool, 8, failing, length=length)
        with pytest.raises(MemoryError):
            chain.is_right()
        assert not chain.rows[2:].any()
        assert Chain(pool, 8, length=length).is_right()


@pytest.mark.parametrize(("cores", "asked", "used"), [(4, 1, 1), (4, 3, 3), (4, 10**9, 4), (1, 8, 2)])
def test_there_are_no_more_threads_than_cores(cores, asked, used, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores), raising=False)
    assert harness.get_backend("CpuAcc", threads=asked).threads == used
