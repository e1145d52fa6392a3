"""Finds the nodes of a real model that a backend gets wrong. docs/debugging-a-model.md has the method.

Each node is held to its own bound on the values of the reference run. Weights behind DEQUANTIZE or DENSIFY
are built in as constants. These kinds of node are treated in another way:

- The harness has no record of it, or no bound covers its subgraphs: It is compared with LiteRT's reference,
  and marked so. Floats may differ by the root of the format's epsilon times the largest output, and codes
  by 2. With quantized weights, floats get 4%, or twice what half a step of noise on the inputs does to the
  reference.
- A float32 LSTM or loop so long that its bound has grown wide: It is held to both. In other types a note
  warns of the wide bound.
- Its bound would also accept zeros, or the negated, halved or shifted result: It passes if it is as near
  the exact result as the first item asks. Otherwise it is judged on random operands, and passes there only
  if it was off by less than a quarter of its range on the model's.
- It is a non-maximum suppression: It is held to the backend's own order of ties.
- Its outputs are empty: Not judged.
- Only the backend runs it, or nothing does; it is random; or LiteRT's two sets of kernels disagree on it:
  Not judged. Later nodes get the values of whatever runs it, or seeded ones.
- It reaches a resource variable: It is judged with the other nodes of its variables.
- It has a string tensor, or no result on these inputs, such as an index outside its axis: Not judged.
- It is declined, raises or crashes alone, while the whole model runs: It is judged inside the model. A node
  of constants is judged through the nodes that read it.
- Its sums are each within their worst case, but scatter more than independent roundings do: It is judged on
  random operands, as above. Arithmetic in fewer bits shows there too.
- It is outside the bound, but CpuRef is too: It is judged on random operands, as above.
- It does not saturate, at an output scale below 2^-64, where every code stands for 0: It is judged through
  the nodes that read it.
"""
