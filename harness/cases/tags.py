"""The tags that say what kind of case one is. A case without any is ordinary: a real model could hold it."""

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
