// The kernels of CAST. This follows library.cuh.

// An integer wraps, and any value is rounded to the nearest float.
template <class T, class U> __device__ inline void convert(T* out, U x) { store(out, x); }

// To float with an odd last bit if it is inexact, so that rounding again to a half does no harm.
__device__ inline void convert(float16* out, double x) {
  union { float value; unsigned bits; } near = {(float)x};
  if (x == x && near.value != x) near.bits = (near.bits - (fabs((double)near.value) > fabs(x))) | 1;
  store(out, near.value);
}

__device__ inline void convert(complex64* out, float x) { *out = {x, 0}; }
__device__ inline void convert(float* out, complex64 z) { *out = z.re; }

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
