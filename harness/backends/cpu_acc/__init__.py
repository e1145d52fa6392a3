"""CpuAcc: vectorized kernels compiled by numba.

It uses polynomials that `scripts/fit_polynomials.py` fits. float16 is computed in float32.
Averages, norms, LOG_SOFTMAX, BATCH_NORM, SELU_GRAD, TAN and GELU's tanh form are computed in float64. Plain
GELU is not, so below 0 it uses `strict`'s floor. Nor is SOFTMAX, in a row of the usual kind.
Angles above 2^18 (2^20 for TAN) go to the C library.

On x86-64, EXP, LOGISTIC and GELU look up small tables in a float32 node that is not fused into an elementwise
one, and otherwise use longer polynomials. Likewise the reciprocal estimate of `fast_math` is an instruction's
or made from the float's bits. Either way an element's result does not depend on its place or its neighbours.

`harness/backends/cpu_acc/` has three layers. `kernels/` computes the operators, `runtime/` runs their
loops, and `jit/` compiles them. Each imports only those after it, and `backend.py` stands between the first
two.

- In jit/, `compiler.py`, `argument_packing.py`, `launch.py`: Give every loop one C signature: the address
  of its arguments, and a range.
- In jit/, `lanes.py`, `staging.py`, `primitives.py`: Vectors at the host's width, Python that unrolls them
  into registers, and scalar operations.
- In runtime/, `session.py`, `recording.py`, `replay.py`, `arena.py`: The third run records its launches.
  Later runs patch in the addresses of inputs and outputs, and make one native call. `recycling.py` saves
  large outputs the cost of new pages.
- In runtime/, `thread_pool.py`, `work_stealing.py`: Make that call, on one thread or on several that claim
  parts of each launch.
- In runtime/, `fusion.py`: Makes one step of a convolution, a PAD before it, and an ADD and a PRELU after it;
  and of a SOFTMAX and the ADD of its mask.
- In runtime/, `memory.py`, `strided.py`, `transposition.py`: Allocate arrays, and copy between views.
- In kernels/, `functions.py`, `floats.py`, `slow_paths.py`: The float32 functions, as vector code.
- In kernels/, `loops.py`, `elementwise_loop.py`, `broadcasting.py`: The loop around an elementwise
  function; broadcasting, compiled once for all of them.
- In kernels/, `convolution*.py`, `weight_packing.py`: Convolutions and products: 8 pixels by 48 channels in
  registers (6 by 16 without AVX-512), on weights packed at load.
- In kernels/, `depthwise.py`: Depthwise filters that are 3 or 5 wide, on 8 pixels whose windows overlap.
- In kernels/, `code_tables.py`: Quantized functions of one or two bytes, as tables that are made at load.
- In kernels/, `joined_taps.py`: Reads a filter's row as one tap, for bytes with fewer than four channels.
- In kernels/, `output_stage.py`: The clamp or the requantization that ends a tile of either kind.
- In kernels/, `matrix_products.py`, `dynamic_range*.py`, `dot_products.py`: The products of language models.
  int8 and int4 weights stay narrow, and meet an input that is quantized to 8 bits, also if they are
  blockwise. A few rows meet a KV cache without packing it.

The pixels of a dense tile have the same taps inside the input, so nothing is unfolded, and only a layer with
joined taps is padded. Bias, clamp and 8-bit requantization happen in the registers. With VNNI, an int8 layer
with one constant matrix multiplies four codes in a lane, unless it is plain depthwise.

A kernel may use any numpy code. A replay notices that, and calls that node through Python, as it does a node
whose values need checking, unless it is a `ChecksValues`; `session.replay.python_steps` lists them. To be
replayed natively, a kernel takes its outputs from `allocate`, marks its tables with `as_constant`, and leaves
all writing to compiled loops. Models with branches or loops, models with both state and such a node, and
subclasses of CpuAcc are not replayed.

Two parts depend on the insides of a library. Each is checked at start-up. The gains are on the public
models, with AVX2.

- `compiler.py` replaces numba's C wrapper. With a public `cfunc` around each loop, compiling takes 1.75
  times as long. If its check fails, CpuAcc is `unavailable`.
- `argument_packing.py` reads an array's address from numpy's C structure. With `array.ctypes.data`, a
  replay takes 5% longer, and over 20% on the smallest model. If its check fails, it uses
  `array.ctypes.data`.

Only `lanes.py` and `floats.py` name instructions, and every kernel has a portable form. The tests run that
form and the AVX2 one on x86-64. On Arm, the tests of functions, convolutions, language models' kernels,
threads and replays pass under QEMU; nothing has run on real Arm hardware.
"""

from harness.backends import bidirectional, complex_numbers, control_flow, suppression, variables
from harness.backends.cpu_acc.backend import CpuAcc
from harness.discovery import import_all

__all__ = ["CpuAcc"]

bidirectional.add_to(CpuAcc)
complex_numbers.add_to(CpuAcc)
control_flow.add_to(CpuAcc)
suppression.add_to(CpuAcc)
variables.add_to(CpuAcc)
import_all(f"{__name__}.kernels")
CpuAcc.own_entries = frozenset(id(entry) for entries in CpuAcc._entries.values() for entry in entries)
