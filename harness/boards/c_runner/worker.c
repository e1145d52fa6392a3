/* Holds the device in a child process, so that a crash or a hang costs one case and no more. The child gets the
 * number of a case, and answers in parts. Only the parent writes to the disk. */

#include "runner.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

enum { START_SECONDS = 120, POLL_MILLISECONDS = 100 }; /* a driver can be slow to start, whatever a case may take */

typedef struct {
  uint64_t kind, size; /* that many bytes follow, and then a zero */
} Part;

static pid_t child;                      /* 0 if there is none, and in the child itself */
static int requests = -1, answers = -1; /* this process's ends of the two pipes */
static bool wants_header;
static Bytes answer;

/* ---- In the child */

void rn_send(PartKind kind, const void *data, size_t size) {
  Part part = {kind, size};
  if (!rn_write_all(answers, &part, sizeof part) || !rn_write_all(answers, data, size) || !rn_write_all(answers, "", 1))
    rn_stop("cannot hand over the device's answer: %s", strerror(errno));
}

void rn_send_text(PartKind kind, const char *text) { rn_send(kind, text, strlen(text)); }

void runner_header(const char *format, ...) {
  char line[2000];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  if (wants_header) rn_send_text(PART_LINE, line);
}

void runner_header_hash(const char *key, const char *path) {
  Bytes content = {0};
  char digits[17];
  if (wants_header && rn_read_file(path, &content)) {
    rn_sha256(content.data, content.size, digits);
    runner_header("version %s-sha256 %s", key, digits);
  }
  rn_clear(&content);
}

static void serve(void) {
  static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
  for (size_t i = 0; i < sizeof handled / sizeof *handled; i++) signal(handled[i], SIG_DFL);
  setpgid(0, 0);
#ifdef __linux__
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}); /* core files would fill a small disk */
  rn_journal_forget();
  rn_redirect_printed();
  dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
  const char *problem = device_start();
  rn_send_text(PART_END, problem ? problem : "");
  wants_header = false;
  rn_keep_guarded();
  while (!problem) {
    size_t number;
    ssize_t got = read(requests, &number, sizeof number);
    if (got < 0 && errno == EINTR) continue;
    if (got != sizeof number) break;
    rn_forget_printed();
    rn_send_text(PART_END, rn_attempt(&rn_manifest.cases[number]));
  }
  exit(0);
}

/* ---- In the parent */

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool has_ended(int *status, double patience) {
  for (double deadline = seconds() + patience; waitpid(child, status, WNOHANG) != child; poll(NULL, 0, 2))
    if (seconds() >= deadline) return false;
  return true;
}

/* Kills what is left of the child, with all that it has started. */
static void discard_child(bool ended) {
  int status;
  kill(-child, SIGKILL);
  if (!ended) has_ended(&status, 3); /* stuck in a driver, it may outlast even SIGKILL */
  if (requests >= 0) close(requests);
  close(answers);
  child = 0;
}

static const char *exit_message(int status) {
  static const struct {
    int number;
    const char *name;
  } names[] = {{SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGILL, "SIGILL"},  {SIGKILL, "SIGKILL"},
               {SIGSEGV, "SIGSEGV"}, {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}, {SIGPIPE, "SIGPIPE"}};
  if (WIFEXITED(status)) return runner_text("its process exited with status %d", WEXITSTATUS(status));
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (names[i].number == WTERMSIG(status)) return runner_text("its process died of %s", names[i].name);
  return runner_text("its process died of signal %d", WTERMSIG(status));
}

/* Gives the content of the part of the answer at `offset`, and advances that; or NULL if it is not all there. */
static const char *next_part(size_t *offset, Part *part) {
  if (answer.size - *offset < sizeof *part) return NULL;
  memcpy(part, answer.data + *offset, sizeof *part);
  if (part->size >= answer.size - *offset - sizeof *part) return NULL;
  const char *content = answer.data + *offset + sizeof *part;
  *offset += sizeof *part + (size_t)part->size + 1;
  return content;
}

/* Returns NULL once the whole answer is there. Otherwise the child is gone, and it returns the end of the case. */
static const char *await_answer(double timeout) {
  static char chunk[1 << 16];
  double deadline = seconds() + timeout;
  size_t offset = 0;
  int status = 0;
  bool ended = false, closed = false;
  answer.size = 0;
  for (;;) {
    /* A process that the device forked can hold the pipe open after the child has died. */
    struct pollfd pipe_end = {closed ? -1 : answers, POLLIN, 0};
    ssize_t got = -1;
    if (poll(&pipe_end, 1, ended ? 0 : closed ? 2 : POLL_MILLISECONDS) > 0) got = read(answers, chunk, sizeof chunk);
    rn_stop_if_interrupted();
    rn_limit_printed();
    if (got == 0) closed = true;
    if (got > 0) {
      Part part;
      rn_add(&answer, chunk, (size_t)got);
      while (next_part(&offset, &part))
        if (part.kind == PART_END) {
          if (ended) discard_child(true);
          return NULL;
        }
    } else if (ended) {
      discard_child(true);
      /* In a shutdown our own signal is on its way, and the case is not to blame. */
      if (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM) sleep(1);
      rn_stop_if_interrupted();
      return rn_with_printed(runner_text("crash %s", exit_message(status)));
    } else if (!(ended = has_ended(&status, 0)) && seconds() >= deadline) {
      discard_child(false);
      return rn_with_printed(runner_text("timeout no answer in %g s", timeout));
    }
  }
}

/* Returns why the device does not start, or NULL. */
static const char *start_child(Bytes *header) {
  int down[2], up[2];
  if (pipe(down) || pipe(up)) rn_stop("cannot start a process: %s", strerror(errno));
  rn_forget_printed();
  wants_header = header != NULL;
  if ((child = fork()) < 0) {
    child = 0;
    rn_stop("cannot start a process: %s", strerror(errno));
  }
  requests = down[child != 0], answers = up[child == 0];
  close(down[child == 0]), close(up[child != 0]);
  if (!child) serve();
  setpgid(child, child);
  const char *death = await_answer(rn_settings.timeout > START_SECONDS ? rn_settings.timeout : START_SECONDS);
  if (death) return runner_text("the backend does not start:%s", strchr(death, ' '));
  Part part;
  size_t offset = 0;
  const char *content;
  while ((content = next_part(&offset, &part)) && part.kind != PART_END)
    if (header) rn_add_line(header, content);
  if (!*content) return NULL;
  rn_close_worker();
  return content;
}

void rn_start_worker(Bytes *header) {
  rn_open_printed();
  const char *problem = start_child(header);
  if (problem) rn_stop("%s", problem);
}

void rn_restart_worker_if_lost(void) {
  static const int pauses[] = {0, 500, 2000}; /* a driver may be slow to free its device */
  int status;
  if (child && has_ended(&status, 0)) discard_child(true);
  const char *problem = NULL;
  for (size_t i = 0; !child && i < sizeof pauses / sizeof *pauses; i++) {
    poll(NULL, 0, pauses[i]);
    problem = start_child(NULL);
  }
  if (problem) rn_stop("the backend started once, but not again; reboot, and repeat the command: %s", problem);
}

const char *rn_run_in_worker(const Case *which) {
  size_t number = (size_t)(which - rn_manifest.cases), offset = 0;
  rn_write_all(requests, &number, sizeof number); /* if this fails the child is dead, which shows below */
  const char *death = await_answer(rn_settings.timeout), *place = "", *form = "", *content;
  if (death) return death;
  Part part;
  while ((content = next_part(&offset, &part)) && part.kind != PART_END) {
    if (part.kind == PART_LINE) rn_journal_line(content);
    if (part.kind == PART_PLACE) place = content;
    if (part.kind == PART_FORM) form = content;
    if (part.kind == PART_DATA) rn_journal_output(place, form, content, (size_t)part.size);
  }
  return content;
}

/* Ends the child's input, so that it exits by itself and a driver can release its device. */
void rn_close_worker(void) {
  int status;
  if (!child) return;
  close(requests);
  requests = -1;
  discard_child(has_ended(&status, rn_interrupted ? 0 : 3));
}
