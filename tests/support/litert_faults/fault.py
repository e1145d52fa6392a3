"""A fault of LiteRT, with the smallest input that shows it."""

from dataclasses import dataclass, field

import numpy as np
from models import one_node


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

    def run(self, backend):
        return backend.load(self.model or one_node(self.op, *self.inputs, **self.keywords)).run(self.inputs)[
            0
        ]

    def shows_on(self, backend):
        try:
            got = self.run(backend)
        except RuntimeError as error:
            return (self.error or ("SIGABRT" if "aborts" in self.title else "the delegate failed")) in str(
                error
            )
        if np.ndim(self.right) and got.size != np.size(self.right):
            return True
        return not np.allclose(got, self.right, rtol=1e-5, atol=self.slack, equal_nan=True)


def scales(*each, **options):
    return {"quantization": [(scale, 0) for scale in each], **options}
