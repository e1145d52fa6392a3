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
struct complex64 { float re, im; };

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
__device__ inline complex64 load(complex64 z) { return z; }

template <class T, class U> __device__ inline void store(T* out, U x) { *out = (T)x; }
template <class U> __device__ inline void store(float16* out, U x) { out->bits = float_to_half((float)x); }

// NaN passes through, which fminf and fmaxf would not let it do.
template <class T> __device__ inline T clamp(T x, T low, T high) { return x < low ? low : x > high ? high : x; }

// By Horner's rule, with the highest coefficient first.
template <class... Rest> __device__ inline float polynomial(float x, float sum, float next, Rest... rest) {
  if constexpr (sizeof...(rest)) return polynomial(x, fmaf(sum, x, next), rest...);
  else return fmaf(sum, x, next);
}

// exp(x) for x up to 0, within 1 ULP. CUDA's expf may be 2 off, which leaves too little for what follows it,
// and double is too slow to keep up with a GPU's memory.
__device__ inline float decay(float x) {
  x = x < -110 ? -110 : x;
  const float shifted = fmaf(x, 1.44269504f, 0x1.8p23f), n = shifted - 0x1.8p23f;  // n is in its last bits
  const float r = fmaf(n, 1.90465430e-9f, fmaf(n, -0.693147182f, x));
  const float series = polynomial(r, 1.f / 5040, 1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f);
  // 2^n in two factors, since it may be subnormal.
  return series * __uint_as_float((__float_as_uint(shifted) + 127 + 64) << 23) * 0x1p-64f;
}

__device__ inline float logistic(float x) {
  const float e = decay(-fabsf(x));
  return (x < 0 ? e : 1) / (1 + e);
}

// Phi(-a) for a from 1 up. scripts/fit_normal_tail.py prints the coefficients.
__device__ inline float normal_tail(float a) {
  return decay(polynomial(a - 1, 1.50023624e-12f, -3.14979709e-11f, -2.56629584e-09f, 1.42506408e-07f,
                          -3.35485424e-06f, 4.76702007e-05f, -0.000463456003f, 0.00335334521f, -0.0195170287f,
                          -0.400444031f, -1.52513587f, -1.84102166f));
}

__device__ inline float gelu_erf(float x) {
  if (fabsf(x) < 1) {  // Phi's Taylor series
    constexpr double c = 0.3989422804014327;
    return x * fmaf(x, polynomial(x * x, -c / 9676800, c / 599040, -c / 42240, c / 3456, -c / 336, c / 40, -c / 6, c), 0.5f);
  }
  if (fabsf(x) > 15) return x < 0 ? 0 : x;
  const float tail = normal_tail(fabsf(x));
  return x < 0 ? x * tail : fmaf(-x, tail, x);
}

// These are computed in double. In float their errors would add up to more than 4 ULP.
__device__ inline double logistic(double x) { return 1 / (1 + exp(-x)); }
__device__ inline double gelu_tanh(double x) {
  return x < -40 ? 0 : x * logistic(1.5957691216057308 * x * (1 + 0.044715 * x * x));
}
// exp must not reach 0 at a finite x, or an infinite gradient would give NaN. k is gamma, alpha * gamma.
__device__ inline double selu_slope(double x, const double* k) {
  return x >= 0 ? k[0] : k[1] * (isinf(x) ? 0 : exp(clamp(x, -500.0, 0.0)));
}

__device__ inline float hard_swish(float x) { return x <= -3 ? 0 : x >= 3 ? x : x * ((x + 3) / 6); }

// Not inlined, or each lane of a packet would hold a copy of all three.
__device__ __noinline__ static float curve(float x, float which) {
  return which == 1 ? tanhf(x) : which == 2 ? logistic(x) : hard_swish(x);
}

// k is the limits of a clamp, then 1 for TANH, 2 for LOGISTIC or 3 for HARD_SWISH in its place.
__device__ inline float activate(float x, const float* k) {
  return k[2] == 0 ? clamp(x, k[0], k[1]) : curve(x, k[2]);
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

// Not unrolled: a grid seldom leaves a thread more than one turn, and the copies would only slow the compiler.
#define FOR_EACH_ELEMENT(i, count) \
  _Pragma("unroll 1")                \
  for (int64 i = (int64)blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += (int64)gridDim.x * blockDim.x)

// What a thread moves in one instruction. Only with 16 bytes can a kernel fill a GPU's bandwidth.
template <class T, int LANES> struct alignas(LANES * sizeof(T)) Packet { T at[LANES]; };

// A view can start anywhere. Its elements then go one by one, like those after the last whole packet.
template <int LANES, class T> __device__ inline bool is_aligned(const T* values) {
  return (uint64)values % sizeof(Packet<T, LANES>) == 0;
}

// `out` may be `xs`: a thread reads only what it is about to write.
template <int LANES, class In, class Out, class Function>
__device__ inline void transform(const In* xs, Out* out, int64 count, Function function) {
  const int64 packets = LANES > 1 && is_aligned<LANES>(xs) && is_aligned<LANES>(out) ? count / LANES : 0;
  FOR_EACH_ELEMENT(i, packets) {
    const Packet<In, LANES> x = ((const Packet<In, LANES>*)xs)[i];
    Packet<Out, LANES> y;
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) store(y.at + lane, function(load(x.at[lane])));
    ((Packet<Out, LANES>*)out)[i] = y;
  }
  xs += packets * LANES, out += packets * LANES;
  FOR_EACH_ELEMENT(i, count - packets * LANES) store(out + i, function(load(xs[i])));
}

// The expression sees the element x and the node's constants k, of type K.
#define UNARY(name, LANES, Stored, Result, K, ...)                                            \
  extern "C" __global__ void name(const Stored* xs, Result* out, int64 count, const K* k) {   \
    transform<LANES>(xs, out, count, [=](auto x) { return __VA_ARGS__; });                    \
  }

// Where an output's operands are. `rows` is the table of harness.backends.broadcast.geometry.
struct Places { int64 a, b; };

__device__ inline Places places(int64 i, const int64* rows, int64 rank) {
  Places at = {0, 0};
  const int64* row = rows;
#pragma unroll 1
  for (; row < rows + 3 * (rank - 1); row += 3) {
    const int64 outer = i / row[0], inner = i - outer * row[0];
    at = {at.a + inner * row[1], at.b + inner * row[2]};
    i = outer;
  }
  return {at.a + i * row[1], at.b + i * row[2]};
}

// Along the innermost axis, an operand either moves on by one or is broadcast.
template <int LANES, class T> __device__ inline Packet<T, LANES> packet_at(const T* values, bool moves) {
  if (moves) return *(const Packet<T, LANES>*)values;
  Packet<T, LANES> same;
#pragma unroll
  for (int lane = 0; lane < LANES; ++lane) same.at[lane] = *values;
  return same;
}

template <int LANES, class In, class Out, class Function>
__device__ inline void combine(const In* as, const In* bs, Out* out, int64 count, const int64* rows, int64 rank,
                               Function function) {
  const bool a_moves = rows[1], b_moves = rows[2];
  const bool fits = (rank == 1 || rows[0] % LANES == 0) && is_aligned<LANES>(out) &&  // no packet spans two rows
                    (!a_moves || is_aligned<LANES>(as)) && (!b_moves || is_aligned<LANES>(bs));
  const int64 packets = LANES > 1 && fits ? count / LANES : 0, done = packets * LANES;
  FOR_EACH_ELEMENT(i, packets) {
    const Places at = places(i * LANES, rows, rank);
    const Packet<In, LANES> a = packet_at<LANES>(as + at.a, a_moves), b = packet_at<LANES>(bs + at.b, b_moves);
    Packet<Out, LANES> y;
#pragma unroll
    for (int lane = 0; lane < LANES; ++lane) store(y.at + lane, function(load(a.at[lane]), load(b.at[lane])));
    ((Packet<Out, LANES>*)out)[i] = y;
  }
  FOR_EACH_ELEMENT(i, count - done) {
    const Places at = places(done + i, rows, rank);
    store(out + done + i, function(load(as[at.a]), load(bs[at.b])));
  }
}

// Like UNARY, with elements a and b, and a result that is stored as T.
#define BINARY(name, LANES, Stored, Result, K, ...)                                             \
  extern "C" __global__ void name(const Stored* as, const Stored* bs, Result* out, int64 count, \
                                  const int64* rows, int64 rank, const K* k,                    \
                                  const Stored* table, int64 entries) {                         \
    typedef Result T;                                                                           \
    combine<LANES>(as, bs, out, count, rows, rank, [=](auto a, auto b) { return __VA_ARGS__; }); \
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
