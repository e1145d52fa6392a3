"""Names the tables of values on which kernels choose their code. A test checks each claim below.

Kernels choose special code on several ordinary conditions at once, such as a 3x3 filter at stride 2 on 16
channels of odd width. So the cases labelled `fast_path` are rows in which the values of any three or four
factors meet in every way. That number is the *strength*. `depth` and `units` count the input's and the
output's channels. A factor without values is a switch, and an option that a row leaves out is at its default.
Several tables share these factors:

- *images*: `padding` SAME VALID; `batch` 1 2; `height` 7 8; `width` 8 13
- *plain*: `stride` 1x1 2x2; `fused` NONE RELU6
- *uneven*: `stride` 1x1 2x2 1x2; `dilation` 1x1 2x2
- *row*: `filter` 1x3 1x4 1x5; `depth` 3 4 16; `stride` 1x1 1x2; `dilation` 1x1 1x2; `padding` SAME VALID;
  `batch` 1 2; `height` 1; `width` 16 19
- *transposed*: `filter` 2x2 3x3 4x4; `padding` SAME VALID; `batch` 1 2; `height` 3 4; `width` 4 5; `bias`;
  `extra`
- *dense*: `rows` 1 4 9; `bias`; `fused` NONE RELU6; `keep_num_dims`
- *batched*: `batches` 1_1 3_3 2_none; `rows` 1 4 9; `adj_x`; `adj_y`; `constant_y`
- *operands*: `batch` 1 2; `swapped`; `constant`; `squeezed`

The tables are:

- CONV_2D in float32, qint8-per_channel, at strength 4: `filter` 1x1 3x3 5x5 1x3; `depth` 1 3 4 8 16 17;
  `units` 1 4 15 16; *plain*; *images*
- CONV_2D in float32, qint8-per_channel, at strength 3: `filter` 1x1 2x2 3x3 3x1; `depth` 2 7 12 32; `units` 2
  8 9; *uneven*; *images*
- CONV_2D in float32, qint8-per_channel, at strength 3: `units` 3 8; *row*
- CONV_2D in float32, qint8-per_channel, at strength 3: `filter` 1x1 3x3; `depth` 3 8 12; `units` 12 20 24 34;
  *plain*; *images*
- CONV_2D in qint8-per_tensor, quint8, qint16-per_channel, float32-dynamic_per_channel, at strength 3:
  `filter` 1x1 3x3; `depth` 3 8 16; `units` 5 16; *plain*; *images*
- DEPTHWISE_CONV_2D in float32, qint8-per_channel, at strength 4: `filter` 3x3 5x5 1x3; `depth` 1 3 4 8 16 17
  24 32; *plain*; *images*
- DEPTHWISE_CONV_2D in float32, qint8-per_channel, at strength 3: `filter` 1x1 2x2 3x3; `depth` 1 3 8 16;
  `multiplier` 1 2 4 8; *uneven*; *images*
- DEPTHWISE_CONV_2D in float32, qint8-per_channel, at strength 3: *row*
- DEPTHWISE_CONV_2D in float32, qint8-per_channel, at strength 3: `filter` 3x3 5x5; `depth` 12 20 34 40;
  *plain*; *images*
- DEPTHWISE_CONV_2D in qint8-per_tensor, quint8, qint16-per_channel, float32-dynamic_per_channel, at strength
  3: `filter` 3x3 5x5; `depth` 3 8 16; *plain*; *images*
- TRANSPOSE_CONV in float32, qint8-per_channel, at strength 4: `depth` 3 8 16; `units` 1 4 16 17; *plain*;
  *transposed*
- TRANSPOSE_CONV in float32, qint8-per_channel, at strength 3: `depth` 8 12; `units` 12 20 24 34; *plain*;
  *transposed*
- TRANSPOSE_CONV in qint8-per_tensor, quint8, qint16-per_channel, at strength 3: `depth` 3 16; `units` 3 8;
  *plain*; *transposed*
- AVERAGE_POOL_2D, MAX_POOL_2D in float32, qint8, at strength 4: `filter` 2x2 3x3 1x2; `depth` 1 3 4 8 16 17;
  *plain*; *images*
- AVERAGE_POOL_2D, MAX_POOL_2D in quint8, qint16, at strength 3: `filter` 2x2 3x3; `depth` 3 8 16; *plain*;
  *images*
- L2_POOL_2D in float32, at strength 3: `filter` 2x2 3x3; `depth` 3 8 16; *plain*; *images*
- FULLY_CONNECTED in float32, qint8-per_tensor, at strength 4: `depth` 3 4 16 17 64; `units` 1 4 15 16;
  *dense*
- FULLY_CONNECTED in qint8-per_channel, quint8, qint16-per_channel, float32-dynamic_per_tensor,
  float32-dynamic_per_channel-asymmetric, at strength 3: `depth` 8 31 32; `units` 3 8; *dense*
- FULLY_CONNECTED in float32, qint8-per_channel, float32-dynamic_per_channel-asymmetric, at strength 3: `rows`
  1 6 8; `depth` 8 12 32; `units` 12 20 24 34; `bias`; `fused` NONE RELU6; `keep_num_dims`
- BATCH_MATMUL in float32, qint8, at strength 3: `batches` 1_1 3_3 2_none; `rows` 1 6 8; `depth` 8 12;
  `columns` 12 20 24 34; `adj_x`; `adj_y`; `constant_y`
- BATCH_MATMUL in float32, qint8, at strength 4: `depth` 3 16 17; `columns` 1 4 16 17; *batched*
- BATCH_MATMUL in qint16-int16_weights, at strength 3: `depth` 7 32; `columns` 3 8; *batched*
- ADD, MUL in float32, qint8, at strength 4: `other` NHWC 1111 111C NHW1 N11C 1HWC NH1C 11W1; `depth` 3 4 16
  17; `fused` NONE RELU6; *operands*
- ADD, MUL, SUB in quint8, qint16, at strength 3: `other` 1111 111C NHW1 N11C; `depth` 3 16; `fused` NONE
  RELU6; *operands*
- SUB, DIV in float32, qint8, at strength 3: `other` 1111 111C NHW1 N11C; `depth` 3 16; `fused` NONE RELU6;
  *operands*
- SQUARED_DIFFERENCE, MAXIMUM, MINIMUM in float32, qint8, at strength 3: `other` 1111 111C NHW1 N11C; `depth`
  3 16; *operands*

In the last four tables one operand is an image. The `other` has the axes that its value names, and a length
of 1 on the rest. It may come first (`swapped`), be a `constant`, and lack its leading axes of length 1
(`squeezed`). `extra` gives TRANSPOSE_CONV the largest output that fits its input. In float32 and qint8, cases
such as `broadcast-other_N1WC` give these operators the eight other sets of axes.
"""

FAST_PATH = "fast_path"  # the prefix of their cases' labels
