/* Runs models through LiteRT's CompiledModel: the functions that device.h asks for. */

#include "litert.h"

typedef struct {
  Port *ports; /* in the model's order */
  size_t count;
} Side;

typedef struct {
  Handle model, options, compiled;
  size_t signature;
  Side inputs, outputs;
  bool resized;
  bool is_partial; /* XNNPACK leaves some nodes to the runtime's own kernels */
  bool is_proved;  /* `taken` holds for the present shapes */
  NodeIndices taken;
  char *printed_at_load; /* XNNPACK may say there why it will fail to prepare */
} LiteRtSession;

static LiteRtSession *current;
static bool has_run_a_model;

static const char computed_shape[] = "unsupported LiteRT's C API cannot return an output whose shape is computed at run time";

int device_select(int session) {
  static LiteRtSession *sessions;
  static int count;
  for (; count <= session; count++) {
    sessions = reallocated(sessions, (size_t)(count + 1) * sizeof *sessions);
    sessions[count] = (LiteRtSession){0};
  }
  current = &sessions[session];
  return 1;
}

static const char *ending_with_reason(const char *start, int status) {
  return runner_text("%s%s", start, reason_in(runner_printed(), status));
}

/* ---- Loading */

static bool find_ports(Side *side, Handle subgraph, Handle signature, bool are_inputs) {
  size_t count;
  if ((are_inputs ? litert.GetNumSubgraphInputs : litert.GetNumSubgraphOutputs)(subgraph, &count)) return false;
  side->ports = memset(reallocated(NULL, count * sizeof(Port)), 0, count * sizeof(Port));
  side->count = count;
  for (size_t i = 0; i < count; i++) {
    Port *port = &side->ports[i];
    Handle tensor, other = NULL;
    TensorType type;
    if ((are_inputs ? litert.GetSubgraphInput : litert.GetSubgraphOutput)(subgraph, i, &tensor)) return false;
    if (litert.GetRankedTensorType(tensor, &type)) return false;
    port->model_tensor = tensor;
    port->element_type = type.element_type;
    for (size_t tried = 0; tried < count && other != tensor; tried++) {
      port->place = (i + tried) % count;
      if ((are_inputs ? litert.GetSignatureInputTensorByIndex : litert.GetSignatureOutputTensorByIndex)(signature, port->place, &other))
        return false;
    }
    if (other != tensor || !name_type(port)) return false;
  }
  return true;
}

static void find_twins(void) {
  const Side *inputs = &current->inputs, *outputs = &current->outputs;
  for (size_t i = 0; i < outputs->count; i++)
    for (size_t earlier = 0; earlier < inputs->count + i && !outputs->ports[i].twin; earlier++) {
      const Port *other = earlier < inputs->count ? &inputs->ports[earlier] : &outputs->ports[earlier - inputs->count];
      if (other->model_tensor == outputs->ports[i].model_tensor) outputs->ports[i].twin = other;
    }
}

/* LiteRT runs signatures, and makes one for a model that has none. */
static bool find_signature(void) {
  Handle main_subgraph, signature, subgraph;
  size_t count;
  if (litert.GetModelSubgraph(current->model, 0, &main_subgraph) || litert.GetNumModelSignatures(current->model, &count)) return false;
  for (current->signature = 0; current->signature < count; current->signature++) {
    if (litert.GetModelSignature(current->model, current->signature, &signature) || litert.GetSignatureSubgraph(signature, &subgraph))
      return false;
    if (subgraph == main_subgraph)
      return find_ports(&current->inputs, subgraph, signature, true) && find_ports(&current->outputs, subgraph, signature, false);
  }
  return false;
}

static bool is_dynamic(Handle tensor) {
  TensorType type;
  if (litert.GetRankedTensorType(tensor, &type)) return true;
  for (int axis = 0; axis < type.layout.rank && axis < LAYOUT_RANK; axis++)
    if (type.layout.dimensions[axis] < 0) return true;
  return false;
}

/* LiteRT writes 1 for every dynamic dimension of a model that a plugin compiles, so the plugin is not to blame. */
static bool has_dynamic_shapes(void) {
  Handle subgraph, node, tensor;
  size_t nodes = 0, outputs;
  for (size_t i = 0; i < current->inputs.count; i++)
    if (is_dynamic(current->inputs.ports[i].model_tensor)) return true;
  if (litert.GetModelSubgraph(current->model, 0, &subgraph) || litert.GetNumSubgraphOps(subgraph, &nodes)) return true;
  for (size_t i = 0; i < nodes; i++) {
    if (litert.GetSubgraphOp(subgraph, i, &node) || litert.GetNumOpOutputs(node, &outputs)) return true;
    while (outputs--)
      if (litert.GetOpOutput(node, outputs, &tensor) || is_dynamic(tensor)) return true;
  }
  return false;
}

bool is_delegated(void) {
  bool whole = false;
  return !litert.CompiledModelIsFullyAccelerated(current->compiled, &whole) && whole;
}

static bool runs_every_node(void) {
  bool whole = false;
  if (!has_delegate()) return true;
  if (!is_delegated()) return false;
  return chosen.accelerator == ON_CPU || (!litert.CompiledModelIsNonCpuFullyAccelerated(current->compiled, &whole) && whole);
}

static const char *refusal(const char *declined, int status) {
  const char *printed = runner_printed();
  if (current->printed_at_load) printed = runner_text("%s%s", current->printed_at_load, printed);
  if (dispatch_cannot_start(printed)) return runner_text("stop the NPU cannot be used: %s", reason_in(printed, status));
  if (failed_after_claiming(printed, status)) return runner_text("error the delegate failed: %s", reason_in(printed, status));
  if (chosen.accelerator == ON_NPU && strstr(printed, ", selected ")) return "unsupported fell back: the plugin does not claim every node";
  if (status == STATUS_COMPILATION) return runner_text("unsupported fell back: %s", reason_in(printed, status));
  return runner_text("%s%s", declined, reason_in(printed, status));
}

/* With `prepare`, the kernels work them out anew. Returns LiteRT's status. */
static int take_output_shapes(bool prepare) {
  Side *outputs = &current->outputs;
  /* LiteRT writes as many dimensions as a tensor has, so there is room after the last layout. */
  Layout *layouts = memset(reallocated(NULL, (outputs->count + 8) * sizeof *layouts), 0, (outputs->count + 8) * sizeof *layouts);
  int status = litert.GetCompiledModelOutputTensorLayouts(current->compiled, current->signature, outputs->count, layouts, prepare);
  for (size_t i = 0; i < outputs->count && !status; i++) {
    const Layout *layout = &layouts[outputs->ports[i].place];
    if (layout->rank > LAYOUT_RANK) status = -1;
    else set_shape(&outputs->ports[i], layout);
  }
  free(layouts);
  return status;
}

const char *device_load(const void *model, size_t size) {
  int status = litert.CreateModelFromBuffer(environment, model, size, &current->model);
  if (status) return ending_with_reason("unsupported LiteRT's C API cannot read the model: ", status);
  if (!find_signature()) return "unsupported LiteRT's C API cannot give the model's inputs and outputs";
  if (chosen.accelerator == ON_NPU && !runner_is_compiled() && has_dynamic_shapes())
    return "unsupported its shapes are static, and the model has a dynamic dimension";
  find_twins();
  if (!(current->options = new_compilation_options(false))) return ending_with_reason("error LiteRT refuses the options: ", -1);
  if ((status = litert.CreateCompiledModel(environment, current->model, current->options, &current->compiled)))
    return refusal("unsupported ", status);
  current->is_partial = !runs_every_node();
  if (current->is_partial && !may_take_a_part(current->compiled))
    return "unsupported fell back: the accelerator does not take every node";
  for (size_t i = 0; i < current->inputs.count; i++) {
    Port *port = &current->inputs.ports[i];
    Layout layout;
    if ((status = litert.GetCompiledModelInputTensorLayout(current->compiled, current->signature, port->place, &layout)))
      return ending_with_reason("unsupported LiteRT's C API cannot give an input's shape: ", status);
    set_shape(port, &layout);
  }
  if (current->is_partial) { /* the runtime's kernels may abort as they prepare it, so the proof comes first */
    current->printed_at_load = strdup(runner_printed());
    return NULL;
  }
  return (status = take_output_shapes(true)) ? refusal("unsupported ", status) : NULL;
}

int device_is_partial(void) { return current->is_partial; }

/* Prepares a model that XNNPACK takes in part, and finds out which part. */
static const char *prepare_partial(const char *declined, NodeIndices *taken) {
  Proof proof = find_taken_nodes(current->model, current->compiled, taken);
  bool has_computed_shape = refuses_an_outputs_buffer(runner_printed());
  int status = proof == PROOF_FAILED ? 0 : take_output_shapes(true);
  if (status) return refusal(declined, status);
  free(current->printed_at_load);
  current->printed_at_load = NULL;
  if ((current->is_proved = proof == PROOF_COMPLETE)) return NULL;
  return has_computed_shape ? computed_shape : "unsupported fell back: XNNPACK leaves some nodes, and LiteRT's profiler does not name them all";
}

const char *device_delegated(NodeIndices *nodes) {
  const char *ending = prepare_partial("unsupported ", &current->taken);
  *nodes = current->taken;
  return ending;
}

/* ---- Running */

const char *device_set_input(int index, const Tensor *input) {
  if ((size_t)index >= current->inputs.count) return runner_text("error the model has no input %d", index);
  Port *port = &current->inputs.ports[index];
  if (strcmp(input->type, port->tensor.type)) return runner_text("error input %d is %s, not %s", index, port->tensor.type, input->type);
  if (input->rank > LAYOUT_RANK) return "unsupported LiteRT's C API has no tensors of a rank above 8";
  Layout layout = {.rank = (unsigned)input->rank & 0x7F};
  memcpy(layout.dimensions, input->shape, (size_t)input->rank * sizeof(int32_t));
  if (!has_shape(&port->tensor, &layout)) {
    if (chosen.accelerator == ON_NPU) return "unsupported cannot resize: a plugin compiles for the shapes in the file";
    int status = litert.CompiledModelResizeInputTensorNonStrict(current->compiled, current->signature, port->place, input->shape,
                                                                (size_t)input->rank);
    if (status) return ending_with_reason("unsupported cannot resize: ", status);
    set_shape(port, &layout);
    current->resized = true;
    current->is_proved = false;
  }
  memcpy(port->tensor.data, input->data, port->tensor.size);
  return NULL;
}

/* A node that follows a tensor of a computed shape is prepared only during the run, so its output may grow. */
static int renew_buffers(Side *side, bool are_inputs) {
  int status = 0;
  for (size_t i = 0; i < side->count && !status; i++) {
    Port *port = &side->ports[i];
    Handle requirements = NULL;
    size_t least = are_inputs || chosen.accelerator != ON_CPU ? 0 : runner_output_size((int)i);
    if (port->twin) {
      port->buffer = port->twin->buffer, port->capacity = port->twin->capacity;
      continue;
    }
    if (port->buffer && !current->resized && port->capacity >= least) continue;
    destroy_buffer(port);
    /* Intel's dispatch library can make buffers of its own only once it has run a model. */
    if (chosen.accelerator != ON_CPU && (has_run_a_model || !is_intel()))
      status = (are_inputs ? litert.GetCompiledModelInputBufferRequirements : litert.GetCompiledModelOutputBufferRequirements)(
          current->compiled, current->signature, port->place, &requirements);
    if (!status) status = create_buffer(port, requirements, least, runner_text("%s %zu", are_inputs ? "input" : "output", i));
    if (status || are_inputs) continue;
    memset(port->tensor.data, RUNNER_UNWRITTEN, port->tensor.size);
    status = write_buffer(port);
  }
  return status;
}

static const char *prepare_after_resize(void) {
  if (!current->is_partial) {
    int status = take_output_shapes(true);
    if (status) return refusal("unsupported cannot resize: ", status);
    return runs_every_node() ? NULL : "unsupported fell back: after a resize, the accelerator does not take every node";
  }
  if (current->is_proved) return NULL;
  NodeIndices now = {0}, *first = &current->taken;
  const char *ending = prepare_partial("unsupported cannot resize: ", &now);
  if (!ending && (now.count != first->count || memcmp(now.indices, first->indices, now.count * sizeof(int))))
    ending = "unsupported fell back: after a resize, XNNPACK takes other nodes";
  free(now.indices);
  return ending;
}

static const char *fill_buffers(void) {
  int status;
  if ((status = renew_buffers(&current->inputs, true)) || (status = renew_buffers(&current->outputs, false)))
    return ending_with_reason("error cannot make a buffer: ", status);
  current->resized = false;
  for (size_t i = 0; i < current->inputs.count; i++)
    if ((status = write_buffer(&current->inputs.ports[i]))) return ending_with_reason("error cannot write an input: ", status);
  return NULL;
}

static int run_compiled(void) {
  const Side *inputs = &current->inputs, *outputs = &current->outputs;
  Handle *sources = reallocated(NULL, (inputs->count + outputs->count) * sizeof(Handle)), *results = sources + inputs->count;
  for (size_t i = 0; i < inputs->count; i++) sources[inputs->ports[i].place] = inputs->ports[i].buffer;
  for (size_t i = 0; i < outputs->count; i++) results[outputs->ports[i].place] = outputs->ports[i].buffer;
  int status = litert.RunCompiledModel(current->compiled, current->signature, inputs->count, sources, outputs->count, results);
  free(sources);
  return status;
}

Handle run_a_profiled_copy(void) {
  Handle options = new_compilation_options(true), profiler;
  if (!options || litert.CreateCompiledModel(environment, current->model, options, &current->compiled)) return NULL;
  for (size_t i = 0; i < current->inputs.count; i++) {
    const Port *port = &current->inputs.ports[i];
    Layout layout;
    if (litert.GetCompiledModelInputTensorLayout(current->compiled, current->signature, port->place, &layout)) return NULL;
    if (!has_shape(&port->tensor, &layout) &&
        litert.CompiledModelResizeInputTensorNonStrict(current->compiled, current->signature, port->place, port->tensor.shape,
                                                       (size_t)port->tensor.rank))
      return NULL;
  }
  if (litert.CompiledModelGetProfiler(current->compiled, &profiler) || !profiler || litert.StartProfiler(profiler)) return NULL;
  if (!take_output_shapes(true) && !fill_buffers()) run_compiled();
  return profiler;
}

static const char *failure_of_run(int status) {
  const char *printed = runner_printed(), *reason = reason_in(printed, status);
  if (refuses_an_outputs_buffer(printed)) return computed_shape;
  Handle subgraph;
  size_t nodes;
  bool in_runtime = current->is_partial && !litert.GetModelSubgraph(current->model, 0, &subgraph) &&
                    !litert.GetNumSubgraphOps(subgraph, &nodes) && failed_in_runtimes_node(printed, nodes);
  if (has_delegate() && !in_runtime) return runner_text("error the delegate failed: %s", reason);
  return runner_text("%s %s", declines_type(reason) ? "unsupported" : "error", reason);
}

static bool is_cancelling(void *flag) { return *(bool *)flag; }

/* A kernel may move its output to memory of its own during a run. LiteRT then leaves our buffer as it was, and
 * says nothing until the next run. So this starts one, and cancels it before the first node. */
static bool an_output_has_moved(void) {
  static bool cancelling;
  if (litert.SetCompiledModelCancellationFunction(current->compiled, &cancelling, is_cancelling)) return false;
  cancelling = true;
  run_compiled();
  cancelling = false;
  return refuses_an_outputs_buffer(runner_printed());
}

static bool is_unwritten(const Tensor *tensor) {
  for (size_t i = 0; i < tensor->size; i++)
    if (((const unsigned char *)tensor->data)[i] != RUNNER_UNWRITTEN) return false;
  return true;
}

static const char *read_outputs(void) {
  bool suspect = false;
  int status = take_output_shapes(false);
  for (size_t i = 0; i < current->outputs.count && !status; i++) {
    Port *port = &current->outputs.ports[i];
    if (port->tensor.size > port->capacity)
      return an_output_has_moved() ? computed_shape : runner_text("fail output %zu is larger than its buffer", i);
    status = read_buffer(port, port->tensor.data);
    suspect = suspect || (!status && is_unwritten(&port->tensor));
  }
  if (status) return ending_with_reason("error cannot read an output: ", status);
  return suspect && an_output_has_moved() ? computed_shape : NULL;
}

/* The runtime keeps its inputs from one run to the next, so a caller need not set them again. Only a delegate is
 * held to that: LiteRT's own basic LSTM writes its state back to them. */
static const char *check_input(Port *port) {
  void *now = reallocated(NULL, port->tensor.size);
  int status = read_buffer(port, now);
  bool changed = !status && memcmp(now, port->tensor.data, port->tensor.size);
  free(now);
  if (status) return ending_with_reason("error cannot read an input back: ", status);
  return changed ? "fail a run changed its inputs" : NULL;
}

const char *device_invoke(void) {
  const char *ending = current->resized ? prepare_after_resize() : NULL;
  if (ending || (ending = fill_buffers())) return ending;
  runner_printed();
  int status = run_compiled();
  if (status) return failure_of_run(status);
  has_run_a_model = true;
  ending = read_outputs();
  for (size_t i = 0; i < current->inputs.count && has_delegate() && !ending; i++) ending = check_input(&current->inputs.ports[i]);
  return ending;
}

Tensor device_output(int index) {
  return (size_t)index < current->outputs.count ? current->outputs.ports[index].tensor : (Tensor){.rank = 0};
}

static void free_side(Side *side) {
  for (size_t i = 0; i < side->count; i++) destroy_buffer(&side->ports[i]), free(side->ports[i].tensor.data);
  free(side->ports);
}

void device_close(void) {
  free_side(&current->inputs);
  free_side(&current->outputs);
  free(current->taken.indices);
  free(current->printed_at_load);
  if (current->compiled) litert.DestroyCompiledModel(current->compiled);
  if (current->options) litert.DestroyOptions(current->options);
  if (current->model) litert.DestroyModel(current->model);
  *current = (LiteRtSession){0};
}
