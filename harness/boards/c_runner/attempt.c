/* Takes the device through the steps of one case. This runs in the child process. */

#include "runner.h"

typedef struct {
  Bytes model;
  bool open;
  size_t runs_made;
} Loaded;

typedef struct {
  const Case *which;
  Loaded *loaded; /* for each session */
  size_t runs_made;
  bool in_steps;
  Bytes ending; /* the first is kept */
} Attempt;

static const Run *run_at_hand;

size_t runner_output_size(int index) {
  return run_at_hand && (size_t)index < run_at_hand->output_count ? run_at_hand->output_sizes[index] : 0;
}

double runner_timeout(void) { return rn_settings.timeout; }

static bool goes_on(Attempt *attempt, const char *ending) {
  ending = rn_check_guards(ending);
  if (ending && !attempt->ending.data) {
    bool has_verdict = rn_starts(ending, "unsupported ") || rn_starts(ending, "error ") || rn_starts(ending, "fail ") ||
                       rn_starts(ending, "crash ") || rn_starts(ending, "timeout ") || rn_starts(ending, "stop ");
    rn_add_text(&attempt->ending, "%s%s", has_verdict ? "" : "error ", ending);
  }
  runner_printed();
  return !attempt->ending.data;
}

static void read_model_of(const Case *which, const Session *session, Bytes *content) {
  const char *compiled = rn_settings.compiled ? rn_case_path(which, rn_settings.compiled) : NULL;
  if (!compiled) rn_read_stored(which, &session->model, content);
  else if (!rn_read_file(compiled, content)) rn_stop("cannot read %s: %s", compiled, strerror(errno));
}

static bool is_resize(const Run *run, const Run *first) {
  for (size_t i = 0; i < run->input_count && i < first->input_count; i++) {
    const Tensor *now = &run->inputs[i].form, *then = &first->inputs[i].form;
    if (now->rank != then->rank || memcmp(now->shape, then->shape, sizeof now->shape)) return true;
  }
  return false;
}

static bool set_input(Attempt *attempt, size_t index, const Input *input) {
  Bytes content = {0};
  Tensor tensor = input->form;
  rn_read_stored(attempt->which, &input->file, &content);
  tensor.data = memcpy(guarded_buffer(runner_text("input %zu", index), tensor.size), content.data, tensor.size);
  rn_clear(&content);
  return goes_on(attempt, device_set_input((int)index, &tensor));
}

static bool has_node(const NodeIndices *nodes, int index) {
  for (size_t i = 0; i < nodes->count; i++)
    if (nodes->indices[i] == index) return true;
  return false;
}

/* Logs which nodes of a model the device runs, on a line that starts with `key`. */
static void claim_a_part(Attempt *attempt, const Session *session, const char *key) {
  NodeIndices taken = {0};
  Bytes line = {0};
  if (!goes_on(attempt, session->run_count ? NULL : "unsupported fell back: the device does not take every node")) return;
  run_at_hand = session->runs;
  for (size_t i = 0; i < run_at_hand->input_count; i++)
    if (!set_input(attempt, i, &run_at_hand->inputs[i])) return;
  if (!goes_on(attempt, device_delegated(&taken))) return;
  rn_add_text(&line, "%s %zu", key, taken.count);
  for (size_t i = 0; i < taken.count; i++) rn_add_text(&line, " %d", taken.indices[i]);
  rn_send_text(PART_LINE, line.data);
  rn_clear(&line);
  for (size_t i = 0; i < session->under_test.count; i++)
    if (!has_node(&taken, session->under_test.indices[i])) goes_on(attempt, "unsupported fell back: a node under test is not delegated");
}

static void load_session(Attempt *attempt, size_t number) {
  const Session *session = &attempt->which->sessions[number];
  Loaded *loaded = &attempt->loaded[number];
  char key[32] = "delegated";
  if (attempt->in_steps) snprintf(key, sizeof key, "session %zu", number);
  read_model_of(attempt->which, session, &loaded->model);
  loaded->open = true;
  if (!goes_on(attempt, device_load(loaded->model.data, loaded->model.size))) return;
  if (device_is_partial()) claim_a_part(attempt, session, key);
  else rn_send_text(PART_LINE, runner_text("%s all", key));
}

static bool send_output(Attempt *attempt, size_t index) {
  Tensor tensor = device_output((int)index);
  bool given = *tensor.type && tensor.rank >= 0 && tensor.rank <= MAX_RANK && (tensor.data || !tensor.size);
  if (!goes_on(attempt, given ? NULL : runner_text("fail the device gives no output %zu", index))) return false;
  Bytes form = {0};
  rn_add_text(&form, "%.15s %d", tensor.type, tensor.rank);
  for (int axis = 0; axis < tensor.rank; axis++) rn_add_text(&form, " %d", tensor.shape[axis]);
  rn_send_text(PART_PLACE, runner_text("%zu %zu", attempt->runs_made, index));
  rn_send_text(PART_FORM, form.data);
  rn_send(PART_DATA, tensor.data, tensor.size);
  rn_clear(&form);
  return true;
}

static void run_session(Attempt *attempt, size_t number) {
  const Run *first = attempt->which->sessions[number].runs, *run = first + attempt->loaded[number].runs_made++;
  if (rn_settings.compiled && is_resize(run, first)) {
    goes_on(attempt, "unsupported cannot resize: a compiled model has fixed shapes");
    return;
  }
  run_at_hand = run;
  for (size_t i = 0; i < run->input_count; i++)
    if (!set_input(attempt, i, &run->inputs[i])) return;
  rn_renew_guards();
  if (!goes_on(attempt, device_invoke())) return;
  for (size_t i = 0; i < run->output_count; i++)
    if (!send_output(attempt, i)) return;
  attempt->runs_made++;
}

static void close_session(Attempt *attempt, size_t number) {
  device_close();
  goes_on(attempt, NULL);
  rn_free_guarded_session(number);
  rn_clear(&attempt->loaded[number].model);
  attempt->loaded[number].open = false;
}

static void make_step(Attempt *attempt, Step step) {
  device_select((int)step.session);
  rn_guard_session(step.session);
  if (step.action == STEP_LOAD) load_session(attempt, step.session);
  if (step.action == STEP_RUN) run_session(attempt, step.session);
  if (step.action == STEP_CLOSE) close_session(attempt, step.session);
}

const char *rn_attempt(const Case *which) {
  Attempt attempt = {.which = which, .in_steps = which->step_count && device_select(0)};
  size_t size = which->session_count * sizeof(Loaded);
  attempt.loaded = memset(rn_allocate(NULL, size), 0, size);
  rn_restart_guards();
  size_t steps = attempt.in_steps ? which->step_count : 1 + which->sessions[0].run_count;
  for (size_t i = 0; i < steps && !attempt.ending.data; i++)
    make_step(&attempt, attempt.in_steps ? which->steps[i] : (Step){i ? STEP_RUN : STEP_LOAD, 0});
  for (size_t number = which->session_count; number--;)
    if (attempt.loaded[number].open) make_step(&attempt, (Step){STEP_CLOSE, number});
  const char *ending = runner_text("%s", attempt.ending.data ? attempt.ending.data : "ok");
  rn_clear(&attempt.ending);
  free(attempt.loaded);
  return ending;
}
