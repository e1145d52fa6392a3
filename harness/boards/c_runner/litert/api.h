/* The part of LiteRT's C API that the device uses. It is declared here and loaded with dlopen, so that the runner
 * builds without LiteRT's headers and without a link step. */

#ifndef TFLITE_HARNESS_LITERT_API_H
#define TFLITE_HARNESS_LITERT_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void *Handle; /* any of LiteRT's opaque pointers */

enum { ON_CPU = 1, ON_GPU = 2, ON_NPU = 4 };
enum { TAG_PLUGIN_DIR = 0, TAG_DISPATCH_DIR = 1, TAG_RUNTIME_DIR = 22, TAG_ACCELERATORS = 24 };
enum { ANY_INT = 2, ANY_STRING = 8 };
enum { LOCK_FOR_READING = 0, LOCK_FOR_WRITING = 1 };
enum { HOST_MEMORY = 1, LAYOUT_RANK = 8, STATUS_COMPILATION = 504 };
enum { OP_COMPOSITE = 206, EVENT_OPERATOR = 2 };

typedef struct {
  int tag;
  struct {
    int type;
    union {
      int64_t number;
      const char *text;
    };
  } value;
} EnvironmentOption;

typedef struct {
  unsigned rank : 7, has_strides : 1;
  int32_t dimensions[LAYOUT_RANK];
  uint32_t strides[LAYOUT_RANK];
} Layout;

typedef struct {
  int element_type;
  Layout layout;
} TensorType;

typedef struct {
  const char *tag;
  int type;
  uint64_t start, duration;
  size_t memory_use[6];
  uint64_t node, subgraph; /* that is what they hold in an operator's event */
  int source;
} ProfiledEvent;

/* Each is LiteRtNAME in the library. Those that return an int return 0 if all went well. */
#define LITERT_FUNCTIONS(F)                                                                    \
  F(int, CreateEnvironment, (int, const EnvironmentOption *, Handle *))                        \
  F(int, CreateOptions, (Handle *))                                                            \
  F(void, DestroyOptions, (Handle))                                                            \
  F(int, SetOptionsHardwareAccelerators, (Handle, int))                                        \
  F(int, CreateOpaqueOptions, (const char *, void *, void (*)(void *), Handle *))              \
  F(int, AddOpaqueOptions, (Handle, Handle))                                                   \
  F(int, CreateModelFromBuffer, (Handle, const void *, size_t, Handle *))                      \
  F(void, DestroyModel, (Handle))                                                              \
  F(int, GetModelSubgraph, (Handle, size_t, Handle *))                                         \
  F(int, GetNumSubgraphInputs, (Handle, size_t *))                                             \
  F(int, GetNumSubgraphOutputs, (Handle, size_t *))                                            \
  F(int, GetSubgraphInput, (Handle, size_t, Handle *))                                         \
  F(int, GetSubgraphOutput, (Handle, size_t, Handle *))                                        \
  F(int, GetNumSubgraphOps, (Handle, size_t *))                                                \
  F(int, GetSubgraphOp, (Handle, size_t, Handle *))                                            \
  F(int, GetNumOpOutputs, (Handle, size_t *))                                                  \
  F(int, GetOpOutput, (Handle, size_t, Handle *))                                              \
  F(int, GetNumModelSignatures, (Handle, size_t *))                                            \
  F(int, GetModelSignature, (Handle, size_t, Handle *))                                        \
  F(int, GetSignatureSubgraph, (Handle, Handle *))                                             \
  F(int, GetSignatureInputTensorByIndex, (Handle, size_t, Handle *))                           \
  F(int, GetSignatureOutputTensorByIndex, (Handle, size_t, Handle *))                          \
  F(int, GetRankedTensorType, (Handle, TensorType *))                                          \
  F(int, CreateCompiledModel, (Handle, Handle, Handle, Handle *))                              \
  F(void, DestroyCompiledModel, (Handle))                                                      \
  F(int, CompiledModelIsFullyAccelerated, (Handle, bool *))                                    \
  F(int, CompiledModelIsNonCpuFullyAccelerated, (Handle, bool *))                              \
  F(int, CompiledModelResizeInputTensorNonStrict, (Handle, size_t, size_t, const int *, size_t)) \
  F(int, GetCompiledModelInputTensorLayout, (Handle, size_t, size_t, Layout *))                \
  F(int, GetCompiledModelOutputTensorLayouts, (Handle, size_t, size_t, Layout *, bool))        \
  F(int, GetCompiledModelInputBufferRequirements, (Handle, size_t, size_t, Handle *))          \
  F(int, GetCompiledModelOutputBufferRequirements, (Handle, size_t, size_t, Handle *))         \
  F(int, GetTensorBufferRequirementsSupportedTensorBufferType, (Handle, int, int *))           \
  F(int, GetTensorBufferRequirementsBufferSize, (Handle, size_t *))                            \
  F(int, CreateTensorBufferFromHostMemory, (const TensorType *, void *, size_t, void (*)(void *), Handle *)) \
  F(int, CreateManagedTensorBufferFromRequirements, (Handle, const TensorType *, Handle, Handle *)) \
  F(int, LockTensorBuffer, (Handle, void **, int))                                             \
  F(int, UnlockTensorBuffer, (Handle))                                                         \
  F(void, DestroyTensorBuffer, (Handle))                                                       \
  F(int, SetCompiledModelCancellationFunction, (Handle, void *, bool (*)(void *)))             \
  F(int, RunCompiledModel, (Handle, size_t, size_t, Handle *, size_t, Handle *))

/* Without these, a model that XNNPACK takes in part is unsupported. */
#define LITERT_PROFILING_FUNCTIONS(F)                                         \
  F(int, GetNumModelSubgraphs, (Handle, size_t *))                            \
  F(int, GetOpCode, (Handle, int *))                                          \
  F(int, GetSHLOCompositeOpName, (Handle, const char **))                     \
  F(int, CompiledModelGetDelegationMetrics, (Handle, Handle *))               \
  F(int, GetDelegationMetricsTotalNodeCount, (Handle, int *))                 \
  F(int, GetNumDelegationMetricsAccelerators, (Handle, size_t *))             \
  F(int, GetDelegationMetricsAccelerator, (Handle, size_t, Handle *))         \
  F(int, GetAcceleratorDelegationMetricsDelegatedNodeCount, (Handle, int *))  \
  F(int, CompiledModelGetProfiler, (Handle, Handle *))                        \
  F(int, StartProfiler, (Handle))                                             \
  F(int, GetNumProfilerEvents, (Handle, int *))                               \
  F(int, GetProfilerEvents, (Handle, int, ProfiledEvent *))

#define LITERT_MEMBER(result, name, parameters) result(*name) parameters;
typedef struct {
  LITERT_FUNCTIONS(LITERT_MEMBER)
  LITERT_PROFILING_FUNCTIONS(LITERT_MEMBER)
  bool can_profile; /* the library has all of the second list */
} LiteRtApi;

extern LiteRtApi litert;

/* Fills `litert`, and gives the library's whole path. Returns why it cannot, or NULL. */
const char *litert_open(const char *library, const char **path);

#endif
