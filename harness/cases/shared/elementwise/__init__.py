"""Builds the cases of elementwise operators.

- `shape_2x3x5`: that shape. Every type gets ranks 0, 1, 3, 4 and 7, an empty tensor and 70,001 elements,
  unless it is a lesser type of a comparison or the like, which gets four layouts. float32 and qint8 add the
  other ranks, and lengths around a vector's width.
- `shapes_5x1_and_1x7`: a broadcast. `constant_a` or `constant_b` makes that operand a constant.
- `constant`: every operand is a constant, so the model has no inputs.
- `resize`: five runs grow, reshape and shrink the inputs.
- `resize_ladder`: one session goes through many sizes. float32, qint8 and bool get every tail after blocks of
  16, whole tiles up to 4,096, channel counts, and broadcasts up to 65,539 rows. Other types get three lengths
  and two broadcasts.
- `resize_paths`: short tensors, an image and each kind of broadcast, with the option, hazard or scales that
  the name adds.
- `constant_b_2`, `constant_b_next_to_1`, `constant_b_epsilon`: a constant scalar for which a delegate may
  drop or replace the node, or one that a tolerance would take for such a scalar. With `large_a`, the other
  operand is near 2^32.
- `graph_then_RELU6`: a consumer that delegates like to fuse follows the node.
- `graph_output_and_then_NEG`, `graph_input_shared_with_NEG`: an intermediate tensor is also an output, or is
  read again later.
- `graph_same_tensor_twice`: one tensor is both operands. Where every result may be 0, an ADD of that tensor
  follows.
- `alpha_1.7`, `approximate`: the value cases again with that option. A value marked `sampled` gets one case.
- `fused_RELU6`: that fused activation, on `values`, `nan` and `inf` or on three sets of parameters, and on a
  few layouts.
- `ties`: in a comparison, equal values and those one bit apart.

A backend that declines a resize gets `unsupported` on the resize cases, and so is tried at fewer sizes. In
half precision only `strict` can tell GELU's two forms apart.

**Weak spots.** A function of two floats is sampled at about 20,000 pairs, so a fault in a small region of the
plane can pass. Only RELU and ADD in float32 get more than 2^20 elements. Types other than float32 and qint8
get few lengths, and no hazard on the short or threaded paths.
"""
