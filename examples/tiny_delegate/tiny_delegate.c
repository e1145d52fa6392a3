/* A small, real external delegate: float32 RELU, RELU6, NEG, and ADD without broadcasting.
 *
 *   cc -shared -fPIC -O2 -o libtiny.so tiny_delegate.c
 *
 * Options:
 *   fault=no_upper_limit   RELU6 forgets the 6
 *   fault=abort, segfault or hang   RELU6 does that when it is invoked
 *   fault=fail_prepare or fail_invoke   it claims RELU6, then reports an error
 *   fault=clobber          RELU6 also overwrites its input
 *   fault=idle             it claims every node, and computes nothing
 *   fault=greedy           it claims every node, and fails on those that it cannot run
 *   max_elements=N         it leaves larger tensors to the runtime
 *   dynamic=true           it follows a resize itself, and is not asked again which nodes it takes
 */

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What it needs of TFLite's tflite/core/c/common.h. A delegate of your own includes that header. */

enum { OK = 0, ERROR = 1 };
enum { FLOAT32 = 1 };
enum { ALLOW_DYNAMIC_TENSORS = 1 };
enum { ADD = 0, RELU = 19, RELU6 = 21, NEG = 59 };

typedef struct Context Context;
typedef struct Delegate Delegate;

typedef struct {
  int size;
  int data[];
} IntArray;

typedef struct {
  int type;
  float *data;
  IntArray *dims;
  float scale;
  int32_t zero_point;
  int allocation_type;
  size_t bytes;
  void *allocation, *name, *delegate;
  int buffer_handle;
  bool data_is_stale, is_variable;
  int quantization_type;
  void *quantization, *sparsity, *dims_signature;
} Tensor;

typedef struct {
  IntArray *inputs, *outputs, *intermediates, *temporaries;
  void *user_data, *builtin_data;
} Node;

/* It is passed by value. With 32-bit pointers the arguments after it lie behind it on the stack, so it must have
 * exactly the size and alignment of the runtime's. This is the struct of TFLite 2.14 and later. */
typedef struct {
  void *(*init)(Context *, const char *buffer, size_t length);
  void (*free)(Context *, void *user_data);
  int (*prepare)(Context *, Node *);
  int (*invoke)(Context *, Node *);
  void *profiling_string;
  int32_t builtin_code;
  const char *custom_name;
  int version;
  void *registration_external, *async_kernel;
  uint64_t inplace_operator;
#if UINTPTR_MAX > UINT32_MAX
  void *later_fields[16]; /* the runtime reads the struct at its own size, which grows */
#endif
} Registration;

struct Context {
  size_t tensors_size;
  int (*GetExecutionPlan)(Context *, IntArray **);
  Tensor *tensors;
  void *impl;
  int (*ResizeTensor)(Context *, Tensor *, IntArray *);
  void (*ReportError)(Context *, const char *format, ...);
  void *AddTensors;
  int (*GetNodeAndRegistration)(Context *, int index, Node **, Registration **);
  int (*ReplaceNodeSubsetsWithDelegateKernels)(Context *, Registration, const IntArray *, Delegate *);
};

struct Delegate {
  void *data;
  int (*Prepare)(Context *, Delegate *);
  void *buffer_handle_functions[3];
  int64_t flags;
  void *later_fields[16];
};

typedef struct {
  Delegate *delegate;
  IntArray *nodes_to_replace;
} DelegateParams;

/* The delegate. */

typedef enum { NONE, NO_UPPER_LIMIT, ABORT, SEGFAULT, HANG, FAIL_PREPARE, FAIL_INVOKE, GREEDY, CLOBBER, IDLE, FAULTS } Fault;
static const char *const FAULT_NAMES[FAULTS] = {
    "none", "no_upper_limit", "abort", "segfault", "hang", "fail_prepare", "fail_invoke", "greedy",
    "clobber", "idle"};

typedef struct {
  Delegate base;
  Fault fault;
  size_t max_elements;
} Tiny;

typedef struct {
  bool can_run;
  Fault fault;
  int op, a, b, out; /* b is a again for a unary operator */
} Kernel;

static size_t elements(const Tensor *tensor) {
  size_t count = 1;
  for (int i = 0; i < tensor->dims->size; i++) count *= (size_t)tensor->dims->data[i];
  return count;
}

static size_t size_of(const IntArray *array) { return sizeof *array + (size_t)array->size * sizeof(int); }

static bool same_shape(const Tensor *a, const Tensor *b) {
  return a->dims->size == b->dims->size && !memcmp(a->dims, b->dims, size_of(a->dims));
}

static IntArray *copy_of(const IntArray *array) {
  return memcpy(malloc(size_of(array)), array, size_of(array));
}

static Kernel kernel_for(Context *context, const Tiny *tiny, int index) {
  Node *node;
  Registration *registration;
  Kernel kernel = {0};
  if (context->GetNodeAndRegistration(context, index, &node, &registration) != OK) return kernel;
  if (tiny->fault == IDLE) return (Kernel){.fault = IDLE, .can_run = true};
  int op = kernel.op = registration->builtin_code;
  if (op != ADD && op != RELU && op != RELU6 && op != NEG) return kernel;
  kernel.a = node->inputs->data[0];
  kernel.b = node->inputs->data[op == ADD];
  kernel.out = node->outputs->data[0];
  kernel.fault = op == RELU6 ? tiny->fault : NONE;
  const Tensor *a = &context->tensors[kernel.a], *b = &context->tensors[kernel.b];
  bool fused_activation = op == ADD && *(int *)node->builtin_data; /* the first field of TfLiteAddParams */
  bool fits = elements(a) <= tiny->max_elements;
  kernel.can_run = a->type == FLOAT32 && same_shape(a, b) && !fused_activation && fits;
  return kernel;
}

static void *init_kernel(Context *context, const char *buffer, size_t length) {
  (void)length;
  const DelegateParams *params = (const DelegateParams *)buffer;
  Kernel *kernel = malloc(sizeof *kernel);
  *kernel = kernel_for(context, (Tiny *)params->delegate, params->nodes_to_replace->data[0]);
  return kernel;
}

static void free_kernel(Context *context, void *kernel) {
  (void)context;
  free(kernel);
}

static int fail(Context *context, const char *why) {
  context->ReportError(context, "tiny: %s", why);
  return ERROR;
}

static int prepare_kernel(Context *context, Node *node) {
  const Kernel *kernel = node->user_data;
  if (kernel->fault == IDLE) return OK;
  if (!kernel->can_run || kernel->fault == FAIL_PREPARE) return fail(context, "this node is not supported");
  Tensor *a = &context->tensors[kernel->a], *out = &context->tensors[kernel->out];
  if (!same_shape(a, &context->tensors[kernel->b])) return fail(context, "a resize made ADD broadcast");
  return same_shape(a, out) ? OK : context->ResizeTensor(context, out, copy_of(a->dims));
}

static float compute(const Kernel *kernel, float a, float b) {
  switch (kernel->op) {
    case ADD: return a + b;
    case NEG: return -a;
    case RELU6: if (a > 6 && kernel->fault != NO_UPPER_LIMIT) return 6; /* falls through */
    default: return a < 0 ? 0 : a; /* in this order NaN stays NaN */
  }
}

static int invoke_kernel(Context *context, Node *node) {
  const Kernel *kernel = node->user_data;
  if (kernel->fault == IDLE) return OK;
  if (kernel->fault == FAIL_INVOKE) return fail(context, "this node is not supported");
  if (kernel->fault == ABORT || kernel->fault == SEGFAULT || kernel->fault == HANG) {
    fprintf(stderr, "tiny: about to %s\n", FAULT_NAMES[kernel->fault]);
    while (kernel->fault == HANG) sleep(1);
    if (kernel->fault == SEGFAULT) raise(SIGSEGV);
    abort();
  }
  const Tensor *a = &context->tensors[kernel->a], *b = &context->tensors[kernel->b];
  float *out = context->tensors[kernel->out].data;
  for (size_t i = 0, count = elements(a); i < count; i++) out[i] = compute(kernel, a->data[i], b->data[i]);
  if (kernel->fault == CLOBBER && elements(a)) a->data[0] += 1;
  return OK;
}

/* Each node becomes a partition of its own, so the runtime provides the memory of every tensor. */
static int claim_nodes(Context *context, Delegate *delegate) {
  const Tiny *tiny = (Tiny *)delegate;
  Registration kernel = {
      .init = init_kernel, .free = free_kernel, .prepare = prepare_kernel, .invoke = invoke_kernel,
      .custom_name = "Tiny", .version = 1};
  IntArray *plan;
  if (context->GetExecutionPlan(context, &plan) != OK) return ERROR;
  plan = copy_of(plan); /* replacing a node changes the runtime's */
  IntArray *one = malloc(sizeof *one + sizeof(int));
  int status = OK;
  for (int i = 0; i < plan->size && status == OK; i++) {
    one->size = 1;
    one->data[0] = plan->data[i];
    if (tiny->fault == GREEDY || kernel_for(context, tiny, plan->data[i]).can_run)
      status = context->ReplaceNodeSubsetsWithDelegateKernels(context, kernel, one, delegate);
  }
  free(one);
  free(plan);
  return status;
}

/* Returns what is wrong with the option, if anything. */
static const char *set_option(Tiny *tiny, const char *key, const char *value) {
  if (!strcmp(key, "fault")) {
    for (tiny->fault = NONE; tiny->fault < FAULTS; tiny->fault++)
      if (!strcmp(value, FAULT_NAMES[tiny->fault])) return NULL;
    return "no such fault";
  }
  if (!strcmp(key, "max_elements")) {
    char *end;
    tiny->max_elements = strtoul(value, &end, 10);
    return *value >= '0' && *value <= '9' && !*end ? NULL : "max_elements must be a number";
  }
  if (!strcmp(key, "dynamic")) {
    tiny->base.flags = strcmp(value, "true") ? 0 : ALLOW_DYNAMIC_TENSORS;
    return tiny->base.flags || !strcmp(value, "false") ? NULL : "dynamic must be true or false";
  }
  return "the options are fault, max_elements and dynamic";
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count,
                                        void (*report)(const char *)) {
  Tiny tiny = {.base.Prepare = claim_nodes, .max_elements = SIZE_MAX};
  for (size_t i = 0; i < count; i++) {
    const char *problem = set_option(&tiny, keys[i], values[i]);
    if (problem && report) report(problem);
    if (problem) return NULL;
  }
  return memcpy(malloc(sizeof tiny), &tiny, sizeof tiny);
}

void tflite_plugin_destroy_delegate(Delegate *delegate) { free(delegate); }
