// The kernels of SCATTER_ND, the segment operators, EMBEDDING_LOOKUP_SPARSE and RANGE. This follows library.cuh.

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

// Each element looks for its own rows, which needs no atomics and gives the same result in every run.
// `order` sorts the `rows` places, and this gives the first position in it whose place is not below `place`.
__device__ inline int64 first_at(int64 place, const int64* places, const int64* order, int64 rows) {
  int64 first = 0;
  for (int64 last = rows; first < last;) {
    const int64 middle = (first + last) / 2;
    if (places[order[middle]] < place) first = middle + 1; else last = middle;
  }
  return first;
}

// A slice has `length` elements. `next` is the new total, from `total` and the next element `x`.
#define COMBINE(name, Stored, start, next)                                                          \
  extern "C" __global__ void name(const Stored* updates, const int64* places, const int64* order,   \
                                  Stored* out, int64 count, int64 rows, int64 length) {             \
    FOR_EACH_ELEMENT(i, count) {                                                                    \
      auto total = start;                                                                           \
      int64 at = first_at(i / length, places, order, rows);                                         \
      for (; at < rows && places[order[at]] == i / length; ++at) {                                  \
        const decltype(total) x = load(updates[order[at] * length + i % length]);                   \
        total = next;                                                                               \
      }                                                                                             \
      store(out + i, total);                                                                        \
    }                                                                                               \
  }

__device__ inline float lowest(float) { return -0x1.fffffep127f; }
__device__ inline float highest(float) { return 0x1.fffffep127f; }
__device__ inline int lowest(int) { return -2147483647 - 1; }
__device__ inline int highest(int) { return 2147483647; }

#define SCATTER(name, Stored) COMBINE(name, Stored, widened(load(Stored())), total + x)
#define SEGMENT_PROD(name, Stored) COMBINE(name, Stored, widened(load(Stored())) + 1, total * x)
#define SEGMENT_MAX(name, Stored) COMBINE(name, Stored, lowest(Stored()), x > total || x != x ? x : total)
#define SEGMENT_MIN(name, Stored) COMBINE(name, Stored, highest(Stored()), x < total || x != x ? x : total)

// `power` is 0 for a sum, 1 to divide it by the weights' sum, and 2 to divide it by their Euclidean norm.
#define SPARSE_LOOKUP(name, Stored)                                                                 \
  extern "C" __global__ void name(const Stored* table, const int32* ids, const Stored* weights,     \
                                  const int64* places, const int64* order, Stored* out, int64 count, \
                                  int64 rows, int64 length, int64 power) {                          \
    FOR_EACH_ELEMENT(i, count) {                                                                    \
      double total = 0, divisor = 0;                                                                \
      const int64 first = first_at(i / length, places, order, rows);                                \
      int64 at = first;                                                                             \
      for (; at < rows && places[order[at]] == i / length; ++at) {                                  \
        const double weight = load(weights[order[at]]);                                             \
        total += weight * load(table[ids[order[at]] * length + i % length]);                        \
        divisor += power == 2 ? weight * weight : weight;                                           \
      }                                                                                             \
      store(out + i, at == first || !power ? total : total / (power == 2 ? sqrt(divisor) : divisor)); \
    }                                                                                               \
  }

#define RANGE(name, Stored)                                                                         \
  extern "C" __global__ void name(const Stored* start, const Stored* delta, Stored* out, int64 count) { \
    FOR_EACH_ELEMENT(i, count) store(out + i, widened(load(*start)) + i * widened(load(*delta)));   \
  }
