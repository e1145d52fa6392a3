// What the kernels share. It needs no CUDA header, so that NVRTC and a host compiler both take it.

typedef long long int64;
typedef signed char int8;
typedef unsigned char uint8;
typedef short int16;
typedef unsigned short uint16;
typedef int int32;
typedef unsigned uint32;
typedef unsigned long long uint64;
typedef float float32;
typedef double float64;
struct float16 { unsigned short bits; };

#ifdef __CUDA_ARCH__
__device__ inline float half_to_float(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
__device__ inline unsigned short float_to_half(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
#endif

// Floats are computed in float32 and integers in 64 bits.
template <class T> __device__ inline int64 load(T x) { return x; }
__device__ inline float load(float x) { return x; }
__device__ inline double load(double x) { return x; }
__device__ inline float load(float16 x) { return half_to_float(x.bits); }

template <class T, class U> __device__ inline void store(T* out, U x) { *out = (T)x; }
template <class U> __device__ inline void store(float16* out, U x) { out->bits = float_to_half((float)x); }

// NaN passes through, which fminf and fmaxf would not let it do.
template <class T> __device__ inline T clamp(T x, T low, T high) { return x < low ? low : x > high ? high : x; }

// These are computed in double. In float their errors would add up to more than 4 ULP.
__device__ inline double logistic(double x) { return 1 / (1 + exp(-x)); }
__device__ inline double gelu_erf(double x) { return x < -40 ? 0 : x / 2 * erfc(-x * 0.7071067811865476); }
__device__ inline double gelu_tanh(double x) {
  return x < -40 ? 0 : x * logistic(1.5957691216057308 * x * (1 + 0.044715 * x * x));
}
// exp must not reach 0 at a finite x, or an infinite gradient would give NaN. k is gamma, alpha * gamma.
__device__ inline double selu_slope(double x, const double* k) {
  return x >= 0 ? k[0] : k[1] * (isinf(x) ? 0 : exp(clamp(x, -500.0, 0.0)));
}

__device__ inline float hard_swish(float x) { return x <= -3 ? 0 : x >= 3 ? x : x * ((x + 3) / 6); }

// k is the limits of a clamp, then 1 for TANH, 2 for LOGISTIC or 3 for HARD_SWISH in its place.
__device__ inline float activate(float x, const float* k) {
  return k[2] == 0 ? clamp(x, k[0], k[1]) : k[2] == 1 ? tanhf(x) : k[2] == 2 ? (float)logistic(x) : hard_swish(x);
}

// harness.backends.quantized.arithmetic.Constants, field for field.
struct Constants {
  int64 low, high, zero_a, zero_b, zero_out, multiplier, shift, headroom, multiplier_a, shift_a, multiplier_b, shift_b;
};

__device__ inline int64 times_power_of_two(int64 x, int64 exponent) { return x * (1LL << exponent); }
__device__ inline int64 high_multiply(int64 a, int64 b) { return (a * b + (1LL << 30)) >> 31; }

__device__ inline int64 rescale(int64 x, int64 multiplier, int64 shift) {
  const int64 left = clamp<int64>(shift, 0, 31), right = clamp<int64>(-shift, 0, 62);
  const int64 raised = clamp<int64>(times_power_of_two(x, left), -(1LL << 31), (1LL << 31) - 1);
  const int64 product = high_multiply(raised, multiplier), half = (1LL << right) >> 1;
  return product < 0 ? -((half - product) >> right) : (product + half) >> right;
}

__device__ inline int64 to_output(int64 x, const Constants* k, int64 extra_shift = 0) {
  return clamp(rescale(x, k->multiplier, k->shift + extra_shift) + k->zero_out, k->low, k->high);
}

__device__ inline int64 quantized_sum(int64 a, int64 b, int64 sign, const Constants* k) {
  a = rescale(times_power_of_two(a - k->zero_a, k->headroom), k->multiplier_a, k->shift_a);
  b = rescale(times_power_of_two(b - k->zero_b, k->headroom), k->multiplier_b, k->shift_b);
  return to_output(a + sign * b, k);
}

// The table of reciprocals follows the constants.
__device__ inline int64 quantized_quotient(int64 a, int64 b, const Constants* k) {
  a -= k->zero_a;
  b -= k->zero_b;
  if (b < 0) a = -a, b = -b;
  const int headroom = __clz((int)(a < 0 ? ~a : a)) - 1;
  const int64 quotient = high_multiply(times_power_of_two(a, headroom), ((const int64*)(k + 1))[b]);
  return to_output(quotient, k, __clz((int)b) - 31 - headroom);
}

// A quantized result after a folded activation. Without one, the table has no entries.
template <class T> __device__ inline int64 then(int64 code, const T* table, int64 entries) {
  return entries ? table[code & (entries - 1)] : code;
}

#define FOR_EACH_ELEMENT(i, count) \
  for (int64 i = (int64)blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += (int64)gridDim.x * blockDim.x)

// The expression sees the element x and the node's constants k, of type K.
#define UNARY(name, Stored, Result, K, ...)                                                   \
  extern "C" __global__ void name(const Stored* xs, Result* out, int64 count, const K* k) {   \
    FOR_EACH_ELEMENT(i, count) {                                                              \
      const auto x = load(xs[i]);                                                             \
      store(out + i, __VA_ARGS__);                                                            \
    }                                                                                         \
  }

// The same with elements a and b, stored as T. `rows` is the table of harness.backends.broadcast.geometry.
#define BINARY(name, Stored, Result, K, ...)                                                  \
  extern "C" __global__ void name(const Stored* as, const Stored* bs, Result* out, int64 count, \
                                  const int64* rows, int64 rank, const K* k,                  \
                                  const Stored* table, int64 entries) {                       \
    typedef Result T;                                                                         \
    FOR_EACH_ELEMENT(i, count) {                                                              \
      int64 rest = i, at_a = 0, at_b = 0;                                                     \
      const int64* row = rows;                                                                \
      for (; row < rows + 3 * (rank - 1); row += 3) {                                         \
        at_a += rest % row[0] * row[1];                                                       \
        at_b += rest % row[0] * row[2];                                                       \
        rest /= row[0];                                                                       \
      }                                                                                       \
      const auto a = load(as[at_a + rest * row[1]]), b = load(bs[at_b + rest * row[2]]);      \
      store((T*)out + i, __VA_ARGS__);                                                        \
    }                                                                                         \
  }

// Where the i-th element is, of some axes that have a row (size, stride) each, innermost first.
__device__ inline int64 offset(int64 i, const int64* rows, int64 rank) {
  int64 at = 0;
  for (const int64* row = rows; row < rows + 2 * rank; row += 2) {
    at += i % row[0] * row[1];
    i /= row[0];
  }
  return at;
}

// `rows` has those of the condition, then of a, then of b.
#define SELECT(name, Stored)                                                                  \
  extern "C" __global__ void name(const bool* condition, const Stored* as, const Stored* bs,  \
                                  Stored* out, int64 count, const int64* rows, int64 rank,    \
                                  int64 rank_a, int64 rank_b) {                               \
    const int64 *rows_a = rows + 2 * rank, *rows_b = rows_a + 2 * rank_a;                     \
    FOR_EACH_ELEMENT(i, count) {                                                              \
      const bool first = condition[offset(i, rows, rank)];                                    \
      out[i] = first ? as[offset(i, rows_a, rank_a)] : bs[offset(i, rows_b, rank_b)];         \
    }                                                                                         \
  }
