/* Reads an export's manifest. */

#include "runner.h"

#include <limits.h>

Manifest rn_manifest;

static bool take_number(char **line, int base, unsigned long long largest, size_t *number) {
  char *word = rn_next_word(line), *end;
  unsigned long long value = strtoull(word, &end, base);
  *number = (size_t)value;
  return *word && *word != '-' && !*end && value <= largest;
}

static bool take_file_name(char **line, const char **name) {
  *name = rn_next_word(line);
  return **name && **name != '.' && !strchr(*name, '/');
}

/* Reads FILE SIZE CRC, where FILE is a name or PACK:OFFSET:LENGTH:WIDTH. */
static bool take_stored(char **line, Stored *file) {
  size_t crc;
  char *place = rn_next_word(line);
  for (char *colon = place; (colon = strchr(colon, ':'));) *colon = ' ';
  if (!take_file_name(&place, &file->name) || !take_number(line, 10, SIZE_MAX / 2, &file->size) ||
      !take_number(line, 16, UINT32_MAX, &crc))
    return false;
  file->crc = (uint32_t)crc;
  if (!*place) return true;
  return take_number(&place, 10, LONG_MAX, &file->offset) && take_number(&place, 10, SIZE_MAX / 2, &file->length) &&
         take_number(&place, 10, INT32_MAX, &file->width) && file->width && file->size % file->width == 0;
}

static bool take_input(char **line, Input *input) {
  size_t number;
  if (!take_stored(line, &input->file)) return false;
  input->form.size = input->file.size;
  snprintf(input->form.type, sizeof input->form.type, "%s", rn_next_word(line));
  if (!take_number(line, 10, MAX_RANK, &number)) return false;
  input->form.rank = (int)number;
  for (int axis = 0; axis < input->form.rank; axis++) {
    if (!take_number(line, 10, INT32_MAX, &number)) return false;
    input->form.shape[axis] = (int)number;
  }
  return true;
}

static bool take_nodes(char **line, NodeIndices *nodes) {
  size_t count, index;
  if (!take_number(line, 10, INT32_MAX, &count)) return false;
  while (count--) {
    if (!take_number(line, 10, INT32_MAX, &index)) return false;
    *RN_APPEND(nodes->indices, nodes->count) = (int)index;
  }
  return true;
}

static bool take_for_session(Session *session, const char *key, char *line) {
  if (!strcmp(key, "nodes")) return take_nodes(&line, &session->under_test);
  if (!strcmp(key, "model")) return take_stored(&line, &session->model);
  if (!strcmp(key, "run")) return RN_APPEND(session->runs, session->run_count) != NULL;
  if (strcmp(key, "input") && strcmp(key, "output")) return true;
  if (!session->run_count) return false;
  Run *run = &session->runs[session->run_count - 1];
  if (!strcmp(key, "input")) return take_input(&line, RN_APPEND(run->inputs, run->input_count));
  return take_number(&line, 10, SIZE_MAX / 2, RN_APPEND(run->output_sizes, run->output_count));
}

static bool take_step(Step *step, char *line) {
  const char *action = rn_next_word(&line);
  if (!strcmp(action, "load")) step->action = STEP_LOAD;
  else if (!strcmp(action, "run")) step->action = STEP_RUN;
  else if (!strcmp(action, "close")) step->action = STEP_CLOSE;
  else return false;
  return take_number(&line, 10, INT32_MAX, &step->session);
}

static bool take_manifest_line(char *line) {
  const char *key = rn_next_word(&line);
  if (!strcmp(key, "case")) {
    Case *added = RN_APPEND(rn_manifest.cases, rn_manifest.case_count);
    return RN_APPEND(added->sessions, added->session_count) && take_file_name(&line, &added->name);
  }
  if (!strcmp(key, "sources")) rn_manifest.is_compiled = true;
  if (!rn_manifest.case_count) return true;
  Case *last = &rn_manifest.cases[rn_manifest.case_count - 1];
  if (!strcmp(key, "step")) return take_step(RN_APPEND(last->steps, last->step_count), line);
  size_t session = 0;
  if (!strcmp(key, "session")) {
    if (!take_number(&line, 10, last->session_count, &session)) return false;
    if (session == last->session_count) (void)RN_APPEND(last->sessions, last->session_count);
    key = rn_next_word(&line);
  }
  return take_for_session(&last->sessions[session], key, line);
}

/* Tells whether each session has a model, and no step asks for a session or a run that is not there. */
static bool is_consistent(const Case *which) {
  size_t steps = 0;
  for (size_t number = 0; number < which->session_count; number++) {
    size_t runs = 0;
    bool loaded = false;
    for (size_t i = 0; i < which->step_count; i++) {
      const Step *step = &which->steps[i];
      if (step->session != number) continue;
      if (loaded == (step->action == STEP_LOAD)) return false;
      loaded = step->action != STEP_CLOSE;
      runs += step->action == STEP_RUN;
      steps++;
    }
    if (!which->sessions[number].model.name || runs > which->sessions[number].run_count) return false;
  }
  return steps == which->step_count;
}

void rn_read_manifest(void) {
  static Bytes content; /* the cases point into it */
  Bytes path = {0}, hashed = {0};
  rn_add_text(&path, "%s/manifest.txt", rn_settings.export_dir);
  if (!rn_read_file(path.data, &content)) rn_stop("cannot read %s: %s", path.data, strerror(errno));
  char *cursor = content.data, *end = cursor + content.size;
  if (rn_starts(cursor, "\xEF\xBB\xBF")) cursor += 3;
  char *line = rn_next_line(&cursor, end);
  if (!line || strcmp(rn_next_word(&line), "tflite-harness-export"))
    rn_stop("%s is damaged, or another kind of file: it must start with 'tflite-harness-export 1'", path.data);
  const char *format = rn_next_word(&line);
  if (strcmp(format, "1") && strcmp(format, "2") && strcmp(format, "3"))
    rn_stop("%s has format %.20s, and this runner reads 1 to 3; build the one of that release", path.data, format);
  const char *id_line = rn_next_line(&cursor, end);
  bool readable = true;
  while ((line = rn_next_line(&cursor, end))) {
    rn_add_text(&hashed, "%s%s", hashed.size ? "\n" : "", line);
    readable = readable && take_manifest_line(line);
  }
  rn_sha256(hashed.data, hashed.size, rn_manifest.id);
  if (!id_line || strcmp(id_line, runner_text("id %s", rn_manifest.id)))
    rn_stop("%s is damaged or was altered; to choose other cases, export again", path.data);
  for (size_t i = 0; readable && i < rn_manifest.case_count; i++) readable = is_consistent(&rn_manifest.cases[i]);
  if (!readable) rn_stop("%s is damaged: it has a line that cannot be read", path.data);
  rn_clear(&path);
  rn_clear(&hashed);
}
