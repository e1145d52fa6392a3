"""Cuts a run's cases into exports that fit a small disk."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from harness.accuracy.profiles import Profile
from harness.boards.format import Form
from harness.cases import Case
from harness.errors import LeftOut, internal_error
from harness.runner.execution import Job, printable
from harness.runner.judge import prepare, result_outside
from harness.runner.result import Result, Verdict
from harness.runner.support.limits import Support

MOST_CASES = 250  # in a batch. Results are stored after each
_BLOCK = 4096  # a file takes whole blocks


def next_batch(
    pending: Iterable[Case],
    profile: Profile,
    support: Support | None,
    limit: float,
    free: int | None,
    cuts: Container[str],
    not_sent: Callable[[Result], None],
) -> Iterator[Case]:
    """Yields cases until they and their outputs would take more than `limit` bytes; a larger one goes alone.

    Each is built just before it is yielded, so the export does not build it again. `not_sent` gets the
    result, without a backend's name, of each case that needs no device or is too large for the `free` bytes.
    """
    used = count = 0
    for case in pending:
        if count and (case.name in cuts or count == MOST_CASES):
            return
        result = partial(Result, case.name, "", case.op, case.dtype, profile.name)
        try:
            if support and (outside := result_outside(support, case, profile, "")):
                not_sent(outside)
                continue
            size = _size(prepare(case, profile).job)
        except LeftOut as reason:
            not_sent(result(Verdict.LEFT_OUT.value, message=str(reason)))
            continue
        except Exception as error:
            not_sent(result(Verdict.NOT_JUDGED.value, message=printable(internal_error(error))))
            continue
        if free is not None and size > free:
            message = f"it needs {size / 1e6:,.1f} MB on the device, which has {free / 1e6:,.1f} MB free"
            not_sent(result(Verdict.ERROR.value, message=message, missing=True))
        elif count and used + size > limit:
            return
        else:
            used, count = used + size, count + 1
            yield case


def _size(job: Job) -> int:
    files = [1]  # the case's folder
    for session in job.sessions:
        files += [len(session.model), *(x.nbytes for feed in session.feeds for x in feed)]
        files += (Form(np.dtype(dtype), shape).size for run in session.outputs or () for shape, dtype in run)
    return sum(-(-size // _BLOCK) * _BLOCK for size in files)


def cuts_around(suspects: Sequence[str], after: str | None) -> list[str]:
    """Returns the cases that must start a batch, so that the suspects go in batches of 1, 1, 2, 4 and so on.

    The earlier a suspect, the likelier it is. `after` is the case that follows them.
    """
    places = [0, *(1 << power for power in range(len(suspects).bit_length()))]
    return [*(suspects[place] for place in places if place < len(suspects)), *([after] if after else [])]
