"""Lists the blocks of real networks, in each weight format and as near misses.

A case such as `MEAN-qint8-block_layer_norm-realistic` is one block as converters spell it. There is
attention, with masks, grouped heads, KV caches and rotary embedding. There are norms, activations in several
nodes, MLPs, the residual, bottleneck, dense, U-Net and pyramid blocks of convolutional networks, and SSD and
YOLO heads.

A block is small, or `realistic`: 16 tokens of width 192, four heads of depth 64, or an image of 14x14x32.
Both sizes come in each format that its operators have: float32, `half_weights`, `weight_only_per_tensor`,
`weight_only_per_channel`, `dynamic`, qint8 and qint16. The last two are calibrated on a run of the float
block. A few also come as `weight_only_int4`, `dynamic_int2` and `blockwise_int4`.

- `uneven`: the batch is 3, no two lengths are equal, and it runs on 4 threads.
- `long`: it has 69 tokens, or an image of 18x18.
- `large`: its tensors have more than 2^16 elements.
- `resize`: it grows and shrinks again.
- `reordered`: its nodes are in another valid order.
- `between_sums`, `after_a_sum`: it reads a residual sum, which is added to its result or is an output too.
- `twins`: it shares its input with a second block, which has other weights and scalars.
- `tapped`: every intermediate tensor is an output.
- `with_DIV`, `with_NEG`, `with_TRANSPOSE`, `separate_biases`: it is spelled with other nodes.

Bounds widen with every sum, so a layer has at most 32 weights other than 0 for each result. With quantized
activations or in half precision it has 3, and attention has sparse keys and values. Half of a float norm's
input is so small that epsilon matters. Under `standard`, a scalar that is a tenth off then fails.

**Weak spots.** That does not hold for the score of a masked key, the epsilon of a quantized norm,
`gelu_products` in qint8, or `attention_projected` in qint8 and `dynamic`. Under `fp16`, epsilon does not
show, and the realistic weight-only blocks with several wide layers find only gross errors.
"""
