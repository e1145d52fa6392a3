// Pools, RESIZE_BILINEAR and LOCAL_RESPONSE_NORMALIZATION, with a thread for each output element.
// They compute in double, which holds sums of stored integers exactly. This follows library.cuh.

// Where an output element is. `sizes` has the input's height and width, the output's, and the channels.
struct Place {
  int64 row, column, first, row_step, column_step;
  __device__ Place(int64 i, const int64* sizes) {
    const int64 pixel = i / sizes[4];
    row = pixel / sizes[3] % sizes[2];
    column = pixel % sizes[3];
    column_step = sizes[4];
    row_step = sizes[1] * column_step;
    first = pixel / sizes[3] / sizes[2] * sizes[0] * row_step + i % sizes[4];
  }
  // The input element of the same batch and channel.
  __device__ int64 at(int64 y, int64 x) const { return first + y * row_step + x * column_step; }
};

template <class T> __device__ inline void finish(T* out, double x, const float* k) {
  *out = (T)clamp<double>(round(x), k[0], k[1]);
}
__device__ inline void finish(float32* out, double x, const float* k) { store(out, activate((float)x, k)); }
__device__ inline void finish(float16* out, double x, const float* k) { store(out, activate((float)x, k)); }

enum { AVERAGE, MAXIMUM, ROOT_MEAN_SQUARE };  // as in harness.backends.sampling.POOLS

// `rows` and `columns` have a start and a stop for each output. k is what `activate` takes.
#define POOL(name, Stored)                                                                                \
  extern "C" __global__ void name(const Stored* xs, Stored* out, int64 count, const int64* sizes,         \
                                  const int64* rows, const int64* columns, int64 kind, const float* k) {  \
    FOR_EACH_ELEMENT(i, count) {                                                                          \
      const Place place(i, sizes);                                                                        \
      const int64 *down = rows + 2 * place.row, *across = columns + 2 * place.column;                     \
      double held = kind == MAXIMUM ? (double)load(xs[place.at(down[0], across[0])]) : 0;                 \
      for (int64 y = down[0]; y < down[1]; ++y)                                                           \
        for (int64 x = across[0]; x < across[1]; ++x) {                                                   \
          const double value = load(xs[place.at(y, x)]);                                                  \
          if (kind != MAXIMUM) held += kind == AVERAGE ? value : value * value;                           \
          else if (value > held || value != value) held = value;                                          \
        }                                                                                                 \
      if (kind != MAXIMUM) held /= (down[1] - down[0]) * (across[1] - across[0]);                         \
      finish(out + i, kind == ROOT_MEAN_SQUARE ? sqrt(held) : held, k);                                   \
    }                                                                                                     \
  }

// An infinity with no weight is no NaN.
__device__ inline double blend(double a, double b, double share) { return share == 0 ? a : a * (1 - share) + b * share; }

// a is above b, and c above d.
template <class T> __device__ inline double mix(T a, T b, T c, T d, double down, double across) {
  return blend(blend(load(a), load(b), down), blend(load(c), load(d), down), across);
}
// In float, in TFLite's order.
__device__ inline double mix(uint8 a, uint8 b, uint8 c, uint8 d, double down, double across) {
  const float lower = down, right = across, upper = 1 - lower, left = 1 - right;
  return floorf(a * upper * left + b * lower * left + c * upper * right + d * lower * right + 0.5f);
}

// `rows` and `columns` have two pixels for each output, and `down` and `across` the second one's weight.
#define BILINEAR(name, Stored)                                                                            \
  extern "C" __global__ void name(const Stored* xs, Stored* out, int64 count, const int64* sizes,         \
                                  const int64* rows, const double* down, const int64* columns,            \
                                  const double* across, const float* k) {                                 \
    FOR_EACH_ELEMENT(i, count) {                                                                          \
      const Place place(i, sizes);                                                                        \
      const int64 *y = rows + 2 * place.row, *x = columns + 2 * place.column;                             \
      const Stored a = xs[place.at(y[0], x[0])], b = xs[place.at(y[1], x[0])];                            \
      const Stored c = xs[place.at(y[0], x[1])], d = xs[place.at(y[1], x[1])];                            \
      finish(out + i, mix(a, b, c, d, down[place.row], across[place.column]), k);                         \
    }                                                                                                     \
  }

// `spans` has a start and a stop for each channel. k is bias, alpha and beta.
#define LOCAL_RESPONSE(name, Stored)                                                                      \
  extern "C" __global__ void name(const Stored* xs, Stored* out, int64 count, int64 channels,             \
                                  const int64* spans, const double* k) {                                  \
    FOR_EACH_ELEMENT(i, count) {                                                                          \
      const int64 channel = i % channels;                                                                 \
      double total = 0;                                                                                   \
      for (int64 j = spans[2 * channel]; j < spans[2 * channel + 1]; ++j) {                               \
        const double x = load(xs[i - channel + j]);                                                       \
        total += x * x;                                                                                   \
      }                                                                                                   \
      store(out + i, load(xs[i]) * pow(k[0] + k[1] * total, -k[2]));                                      \
    }                                                                                                     \
  }
