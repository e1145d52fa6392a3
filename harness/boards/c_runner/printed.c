/* Holds what the child process prints. The device reads its library's reasons there, and the parent the last
 * words of a crash. */

#include "runner.h"

#include <fcntl.h>
#include <sys/stat.h>
#ifdef __linux__
#include <sys/syscall.h>
#endif

enum { SHOWN = 2000, KEPT = 1 << 16, LONGEST_PRINTED = 1 << 22 };

static int printed_file = -1;
static off_t already_read; /* in the child */

void rn_open_printed(void) {
#ifdef SYS_memfd_create
  printed_file = (int)syscall(SYS_memfd_create, "printed", 0); /* a full disk must not cost a reason */
#endif
  if (printed_file < 0) {
    Bytes path = {0};
    rn_add_text(&path, "%s/printed.XXXXXX", rn_settings.outputs);
    if ((printed_file = mkstemp(path.data)) < 0) rn_stop("cannot write to %s: %s", rn_settings.outputs, strerror(errno));
    unlink(path.data);
    rn_clear(&path);
  }
  fcntl(printed_file, F_SETFL, O_APPEND);
}

void rn_redirect_printed(void) {
  dup2(printed_file, STDOUT_FILENO);
  dup2(printed_file, STDERR_FILENO);
  setvbuf(stdout, NULL, _IONBF, 0);
}

void rn_forget_printed(void) {
  if (ftruncate(printed_file, 0) == 0) already_read = 0;
}

static off_t printed_size(void) {
  struct stat status;
  return fstat(printed_file, &status) ? 0 : status.st_size;
}

/* The text from `start` on, or its last `most` bytes. */
static char *printed_tail(off_t start, off_t most) {
  static char text[KEPT + 1];
  off_t size = printed_size();
  if (start > size) start = 0; /* it was cut meanwhile */
  if (size - start > most) start = size - most;
  ssize_t got = pread(printed_file, text, (size_t)(size - start), start);
  for (ssize_t i = 0; i < got; i++)
    if (!text[i]) text[i] = ' ';
  text[got > 0 ? got : 0] = 0;
  already_read = size;
  return text;
}

const char *runner_printed(void) { return printed_tail(already_read, KEPT); }

const char *runner_printed_since_start(void) { return printed_tail(0, KEPT); }

void rn_limit_printed(void) {
  if (printed_size() < LONGEST_PRINTED) return;
  const char *tail = printed_tail(0, KEPT);
  rn_forget_printed();
  rn_write_all(printed_file, tail, strlen(tail));
}

const char *rn_with_printed(const char *what) {
  char *tail = printed_tail(0, SHOWN), *end = tail + strlen(tail);
  bool cut = end - tail == SHOWN;
  while (end > tail && strchr(" \r\n", end[-1])) *--end = 0;
  if (cut && strchr(tail, '\n')) tail = strchr(tail, '\n') + 1;
  return *tail ? runner_text("%s; its output was:\n%s", what, tail) : what;
}
