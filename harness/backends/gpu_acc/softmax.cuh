// SOFTMAX, LOG_SOFTMAX and L2_NORMALIZATION. This follows library.cuh.
// One launch finds up to three numbers for each row, and a second has a thread for each element.
// A method says how. It is made from the node's constants k.

template <bool logarithmic> struct Softmax {
  typedef double Number;
  const double* k;  // beta
  template <class T> __device__ void summarize(const T* row, int64 length, double* found) const {
    double top = load(row[0]) * k[0], total = 0;
    for (int64 j = 1; j < length; ++j) top = fmax(top, load(row[j]) * k[0]);
    for (int64 j = 0; j < length; ++j) total += exp(load(row[j]) * k[0] - top);
    found[0] = top;
    found[1] = logarithmic ? log(total) : total;
  }
  __device__ double result(double x, const double* found) const {
    return logarithmic ? x - found[0] - found[1] : exp(x * k[0] - found[0]) / found[1];
  }
};
typedef Softmax<false> SOFTMAX;
typedef Softmax<true> LOG_SOFTMAX;

struct L2_NORMALIZATION {
  typedef double Number;
  const double* k;  // the smallest norm
  template <class T> __device__ void summarize(const T* row, int64 length, double* found) const {
    double total = 0;
    for (int64 j = 0; j < length; ++j) total += (double)load(row[j]) * load(row[j]);
    found[0] = sqrt(total) < k[0] ? k[0] : sqrt(total);
  }
  __device__ double result(double x, const double* found) const { return x / found[0]; }
};

// TFLite's fixed-point steps, with the constants of harness.backends.quantized.softmax.
struct Fixed {
  int64 zero_in, zero_out, low, high, bits, entries, root_half, fourth_root_half, ln2, line[2], ratio[4];
};
#define TOP ((1LL << 31) - 1)

__device__ inline int64 least(int64 a, int64 b) { return a < b ? a : b; }
__device__ inline int64 most(int64 a, int64 b) { return a > b ? a : b; }
__device__ inline int64 bit_length(int64 x) { return x >> 32 ? 64 - __clz((int)(x >> 32)) : 32 - __clz((int)x); }
__device__ inline int64 shifted(int64 x, int64 left) { return left > 0 ? x << left : x >> -left; }
__device__ inline int64 normalized(int64 x) { return shifted(x, 31 - bit_length(x)); }
__device__ inline int64 shift_right(int64 x, int64 shift) { return (x + (1LL << (shift - 1)) - (x < 0)) >> shift; }

struct Quantized {
  typedef int64 Number;
  const int64* k;  // Fixed, and behind it the two tables
  __device__ const Fixed& fixed() const { return *(const Fixed*)k; }
  __device__ const int64* terms() const { return (const int64*)(&fixed() + 1); }
  __device__ const int64* second() const { return terms() + fixed().entries; }
  __device__ int64 code(int64 steps) const { return clamp(steps + fixed().zero_out, fixed().low, fixed().high); }

  // The sum of the row's terms, each without its last `dropped` bits.
  template <class T> __device__ int64 sum(const T* row, int64 length, int64 dropped, int64* top) const {
    int64 highest = row[0], total = 0;
    for (int64 j = 1; j < length; ++j) highest = most(highest, row[j]);
    for (int64 j = 0; j < length; ++j) total += (terms()[highest - row[j]] + ((1LL << dropped) >> 1)) >> dropped;
    *top = highest;
    return total;
  }

  // 1 / 2x of a normalized x.
  __device__ int64 half_reciprocal(int64 x) const {
    int64 estimate = fixed().line[0] + high_multiply(x, fixed().line[1]);
    for (int step = 0; step < 3; ++step) estimate += 4 * high_multiply(estimate, (1 << 29) - high_multiply(x, estimate));
    return least(2 * estimate, TOP);
  }
};

struct SOFTMAX_8 : Quantized {
  template <class T> __device__ void summarize(const T* row, int64 length, int64* found) const {
    const int64 total = sum(row, length, 12, found);
    found[1] = half_reciprocal(normalized(total));
    found[2] = fixed().bits - 11 - bit_length(total);
  }
  __device__ int64 result(int64 x, const int64* found) const {
    return code(rescale(terms()[found[0] - x], found[1], found[2]));
  }
};

struct SOFTMAX_16 : Quantized {
  template <class T> __device__ void summarize(const T* row, int64 length, int64* found) const {
    const int64 total = sum(row, length, 0, found), at = least(shift_right(normalized(total), 14) - 65536, 65535);
    const int64* node = second() + (at >> 7);
    found[1] = node[0] + (((node[1] - node[0]) * (at & 127) + 64) >> 7);
    found[2] = bit_length(total) - 1;
  }
  __device__ int64 result(int64 x, const int64* found) const {
    return code(shift_right(terms()[found[0] - x] * found[1], found[2]));
  }
};

struct LOG_SOFTMAX_8 : Quantized {
  template <class T> __device__ void summarize(const T* row, int64 length, int64* found) const {
    const Fixed& f = fixed();
    const int64 whole = sum(row, length, 12, found), excess = most(bit_length(whole) - 31, 0);
    const int64 total = whole >> excess, reduced = bit_length(high_multiply(total, f.root_half));
    const int64 r = least(least(2 * high_multiply(normalized(total), f.root_half), shifted(total, 31 - reduced)), TOP);
    const int64 p = (r + f.fourth_root_half + 1) >> 1, q = 2 * (r - f.fourth_root_half), square = high_multiply(q, q);
    const int64 above = high_multiply(q, r) + high_multiply(high_multiply(q, square), f.ratio[0]);
    const int64 below = high_multiply(p, f.ratio[2] + q + high_multiply(square, f.ratio[1])) + high_multiply(q, f.ratio[3]);
    const int64 rest = high_multiply(shift_right(above, 6), half_reciprocal((below + TOP + 1) >> 1));
    const int64 quarters = most(4 * bit_length(total) - 79, 4 * reduced - 77) + 4 * excess;
    found[1] = 2 * (high_multiply(times_power_of_two(quarters, 23), f.ln2) + rest);
  }
  __device__ int64 result(int64 x, const int64* found) const {
    return code(shift_right(second()[found[0] - x] - found[1], 22));
  }
};

struct L2_NORMALIZATION_8 : Quantized {
  template <class T> __device__ void summarize(const T* row, int64 length, int64* found) const {
    int64 total = 0, root = 1 << 28;
    for (int64 j = 0; j < length; ++j) total += (row[j] - fixed().zero_in) * (row[j] - fixed().zero_in);
    const int64 pairs = ((31 - bit_length(total)) >> 1) - 1, half = ((shifted(total, 2 * pairs) >> 1) + 1) >> 1;
    for (int step = 0; step < 5; ++step) {
      const int64 cube = least(64 * high_multiply(high_multiply(root, root), root), TOP);
      root = least(8 * (high_multiply(root, 3 << 27) - high_multiply(half, cube)), TOP);
    }
    found[0] = total > 1 ? high_multiply(root, fixed().root_half) << most(pairs - 11, 0) : TOP;
    found[1] = most(11 - pairs, 0);
  }
  __device__ int64 result(int64 x, const int64* found) const {
    const int64 early = fixed().low == 0 ? 7 : 0;  // uint8 multiplies by 128 first, and so rounds differently
    return code(rescale(times_power_of_two(x - fixed().zero_in, early), found[0], 7 - early - found[1]));
  }
};

#define SUMMARIZE(name, Method, Stored)                                                                   \
  extern "C" __global__ void name(const Stored* xs, Method::Number* found, int64 count, int64 length,     \
                                  const Method::Number* k) {                                              \
    const Method method{k};                                                                               \
    FOR_EACH_ELEMENT(i, count / 3) method.summarize(xs + i * length, length, found + 3 * i);              \
  }

#define APPLY(name, Method, Stored, Result)                                                               \
  extern "C" __global__ void name(const Stored* xs, const Method::Number* found, Result* out, int64 count, \
                                  int64 length, const Method::Number* k) {                                \
    const Method method{k};                                                                               \
    FOR_EACH_ELEMENT(i, count) store(out + i, method.result(load(xs[i]), found + 3 * (i / length)));      \
  }
