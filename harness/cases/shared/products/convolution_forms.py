"""The layers of real networks, for which kernels have special paths, and sizes around their blocks.

A form is the images, the channels, the filter, the stride, the padding, and perhaps more of a table's row.
Those up to `wide` are for the cases about something else; see `Layers`.
"""

from typing import Any, TypeAlias

Form: TypeAlias = tuple[Any, ...]
_1, _2, _3 = (1, 1), (2, 2), (3, 3)
_RELU, _RELU6, _UNIT = ({"fused": name} for name in ("RELU", "RELU6", "RELU_N1_TO_1"))
# With a stride of 2 these need other padding. The second needs more room, and the third just as much.
_RESIZED = {"runs": [(1, 4, 5), (2, 9, 8), (2, 8, 9), (1, 3, 4)]}
# Kernels take several pixels at a time, and have code for each number that can be left over.
REMAINDERS = (15, 2, 3, 4, 5, 6, 7, 9)
_WIDTHS = {"runs": [(1, 1, width) for width in REMAINDERS]}

CONV_2D: dict[str, Form] = {
    "plain": ((1, 7, 11), (10, 35), _1, _1, "VALID"),
    "turn_0": ((5, 4, 6), (3, 15), _3, _2, "SAME"),
    "turn_1": ((1, 6, 7), (18, 12), _1, (1, 2), "SAME"),
    "turn_2": ((17, 7, 1), (11, 10), _3, (2, 1), "SAME"),
    "turn_3": ((2, 7, 8), (4, 21), (5, 5), _2, "SAME"),
    "tall": ((1, 263, 2), (7, 7), (5, 1), (2, 1), "SAME"),
    "wide": ((1, 2, 131), (6, 14), (1, 7), (2, 1), "SAME"),
    "blocks_and_tails": ((1, 5, 7), (37, 43), _3, _1, "SAME"),
    "whole_blocks": ((1, 4, 4), (64, 128), _1, _1, "SAME", _RELU),
    "stem_3x3": ((1, 12, 16), (3, 32), _3, _2, "SAME", _RELU6),
    "stem_7x7": ((1, 13, 10), (3, 16), (7, 7), _2, "SAME"),
    "stem_11x11": ((1, 19, 23), (1, 8), (11, 11), (4, 4), "VALID"),
    "patches": ((2, 8, 12), (4, 24), (4, 4), (4, 4), "VALID"),
    "body_3x3": ((1, 6, 6), (16, 16), _3, _1, "VALID", _RELU),
    "shortcut": ((2, 6, 7), (32, 64), _1, _2, "SAME"),
    "one_pixel": ((1, 1, 1), (256, 65), _1, _1, "VALID"),
    "whole_image": ((2, 3, 3), (6, 10), _3, _1, "VALID"),
    "sequence": ((1, 1, 37), (12, 20), (1, 9), (1, 2), "SAME", _UNIT),
    "atrous": ((1, 13, 15), (8, 8), _3, _1, "SAME", {"dilation": (6, 5)}),
    "strided_and_dilated": ((1, 11, 13), (2, 7), _3, (2, 3), "SAME", {"dilation": (3, 2)}),
    "groups_8": ((1, 4, 5), (4, 4), _3, _1, "SAME", {"groups": 8, "dilation": (1, 2)}),
    "groups_3": ((2, 3, 4), (8, 5), _1, _1, "VALID", {"groups": 3, **_RELU6}),
    "remainders": ((), (8, 9), _1, _1, "VALID", _WIDTHS),
    "fed_weights": ((1, 3, 4), (16, 8), _1, _1, "VALID", {"fed_weights": True}),
    "resized": ((), (4, 8), _3, _2, "SAME", _RESIZED),
    "1024_channels": ((1, 1, 2), (6, 1030), _1, _1, "VALID"),
    "4096_terms": ((1, 2, 2), (4111, 17), _1, _1, "VALID"),  # and more than 65,536 weights
    "65536_rows": ((1, 63, 1043), (1, 1), (1, 2), _1, "SAME"),
}
DEPTHWISE_CONV_2D: dict[str, Form] = {
    "plain": ((1, 8, 13), 35, (2, 3), _1, "VALID"),
    "turn_0": ((5, 4, 6), 15, _3, _2, "SAME"),
    "turn_1": ((1, 6, 7), 6, (3, 2), (1, 2), "SAME", {"multiplier": 2}),
    "turn_2": ((17, 7, 1), 10, _3, _1, "SAME"),
    "turn_3": ((2, 7, 8), 5, (5, 5), _2, "SAME", {"multiplier": 4}),
    "tall": ((1, 263, 2), 7, (5, 1), (2, 1), "SAME"),
    "wide": ((1, 2, 131), 14, (1, 7), (2, 1), "SAME"),
    "blocks_and_tails": ((1, 5, 7), 75, _3, _1, "SAME"),
    "whole_blocks": ((1, 8, 8), 128, _3, _2, "SAME", _RELU6),
    "unpadded": ((2, 7, 10), 8, _3, _2, "VALID", _RELU),
    "body_5x5": ((1, 8, 6), 12, (5, 5), _2, "SAME"),
    "body_7x7": ((1, 8, 9), 20, (7, 7), _1, "SAME"),
    "scaling": ((1, 3, 5), 4, _1, _1, "VALID", {"multiplier": 4}),
    "spectrogram": ((1, 13, 10), 1, (10, 8), _2, "SAME", {"multiplier": 8, **_RELU}),
    "multiplier_33": ((1, 3, 4), 2, _2, _1, "SAME", {"multiplier": 33}),
    "whole_image": ((2, 3, 3), 10, _3, _1, "VALID"),
    "sequence": ((1, 1, 37), 12, (1, 15), (1, 4), "SAME", _UNIT),
    "atrous": ((1, 13, 15), 8, _3, _1, "SAME", {"dilation": (6, 5)}),
    "strided_and_dilated": ((1, 11, 13), 2, _3, (2, 3), "SAME", {"dilation": (3, 2)}),
    "fed_weights": ((1, 4, 4), 16, _3, _1, "SAME", {"fed_weights": True}),
    "remainders": ((), 17, _3, _1, "SAME", {"runs": [(1, 2, width) for width in REMAINDERS]}),
    "resized": ((), 8, _3, _2, "SAME", _RESIZED),
    "1024_channels": ((1, 2, 3), 1030, _2, _1, "VALID"),
    "65536_rows": ((1, 63, 1043), 1, (1, 2), _1, "SAME"),
}
TRANSPOSE_CONV: dict[str, Form] = {
    "plain": ((1, 7, 11), (10, 35), _1, _1, "VALID"),
    "turn_0": ((5, 2, 3), (3, 15), (4, 4), _2, "SAME"),
    "turn_1": ((1, 4, 3), (18, 12), _2, (1, 2), "VALID"),
    "turn_2": ((17, 5, 1), (11, 10), _3, _1, "SAME"),
    "turn_3": ((2, 3, 4), (4, 21), (5, 5), (2, 3), "SAME"),
    "tall": ((1, 131, 2), (7, 7), (5, 1), (2, 1), "SAME"),
    "wide": ((1, 2, 131), (6, 14), (1, 7), (2, 1), "SAME"),
    "blocks_and_tails": ((1, 3, 3), (75, 43), _3, _2, "SAME"),
    "whole_blocks": ((1, 2, 2), (32, 128), _2, _2, "SAME", _RELU),
    "upsampling_2x2": ((2, 3, 4), (8, 4), _2, _2, "VALID", {"extra": False}),
    "upsampling_4x4": ((1, 4, 5), (16, 3), (4, 4), _2, "SAME", _RELU6),
    "upsampling_8_times": ((1, 2, 3), (2, 2), (16, 16), (8, 8), "SAME"),
    "from_one_pixel": ((2, 1, 1), (100, 16), (4, 4), _1, "VALID"),
    "sequence": ((1, 1, 19), (12, 20), (1, 7), (1, 3), "SAME", _UNIT),
    "gaps": ((1, 3, 2), (3, 5), (1, 2), (2, 4), "VALID"),
    "fed_weights": ((1, 3, 4), (16, 8), _2, _2, "VALID", {"fed_weights": True}),
    "1024_channels": ((1, 1, 2), (6, 1030), _1, _1, "VALID"),
    "4096_terms": ((1, 2, 2), (4111, 17), _1, _1, "VALID"),
    "65536_rows": ((1, 63, 523), (1, 1), (1, 2), (1, 2), "SAME"),
}
_CUBE, _POINT = (3, 3, 3), (1, 1, 1)
CONV_3D: dict[str, Form] = {
    "plain": ((1, 3, 5, 5), (10, 35), _POINT, _POINT, "VALID"),
    "turn_0": ((5, 3, 4, 4), (3, 15), _CUBE, (2, 2, 2), "SAME"),
    "turn_1": ((1, 3, 4, 5), (18, 12), _POINT, (1, 1, 2), "SAME"),
    "turn_2": ((17, 3, 2, 1), (11, 10), (1, 3, 3), _POINT, "SAME"),
    "turn_3": ((2, 3, 4, 5), (4, 21), (1, 3, 2), (1, 2, 1), "SAME"),
    "tall": ((1, 263, 2, 2), (7, 7), (5, 1, 1), (2, 1, 1), "SAME"),
    "wide": ((1, 2, 2, 131), (6, 14), (1, 1, 7), (2, 1, 1), "SAME"),
    "blocks_and_tails": ((1, 3, 3, 5), (37, 43), (2, 1, 2), _POINT, "SAME"),
    "whole_blocks": ((1, 2, 2, 4), (64, 128), _POINT, _POINT, "SAME", _RELU),
    "stem": ((1, 4, 9, 8), (3, 8), (3, 7, 7), (1, 2, 2), "SAME"),
    "body_3x3x3": ((1, 4, 4, 4), (8, 8), _CUBE, _POINT, "SAME", _RELU6),
    "patches": ((2, 4, 8, 8), (1, 12), (2, 4, 4), (2, 4, 4), "VALID"),
    "temporal": ((1, 19, 2, 2), (12, 6), (5, 1, 1), (4, 1, 1), "SAME", _UNIT),
    "atrous": ((1, 7, 8, 9), (1, 2), _CUBE, _POINT, "SAME", {"dilation": (5, 6, 7)}),
    "strided_and_dilated": ((1, 7, 8, 9), (2, 3), (2, 2, 2), (2, 3, 2), "VALID", {"dilation": (3, 2, 4)}),
    "1024_channels": ((1, 1, 1, 2), (6, 1030), _POINT, _POINT, "VALID"),
    "4096_terms": ((1, 1, 2, 2), (4111, 17), _POINT, _POINT, "VALID"),
    "65536_rows": ((1, 3, 137, 161), (1, 1), (2, 1, 1), _POINT, "SAME"),
}
