// The functions of BUCKETIZE and FAKE_QUANT. This follows library.cuh.

// k is the number of boundaries, and then the boundaries.
__device__ inline int bucket(double x, const double* k) {
  int first = 0;
  for (int last = k[0]; first < last;) {
    const int middle = (first + last) / 2;
    if (x < k[1 + middle]) last = middle; else first = middle + 1;
  }
  return first;
}

// k is the step, and the lowest and highest level in steps.
__device__ inline double fake_quant(double x, const double* k) { return clamp(floor(x / k[0] + 0.5), k[1], k[2]) * k[0]; }
