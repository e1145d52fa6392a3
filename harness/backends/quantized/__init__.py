"""TFLite's quantized arithmetic as far as it is done at load time: multipliers and lookup tables.

Our three backends share this, and each does the run-time arithmetic itself.

Our backends agree with LiteRT 2.4.1's reference kernels, except where those are wrong:

- They saturate where its 32-bit arithmetic wraps or aborts, and SQRT rounds.
- HARD_SWISH gives the rounded real value where TFLite's 16 bits would be more than 1 LSB off.
- int16 GELU and LOG do not wrap in a steep table, which its own do even where that stays within the bound.

In ordinary models the difference shows in quantized SQRT (1 LSB), LOCAL_RESPONSE_NORMALIZATION, per-channel
BATCH_MATMUL, and comparisons at scales from 1 up. int16 GELU can be 1 LSB apart on a few inputs, because
its table depends on the C library's `tanhf` and `erfcf`.
"""
