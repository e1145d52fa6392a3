// The kernels of QUANTIZE, DEQUANTIZE and CAST. This follows library.cuh.

// k is a row of harness.backends.quantized.conversions.channel_table. NaN counts as 0.
__device__ inline float to_code(float x, const float* k) {
  return x != x ? k[1] : clamp(roundf(x / k[0]) + k[1], k[2], k[3]);
}
__device__ inline float from_code(float x, const float* k) { return (x - k[1]) * k[0]; }

// The table has `channels` rows, and each `length` elements take the next.
#define BY_CHANNEL(name, Stored, Result, function)                                                \
  extern "C" __global__ void name(const Stored* xs, Result* out, int64 count, const float* table, \
                                  int64 channels, int64 length) {                                 \
    FOR_EACH_ELEMENT(i, count) {                                                                  \
      const float* k = channels == 1 ? table : table + 4 * (i / length % channels);               \
      store(out + i, function(load(xs[i]), k));                                                   \
    }                                                                                             \
  }

// harness.backends.quantized.conversions.Requantizing, field for field.
struct Requantizing { int64 zero_in, multiplier, first, second, zero_out, low, high; };

#define REQUANTIZE(name, Stored, Result)                                                              \
  extern "C" __global__ void name(const Stored* xs, Result* out, int64 count, const Requantizing* k) { \
    FOR_EACH_ELEMENT(i, count) {                                                                      \
      const int64 product = ((xs[i] - k->zero_in) * k->multiplier + (1LL << k->first >> 1)) >> k->first; \
      const int64 magnitude = ((product < 0 ? -product : product) + (1LL << k->second >> 1)) >> k->second; \
      out[i] = (Result)clamp((product < 0 ? -magnitude : magnitude) + k->zero_out, k->low, k->high);  \
    }                                                                                                 \
  }

// An integer wraps, and any value is rounded to the nearest float.
template <class T, class U> __device__ inline void convert(T* out, U x) { store(out, x); }

// To float with an odd last bit if it is inexact, so that rounding again to a half does no harm.
__device__ inline void convert(float16* out, double x) {
  union { float value; unsigned bits; } near = {(float)x};
  if (x == x && near.value != x) near.bits = (near.bits - (fabs((double)near.value) > fabs(x))) | 1;
  store(out, near.value);
}

// From a float to an integer. It saturates, and NaN becomes the highest value.
template <class T> __device__ inline T truncated(double x, int64 low, int64 high) {
  return (T)(x <= (double)low ? low : x < (double)high ? (int64)x : high);
}

#define CAST(name, Stored, Result)                                              \
  extern "C" __global__ void name(const Stored* xs, Result* out, int64 count) { \
    FOR_EACH_ELEMENT(i, count) convert(out + i, load(xs[i]));                   \
  }

#define TRUNCATE(name, Stored, Result)                                                                 \
  extern "C" __global__ void name(const Stored* xs, Result* out, int64 count, int64 low, int64 high) { \
    FOR_EACH_ELEMENT(i, count) out[i] = truncated<Result>(load(xs[i]), low, high);                     \
  }
