// The kernels of RFFT2D, and arithmetic on complex64. This follows library.cuh.

struct complex128 { double re, im; };

__device__ inline complex128 times(complex128 a, complex128 b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
__device__ inline complex64 narrowed(complex128 z) { return {(float)z.re, (float)z.im}; }
__device__ inline complex64 product(complex64 a, complex64 b) { return narrowed(times({a.re, a.im}, {b.re, b.im})); }
__device__ inline double magnitude(complex64 z) { return hypot((double)z.re, (double)z.im); }

// Cuts images of `rows` by `columns` to `height` by `width`, or pads them with zeros.
#define FFT_INPUT(name)                                                                                   \
  extern "C" __global__ void name(const float* xs, complex128* out, int64 count, int64 rows, int64 columns, \
                                  int64 height, int64 width) {                                            \
    FOR_EACH_ELEMENT(i, count) {                                                                          \
      const int64 column = i % width, row = i / width % height, image = i / width / height;               \
      out[i] = {row < rows && column < columns ? xs[(image * rows + row) * columns + column] : 0.0, 0.0}; \
    }                                                                                                     \
  }

// One stage of Stockham's FFT: from spectra of `size` frequencies to half as many of twice that size.
// `zs` has the shape (any, size, 2, stride), and `out` has (any, 2 * size, stride).
#define FFT_STAGE(name)                                                                                       \
  extern "C" __global__ void name(const complex128* zs, complex128* out, int64 count, int64 size, int64 stride) { \
    FOR_EACH_ELEMENT(i, count) {                                                                              \
      const int64 frequency = i / stride % (2 * size), outer = i / stride / (2 * size);                       \
      const complex128* even = zs + (outer * size + frequency % size) * 2 * stride + i % stride;              \
      const double angle = -3.141592653589793 * frequency / size;                                             \
      const complex128 odd = frequency ? times(even[stride], {cos(angle), sin(angle)}) : even[stride];        \
      out[i] = {even->re + odd.re, even->im + odd.im};                                                        \
    }                                                                                                         \
  }

// Keeps the first `kept` of each row's `width` frequencies.
#define FFT_OUTPUT(name)                                                                                    \
  extern "C" __global__ void name(const complex128* zs, complex64* out, int64 count, int64 width, int64 kept) { \
    FOR_EACH_ELEMENT(i, count) out[i] = narrowed(zs[i / kept * width + i % kept]);                          \
  }
