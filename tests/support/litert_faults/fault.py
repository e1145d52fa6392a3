"""A fault of LiteRT, with the smallest input that shows it."""

from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
from models import one_node
from running import handle

import harness


@dataclass(frozen=True)
class Fault:
    title: str
    op: str
    inputs: list
    right: float
    keywords: dict = field(default_factory=dict)
    slack: float = 0
    model: bytes | None = None  # where the output's type is not the input's
    error: str = ""  # words of the error, if it gives no result
    may_hang: bool = False  # or crash, by what it finds in unset memory

    def run(self, backend):
        model = self.model or one_node(self.op, *self.inputs, **self.keywords)
        return backend.load(model).run(self.inputs)[0]

    def shows_on(self, backend):
        if self.may_hang:
            return self.shows_in(handle(backend.name, timeout=10))
        try:
            got = self.run(backend)
        except RuntimeError as error:
            return (self.error or ("SIGABRT" if "aborts" in self.title else "the delegate failed")) in str(
                error
            )
        return self._is_wrong(got)

    def shows_in(self, worker):
        """In a process of its own, whose death or silence shows the fault too."""
        assert not worker.info.unavailable
        with closing(worker):
            try:
                return self._is_wrong(worker.apply(self.run))
            except harness.BackendCrashed:
                return True

    def _is_wrong(self, got):
        if np.ndim(self.right) and got.size != np.size(self.right):
            return True
        return not np.allclose(got, self.right, rtol=1e-5, atol=self.slack, equal_nan=True)


class WrongShape(Fault):
    """`right` is the output's shape."""

    def run(self, backend):
        return np.array(super().run(backend).shape)


def scales(*each, **options):
    return {"quantization": [(scale, 0) for scale in each], **options}
