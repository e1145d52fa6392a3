"""The arguments of `check_op` as arrays and quantization parameters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.accuracy.profiles import Profile
from harness.cases.quantization import Scheme
from harness.errors import UsageError
from harness.model import Array, Quantization
from harness.ops import Operator

Parameters = tuple[float, int]  # scale, zero point


def beyond_the_lowered_form(operator: Operator) -> UsageError:
    return UsageError(
        f"the lowered form of {operator.name} is for finite inputs, away from overflow and from poles"
    )


def as_tensor(values: Any, all_inputs: Sequence[Any]) -> Array:
    """Arrays keep their dtype. Python numbers take that of the other input, or else float32."""
    typed = [each for each in (values, *all_inputs) if isinstance(each, np.ndarray | np.generic)]
    dtype = typed[0].dtype if typed else np.dtype(np.float32)
    tensor = np.array(values).astype(np.float32 if dtype == np.float64 else dtype)
    if dtype.kind != "f" and not np.array_equal(tensor, values):
        raise UsageError(f"{values!r} does not fit {dtype}, the dtype of the other input")
    return tensor


def scheme_of(quantization: Sequence[Parameters] | None, arity: int) -> Scheme | None:
    if not quantization:
        return None
    if len(quantization) != arity + 1 or any(np.shape(pair) != (2,) for pair in quantization):
        raise UsageError(
            f"quantization needs {arity + 1} pairs (scale, zero point): each input's, then the output's"
        )
    *inputs, output = (Quantization.per_tensor(*pair) for pair in quantization)
    return Scheme(tuple(inputs), output)


def in_precision(x: Array, profile: Profile) -> Array:
    if x.dtype.kind not in "fc":
        return x
    return profile.precision(x.dtype).saturate(x)
