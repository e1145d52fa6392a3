"""Joins the taps along a filter's width into one, for a layer on bytes with few channels, such as the first.

A lane multiplies two or four neighbouring numbers, so a tap of three channels leaves part of it idle. In the
input the pixels under a row of the filter follow each other, so they can be read as one deeper pixel, which
overlaps the next. For that the input is padded on the left and on the right.
"""

from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

from harness.backends import movement
from harness.backends.convolution.layout import ConvolutionLayout
from harness.backends.cpu_acc.backend import CpuAcc
from harness.model import Array, Operation, Shape


@dataclass(frozen=True)
class _JoinedLayout(ConvolutionLayout):
    stored_depth: int

    @cached_property
    def input(self) -> Shape:
        return (*self.batches[0], *(axis.size for axis in self.axes), self.stored_depth)


_joined_layouts: WeakKeyDictionary[ConvolutionLayout, _JoinedLayout] = WeakKeyDictionary()


def pays(node: Operation, layout: ConvolutionLayout) -> bool:
    across = layout.axes[2]
    is_plain = node.op == "CONV_2D" and node.inputs[0].dtype.itemsize == layout.groups == across.dilation == 1
    return is_plain and across.taps > 1 and 0 < layout.depth < 4


def _padding(layout: ConvolutionLayout) -> tuple[int, int]:
    across = layout.axes[2]
    reach = (across.outputs - 1) * across.stride + across.taps
    return across.before, max(reach - across.before - across.size, 0)


def joined(layout: ConvolutionLayout) -> ConvolutionLayout:
    """Returns the layout with joined taps. It lives as long as the given one, and so does its tiling."""
    if (found := _joined_layouts.get(layout)) is None:
        *outer, across = layout.axes
        axes = *outer, across._replace(size=across.size + sum(_padding(layout)), taps=1, before=0)
        depth = layout.depth * across.taps
        found = _JoinedLayout(layout.output, axes, 1, depth, layout.batches, layout.depth)
        _joined_layouts[layout] = found
    return found


def padded(backend: CpuAcc, layout: ConvolutionLayout, x: Array, zero_point: Array) -> Array:
    """Returns the input of `joined(layout)`."""
    if not any(padding := _padding(layout)):
        return x
    return movement.padded(backend, x, ((0, 0), (0, 0), (0, 0), padding, (0, 0)), zero_point)
