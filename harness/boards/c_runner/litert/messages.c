/* Reads what LiteRT printed. Its C API returns only a status, so that is where the reasons are. */

#include "litert.h"

enum { LONGEST_REASON = 500 };

static bool has_any(const char *text, const char *const *phrases) {
  for (; *phrases; phrases++)
    if (strcasestr(text, *phrases)) return true;
  return false;
}

#define HAS_ANY(text, ...) has_any(text, (const char *const[]){__VA_ARGS__, NULL})

/* Passes over a line's severity and its places in LiteRT's source, such as "ERROR: [model.cc:12] ". */
static const char *without_prefixes(const char *line) {
  for (;;) {
    size_t place = strcspn(line, "] ");
    if (*line == ' ') line++;
    else if (!strncmp(line, "ERROR:", 6) || !strncmp(line, "WARNING:", 8)) line = strchr(line, ':') + 1;
    else if (!strncmp(line, "\xE2\x94\x94", 3)) line += 3; /* the corner of its trees of causes */
    else if (*line == '[' && line[place] == ']' && memchr(line, ':', place)) line += place + 1;
    else return line;
  }
}

const char *reason_in(const char *printed, int status) {
  char reason[LONGEST_REASON + 1] = "", line[LONGEST_REASON + 1];
  bool of_interest = true;
  for (size_t size; *printed; printed += size + (printed[size] != 0)) {
    size = strcspn(printed, "\n");
    snprintf(line, sizeof line, "%.*s", (int)size, printed);
    /* A line without a severity continues the one before. */
    if (!strncmp(line, "INFO: ", 6) || !strncmp(line, "VERBOSE: ", 9) || !strncmp(line, "DEBUG: ", 7)) of_interest = false;
    if (!strncmp(line, "ERROR: ", 7) || !strncmp(line, "WARNING: ", 9) || !strncmp(line, "Warning: ", 9)) of_interest = true;
    const char *text = without_prefixes(line);
    if (!of_interest || !*text || strstr(reason, text) || HAS_ANY(text, "unknown SDK version", "Some ops are not accelerated"))
      continue;
    size_t used = strlen(reason);
    if (used && used < LONGEST_REASON) reason[used++] = ' ';
    snprintf(reason + used, sizeof reason - used, "%s", text);
  }
  return *reason ? runner_text("%s", reason) : runner_text("LiteRT gives status %d, and no reason", status);
}

bool plugin_leaves_nodes(const char *printed) {
  int claimed, nodes, answers = 0;
  for (; (printed = strstr(printed, ", selected ")); printed++)
    if (sscanf(printed, ", selected %9d ops, from a total of %9d", &claimed, &nodes) == 2) {
      if (claimed < nodes) return true;
      answers++;
    }
  return !answers;
}

bool failed_after_claiming(const char *printed) {
  if (chosen.accelerator == ON_NPU) return runner_is_compiled() ? !strstr(printed, "not accelerated") : !plugin_leaves_nodes(printed);
  if (chosen.accelerator == ON_GPU) return strstr(printed, "delegate_kernel.cc") && !strstr(printed, "not accelerated");
  return has_delegate() && HAS_ANY(printed, "XNNPack", "Restored original execution plan");
}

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
