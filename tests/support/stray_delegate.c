/* The example delegate, with one kernel that also writes where it must not.
 *
 *   op=N        that kernel's builtin code; RELU6 by default
 *   round=N     it computes a multiple of N elements, as a SIMD loop without a tail does
 *   read=N      it only reads N elements past the end of its input
 *   at=N        it writes `value` to one byte: N from the end, or if N is negative, from the start
 *   into=input or temporary   of that tensor, and not of the output
 *   from=N      only if the tensor has N elements or more
 *   form=dynamic   it sizes its output when it is invoked
 *   form=handle    it keeps its output in a buffer of its own until the runtime asks for it
 *   form=bound     it keeps the pointers that it saw when it was first invoked
 *   form=operator or operator_with_data   its functions are in a TfLiteOperator, as an opaque delegate's are
 */

#define tflite_plugin_create_delegate create_tiny
#include "../../examples/tiny_delegate/tiny_delegate.c"
#undef tflite_plugin_create_delegate

enum { ARENA = 2, DYNAMIC = 4, DELEGATE = 51 };

typedef struct {
  Tiny tiny;
  long op, round, read, at, value, from;
  bool strays;
  char into[32], form[32];
} Stray;

typedef struct {
  Kernel kernel;
  Stray *stray;
  float *a, *out;
} Strayer;

typedef struct {
  const char *name;
  int version;
  void *init, *free, *prepare, *invoke, *async_kernel;
  int builtin_code, node_index;
  uint64_t inplace_operator;
  void *user_data, *init_with_data, *free_with_data, *prepare_with_data, *invoke_with_data, *later[8];
} Operator;

static float kept[1 << 12];
static volatile float seen;

/* A kernel for a test to put in the runtime's plan. */
int interrupt(void) { return raise(SIGINT); }

static bool is(const char *option, const char *value) { return !strcmp(option, value); }

static void write_stray_byte(const Stray *stray, Tensor *tensor) {
  if (stray->strays && (long)elements(tensor) >= stray->from)
    ((char *)tensor->data)[stray->at + (stray->at < 0 ? 0 : (long)tensor->bytes)] = (char)stray->value;
}

static void *init_strayer(Context *context, const char *buffer, size_t length) {
  Strayer *self = realloc(init_kernel(context, buffer, length), sizeof *self);
  self->stray = (Stray *)((const DelegateParams *)buffer)->delegate;
  return self;
}

static int prepare_strayer(Context *context, Node *node) {
  Strayer *self = node->user_data;
  self->a = self->out = NULL;
  if (is(self->stray->into, "temporary")) {
    if (!node->temporaries->size) {
      node->temporaries = realloc(node->temporaries, sizeof(IntArray) + sizeof(int));
      node->temporaries->size = 1;
      ((int (*)(Context *, int, int *))context->AddTensors)(context, 1, node->temporaries->data);
    }
    Tensor *temporary = &context->tensors[node->temporaries->data[0]];
    temporary->type = FLOAT32, temporary->allocation_type = ARENA, temporary->name = "scratch";
    context->ResizeTensor(context, temporary, copy_of(context->tensors[self->kernel.a].dims));
  }
  if (!is(self->stray->form, "dynamic")) return prepare_kernel(context, node);
  Tensor *out = &context->tensors[self->kernel.out];
  if (out->allocation_type != DYNAMIC) out->allocation_type = DYNAMIC, out->data = NULL;
  return OK;
}

static int invoke_strayer(Context *context, Node *node) {
  Strayer *self = node->user_data;
  const Stray *stray = self->stray;
  Tensor *a = &context->tensors[self->kernel.a], *out = &context->tensors[self->kernel.out];
  if (is(stray->form, "dynamic") && !(out->data && same_shape(a, out)))
    context->ResizeTensor(context, out, copy_of(a->dims));
  if (!is(stray->form, "bound") || !self->a) self->a = a->data, self->out = out->data;
  bool chosen = self->kernel.op == stray->op, handle = is(stray->form, "handle");
  if (handle) self->out = kept, out->delegate = self->stray, out->buffer_handle = 0, out->data_is_stale = true;
  size_t count = elements(a), round = chosen ? (size_t)stray->round : 1;
  for (size_t i = 0; i < (count + round - 1) / round * round; i++)
    self->out[i] = compute(&self->kernel, self->a[i], self->a[i]);
  for (long i = 0; i < stray->read; i++) seen += self->a[count + i];
  if (is(stray->into, "temporary")) out = &context->tensors[node->temporaries->data[0]];
  if (chosen && !handle) write_stray_byte(stray, is(stray->into, "input") ? a : out);
  return OK;
}

static int invoke_with_data(void *data, Context *context, Node *node) {
  return data == kept ? invoke_strayer(context, node) : ERROR;
}

static int copy_from_handle(Context *context, Delegate *delegate, int handle, Tensor *tensor) {
  (void)context, (void)handle;
  memcpy(tensor->data, kept, tensor->bytes);
  write_stray_byte((Stray *)delegate, tensor);
  return OK;
}

static Registration registration_for(const Stray *stray) {
  if (strncmp(stray->form, "operator", 8))
    return (Registration){init_strayer, free_kernel, prepare_strayer, invoke_strayer, .custom_name = "Stray"};
  Operator *operator = calloc(1, sizeof *operator); /* the runtime frees it */
  *operator = (Operator){"Stray", 1, init_strayer, free_kernel, prepare_strayer, .builtin_code = DELEGATE,
                         .node_index = -1, .user_data = kept};
  if (is(stray->form, "operator")) operator->invoke = invoke_strayer;
  else operator->invoke_with_data = invoke_with_data;
  return (Registration){.registration_external = operator};
}

static int claim_for_strayer(Context *context, Delegate *delegate) {
  IntArray *plan;
  int status = context->GetExecutionPlan(context, &plan);
  plan = copy_of(plan);
  for (int i = 0; i < plan->size && status == OK; i++) {
    int one[] = {1, plan->data[i]};
    Kernel kernel = kernel_for(context, (Tiny *)delegate, one[1]);
    if (kernel.can_run && kernel.op != ADD)
      status = context->ReplaceNodeSubsetsWithDelegateKernels(context, registration_for((Stray *)delegate),
                                                              (IntArray *)one, delegate);
  }
  free(plan);
  return status;
}

Delegate *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void (*report)(const char *)) {
  (void)report;
  Stray *stray = calloc(1, sizeof *stray);
  stray->tiny.base = (Delegate){.Prepare = claim_for_strayer, .buffer_handle_functions = {copy_from_handle}};
  stray->tiny.max_elements = SIZE_MAX, stray->op = RELU6, stray->round = 1;
  for (size_t i = 0; i < count; i++) {
    long number = atol(values[i]);
    if (is(keys[i], "op")) stray->op = number;
    if (is(keys[i], "round")) stray->round = number;
    if (is(keys[i], "read")) stray->read = number;
    if (is(keys[i], "at")) stray->at = number, stray->strays = true;
    if (is(keys[i], "value")) stray->value = number;
    if (is(keys[i], "from")) stray->from = number;
    if (is(keys[i], "into")) snprintf(stray->into, sizeof stray->into, "%s", values[i]);
    if (is(keys[i], "form")) snprintf(stray->form, sizeof stray->form, "%s", values[i]);
  }
  if (is(stray->form, "dynamic")) stray->tiny.base.flags = ALLOW_DYNAMIC_TENSORS;
  return &stray->tiny.base;
}
