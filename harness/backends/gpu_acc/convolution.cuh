// Convolutions and matrix products, with a thread for each result. This follows library.cuh.

// harness.backends.convolution.layout.Axis, field for field.
struct Axis { int64 size, taps, stride, dilation, before, outputs, spread; };
struct Geometry { Axis d, h, w; int64 groups, depth, channels, x_zero, weights_zero; };

// Where the tap reads along this axis, or -1.
__device__ inline int64 place(const Axis& axis, int64 output, int64 tap) {
  int64 at = output * axis.stride + tap * axis.dilation - axis.before;
  if (axis.spread > 1) at = at % axis.spread ? -1 : at / axis.spread;
  return at >= 0 && at < axis.size ? at : -1;
}

__device__ inline float add_product(float total, float a, float b) { return fmaf(a, b, total); }
__device__ inline int64 add_product(int64 total, int64 a, int64 b) { return total + a * b; }

// The sum of the i-th result. The weights are (matrices, taps, depth, channels), so that neighbouring threads
// read neighbouring weights. `pairs` has the input image and the matrix of each output image.
template <class Sum, class X, class W>
__device__ inline Sum sum_of(int64 i, const X* xs, const W* weights, const Geometry& g, const int64* pairs) {
  const int64 channel = i % g.channels, pixel = i / g.channels, line = pixel / g.w.outputs, plane = line / g.h.outputs;
  const int64* pair = pairs + 2 * (plane / g.d.outputs);
  const int64 pitch = g.groups * g.depth, first = channel / (g.channels / g.groups) * g.depth;
  Sum total = 0;
  for (int64 a = 0; a < g.d.taps; ++a) {
    const int64 d = place(g.d, plane % g.d.outputs, a);
    for (int64 b = 0; d >= 0 && b < g.h.taps; ++b) {
      const int64 h = place(g.h, line % g.h.outputs, b);
      for (int64 c = 0; h >= 0 && c < g.w.taps; ++c) {
        const int64 w = place(g.w, pixel % g.w.outputs, c);
        const int64 at = (((pair[0] * g.d.size + d) * g.h.size + h) * g.w.size + w) * pitch + first;
        const int64 row = (((pair[1] * g.d.taps + a) * g.h.taps + b) * g.w.taps + c) * g.depth;
        for (int64 k = 0; w >= 0 && k < g.depth; ++k) {
          const Sum x = load(xs[at + k]), weight = load(weights[(row + k) * g.channels + channel]);
          total = add_product(total, x - (Sum)g.x_zero, weight - (Sum)g.weights_zero);
        }
      }
    }
  }
  return total;
}

// In the next three kernels, `bias_bytes` is the size of one bias, or 0 if there is none.
#define CONVOLVE_FLOATS(name, Stored)                                                                       \
  extern "C" __global__ void name(const Stored* xs, const Stored* weights, const Stored* bias, Stored* out, \
                                  int64 count, int64 bias_bytes, const Geometry* g, const int64* pairs,     \
                                  const float* activation) {                                                \
    FOR_EACH_ELEMENT(i, count) {                                                                            \
      const float offset = bias_bytes ? load(bias[i % g->channels]) : 0;                                    \
      store(out + i, activate(sum_of<float>(i, xs, weights, *g, pairs) + offset, activation));              \
    }                                                                                                       \
  }

// The head of harness.backends.convolution.scaling.Scaling. Each channel's multiplier and shift follow it.
struct Scaling { int64 method, zero_point, low, high; };

__device__ inline int64 to_code(int64 sum, int64 channel, const Scaling* k, const double* factors) {
  const int64* own = (const int64*)(k + 1) + 2 * channel;
  int64 steps;
  if (k->method == 0) steps = rescale(clamp<int64>(sum, -(1LL << 31), (1LL << 31) - 1), own[0], own[1]);
  else if (k->method == 1) steps = (clamp<int64>(sum, -(1LL << 47), 1LL << 47) * own[0] + ((1LL << own[1]) >> 1)) >> own[1];
  else steps = (int64)clamp(round(sum * factors[channel]), -1e15, 1e15);
  return clamp(steps + k->zero_point, k->low, k->high);
}

#define CONVOLVE_INTEGERS(name, X, W, Result)                                                               \
  extern "C" __global__ void name(const X* xs, const W* weights, const void* bias, Result* out,             \
                                  int64 count, int64 bias_bytes, const Geometry* g, const int64* pairs,     \
                                  const Scaling* k, const double* factors, const Result* table,             \
                                  int64 entries) {                                                          \
    FOR_EACH_ELEMENT(i, count) {                                                                            \
      const int64 channel = i % g->channels;                                                                \
      const int64 offset = bias_bytes == 8   ? clamp(((const int64*)bias)[channel], -(1LL << 47), 1LL << 47) \
                           : bias_bytes == 4 ? ((const int32*)bias)[channel] : 0;                           \
      const int64 sum = sum_of<int64>(i, xs, weights, *g, pairs) + offset;                                  \
      store(out + i, then(to_code(sum, channel, k, factors), table, entries));                              \
    }                                                                                                       \
  }

// Dynamic range. The input is quantized in units, `per_image` of them to an image.
struct Step { float size, gain, zero_point; };

#define CONVOLVE_CODES(name)                                                                                \
  extern "C" __global__ void name(const int16* xs, const int8* weights, const float* bias, float* out,      \
                                  int64 count, int64 bias_bytes, const Geometry* g, const int64* pairs,     \
                                  const Step* steps, int64 per_image, const float* scales,                  \
                                  const float* activation) {                                                \
    FOR_EACH_ELEMENT(i, count) {                                                                            \
      const int64 channel = i % g->channels, pixel = i / g->channels;                                       \
      const int64 image = pairs[2 * (pixel / (g->d.outputs * g->h.outputs * g->w.outputs))];                \
      const float scale = steps[image * per_image + pixel % per_image].size * scales[channel];              \
      const float offset = bias_bytes ? bias[channel] : 0;                                                  \
      out[i] = activate(sum_of<int64>(i, xs, weights, *g, pairs) * scale + offset, activation);             \
    }                                                                                                       \
  }

// `parts` threads share each unit of `length` elements. A NaN stays in `high`.
struct Range { float low, high; };

__device__ inline Range joined(Range a, Range b) {
  return {fminf(a.low, b.low), b.high > a.high || b.high != b.high ? b.high : a.high};
}

#define PARTIAL_RANGES(name)                                                                                \
  extern "C" __global__ void name(const float* xs, Range* out, int64 count, int64 parts, int64 length) {    \
    FOR_EACH_ELEMENT(i, count / 2) {                                                                        \
      Range range = {0, 0};                                                                                 \
      for (int64 j = i % parts; j < length; j += parts) {                                                   \
        const float x = xs[i / parts * length + j];                                                         \
        range = joined(range, {x, x});                                                                      \
      }                                                                                                     \
      out[i] = range;                                                                                       \
    }                                                                                                       \
  }

// It rounds to float32 wherever TFLite does. A unit that is not finite gets the size NaN.
__device__ inline Step step_of(Range range, bool asymmetric) {
  const double tiny = 0x1p-126, low = range.low, high = range.high;
  if (!isfinite(high - low)) return {(float)(0 * (high - low)), 0, 0};
  if (!asymmetric) {
    const float reach = fmax(fmax(high, -low), 127 * tiny);
    return {reach / 127, 127 / reach, 0};
  }
  const double exact = fmax((high - low) / 255, tiny);
  const double zero = 128 - low / exact < 127 + high / exact ? -128 - low / exact : 127 - high / exact;
  return {(float)exact, 1 / (float)exact, (float)clamp(round(zero), -128.0, 127.0)};
}

#define UNIT_STEPS(name)                                                                                    \
  extern "C" __global__ void name(const Range* ranges, Step* out, int64 count, int64 parts, int64 asymmetric) { \
    FOR_EACH_ELEMENT(i, count / 3) {                                                                        \
      Range range = {0, 0};                                                                                 \
      for (const Range* part = ranges + i * parts; part < ranges + (i + 1) * parts; ++part)                 \
        range = joined(range, *part);                                                                       \
      out[i] = step_of(range, asymmetric);                                                                  \
    }                                                                                                       \
  }

#define UNIT_CODES(name)                                                                                    \
  extern "C" __global__ void name(const float* xs, const Step* steps, int16* out, int64 count, int64 length) { \
    FOR_EACH_ELEMENT(i, count) {                                                                            \
      const Step step = steps[i / length];                                                                  \
      const float code = clamp(roundf(step.zero_point + xs[i] * step.gain), -128.0f, 127.0f);               \
      out[i] = step.gain ? (int16)(code - step.zero_point) : 0;                                             \
    }                                                                                                       \
  }
