// The arithmetic of CONCATENATION. This follows library.cuh.

// k is harness.backends.concatenation.Rescaling.
__device__ inline float rescale_part(float x, const float* k) {
  return clamp(roundf(x * k[0] + k[1]) + k[2], 0.0f, 255.0f);
}
