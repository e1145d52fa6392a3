// The kernels of SCATTER_ND and RANGE. This follows library.cuh.

// Floats are computed in double, and integers in 64 bits that wrap.
__device__ inline double widened(float x) { return x; }
__device__ inline uint64 widened(int64 x) { return x; }

// The number of the slice that each row of `depth` coordinates names.
#define PLACES(name, Index)                                                                         \
  extern "C" __global__ void name(const Index* indices, const int64* sizes, int64* out, int64 count, \
                                  int64 depth) {                                                    \
    FOR_EACH_ELEMENT(i, count) {                                                                    \
      int64 place = 0;                                                                              \
      for (int64 axis = 0; axis < depth; ++axis) place = place * sizes[axis] + indices[i * depth + axis]; \
      out[i] = place;                                                                               \
    }                                                                                               \
  }

// Each element looks for its own updates, which needs no atomics and gives the same sum in every run.
// `order` sorts the `rows` places, and a slice has `length` elements.
#define SCATTER(name, Stored)                                                                       \
  extern "C" __global__ void name(const Stored* updates, const int64* places, const int64* order,   \
                                  Stored* out, int64 count, int64 rows, int64 length) {             \
    FOR_EACH_ELEMENT(i, count) {                                                                    \
      int64 first = 0;                                                                              \
      for (int64 last = rows; first < last;) {                                                      \
        const int64 middle = (first + last) / 2;                                                    \
        if (places[order[middle]] < i / length) first = middle + 1; else last = middle;             \
      }                                                                                             \
      decltype(widened(load(*updates))) total = 0;                                                  \
      for (; first < rows && places[order[first]] == i / length; ++first)                           \
        total += widened(load(updates[order[first] * length + i % length]));                        \
      store(out + i, total);                                                                        \
    }                                                                                               \
  }

#define RANGE(name, Stored)                                                                         \
  extern "C" __global__ void name(const Stored* start, const Stored* delta, Stored* out, int64 count) { \
    FOR_EACH_ELEMENT(i, count) store(out + i, widened(load(*start)) + i * widened(load(*delta)));   \
  }
