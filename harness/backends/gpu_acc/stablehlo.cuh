// The kernels of StableHLO's operators. This follows library.cuh.

// Floats are combined in double, and integers in 64 bits that wrap.
template <class Stored> struct Wide { typedef int64 type; };
template <> struct Wide<uint64> { typedef uint64 type; };
template <> struct Wide<float16> { typedef double type; };
template <> struct Wide<float32> { typedef double type; };
template <> struct Wide<float64> { typedef double type; };

// In the order of harness.backends.gpu_acc.stablehlo._FUNCTIONS.
enum Function { ADD, MUL, MAXIMUM, MINIMUM, ALL, ANY, UPDATE };

__device__ inline double applied(double a, double b, int64 function) {
  if (function == ADD) return a + b;
  if (function == MUL) return a * b;
  if (function == UPDATE || b != b) return b;
  const bool is_below = a < b || (a == b && copysign(1.0, a) < 0);  // -0 is below 0
  return a != a || is_below == (function == MINIMUM) ? a : b;
}

template <class T> __device__ inline T applied(T a, T b, int64 function) {
  if (function == ADD) return (uint64)a + (uint64)b;
  if (function == MUL) return (uint64)a * (uint64)b;
  if (function == ALL) return a & b;
  if (function == ANY) return a | b;
  return function != UPDATE && (a < b) == (function == MINIMUM) ? a : b;
}

template <class Stored, class T, class U> __device__ inline auto combined(T a, U b, int64 function) {
  typedef typename Wide<Stored>::type W;
  return applied((W)a, (W)b, function);
}

// One axis of x. `coordinate` is where a vector of indices has the start, or -1. In the slices, neighbours on
// this axis are `step` apart.
struct SliceAxis { int64 length, lowest, highest, coordinate, step, size; };

// Gives each element of the slices its offset in x, or -1 if it lies outside. `rows` lead to its indices.
#define SLICE_PLACES(name, Index)                                                                           \
  extern "C" __global__ void name(const Index* indices, const int64* rows, const SliceAxis* axes,           \
                                  int64* out, int64 count, int64 rank, int64 rank_of_x) {                   \
    FOR_EACH_ELEMENT(i, count) {                                                                            \
      const Index* vector = indices + offset(i, rows, rank);                                                \
      int64 place = 0;                                                                                      \
      for (const SliceAxis* axis = axes; axis < axes + rank_of_x && place >= 0; ++axis) {                   \
        int64 at = i / axis->step % axis->size;                                                             \
        if (axis->coordinate >= 0) at += clamp<int64>(vector[axis->coordinate], axis->lowest, axis->highest); \
        place = at < 0 || at >= axis->length ? -1 : place * axis->length + at;                              \
      }                                                                                                     \
      out[i] = place;                                                                                       \
    }                                                                                                       \
  }

#define PICK(name, Bits)                                                                        \
  extern "C" __global__ void name(const Bits* xs, const int64* places, Bits* out, int64 count) { \
    FOR_EACH_ELEMENT(i, count) out[i] = xs[places[i]];                                          \
  }

// Each element looks for its own updates, which needs no atomics. `order` sorts the `total` places.
#define SCATTER_INTO(name, Stored)                                                                \
  extern "C" __global__ void name(const Stored* xs, const Stored* updates, const int64* places,   \
                                  const int64* order, Stored* out, int64 count, int64 total,      \
                                  int64 function) {                                               \
    FOR_EACH_ELEMENT(i, count) {                                                                  \
      int64 first = 0;                                                                            \
      for (int64 last = total; first < last;) {                                                   \
        const int64 middle = (first + last) / 2;                                                  \
        if (places[order[middle]] < i) first = middle + 1; else last = middle;                    \
      }                                                                                           \
      Wide<Stored>::type y = load(xs[i]);                                                         \
      for (; first < total && places[order[first]] == i; ++first)                                 \
        y = combined<Stored>(y, load(updates[order[first]]), function);                           \
      store(out + i, y);                                                                          \
    }                                                                                             \
  }

// `rows` lead to where a window starts in the padded input, and the `rank` after them to its `size` elements.
#define REDUCE_WINDOW(name, Stored)                                                                  \
  extern "C" __global__ void name(const Stored* xs, const Stored* init, const int64* rows,           \
                                  Stored* out, int64 count, int64 rank, int64 size, int64 function) { \
    FOR_EACH_ELEMENT(i, count) {                                                                     \
      const Stored* window = xs + offset(i, rows, rank);                                             \
      Wide<Stored>::type y = load(*init);                                                            \
      for (int64 j = 0; j < size; ++j)                                                               \
        y = combined<Stored>(y, load(window[offset(j, rows + 2 * rank, rank)]), function);           \
      store(out + i, y);                                                                             \
    }                                                                                                \
  }
