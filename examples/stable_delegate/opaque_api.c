/* TFLite's opaque delegate API, for a stable delegate that expects its host to export it. No Python runtime does.
 *
 * Link this file into the delegate, or build it alone and preload it:
 *
 *   cc -shared -fPIC -O2 -o libopaque.so opaque_api.c
 *   LD_PRELOAD=$PWD/libopaque.so tflite-harness run --delegate ./libmine.so
 *
 * It uses only the runtime's C structs, so it is not tied to one build of the runtime. It therefore lacks the
 * functions that reach into the C++ class Subgraph (a subgraph's inputs, outputs, variables, name and count of
 * nodes; other subgraphs; the model's file), and those for strings, stability and asynchronous kernels.
 * A delegate that uses one of them does not load, and the error names the function.
 */

#include "opaque_api.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the opaque types are inside the runtime: the structs of common.h and common_internal.h. */

typedef TfLiteOpaqueContext Context;
typedef TfLiteOpaqueNode Node;
typedef TfLiteOpaqueTensor Tensor;
typedef TfLiteOpaqueTensorBuilder TensorBuilder;

struct TfLiteOpaqueTensor {
  TfLiteType type;
  void *data;
  TfLiteIntArray *dims;
  TfLiteQuantizationParams params;
  TfLiteAllocationType allocation_type;
  size_t bytes;
  void *allocation;
  const char *name;
  void *delegate;
  int buffer_handle;
  bool data_is_stale, is_variable;
  TfLiteQuantization quantization;
  void *sparsity;
  TfLiteIntArray *dims_signature;
};

struct TfLiteOpaqueNode {
  TfLiteIntArray *inputs, *outputs, *intermediates, *temporaries;
  void *user_data, *builtin_data;
  const void *custom_initial_data;
  int custom_initial_data_size;
};

struct TfLiteOperator {
  const char *custom_name;
  int version;
  void *(*init)(Context *, const char *, size_t);
  void (*free)(Context *, void *);
  TfLiteStatus (*prepare)(Context *, Node *), (*invoke)(Context *, Node *);
  void *async_kernel;
  int32_t builtin_code;
  int node_index;
  uint64_t inplace_operator;
  void *user_data;
  void *(*init_with_data)(void *, Context *, const char *, size_t);
  void (*free_with_data)(void *, Context *, void *);
  TfLiteStatus (*prepare_with_data)(void *, Context *, Node *), (*invoke_with_data)(void *, Context *, Node *);
  void *async_kernel_with_data;
  void *later_fields[16]; /* the runtime reads the struct at its own size, which grows */
};

/* It is passed by value, so with 32-bit pointers it must end where the runtime's does. */
typedef struct {
  void *functions[5];
  int32_t builtin_code;
  const char *custom_name;
  int version;
  TfLiteOperator *registration_external;
  void *async_kernel;
  uint64_t inplace_operator;
#if UINTPTR_MAX > UINT32_MAX
  void *later_fields[16];
#endif
} Registration;

struct TfLiteOpaqueContext {
  size_t tensors_size;
  TfLiteStatus (*GetExecutionPlan)(Context *, TfLiteIntArray **);
  Tensor *tensors;
  void *impl;
  TfLiteStatus (*ResizeTensor)(Context *, Tensor *, TfLiteIntArray *);
  void (*ReportError)(Context *, const char *format, ...);
  TfLiteStatus (*AddTensors)(Context *, int count, int *first);
  TfLiteStatus (*GetNodeAndRegistration)(Context *, int index, Node **, Registration **);
  TfLiteStatus (*ReplaceNodeSubsetsWithDelegateKernels)(Context *, Registration, const TfLiteIntArray *,
                                                        TfLiteOpaqueDelegate *);
  int recommended_num_threads;
  void *(*GetExternalContext)(Context *, TfLiteExternalContextType);
  void *SetExternalContext;
  bool allow_fp32_relax_to_fp16;
  void *profiler_and_other_functions[9];
  TfLiteStatus (*GetModelMetadata)(const Context *, const char *name, const char **data, size_t *bytes);
};

/* A TfLiteDelegate that has a builder and no functions of its own. */
typedef struct {
  void *data, *functions[4];
  int64_t flags;
  TfLiteOpaqueDelegateBuilder *opaque_delegate_builder;
  void *later_fields[16];
  TfLiteOpaqueDelegateBuilder builder;
  void *later_fields_of_the_builder[16];
} Delegate;

struct TfLiteOpaqueTensorBuilder {
  Tensor tensor;
};

/* Arrays. The runtime frees them with `free`. */

static size_t array_bytes(int size) { return sizeof(TfLiteIntArray) + (size_t)size * sizeof(int); }

TfLiteIntArray *TfLiteIntArrayCreate(int size) {
  TfLiteIntArray *array = malloc(array_bytes(size));
  if (array) array->size = size;
  return array;
}

TfLiteIntArray *TfLiteIntArrayCopy(const TfLiteIntArray *array) {
  TfLiteIntArray *copy = array ? TfLiteIntArrayCreate(array->size) : NULL;
  return copy ? memcpy(copy, array, array_bytes(array->size)) : NULL;
}

void TfLiteIntArrayFree(TfLiteIntArray *array) { free(array); }

int TfLiteIntArrayEqualsArray(const TfLiteIntArray *a, int size, const int b[]) {
  if (!a || a->size != size) return !a && !size;
  return !size || !memcmp(a->data, b, (size_t)size * sizeof *b);
}

int TfLiteIntArrayEqual(const TfLiteIntArray *a, const TfLiteIntArray *b) {
  return a == b || (a && b && TfLiteIntArrayEqualsArray(a, b->size, b->data));
}

/* A float has the size of an int. */
TfLiteFloatArray *TfLiteFloatArrayCreate(int size) { return (TfLiteFloatArray *)TfLiteIntArrayCreate(size); }
void TfLiteFloatArrayFree(TfLiteFloatArray *array) { free(array); }

/* Delegates. */

TfLiteOpaqueDelegate *TfLiteOpaqueDelegateCreate(const TfLiteOpaqueDelegateBuilder *builder) {
  Delegate *delegate = builder ? calloc(1, sizeof *delegate) : NULL;
  if (delegate) delegate->builder = *builder, delegate->opaque_delegate_builder = &delegate->builder;
  return (TfLiteOpaqueDelegate *)delegate;
}

void TfLiteOpaqueDelegateDelete(TfLiteOpaqueDelegate *delegate) { free(delegate); }

void *TfLiteOpaqueDelegateGetData(const TfLiteOpaqueDelegate *opaque) {
  const Delegate *delegate = (const Delegate *)opaque;
  if (!delegate) return NULL;
  return delegate->opaque_delegate_builder ? delegate->opaque_delegate_builder->data : delegate->data;
}

void *TfLiteKernelInitFailed(void) { return (void *)-1; }

/* Operators. The runtime frees one that is given to it. */

TfLiteOperator *TfLiteOperatorCreate(TfLiteBuiltinOperator code, const char *name, int version, void *user_data) {
  TfLiteOperator *op = malloc(sizeof *op);
  if (op) *op = (TfLiteOperator){.custom_name = name, .version = version, .builtin_code = code,
                                 .node_index = -1, .user_data = user_data};
  return op;
}

void TfLiteOperatorDelete(TfLiteOperator *op) { free(op); }
TfLiteBuiltinOperator TfLiteOperatorGetBuiltInCode(const TfLiteOperator *op) { return op->builtin_code; }
const char *TfLiteOperatorGetCustomName(const TfLiteOperator *op) { return op->custom_name; }
int TfLiteOperatorGetVersion(const TfLiteOperator *op) { return op ? op->version : -1; }
void *TfLiteOperatorGetUserData(const TfLiteOperator *op) { return op ? op->user_data : NULL; }
void TfLiteOperatorSetInplaceOperator(TfLiteOperator *op, uint64_t flags) { op->inplace_operator = flags; }

/* Defines TfLiteOperatorSetName and TfLiteOperatorSetNameWithData. */
#define SETTERS(Name, field, Result, ...)                                                                   \
  void TfLiteOperatorSet##Name(TfLiteOperator *op, Result (*function)(__VA_ARGS__)) { op->field = function; } \
  TfLiteStatus TfLiteOperatorSet##Name##WithData(TfLiteOperator *op, Result (*function)(void *, __VA_ARGS__)) { \
    op->field##_with_data = function;                                                                       \
    return kTfLiteOk;                                                                                       \
  }

SETTERS(Init, init, void *, Context *, const char *, size_t)
SETTERS(Free, free, void, Context *, void *)
SETTERS(Prepare, prepare, TfLiteStatus, Context *, Node *)
SETTERS(Invoke, invoke, TfLiteStatus, Context *, Node *)

/* Describes a builtin kernel. A delegate may keep the result, so there is one for each kind, and it stays. */
static TfLiteOperator *operator_for(const Registration *kernel) {
  typedef struct Entry {
    struct Entry *next;
    TfLiteOperator op;
    char name[];
  } Entry;
  static Entry *_Atomic entries;
  const char *name = kernel->custom_name ? kernel->custom_name : "";
  for (Entry *each = entries; each; each = each->next)
    if (each->op.builtin_code == kernel->builtin_code && each->op.version == kernel->version &&
        !strcmp(each->name, name))
      return &each->op;
  Entry *entry = malloc(sizeof *entry + strlen(name) + 1);
  if (!entry) return NULL;
  strcpy(entry->name, name);
  entry->op = (TfLiteOperator){.custom_name = kernel->custom_name ? entry->name : NULL, .version = kernel->version,
                               .builtin_code = kernel->builtin_code, .node_index = -1};
  entry->next = entries;
  while (!atomic_compare_exchange_weak(&entries, &entry->next, entry)) continue;
  return &entry->op;
}

/* Contexts. */

TfLiteStatus TfLiteOpaqueContextGetExecutionPlan(Context *context, TfLiteIntArray **plan) {
  return context->GetExecutionPlan(context, plan);
}

TfLiteStatus TfLiteOpaqueContextGetNodeAndRegistration(Context *context, int index, Node **node,
                                                       TfLiteOperator **op) {
  Registration *kernel;
  TfLiteStatus status = context->GetNodeAndRegistration(context, index, node, &kernel);
  if (status != kTfLiteOk) return status;
  *op = kernel->registration_external ? kernel->registration_external : operator_for(kernel);
  return *op ? kTfLiteOk : kTfLiteError;
}

TfLiteStatus TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(Context *context, TfLiteOperator *op,
                                                                      const TfLiteIntArray *nodes,
                                                                      TfLiteOpaqueDelegate *delegate) {
  Registration kernel = {.registration_external = op};
  return context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, nodes, delegate);
}

Tensor *TfLiteOpaqueContextGetOpaqueTensor(const Context *context, int index) { return &context->tensors[index]; }
size_t TfLiteOpaqueContextGetNumTensors(const Context *context) { return context->tensors_size; }

TfLiteStatus TfLiteOpaqueContextResizeTensor(Context *context, Tensor *tensor, TfLiteIntArray *shape) {
  return context->ResizeTensor(context, tensor, shape);
}

TfLiteStatus TfLiteOpaqueContextGetExternalContext(Context *context, void **found, TfLiteExternalContextType type) {
  *found = context->GetExternalContext(context, type);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueContextGetMetadata(Context *context, const char *name, const char **data, size_t *bytes) {
  return context->GetModelMetadata(context, name, data, bytes);
}

void TfLiteOpaqueContextReportErrorVa(Context *context, const char *format, va_list arguments) {
  char message[1024]; /* the runtime keeps no more */
  if (vsnprintf(message, sizeof message, format, arguments) >= 0) context->ReportError(context, "%s", message);
}

void TfLiteOpaqueContextReportError(Context *context, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  TfLiteOpaqueContextReportErrorVa(context, format, arguments);
  va_end(arguments);
}

const char *TfLiteTypeGetName(TfLiteType type) {
  static const char *const names[] = {
      "NOTYPE", "FLOAT32", "INT32", "UINT8", "INT64", "STRING", "BOOL", "INT16", "COMPLEX64", "INT8", "FLOAT16",
      "FLOAT64", "COMPLEX128", "UINT64", "RESOURCE", "VARIANT", "UINT32", "UINT16", "INT4", "BFLOAT16", "INT2", "UINT4"};
  return (size_t)type < sizeof names / sizeof *names ? names[type] : "Unknown type";
}

TfLiteStatus TfLiteOpaqueContextGetSizeOfType(Context *context, TfLiteType type, size_t *bytes) {
  /* By TfLiteType. Strings, resources and variants have no size, and a sub-byte type counts as one byte. */
  static const uint8_t sizes[] = {0, 4, 4, 1, 8, 0, 1, 2, 8, 1, 2, 8, 16, 8, 0, 0, 4, 2, 1, 2, 1, 1, 1, 1};
  if ((size_t)type >= sizeof sizes || !sizes[type]) {
    if (context) context->ReportError(context, "type %d has no fixed size", type);
    return kTfLiteError;
  }
  *bytes = sizes[type];
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueContextAddTensor(Context *context, TensorBuilder *builder, int *new_index) {
  const Tensor *wanted = &builder->tensor;
  bool in_arena = wanted->allocation_type == kTfLiteArenaRw || wanted->allocation_type == kTfLiteArenaRwPersistent;
  if (wanted->data ? wanted->allocation_type != kTfLiteDynamic : !in_arena) {
    context->ReportError(context, "a new tensor must be dynamic with data, or in the arena without");
    return kTfLiteError;
  }
  int index;
  TfLiteStatus status = context->AddTensors(context, 1, &index);
  if (status != kTfLiteOk) return status;
  Tensor *tensor = &context->tensors[index];
  tensor->type = wanted->type, tensor->data = wanted->data, tensor->allocation_type = wanted->allocation_type;
  tensor->params = wanted->params, tensor->quantization = wanted->quantization;
  if (new_index) *new_index = index;
  return kTfLiteOk;
}

TensorBuilder *TfLiteOpaqueTensorBuilderCreate(void) { return calloc(1, sizeof(TensorBuilder)); }
void TfLiteOpaqueTensorBuilderDelete(TensorBuilder *builder) { free(builder); }

#define BUILDER_SETTER(Name, field, Type)                                                 \
  TensorBuilder *TfLiteOpaqueTensorBuilderSet##Name(TensorBuilder *builder, Type value) { \
    builder->tensor.field = value;                                                        \
    return builder;                                                                       \
  }

BUILDER_SETTER(Type, type, TfLiteType)
BUILDER_SETTER(Data, data, void *)
BUILDER_SETTER(AllocationType, allocation_type, TfLiteAllocationType)
BUILDER_SETTER(QuantizationParams, params, TfLiteQuantizationParams)
BUILDER_SETTER(Quantization, quantization, TfLiteQuantization)

/* Nodes. */

static int element(const TfLiteIntArray *array, int place) {
  return place >= 0 && place < array->size ? array->data[place] : -1;
}

static Tensor *tensor_or_null(const Context *context, int index) { return index < 0 ? NULL : &context->tensors[index]; }

static TfLiteStatus list(const TfLiteIntArray *array, const int **indices, int *count) {
  *indices = array->data, *count = array->size;
  return kTfLiteOk;
}

int TfLiteOpaqueNodeNumberOfInputs(const Node *node) { return node->inputs->size; }
int TfLiteOpaqueNodeNumberOfOutputs(const Node *node) { return node->outputs->size; }
int TfLiteOpaqueNodeGetInputTensorIndex(const Node *node, int place) { return element(node->inputs, place); }
int TfLiteOpaqueNodeGetOutputTensorIndex(const Node *node, int place) { return element(node->outputs, place); }
void *TfLiteOpaqueNodeGetUserData(const Node *node) { return node->user_data; }
void *TfLiteOpaqueNodeGetBuiltinData(const Node *node) { return node->builtin_data; }

const Tensor *TfLiteOpaqueNodeGetInput(const Context *context, const Node *node, int place) {
  return tensor_or_null(context, element(node->inputs, place));
}

Tensor *TfLiteOpaqueNodeGetOutput(Context *context, const Node *node, int place) {
  return tensor_or_null(context, element(node->outputs, place));
}

TfLiteStatus TfLiteOpaqueNodeInputs(const Node *node, const int **indices, int *count) {
  return list(node->inputs, indices, count);
}

TfLiteStatus TfLiteOpaqueNodeOutputs(const Node *node, const int **indices, int *count) {
  return list(node->outputs, indices, count);
}

TfLiteStatus TfLiteOpaqueNodeTemporaries(const Node *node, const int **indices, int *count) {
  return list(node->temporaries, indices, count);
}

TfLiteStatus TfLiteOpaqueNodeSetTemporaries(Node *node, const int *indices, int count) {
  TfLiteIntArray *array = count < 0 ? NULL : TfLiteIntArrayCreate(count);
  if (!array) return kTfLiteError;
  for (int i = 0; i < count; i++) array->data[i] = indices[i];
  free(node->temporaries);
  node->temporaries = array;
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueNodeGetCustomInitialData(const Node *node, const void **data, int *size) {
  *data = node->custom_initial_data, *size = node->custom_initial_data_size;
  return kTfLiteOk;
}

/* Tensors. */

TfLiteType TfLiteOpaqueTensorType(const Tensor *tensor) { return tensor->type; }
int32_t TfLiteOpaqueTensorNumDims(const Tensor *tensor) { return tensor->dims ? tensor->dims->size : -1; }
int32_t TfLiteOpaqueTensorDim(const Tensor *tensor, int32_t axis) { return tensor->dims->data[axis]; }
size_t TfLiteOpaqueTensorByteSize(const Tensor *tensor) { return tensor->bytes; }
void *TfLiteOpaqueTensorData(const Tensor *tensor) { return tensor ? tensor->data : NULL; }
const char *TfLiteOpaqueTensorName(const Tensor *tensor) { return tensor->name; }
int TfLiteOpaqueTensorIsVariable(const Tensor *tensor) { return tensor->is_variable; }
TfLiteAllocationType TfLiteOpaqueTensorGetAllocationType(const Tensor *tensor) { return tensor->allocation_type; }
TfLiteQuantization TfLiteOpaqueTensorGetQuantization(const Tensor *tensor) { return tensor->quantization; }
TfLiteQuantizationParams TfLiteOpaqueTensorGetQuantizationParams(const Tensor *tensor) { return tensor->params; }

TfLiteStatus TfLiteOpaqueTensorGetNumDimsSignature(const Tensor *tensor, int32_t *rank) {
  *rank = tensor->dims_signature ? tensor->dims_signature->size : -1;
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueTensorGetDimSignature(const Tensor *tensor, int32_t axis, int32_t *length) {
  *length = (tensor->dims_signature && tensor->dims_signature->size ? tensor->dims_signature : tensor->dims)->data[axis];
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueTensorCopyFromBuffer(Tensor *tensor, const void *data, size_t bytes) {
  if (bytes != tensor->bytes) return kTfLiteError;
  if (bytes) memcpy(tensor->data, data, bytes);
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueTensorCopyToBuffer(const Tensor *tensor, void *data, size_t bytes) {
  if (bytes != tensor->bytes) return kTfLiteError;
  if (bytes) memcpy(data, tensor->data, bytes);
  return kTfLiteOk;
}

void TfLiteOpaqueTensorSetAllocationTypeToDynamic(Tensor *tensor) {
  if (tensor->allocation_type != kTfLiteDynamic) tensor->allocation_type = kTfLiteDynamic, tensor->data = NULL;
}
