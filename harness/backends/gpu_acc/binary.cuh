// Functions of two inputs.

__device__ inline float truncated_mod(float a, float b) { return fmodf(a, b); }
// The lowest value over -1 overflows, and traps on a host.
__device__ inline int64 truncated_mod(int64 a, int64 b) { return b == -1 ? 0 : a % b; }

template <class T> __device__ inline T floor_mod(T a, T b) {
  const T remainder = truncated_mod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// Products wrap, as they are unsigned.
__device__ inline uint64 integer_power(uint64 base, int64 exponent) {
  uint64 result = 1;
  for (; exponent > 0; exponent >>= 1, base *= base)
    if (exponent & 1) result *= base;
  return result;
}

__device__ inline int64 quantized_squared_difference(int64 a, int64 b, const Constants* k) {
  const int64 gap = rescale(times_power_of_two(a - k->zero_a, k->headroom), k->multiplier_a, k->shift_a) -
                    rescale(times_power_of_two(b - k->zero_b, k->headroom), k->multiplier_b, k->shift_b);
  return to_output(gap * gap, k);
}

__device__ inline int64 quantized_prelu(int64 x, int64 alpha, const Constants* k) {
  x -= k->zero_a;
  if (x < 0) return to_output(x * (alpha - k->zero_b), k);
  return clamp(rescale(x, k->multiplier_a, k->shift_a) + k->zero_out, k->low, k->high);
}

#define ADD_TERM(name, Stored)                                                                      \
  extern "C" __global__ void name(const Stored* as, const Stored* bs, Stored* out, int64 count) {   \
    FOR_EACH_ELEMENT(i, count) store(out + i, load(as[i]) + load(bs[i]));                           \
  }
