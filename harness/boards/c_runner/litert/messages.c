/* Reads what LiteRT printed. Its C API returns only a status, so that is where the reasons are. */

#include "litert.h"

enum { LONGEST_REASON = 500 };

static bool has_any(const char *text, const char *const *phrases) {
  for (; *phrases; phrases++)
    if (strcasestr(text, *phrases)) return true;
  return false;
}

#define HAS_ANY(text, ...) has_any(text, (const char *const[]){__VA_ARGS__, NULL})

/* Returns the first letter of a line's severity, or 0 if it has none. LiteRT writes "ERROR: ", and its GPU
 * accelerator "E0000 12:00:00.5 77 file.cc:12] ". */
static char severity_of(const char *line, const char **rest) {
  static const char *const severities[] = {"ERROR: ", "WARNING: ", "Warning: ", "INFO: ", "VERBOSE: ", "DEBUG: "};
  *rest = line;
  for (size_t i = 0; i < sizeof severities / sizeof *severities; i++)
    if (!strncmp(line, severities[i], strlen(severities[i]))) *rest += strlen(severities[i]);
  if (*line && strchr("IWEF", *line) && strspn(line + 1, "0123456789") == 4 && strchr(line, ']')) *rest = strchr(line, ']') + 1;
  return *rest == line ? 0 : *line;
}

/* Tells whether a word is a place in LiteRT's source, such as "[model.cc:12]", or only leads to one. */
static bool is_clutter(const char *word) {
  return (*word == '[' && (strstr(word, ".cc:") || strstr(word, ".h:"))) || !strcmp(word, "ERROR:") || !strcmp(word, "\xE2\x94\x94");
}

static void add_words(char reason[LONGEST_REASON + 1], char *line) {
  char *rest;
  for (char *word = strtok_r(line, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
    if (is_clutter(word)) continue;
    if (*reason) strncat(reason, " ", LONGEST_REASON - strlen(reason));
    strncat(reason, word, LONGEST_REASON - strlen(reason));
  }
}

const char *reason_in(const char *printed, int status) {
  char reason[LONGEST_REASON + 1] = "", line[LONGEST_REASON + 1];
  bool of_interest = true;
  for (size_t size; *printed; printed += size + (printed[size] != 0)) {
    const char *text;
    size = strcspn(printed, "\n");
    snprintf(line, sizeof line, "%.*s", (int)size, printed);
    char severity = severity_of(line, &text); /* a line without one continues the line before */
    if (severity) of_interest = strchr("EWF", severity) != NULL;
    if (strstr(text, "Source Location Trace")) of_interest = false;
    if (of_interest && !strstr(reason, text) && !HAS_ANY(text, "unknown SDK version", "before InitGoogle", "is pre-compiled"))
      add_words(reason, line + (text - line));
  }
  if (*reason) return runner_text("%s", reason);
  if (status == STATUS_COMPILATION) return "the accelerator does not take every node";
  return runner_text("LiteRT gives status %d, and no reason", status);
}

static bool plugin_claims_every_node(const char *printed) {
  int claimed, nodes, answers = 0;
  for (; (printed = strstr(printed, ", selected ")); printed++)
    if (sscanf(printed, ", selected %9d ops, from a total of %9d", &claimed, &nodes) == 2) {
      if (claimed < nodes) return false;
      answers++;
    }
  return answers > 0;
}

bool failed_after_claiming(const char *printed, int status) {
  /* A plugin that fails leaves its nodes behind, so the status is the same as when it declines them. */
  if (chosen.accelerator == ON_NPU && !runner_is_compiled()) return plugin_claims_every_node(printed);
  if (status == STATUS_COMPILATION) return false;
  if (chosen.accelerator == ON_NPU) return HAS_ANY(printed, "dispatch", "Restored original execution plan");
  if (chosen.accelerator == ON_GPU) return strstr(printed, "delegate_kernel.cc") != NULL; /* it logs only once it has nodes */
  return has_delegate() && HAS_ANY(printed, "(TfLiteXNNPackDelegate) failed", "Restored original execution plan");
}

bool dispatch_cannot_start(const char *printed) { return strstr(printed, "Failed to initialize Dispatch API") != NULL; }

bool refuses_an_outputs_buffer(const char *printed) { return strstr(printed, "Failed to set custom allocation for output") != NULL; }

bool npu_cannot_start(const char *ending, const char *printed) {
  if (!chosen.plugin_dir || runner_is_compiled()) return false; /* the model that was tried is not compiled */
  return strncmp(ending, "unsupported ", 12) || !strstr(printed, ", selected ");
}

/* Many kernels look at the tensor's type only when they are invoked. That is declining late, not failing. */
bool declines_type(const char *reason) {
  const char *only = strcasestr(reason, "only ");
  return (only && strcasestr(only, " supported")) ||
         HAS_ANY(reason, "not supported", "not currently supported", "unsupported", "only supports", "only currently supports",
                 "requires float");
}

bool failed_in_runtimes_node(const char *printed, size_t node_count) {
  bool found = false;
  size_t number;
  for (; (printed = strstr(printed, "Node number ")); printed++)
    if (sscanf(printed, "Node number %9zu", &number) == 1) {
      if (number >= node_count) return false;
      found = true;
    }
  return found;
}
