// The kernels that work along axes. This follows library.cuh.
// A long axis is cut into `parts`: one launch has a thread for each part, and the next joins their results.

// Floats are held in double and integers in 64 bits.
template <class T> struct Wide { typedef int64 type; };
template <> struct Wide<float32> { typedef double type; };
template <> struct Wide<float16> { typedef double type; };
#define WIDE(Stored) Wide<Stored>::type

// Integers wrap, which C++ promises only for unsigned ones.
__device__ inline double plus(double a, double b) { return a + b; }
__device__ inline int64 plus(int64 a, int64 b) { return (uint64)a + (uint64)b; }
__device__ inline double times(double a, double b) { return a * b; }
__device__ inline int64 times(int64 a, int64 b) { return (uint64)a * (uint64)b; }

// `how` is 0 for a sum, 1 for a product, 2 for a maximum and 3 for a minimum. A NaN stays.
template <class T> __device__ inline T combine(int64 how, T a, T b) {
  return how == 0 ? plus(a, b) : how == 1 ? times(a, b) : b != b || (how == 2 ? b > a : b < a) ? b : a;
}

template <class T> __device__ inline T join(int64 how, const T* partial, int64 parts) {
  T total = partial[0];
  for (int64 j = 1; j < parts; ++j) total = combine(how, total, partial[j]);
  return total;
}

// `rows` has the kept axes, then the reduced ones.
#define FOLD_PARTS(name, Stored) \
  extern "C" __global__ void name(const Stored* xs, const WIDE(Stored)* start, WIDE(Stored)* out, int64 count, \
                                  int64 parts, int64 how, int64 terms, const int64* rows, int64 kept, \
                                  int64 reduced) { \
    FOR_EACH_ELEMENT(i, count) { \
      const int64 first = offset(i / parts, rows, kept); \
      WIDE(Stored) total = *start; \
      for (int64 j = i % parts; j < terms; j += parts) \
        total = combine<WIDE(Stored)>(how, total, load(xs[first + offset(j, rows + 2 * kept, reduced)])); \
      out[i] = total; \
    } \
  }

#define FOLD_JOIN(name, Stored) \
  extern "C" __global__ void name(const WIDE(Stored)* partial, Stored* out, int64 count, int64 parts, \
                                  int64 how, int64 divisor) { \
    FOR_EACH_ELEMENT(i, count) store(out + i, join(how, partial + i * parts, parts) / divisor); \
  }

// harness.backends.quantized.reductions.Scaling, field for field.
struct Scaling {
  int64 low, high, zero_in, zero_out, multiplier, shift;
};

#define QUANTIZED_JOIN(name, Stored) \
  extern "C" __global__ void name(const int64* partial, Stored* out, int64 count, int64 parts, const Scaling* k) { \
    FOR_EACH_ELEMENT(i, count) { \
      const int64 total = join(0, partial + i * parts, parts) - k->zero_in; \
      int64 excess = 0; /* the bits beyond 32 */ \
      while ((total < 0 ? -total : total) >> excess >> 31) ++excess; \
      const int64 steps = rescale(total >> excess, k->multiplier, k->shift + excess); \
      store(out + i, clamp(steps + k->zero_out, k->low, k->high)); \
    } \
  }

// Every partial product is rounded, so the order matters and one thread takes all factors.
// `wide` is the gain and the start of the product in double, for where 32 bits do not hold it.
#define QUANTIZED_PRODUCT(name, Stored) \
  extern "C" __global__ void name(const Stored* xs, Stored* out, int64 count, const Scaling* k, const double* wide, \
                                  int64 terms, const int64* rows, int64 kept, int64 reduced) { \
    const int64 half = 1LL << k->shift >> 1; \
    FOR_EACH_ELEMENT(i, count) { \
      const int64 first = offset(i, rows, kept); \
      int64 held = 0; \
      double real = wide[1]; \
      bool fits = k->shift > 0; \
      for (int64 j = 0; j < terms; ++j) { \
        const int64 factor = xs[first + offset(j, rows + 2 * kept, reduced)] - k->zero_in; \
        real *= factor * wide[0]; \
        if (fits) held = j ? (held * factor * k->multiplier + half) >> k->shift : factor; \
        fits = fits && -(1LL << 31) < held && held < 1LL << 31; \
      } \
      const double steps = fits ? (held * k->multiplier + half) >> k->shift : real == real ? rint(real) : 0; \
      store(out + i, clamp<double>(steps + k->zero_out, k->low, k->high)); \
    } \
  }

// From here on a tensor is (outer, terms, inner). This is where one of its outer * inner lines starts.
__device__ inline int64 line_start(int64 line, int64 terms, int64 inner) {
  return line / inner * terms * inner + line % inner;
}

// A part is `length` neighbours. The first launch leaves their sums in `sums`, and the second fills `ys`.
#define SCAN(name, Stored) \
  extern "C" __global__ void name(const Stored* xs, Stored* ys, WIDE(Stored)* sums, int64 count, int64 parts, \
                                  int64 length, int64 terms, int64 inner, int64 exclusive, int64 reverse, \
                                  int64 second) { \
    FOR_EACH_ELEMENT(i, count) { \
      const int64 part = i % parts, first = line_start(i / parts, terms, inner); \
      WIDE(Stored) total = second && part ? join(0, sums + i - part, part) : 0; \
      for (int64 j = part * length; j < (part + 1) * length && j < terms; ++j) { \
        const int64 at = first + (reverse ? terms - 1 - j : j) * inner; \
        const WIDE(Stored) x = load(xs[at]), after = plus(total, x); \
        if (second) store(ys + at, exclusive ? total : after); \
        total = after; \
      } \
      if (!second) sums[i] = total; \
    } \
  }

// Whether element i of a line comes before element j. Equal ones keep their order, and NaN comes last.
template <class T> __device__ inline bool ahead(const T* line, int64 stride, int64 i, int64 j, bool largest) {
  const auto a = load(line[i * stride]), b = load(line[j * stride]);
  if ((a != a) != (b != b)) return b != b;
  return a < b ? !largest : a > b ? largest : i < j;
}

// Each of a line's `parts` threads finds the best of its share of `choices` indices. Those are in
// `candidates` if they are `given`, and otherwise all of the line's.
#define SEARCH(name, Stored) \
  extern "C" __global__ void name(const Stored* xs, const int64* candidates, int64* out, int64 count, int64 parts, \
                                  int64 choices, int64 given, int64 terms, int64 inner, int64 largest) { \
    FOR_EACH_ELEMENT(i, count) { \
      const Stored* line = xs + line_start(i / parts, terms, inner); \
      int64 best = -1; \
      for (int64 j = i % parts; j < choices; j += parts) { \
        const int64 index = given ? candidates[i / parts * choices + j] : j; \
        if (best < 0 || ahead(line, inner, index, best, largest)) best = index; \
      } \
      out[i] = best; \
    } \
  }

// One pass of a merge sort of each row's indices, from runs of `width` to runs of twice that. Only the
// first k of a run count. An index finds its place by a binary search in the other run.
#define MERGE(name, Stored) \
  extern "C" __global__ void name(const Stored* xs, const int64* sorted, int64* out, int64 count, int64 terms, \
                                  int64 width, int64 k) { \
    FOR_EACH_ELEMENT(i, count) { \
      const int64 at = i % terms, row = i - at, rank = at % width, other = (at / width ^ 1) * width; \
      if (rank >= k) continue; \
      const int64 index = width > 1 ? sorted[i] : at; \
      int64 low = 0, high = clamp<int64>(terms - other, 0, width < k ? width : k); \
      while (low < high) { \
        const int64 middle = (low + high) / 2, rival = width > 1 ? sorted[row + other + middle] : other; \
        if (ahead(xs + row, 1, rival, index, true)) low = middle + 1; else high = middle; \
      } \
      out[i - at % (2 * width) + rank + low] = index; \
    } \
  }

// These two read the first k of each row of `terms` indices.
#define TOP_VALUES(name, Stored) \
  extern "C" __global__ void name(const Stored* xs, const int64* sorted, Stored* out, int64 count, int64 terms, \
                                  int64 k) { \
    FOR_EACH_ELEMENT(i, count) out[i] = xs[i / k * terms + sorted[i / k * terms + i % k]]; \
  }

#define TOP_INDICES(name, Index) \
  extern "C" __global__ void name(const int64* sorted, Index* out, int64 count, int64 terms, int64 k) { \
    FOR_EACH_ELEMENT(i, count) out[i] = (Index)sorted[i / k * terms + i % k]; \
  }
