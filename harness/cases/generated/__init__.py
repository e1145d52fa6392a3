"""Generates graphs from the operators' samplers. docs/fuzzing.md describes how.

Most graphs keep to one of four groups of operators that optimizers rewrite together: arithmetic and clamps,
products and layouts, windows and pads, or views and work in place. The generator favours:

- several readers of one tensor, one tensor in two roles, shared constants, and intermediates that are also
  outputs;
- a view or another node that changes nothing, then elementwise work, and then a later reader of the viewed
  tensor;
- a clamp behind a node that could fuse it, and nodes with their plainest options, such as a 1x1 pool;
- the constants 0, 1 and -1, operands of one element in any rank, and arithmetic on a result that is the
  same everywhere;
- few distinct lengths, so that unrelated tensors fit together, and channel counts on and off the widths of
  vectors.

The weights and bias of a dynamic-range layer are never computed from constants, since a converter would
store the result.
"""
