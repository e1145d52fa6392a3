"""Holds what the cases of convolutions and matrix products share.

`images_2x8x11` is the batch, height and width, and `channels_3x17` the input and output channels of a group.
`filter`, `stride` and `dilation` give the height first. `sizes_7x9x17` is rows, depth and columns. Weights
and bias are constant unless the name says otherwise. Cases that name no shape take turns with five small
layers.

- `per_tensor`, `per_channel`, `int4`, `dynamic`: how the weights are stored. The scales of channels differ by
  up to 13 times.
- `asymmetric`, `bias_type_INT32`: the option `asymmetric_quantize_inputs` or `quantized_bias_type` is set.
  `undeclared_int32_bias` is an int32 bias for int16 without the latter.
- `extra`: a transposed convolution's output is the largest that fits its input, and not the smallest.
- `nan_x`, `inf_weights`, `nan_bias`: that operand has a few special values.
- `long`: 1,677 to 5,604 terms have one sign, so that int16 sums need more than 32 bits. In half precision, a
  layer with more than 1,024 terms keeps only about 100 weights in each channel.
- `large`, `huge`, `overflow`: sums are around 65504, near the largest number, or around it.
- `subnormal`: the inputs are subnormal but for the first, so that a backend that flushes must still give more
  than zeros.
- `small_x`, `large_x`, `uneven_channels`: the inputs, or each channel's weights and bias, are scaled by up to
  2^42 (2^4 in half precision).
- `pruned`: half of all values, a stretch of the input and whole channels are 0. A quantized input also has a
  stretch of the code 0, which is no real zero.
- `one_term`, `two_levels`: each channel has one weight, or inputs are 0 or one value. There the bounds are
  tightest.
- `extremes`: both operands are at the ends of their types. In `input_ends` and `weight_ends` only one is, so
  that a single step shows. Only `weight_ends` gives symmetric weights -128, or -8 in int4.
- `round_down`, `round_up`: each exact result lies 3/13 of a step from an integer, so that truncating and
  rounding can be told apart.
- `multiplier_`, with a value: that fixed-point multiplier. `every_shift` has a channel for each shift from 3
  left to 31 right, and `similar_scales` has scales within 1%.
- `same_parameters`, `positive_ranges`: the output has the input's parameters, or ranges start at 0, as
  between RELU6 layers.
- `form_`: a layer of real networks, such as `stem_7x7`, or a size, such as `4096_terms`. `remainders` is
  resized through eight numbers of rows or pixels. In a long sum each channel weighs its own share of the
  terms most, so that a lost term shows. With `saturating`, a part of the sum may lie beyond the output's
  range while the whole does not.
- `far_taps`: a dilation of 4 on an image with an axis that is no longer than that.
- `positive`, `zeros`: in dynamic range, the inputs have one sign, or some images or rows are all zero.
- `ties`, `fine_output`: the multiplier is about 1/4, or above 1.
- `wide_bias`: the bias needs more than 32 bits.
- `no_bias`, `omitted_bias`: there is no third input, or its index is -1.
- `fed_all`, `constant_x`: which operands are fed.
- `many_channels`, `tall`, `wide`: that axis of the output is beyond 128, and so past any tile.
- `mobile`, `winograd`, `square_4`: a geometry for which kernels have special paths.
- `graph_shared_weights`, `graph_two_layers`: two nodes share their weights, or differ only in them.
- `graph_squared`, `graph_both_resized`: a BATCH_MATMUL of a tensor with itself, or with both operands
  resized.

CONV_3D_TRANSPOSE has a bias only with as many input as output channels, because TFLite's verifier measures it
against the input's.

**Weak spots.** A special path for one shape, or a size above about 300 other than the depth, is tried only in
float32 and int8. Shapes and values vary apart, so a slip that needs both a rare shape and a rare value can
pass. One step of an int16 weight at the end of its range is within the bound.
"""
