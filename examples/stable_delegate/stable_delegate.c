/* A small stable-ABI delegate: float32 RELU6 and NEG, written against the opaque API alone.
 *
 *   cc -shared -fPIC -O2 -o libstable.so stable_delegate.c opaque_api.c
 *
 * It reads one of the TFLiteSettings, google_edgetpu_settings.model_identifier, as the name of a fault to plant:
 *   no_upper_limit   RELU6 forgets the 6
 *   overrun          RELU6 writes one element past the end of its output
 *   fail_invoke      it claims RELU6, then reports an error
 */

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "opaque_api.h"

typedef enum { NONE, NO_UPPER_LIMIT, OVERRUN, FAIL_INVOKE, FAULTS } Fault;
static const char *const FAULT_NAMES[FAULTS] = {"none", "no_upper_limit", "overrun", "fail_invoke"};

typedef struct {
  Fault fault;
  int last_errno;
} Stable;

typedef struct {
  Stable *stable;
  TfLiteBuiltinOperator op;
} Kernel;

/* Returns the node's operator if the delegate can run it, and otherwise -1. */
static int runnable_op(TfLiteOpaqueContext *context, int index) {
  TfLiteOpaqueNode *node;
  TfLiteOperator *kernel;
  if (TfLiteOpaqueContextGetNodeAndRegistration(context, index, &node, &kernel) != kTfLiteOk) return -1;
  int op = TfLiteOperatorGetBuiltInCode(kernel);
  if (op != kTfLiteBuiltinRelu6 && op != kTfLiteBuiltinNeg) return -1;
  return TfLiteOpaqueTensorType(TfLiteOpaqueNodeGetInput(context, node, 0)) == kTfLiteFloat32 ? op : -1;
}

static void *init_kernel(TfLiteOpaqueContext *context, const char *buffer, size_t length) {
  (void)length;
  const TfLiteOpaqueDelegateParams *params = (const TfLiteOpaqueDelegateParams *)buffer;
  Kernel *kernel = malloc(sizeof *kernel);
  *kernel = (Kernel){params->delegate_data, runnable_op(context, params->nodes_to_replace->data[0])};
  return kernel;
}

static void free_kernel(TfLiteOpaqueContext *context, void *kernel) {
  (void)context;
  free(kernel);
}

static TfLiteStatus prepare_kernel(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  const TfLiteOpaqueTensor *input = TfLiteOpaqueNodeGetInput(context, node, 0);
  TfLiteIntArray *shape = TfLiteIntArrayCreate(TfLiteOpaqueTensorNumDims(input));
  for (int axis = 0; axis < shape->size; axis++) shape->data[axis] = TfLiteOpaqueTensorDim(input, axis);
  return TfLiteOpaqueContextResizeTensor(context, TfLiteOpaqueNodeGetOutput(context, node, 0), shape);
}

static TfLiteStatus invoke_kernel(TfLiteOpaqueContext *context, TfLiteOpaqueNode *node) {
  const Kernel *kernel = TfLiteOpaqueNodeGetUserData(node);
  Fault fault = kernel->op == kTfLiteBuiltinRelu6 ? kernel->stable->fault : NONE;
  if (fault == FAIL_INVOKE) {
    kernel->stable->last_errno = EIO;
    TfLiteOpaqueContextReportError(context, "stable: operator %d timed out", kernel->op);
    return kTfLiteError;
  }
  const TfLiteOpaqueTensor *input = TfLiteOpaqueNodeGetInput(context, node, 0);
  const float *x = TfLiteOpaqueTensorData(input);
  float *y = TfLiteOpaqueTensorData(TfLiteOpaqueNodeGetOutput(context, node, 0));
  size_t count = TfLiteOpaqueTensorByteSize(input) / sizeof *x;
  for (size_t i = 0; i < count; i++) {
    if (kernel->op == kTfLiteBuiltinNeg) y[i] = -x[i];
    else y[i] = x[i] < 0 ? 0 : x[i] > 6 && fault != NO_UPPER_LIMIT ? 6 : x[i]; /* in this order NaN stays NaN */
  }
  if (fault == OVERRUN && count) y[count] = 0;
  return kTfLiteOk;
}

/* Each node becomes a partition of its own, so the partition's input and output are the node's. */
static TfLiteStatus claim_nodes(TfLiteOpaqueContext *context, TfLiteOpaqueDelegate *delegate, void *data) {
  (void)data;
  TfLiteIntArray *plan;
  TfLiteStatus status = TfLiteOpaqueContextGetExecutionPlan(context, &plan);
  if (status != kTfLiteOk) return status;
  plan = TfLiteIntArrayCopy(plan); /* replacing a node changes the runtime's */
  TfLiteIntArray *one = TfLiteIntArrayCreate(1);
  for (int i = 0; i < plan->size && status == kTfLiteOk; i++) {
    one->data[0] = plan->data[i];
    if (runnable_op(context, plan->data[i]) < 0) continue;
    TfLiteOperator *kernel = TfLiteOperatorCreate(kTfLiteBuiltinDelegate, "Stable", 1, NULL);
    TfLiteOperatorSetInit(kernel, init_kernel);
    TfLiteOperatorSetFree(kernel, free_kernel);
    TfLiteOperatorSetPrepare(kernel, prepare_kernel);
    TfLiteOperatorSetInvoke(kernel, invoke_kernel);
    status = TfLiteOpaqueContextReplaceNodeSubsetsWithDelegateKernels(context, kernel, one, delegate);
  }
  TfLiteIntArrayFree(one);
  TfLiteIntArrayFree(plan);
  return status;
}

/* Returns the table or string in a field of a FlatBuffers table, or NULL if it is absent.
 * A delegate of your own uses the accessors of configuration_generated.h. */
static const char *field_of(const char *table, int slot) {
  if (!table) return NULL;
  const uint16_t *vtable = (const uint16_t *)(table - *(const int32_t *)table);
  if (2 + slot >= vtable[0] / 2 || !vtable[2 + slot]) return NULL;
  const char *field = table + vtable[2 + slot];
  return field + *(const uint32_t *)field;
}

static TfLiteOpaqueDelegate *create(const void *settings) {
  enum { GOOGLE_EDGETPU_SETTINGS = 13, MODEL_IDENTIFIER = 4 };
  const char *string = field_of(field_of(settings, GOOGLE_EDGETPU_SETTINGS), MODEL_IDENTIFIER);
  const char *name = string ? string + sizeof(uint32_t) : "none"; /* a string starts with its length */
  for (Fault fault = NONE; fault < FAULTS; fault++) {
    if (strcmp(name, FAULT_NAMES[fault])) continue;
    Stable *stable = malloc(sizeof *stable);
    *stable = (Stable){.fault = fault};
    return TfLiteOpaqueDelegateCreate(&(TfLiteOpaqueDelegateBuilder){.data = stable, .Prepare = claim_nodes});
  }
  fprintf(stderr, "stable: there is no fault %s\n", name);
  return NULL;
}

static void destroy(TfLiteOpaqueDelegate *delegate) {
  free(TfLiteOpaqueDelegateGetData(delegate));
  TfLiteOpaqueDelegateDelete(delegate);
}

static int last_errno(TfLiteOpaqueDelegate *delegate) {
  return ((Stable *)TfLiteOpaqueDelegateGetData(delegate))->last_errno;
}

static const TfLiteOpaqueDelegatePlugin PLUGIN = {create, destroy, last_errno};

const TfLiteStableDelegate TFL_TheStableDelegate = {TFL_STABLE_DELEGATE_ABI_VERSION, "example_stable_delegate",
                                                    "1.0.0", &PLUGIN};
