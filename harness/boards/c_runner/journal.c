/* Writes the log and the outputs, so that a run can carry on after an interruption. No line of the log is ever
 * changed, so a power cut can cost only the last ones. */

#include "runner.h"

#include <fcntl.h>
#include <sys/file.h>
#include <time.h>

static const char log_mark[] = "tflite-harness-outputs 1";
static const char way_out[] = "pass --restart to replace it, or --outputs DIR to keep it";
static int log_file = -1;
static const Case *in_progress;

static const char *log_path(void) { return runner_text("%s/log.txt", rn_settings.outputs); }

static void cannot_write(const char *path) { rn_stop("cannot write %s: %s", path, strerror(errno)); }

static void append(const char *text) {
  if (!rn_write_all(log_file, text, strlen(text))) cannot_write(log_path());
}

void rn_journal_line(const char *text) {
  Bytes line = {0};
  rn_add_line(&line, text);
  append(line.data);
  rn_clear(&line);
}

void rn_journal_sync(void) {
  if (fsync(log_file) && errno != EINVAL && errno != EINTR) cannot_write(log_path());
}

void rn_journal_begin(const Case *which) {
  rn_journal_line(runner_text("case %s", which->name));
  in_progress = which;
  rn_journal_sync(); /* so that it is known if the board goes down */
}

static const char *output_path(const Case *which, const char *place) {
  int run = -1, index = -1;
  sscanf(place, "%9d %9d", &run, &index);
  return runner_text("%s/%s.%d.%d.bin", rn_settings.outputs, which->name, run, index);
}

void rn_journal_output(const char *place, const char *form, const void *data, size_t size) {
  const char *path = output_path(in_progress, place);
  int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (file < 0 || !rn_write_all(file, data, size) || close(file)) cannot_write(path);
  rn_journal_line(runner_text("output %s %08x %s", place, (unsigned)rn_crc32(data, size), form));
}

void rn_journal_end(const char *ending) {
  rn_journal_line(runner_text("end %s", ending));
  in_progress = NULL;
}

void rn_journal_interrupted(void) {
  static const char line[] = "\nend interrupted\n"; /* the last line may be cut short */
  if (in_progress) rn_write_all(log_file, line, strlen(line));
  in_progress = NULL;
}

void rn_journal_forget(void) {
  if (log_file >= 0) close(log_file);
  log_file = -1;
  in_progress = NULL;
}

/* Outputs are not synced, so a power cut may have cost some. `line` is "RUN INDEX CRC FORM". */
static bool output_is_whole(const Case *which, const char *line) {
  Bytes content = {0};
  unsigned crc;
  bool whole = sscanf(line, "%*d %*d %8x", &crc) == 1 && rn_read_file(output_path(which, line), &content) &&
               rn_crc32(content.data, content.size) == crc;
  rn_clear(&content);
  return whole;
}

/* The log has the cases mostly in the manifest's order, so the search starts at the last one found. */
static Case *case_named(const char *name) {
  static size_t last;
  for (size_t tried = 0; tried < rn_manifest.case_count; tried++, last = (last + 1) % rn_manifest.case_count)
    if (!strcmp(rn_manifest.cases[last].name, name)) return &rn_manifest.cases[last];
  return NULL;
}

static bool is_final(const char *ending) {
  return strstr(" ok unsupported fail error timeout crash ", runner_text(" %s ", ending)) != NULL;
}

/* Stops the run at the first line of `lines` that `others` lacks. */
static void require_lines(const char *lines, const char *others) {
  for (int size; *lines; lines += size + 1) {
    size = (int)strcspn(lines, "\n");
    if (!strstr(runner_text("\n%s", others), runner_text("\n%.*s\n", size, lines)))
      rn_stop("%s holds another run, which differs in '%.*s'; %s", rn_settings.outputs, size, lines, way_out);
  }
}

/* Marks the cases that are finished. Returns the one that the log breaks off in, if any. */
static Case *read_records(char *line, char *cursor, const char *end) {
  Case *open_case = NULL;
  bool whole = false;
  for (; line; line = rn_next_line(&cursor, end)) {
    const char *key = rn_next_word(&line);
    if (!strcmp(key, "case")) {
      if ((open_case = case_named(line))) open_case->finished = false;
      whole = true;
    } else if (open_case && !strcmp(key, "output")) {
      whole = whole && output_is_whole(open_case, line);
    } else if (open_case && !strcmp(key, "end")) {
      const char *ending = rn_next_word(&line);
      open_case->finished = whole && is_final(ending);
      open_case->times_lost += !strcmp(ending, "lost");
      open_case = NULL;
    }
  }
  return open_case;
}

/* Returns false if the log breaks off within its header, so that there is nothing to keep. */
static bool resume(const char *header, Bytes *log) {
  const char *start = runner_text("%s\n%sstarted ", log_mark, header);
  if (!strncmp(start, log->data, log->size)) return false;
  char *cursor = log->data, *end = cursor + log->size, *line = rn_next_line(&cursor, end);
  if (!line || strcmp(line, log_mark)) rn_stop("%s is damaged, or another kind of file; %s", log_path(), way_out);
  Bytes earlier = {0};
  rn_add(&earlier, "", 0);
  while ((line = rn_next_line(&cursor, end)) && !rn_starts(line, "case "))
    if (!rn_starts(line, "started ") && strchr(line, ' ')) rn_add_text(&earlier, "%s\n", line);
  require_lines(header, earlier.data);
  require_lines(earlier.data, header);
  rn_clear(&earlier);

  Case *broken_off = read_records(line, cursor, end);
  size_t finished = 0;
  for (size_t i = 0; i < rn_manifest.case_count; i++) finished += rn_manifest.cases[i].finished;
  if (finished == rn_manifest.case_count) rn_stop("%s holds a finished run; judge it, %s", rn_settings.outputs, way_out);
  append("\n"); /* the last line may be cut short */
  if (broken_off && broken_off->times_lost) {
    rn_journal_end("crash the board or the runner went down during this case, twice");
    broken_off->finished = true;
  } else if (broken_off) { /* a power cut is not the fault of the case that it hits */
    rn_journal_end("lost");
  }
  return true;
}

static void start_log(const char *header) {
  char started[32];
  time_t now = time(NULL);
  strftime(started, sizeof started, "%Y-%m-%d %H:%M:%S UTC", gmtime(&now));
  if (ftruncate(log_file, 0)) cannot_write(log_path());
  append(runner_text("%s\n%sstarted %s\n", log_mark, header, started));
  rn_journal_sync();
  int folder = open(rn_settings.outputs, O_RDONLY | O_CLOEXEC);
  if (folder >= 0) fsync(folder), close(folder); /* not every file system can */
}

void rn_open_journal(const char *header) {
  Bytes log = {0};
  if ((log_file = open(log_path(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) < 0) cannot_write(log_path());
  if (flock(log_file, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
    rn_stop("another runner is writing to %s", rn_settings.outputs);
  if (!rn_settings.restart && lseek(log_file, 0, SEEK_END) > 0 && !rn_read_file(log_path(), &log))
    rn_stop("cannot read %s: %s", log_path(), strerror(errno));
  if (!log.size || !resume(header, &log)) start_log(header);
  rn_clear(&log);
}
