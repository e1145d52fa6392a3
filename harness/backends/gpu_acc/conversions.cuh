// The kernels of QUANTIZE and DEQUANTIZE. This follows library.cuh.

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
