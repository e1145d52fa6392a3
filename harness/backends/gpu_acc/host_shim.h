// As much of CUDA as the kernels use, for a host compiler. The math library is the host's.

#include <math.h>

#include <cstddef>
#include <cstring>
#include <utility>

#define __device__
#define __global__
#undef __noinline__
#define __noinline__

struct Index { unsigned x; };
static thread_local Index gridDim, blockDim, blockIdx, threadIdx;

inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
template <class To, class From> inline To same_bits(From x) {
  To y;
  std::memcpy(&y, &x, sizeof y);
  return y;
}
#define __float_as_uint same_bits<unsigned, float>
#define __uint_as_float same_bits<float, unsigned>
#define rsqrtf(x) (1.0f / sqrtf(x))

inline float half_to_float(unsigned short bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                          : exponent     ? ldexpf(1024 + fraction, exponent - 25)
                                         : ldexpf(fraction, -24);
  return bits >> 15 ? -magnitude : magnitude;
}

inline unsigned short float_to_half(float x) {
  const int sign = signbit(x) ? 0x8000 : 0;
  if (isnan(x)) return sign | 0x7E00;
  if (fabsf(x) >= 65520) return sign | 0x7C00;
  const int exponent = fabsf(x) < 0x1p-14f ? -14 : ilogbf(x);
  return sign | (((exponent + 14) << 10) + (int)nearbyintf(ldexpf(fabsf(x), 10 - exponent)));
}

// Runs every thread of a launch in turn. Like cuLaunchKernel, it takes a pointer to each argument.
template <class... Parameters, std::size_t... I>
void launch(void (*kernel)(Parameters...), unsigned grid, unsigned block, void** arguments, std::index_sequence<I...>) {
  gridDim.x = grid;
  blockDim.x = block;
  for (blockIdx.x = 0; blockIdx.x < grid; ++blockIdx.x)
    for (threadIdx.x = 0; threadIdx.x < block; ++threadIdx.x) kernel(*static_cast<Parameters*>(arguments[I])...);
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), unsigned grid, unsigned block, void** arguments) {
  launch(kernel, grid, block, arguments, std::index_sequence_for<Parameters...>());
}

#define LAUNCHER(name) \
  extern "C" void launch_##name(unsigned grid, unsigned block, void** arguments) { launch(name, grid, block, arguments); }
