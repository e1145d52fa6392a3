"""Says what each operator must give, and within which bound. The files are named as in `harness.ops`.

In a bound, r is the exact result, and e is the epsilon of the working precision: 2^-23 in float32, 2^-10 in
half precision and 2^-7 in bfloat16. An ULP is the distance between two neighbouring floats at r. An LSB is
one step of a quantized output.

A bound that names no profile holds outside `strict`, that is in `standard`, `fp16` and `bf16`, each with its
own e. float16 tensors are judged in half precision in every profile. Outside `strict`, a subnormal input or
result may be flushed to zero, and a zero may have either sign.

A result is *open* where frameworks disagree or no standard fixes it. `strict` then takes the first answer
that is named, and the other profiles take each.
"""

from harness.discovery import import_all

import_all(__name__)
