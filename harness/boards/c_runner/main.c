/* Runs the cases that `tflite-harness export` wrote, for `tflite-harness judge`. */

#include "runner.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "the files of an export are little-endian"
#endif

static const char usage[] =
    "Usage: runner [--OPTION VALUE ...] [EXPORT]\n"
    "\n"
    "Runs the cases that `tflite-harness export` wrote to the folder EXPORT (default: this one). After an\n"
    "interruption the same command carries on. The exit status is 0 once every case has been tried, and else 2.\n"
    "\n"
    "  --timeout S           seconds per case (default: 60)\n"
    "  --name NAME           the backend's name in the results\n"
    "  --outputs DIR         default: outputs, in the export\n"
    "  --compiled FILE       run this file of each case's folder in place of model.tflite\n"
    "  --restart             replace the run that the outputs' folder holds\n";

Settings rn_settings = {.timeout = 60};
volatile sig_atomic_t rn_interrupted;

void rn_stop(const char *format, ...) {
  char line[3000];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  for (char *each = line; *each; each++)
    if ((unsigned char)*each < ' ') *each = ' ';
  rn_journal_interrupted();
  rn_close_worker();
  fprintf(stderr, "runner: %s\n", line);
  _exit(2);
}

void rn_stop_if_interrupted(void) {
  if (rn_interrupted) rn_stop("interrupted; the same command carries on");
}

static void note_signal(int number) { rn_interrupted = number; }

static void handle_signals(void) {
  static const int stopping[] = {SIGINT, SIGTERM, SIGHUP};
  struct sigaction action = {.sa_handler = note_signal};
  for (size_t i = 0; i < sizeof stopping / sizeof *stopping; i++)
    if (signal(stopping[i], SIG_IGN) != SIG_IGN) sigaction(stopping[i], &action, NULL); /* ignored under nohup */
  signal(SIGPIPE, SIG_IGN); /* these two become errors of a write */
  signal(SIGXFSZ, SIG_IGN);
  signal(SIGCHLD, SIG_DFL);
}

static const char *take_option(const char *name, const char *value) {
  char *end;
  if (!*value) return "the value is empty";
  if (!strcmp(name, "name")) rn_settings.name = value;
  else if (!strcmp(name, "outputs")) rn_settings.outputs = value;
  else if (!strcmp(name, "compiled")) rn_settings.compiled = value;
  else if (strcmp(name, "timeout")) return device_option(name, value);
  else if (!((rn_settings.timeout = strtod(value, &end)) > 0) || *end) return "it must be a number above 0";
  return NULL;
}

static void parse_arguments(char **word) {
  for (; *word; word++) {
    if (!strcmp(*word, "--help") || !strcmp(*word, "-h")) {
      printf("%s%s", usage, device_help());
      exit(0);
    } else if (!strcmp(*word, "--restart")) {
      rn_settings.restart = true;
    } else if (rn_starts(*word, "--")) {
      const char *equals = strchr(*word, '=');
      char name[64];
      snprintf(name, sizeof name, "%.*s", (int)strcspn(*word + 2, "="), *word + 2);
      const char *value = equals ? equals + 1 : *++word;
      if (!value) rn_stop("--%s needs a value; see --help", name);
      const char *problem = take_option(name, value);
      if (problem) rn_stop("--%s %s: %s", name, value, problem);
    } else if (rn_settings.export_dir) {
      rn_stop("name one export, not %s and %s", rn_settings.export_dir, *word);
    } else {
      rn_settings.export_dir = *word;
    }
  }
  if (!rn_settings.export_dir) rn_settings.export_dir = ".";
  if (!rn_settings.outputs) rn_settings.outputs = strdup(runner_text("%s/outputs", rn_settings.export_dir));
}

static void make_outputs_folder(void) {
  const char *whole = rn_settings.outputs;
  for (const char *slash = whole; (slash = strchr(slash + 1, '/'));) mkdir(runner_text("%.*s", (int)(slash - whole), whole), 0777);
  if (mkdir(whole, 0777) && errno != EEXIST) rn_stop("cannot make %s: %s", whole, strerror(errno));
}

static const char *processor(const char *fallback) {
  Bytes content = {0};
  const char *found = NULL, *line;
  if (rn_read_file("/proc/device-tree/model", &content) && *content.data) found = content.data;
  else if (rn_read_file("/proc/cpuinfo", &content) && (line = strstr(content.data, "model name")) && (line = strstr(line, ": ")))
    found = line + 2;
  found = found ? runner_text("%.*s", (int)strcspn(found, "\n"), found) : fallback;
  rn_clear(&content);
  return found;
}

/* Starts the device, and writes the lines under which alone a run carries on. */
static void start_device(Bytes *header) {
  Bytes own = {0}, others = {0};
  struct utsname system = {0};
  rn_add(&own, "", 0);
  rn_start_worker(&own);
  const char *backend = NULL;
  rn_add(&others, "", 0);
  for (char *cursor = own.data, *line; (line = rn_next_line(&cursor, own.data + own.size));) {
    if (rn_starts(line, "backend ")) backend = line;
    else rn_add_text(&others, "%s\n", line);
  }
  rn_add_text(header, "export %s\n", rn_manifest.id);
  if (backend && !rn_settings.name) rn_add_text(header, "%s\n", backend);
  else rn_add_line(header, runner_text("backend %s", rn_settings.name ? rn_settings.name : device_name));
  rn_add(header, others.data, others.size);
  if (rn_settings.compiled) rn_add_line(header, runner_text("option compiled %s", rn_settings.compiled));
  uname(&system);
  rn_add_line(header, runner_text("hardware system %s-%s-%s", system.sysname, system.release, system.machine));
  rn_add_line(header, runner_text("hardware machine %s", system.machine));
  rn_add_line(header, runner_text("hardware cpu %s", processor(system.machine)));
  rn_add_text(header, "hardware cores %ld\n", sysconf(_SC_NPROCESSORS_CONF)); /* a phone turns idle ones off */
  rn_clear(&own);
  rn_clear(&others);
}

int runner_is_compiled(void) { return rn_settings.compiled || rn_manifest.is_compiled; }

static bool was_compiled(const Case *which) {
  struct stat status;
  return !stat(rn_case_path(which, rn_settings.compiled), &status) && S_ISREG(status.st_mode) && status.st_size;
}

static void require_a_compiled_model(void) {
  if (rn_manifest.is_compiled) rn_stop("the models of this export are compiled already; leave out --compiled");
  for (size_t i = 0; i < rn_manifest.case_count; i++)
    if (was_compiled(&rn_manifest.cases[i])) return;
  rn_stop("no case's folder holds a file %s; export with --plain, and compile the models first", rn_settings.compiled);
}

static const char *ending_of(const Case *which) {
  if (rn_settings.compiled && !was_compiled(which)) return runner_text("error the compiler made no %s", rn_settings.compiled);
  if (rn_settings.compiled && which->session_count > 1)
    return "unsupported --compiled gives one model, and the case has several sessions";
  return rn_run_in_worker(which);
}

static void run_cases(void) {
  size_t done = 0, total = rn_manifest.case_count;
  for (size_t i = 0; i < total; i++) done += rn_manifest.cases[i].finished;
  for (size_t i = 0; i < total; i++) {
    const Case *which = &rn_manifest.cases[i];
    if (which->finished) continue;
    rn_check_files(which);
    rn_restart_worker_if_lost();
    rn_stop_if_interrupted();
    rn_journal_begin(which);
    const char *ending = ending_of(which);
    if (rn_starts(ending, "stop ")) rn_stop("%s", ending + strlen("stop "));
    rn_journal_end(ending);
    const char *word = strcmp(ending, "ok") ? ending : "ran"; /* it is not judged yet */
    const char *line = runner_text("%zu/%zu %s %.*s\n", ++done, total, which->name, (int)strcspn(word, " "), word);
    if (!rn_write_all(STDOUT_FILENO, line, strlen(line)) && done < total)
      rn_stop("cannot write to the standard output: %s; the same command carries on", strerror(errno));
  }
  rn_journal_sync();
}

int main(int count, char **words) {
  Bytes header = {0};
  parse_arguments(words + (count > 0));
  handle_signals();
  rn_read_manifest();
  if (rn_settings.compiled) require_a_compiled_model();
  make_outputs_folder();
  start_device(&header); /* before an earlier run is replaced */
  rn_open_journal(header.data);
  rn_clear(&header);
  run_cases();
  rn_close_worker();
  if (isatty(STDOUT_FILENO))
    printf("Nothing is judged yet: copy %s back, and run tflite-harness judge\n", rn_settings.outputs);
  return 0;
}
