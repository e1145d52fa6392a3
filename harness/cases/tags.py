"""The tags that say what kind of case one is. `harness.runner.features` adds three from the built case.

A case without a tag is *ordinary*: a real model could hold it. Results carry their case's tags, and support
files and reports go by them.

- `nan`: NaN is among the inputs or the right results.
- `inf`, `zero`, `subnormal`: an infinity, ±0 or a subnormal is among the inputs.
- `domain`: some inputs have no finite result, such as LOG(-1) or a zero divisor.
- `overflow`, `underflow`: a result is beyond the largest finite value, or below the normal range.
- `huge`: a value is near the end of its type. For an elementwise operator, an input or a result is above 1/16
  of the largest finite value.
- `large`, `tiny`: values are far from 1. For an elementwise operator, an input is above 128, or below 2^-12.
- `extreme_scales`: a quantized input or output has a range below 2^-8 or above 2^14, which no calibration
  would give.
- `empty`: a tensor has no elements.
- `resize`: an input changes its shape between runs, whether or not the name says so.
- `dynamic_shape`: no input is resized, but an output changes its shape, or the model declares a dimension as
  -1.
- `computed_shape`: an operand that sets the output's shape is no constant.
- `several_sessions`: the case has several models, or loads one several times.
- `fallback`: the model has nodes that are not under test, which a delegate may leave to the runtime.
- `unusual`: TFLite's converter would not write the model. It runs only at `--depth thorough`.
- `large_count`: there are more than 2^24 or 2^31 elements or products. It runs only at `--depth thorough`.
"""

from enum import StrEnum


class Tag(StrEnum):
    # A sample declares these, because they are about its values. `hazards.classify` defines them for floats.
    NAN = "nan"
    INF = "inf"
    DOMAIN = "domain"
    OVERFLOW = "overflow"
    ZERO = "zero"
    SUBNORMAL = "subnormal"
    UNDERFLOW = "underflow"
    HUGE = "huge"
    LARGE = "large"
    TINY = "tiny"

    # `Sample.tags` reads these from the tensors. Only an empty output of full inputs has to be declared.
    EXTREME_SCALES = "extreme_scales"
    EMPTY = "empty"
    RESIZE = "resize"
    COMPUTED_SHAPE = "computed_shape"  # an operand that sets the output's shape is no constant
    UNUSUAL = "unusual"  # TFLite's converter would not write the model

    # A sample declares this too. It needs too much memory and time for the default depth.
    LARGE_COUNT = "large_count"  # of elements or products: beyond 2^24 or 2^31


VALUE_TAGS = tuple(Tag)[: tuple(Tag).index(Tag.EXTREME_SCALES)]

# These start the sentence in `Sample.unusual`.
UNUSUAL_ENCODING = "this model has an unusual encoding, which TFLite's converter does not write: "
BEYOND_THE_SPECIFICATION = "this model goes beyond the quantization specification: "
