// Comparisons.

// harness.backends.quantized.comparison.Scales, field for field. A double holds each of them exactly.
struct Scales {
  double near, scale_a, zero_a, multiplier_a, shift_a, scale_b, zero_b, multiplier_b, shift_b;
};

// A number with the sign of a - b. Near-ties go by TFLite's fixed point, which has 8 fraction bits.
__device__ inline double quantized_gap(int64 a, int64 b, const Scales* k) {
  a -= (int64)k->zero_a;
  b -= (int64)k->zero_b;
  const double gap = a * k->scale_a - b * k->scale_b;
  if (fabs(gap) > k->near) return gap;
  return rescale(a * 256, (int64)k->multiplier_a, (int64)k->shift_a) -
         rescale(b * 256, (int64)k->multiplier_b, (int64)k->shift_b);
}
