"""The profiles: how much accuracy a backend promises.

The bounds of `bf16` are those of `standard` with an epsilon e of 2^-7. It allows this:

- Rounding: To nearest; a tie may go either way. Truncation fails in ADD, SUB, MUL, SQUARE and CAST. It
  moves every result towards zero, by half an ULP on average, so its errors add up over layers where those
  of rounding cancel. Bounds of 1 ULP or more, as for sums, do not see it.
- Subnormals: May flush. As in `standard`; most such hardware has none.
- Range: That of float32. Results between 3.39e38 and float32's largest value overflow.
- Sums and products: Every partial sum may be rounded to bfloat16. A backend need not say how it
  accumulates. One that does so in float32 uses little of the bound.
- Long sums: From 9 terms. That is where n·e exceeds 1/16.
- Constants: Read as stored, or rounded to bfloat16. A delegate may convert them at load, or fold them
  first.
- float16 tensors: Judged at half precision. The model asks for 11 bits. Hardware that has only 8 should
  decline such nodes.
- DEQUANTIZE and CAST from float16: Half an ULP. The result is a float32 tensor, and bfloat16 lacks three of
  a half's bits. So models with float16 weights pass.
- Quantized operators: 1 LSB, as in every profile. Eight bits do not hold a sum of int8 products, so
  bfloat16 is no honest way to compute them.
- QUANTIZE from float32: Half an LSB plus 2e·(|code| + |zero point|), and at least 1 LSB. The quotient and
  the sum are bfloat16 values. That is up to 4.5 LSB in int8.
- Dynamic range: An input may move by 3.5 steps of its 8-bit grid. Half a step, and three roundings of a
  number up to 255.

The bounds of a softmax or a norm are of first order. A backend that adds thousands of similar terms one by
one in bfloat16 stops adding after 256, and fails in `compare` if its result is then several times too
large.

Where `fp16` has special data because of its range, `bf16` has float32's: magnitudes, epsilons, small
scales, large integers and logits. Where the reason is precision, it goes further than `fp16`:

- Unary functions, and sweeps: All 65,536 values.
- Sums, products, softmaxes and norms of more than 64 terms: Only the terms at block boundaries and 8 more
  count.
- Layers in graphs: About 6 weights of a channel are not 0; in blocks 3, as under `fp16`.
- Recurrent operators: At most 3 weights of a row are not 0, and only those count as terms.
- Generated graphs: Each is generated anew from the same operators, with intervals that stay narrow in
  bfloat16. TANH's never do, so no float graph has it.
- Twins that differ in an option's last digits: The option shrinks by 1/32, 1/8 or 1/2.

These cases are left out under `bf16`, because their checks could not fail:

- Blocks with weight-only quantization, mostly at the realistic size: Dequantizing in bfloat16 may move each
  int8 weight by 4 steps, those of 0 too.
- Attention, group normalization and BATCH_NORM in training, on long rows or with a large mean: A long sum
  is subtracted or exponentiated.
- LSTMs with layer normalization, strong feedback or dynamic range: The bounds of LOGISTIC and TANH are 3%
  to 25%, and each step feeds them back.
- A few 5x5 convolutions with one channel: The allowance for Winograd's method exceeds the results.
- Generated graphs that start with TANH, and a few softmaxes and norms of large values: One rounding of the
  argument changes the result by half.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.accuracy.formats import BFLOAT16, FLOAT16, FLOAT32, FloatFormat
from harness.errors import resolve_name


@dataclass(frozen=True)
class Profile:
    name: str
    strict: bool = False  # strict bounds; subnormals, the sign of zero and open results all count
    narrow: FloatFormat | None = None  # the format of 16 bits in which float32 tensors may be computed

    def precision(self, dtype: np.dtype[Any]) -> FloatFormat:
        """The format in which a float tensor of this dtype is drawn and judged."""
        return FLOAT16 if dtype == np.float16 else self.narrow or FLOAT32


STRICT = Profile("strict", strict=True)
STANDARD = Profile("standard")
FP16 = Profile("fp16", narrow=FLOAT16)
BF16 = Profile("bf16", narrow=BFLOAT16)
PROFILES = {profile.name: profile for profile in (STRICT, STANDARD, FP16, BF16)}


def find_profile(name: str) -> Profile:
    return PROFILES[resolve_name("profile", name, PROFILES)]
