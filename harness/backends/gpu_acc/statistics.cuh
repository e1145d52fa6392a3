// The kernels of BATCH_NORM, which compute in double. This follows library.cuh.

// `parts` threads share each sum of `terms` elements, or of their squared distances from its `centre`.
// `rows` has the kept axes, then the reduced ones.
#define PARTIAL_SUMS(name, Stored)                                                                        \
  extern "C" __global__ void name(const Stored* xs, const double* centre, double* out, int64 count,       \
                                  int64 parts, int64 terms, int64 squared, const int64* rows,             \
                                  int64 kept, int64 reduced) {                                            \
    FOR_EACH_ELEMENT(i, count) {                                                                          \
      const Stored* first = xs + offset(i / parts, rows, kept);                                           \
      double total = 0;                                                                                   \
      for (int64 j = i % parts; j < terms; j += parts) {                                                  \
        const double x = load(first[offset(j, rows + 2 * kept, reduced)]);                                \
        total += squared ? (x - centre[i / parts]) * (x - centre[i / parts]) : x;                         \
      }                                                                                                   \
      out[i] = total;                                                                                     \
    }                                                                                                     \
  }

#define MEAN_OF_PARTS(name, Result)                                                                       \
  extern "C" __global__ void name(const double* sums, Result* out, int64 count, int64 parts, int64 terms) { \
    FOR_EACH_ELEMENT(i, count) {                                                                          \
      double total = 0;                                                                                   \
      for (int64 j = 0; j < parts; ++j) total += sums[i * parts + j];                                     \
      store(out + i, total / terms);                                                                      \
    }                                                                                                     \
  }

// In these two, k is epsilon and momentum.
#define RUNNING(name, Stored)                                                                             \
  extern "C" __global__ void name(const Stored* old, const double* batch, Stored* out, int64 count,       \
                                  const double* k) {                                                      \
    FOR_EACH_ELEMENT(i, count) store(out + i, load(old[i]) * k[1] + batch[i] * (1 - k[1]));               \
  }

// A row (mean, gain, bias) for each channel. Bits 0 and 1 of `given` say that scale and bias are there.
// The statistics are stored as given, or are the batch's in double.
#define COEFFICIENTS(name, Stored, Statistic)                                                             \
  extern "C" __global__ void name(const Stored* scale, const Stored* bias, const Statistic* mean,         \
                                  const Statistic* variance, double* out, int64 count, int64 given,       \
                                  const double* k) {                                                      \
    FOR_EACH_ELEMENT(i, count / 3) {                                                                      \
      out[3 * i] = load(mean[i]);                                                                         \
      out[3 * i + 1] = (given & 1 ? load(scale[i]) : 1) / sqrt(load(variance[i]) + k[0]);                 \
      out[3 * i + 2] = given & 2 ? load(bias[i]) : 0;                                                     \
    }                                                                                                     \
  }
#define GIVEN_COEFFICIENTS(name, Stored) COEFFICIENTS(name, Stored, Stored)
#define BATCH_COEFFICIENTS(name, Stored) COEFFICIENTS(name, Stored, double)

#define NORMALIZE(name, Stored)                                                                           \
  extern "C" __global__ void name(const Stored* xs, const double* coefficients, Stored* out, int64 count, \
                                  int64 channels, int64 inner, const float* activation) {                 \
    FOR_EACH_ELEMENT(i, count) {                                                                          \
      const double* row = coefficients + 3 * (i / inner % channels);                                      \
      store(out + i, activate((load(xs[i]) - row[0]) * row[1] + row[2], activation));                     \
    }                                                                                                     \
  }
