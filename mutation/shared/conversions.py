"""[]"""

from dataclasses import replace

import numpy as np


def per_channel(tensor, **changes):
    return (replace(tensor, quantization=replace(tensor.quantization, **changes)),)


def rescaled(tensor, change):
    return per_channel(tensor, scales=tuple(change(np.array(tensor.quantization.scales)).tolist()))
