"""Lists short graphs, for the faults that one operator cannot show.

Short graphs find a merge of two nodes that changes the result, a buffer that is reused too early, or a
partition that loses a tensor. A graph counts as a case of the operator that leads its name, as in
`CONV_2D-qint8-graph_after_PAD`. Any of its nodes may be at fault, so read it after their own cases.

- `graph_after_PAD`, `graph_then_MUL_and_ADD`, `graph_classifier`: nodes that delegates merge, in a form where
  a careless merge shows, such as PAD's zeros in a pool or a MUL folded through a RELU.
- `graph_stride_2_after_even_PAD`: each convolution and pool after each kind of pad, also where that equals or
  nearly equals SAME.
- `graph_then_MUL`, `graph_subtracted`, `graph_clamped_twice`: each layer with a scale, a shift or a clamp
  that can be folded into it, or only looks so.
- `graph_there_and_back`, `graph_twice`, `graph_neutral_constant`: nodes that optimizers cancel, merge or
  reorder, where the usual rule does not hold.
- `graph_after_pointwise_HARD_SWISH`: a resize, a pool or MEAN beside a pointwise layer, which a delegate may
  move to the smaller side.
- `graph_through_the_batch_causal`: a dilation spelled with SPACE_TO_BATCH_ND, with each kind of border.
- `graph_shuffle_of_4_groups`, `graph_to_space_channels_first`: channel and pixel shuffles spelled as RESHAPE,
  TRANSPOSE and RESHAPE.
- `graph_on_shared_memory`: an activation on a slice, a split, a reshape and a join, whose sources are read
  again later.
- `graph_twins`, `graph_constants_with_equal_bytes`: nodes or constants that differ only in an option, the
  order of operands or a scale.
- `graph_long_skip`, `graph_views`, `graph_joined_twice`, `graph_many_inputs`: buffers that live long or share
  memory.
- `graph_unused_input`, `graph_dead_end`, `graph_constant_output`, `graph_output_listed_twice`: odd but valid
  lists of inputs and outputs.
- `graph_half_weights`, `graph_sparse_weights`, `graph_sparse_half_weights`: weights behind DEQUANTIZE,
  DENSIFY or both.
- `graph_residual`, `graph_shared_weights_and_bias`, `graph_input_as_output`: one tensor in two roles.
- `graph_to_a_computed_shape`, `graph_as_a_factor`: SHAPE feeds a RESHAPE, or a product.
- `graph_partition`: a node in the middle is not under test, and few delegates take it. A delegate passes if
  it runs the others.
- `generated_`, with a number: a fixed sample of the fuzzer's graphs.

A last word may change the graph:

- `tapped`, `branched`: every intermediate tensor is an output too, or has a second reader.
- `resize`: in four runs the batch grows, shrinks and returns.
- `turned`: in five runs the height and width swap, grow and shrink.
- `renumbered`: the file lists the tensors backwards, and constants have no names.
- `repeated`: there are ten runs.
- `twin_models`: a second model follows, with the same weights and another scalar.

A graph's bound allows 1 LSB at each quantized node. So a rewrite that only drops a rounding, such as that of
QUANTIZE before DEQUANTIZE, shows only where the tensor saturates.
"""
