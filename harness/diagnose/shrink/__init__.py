"""Reduces a failing model while it fails in the same way.

It tries fewer runs, nodes, outputs and operands; shorter axes; default options; smaller paddings and sizes;
lower ranks, down to 1; zero points of 0 and scales of 1 or a power of two; and values of 0, of 1, or with
fewer digits. It ends when no single step helps, so the result is a local minimum. A step is kept only if
all of this holds:

- The model is valid, and CpuRef is within the bound on it. So is LiteRT's reference, if it passed the case.
- The verdict is the same: the same signal for a crash, and the same words for an error, a wrong shape or a
  bias.
- A wrong number stays clearly wrong: at least the root of its first share of the bound, or 8 times the
  bound, and at most 1000 times that first share. No NaN, infinity or empty result is new, and one that is
  there stays, unless an ordinary input gives the same wrong answer.
- A wrong number shows twice. The last model must also fail in a new process.

A case with several sessions or threads is first tried on one thread, with each session alone and without
each, every time in a new process. If the fault needs several sessions, they keep their models and steps,
and a note says so.
"""

from harness.diagnose.shrink.search import Shrunk, shrink

__all__ = ["Shrunk", "shrink"]
