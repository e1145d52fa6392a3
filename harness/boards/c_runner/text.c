/* Memory, text and whole files. */

#include "runner.h"

#include <fcntl.h>

void *rn_allocate(void *old, size_t size) {
  void *memory = realloc(old, size ? size : 1);
  if (!memory) rn_stop("out of memory: cannot get %zu bytes", size);
  return memory;
}

void *rn_grown(void *array, size_t count, size_t element_size) {
  bool full = (count & (count - 1)) == 0; /* the capacity is a power of two */
  if (full) array = rn_allocate(array, (count ? 2 * count : 1) * element_size);
  memset((char *)array + count * element_size, 0, element_size);
  return array;
}

static void reserve(Bytes *bytes, size_t more) {
  if (bytes->size + more < bytes->capacity) return;
  bytes->capacity = bytes->size + bytes->size / 2 + more + 1;
  bytes->data = rn_allocate(bytes->data, bytes->capacity);
}

void rn_add(Bytes *bytes, const void *data, size_t size) {
  reserve(bytes, size);
  if (size) memcpy(bytes->data + bytes->size, data, size);
  bytes->data[bytes->size += size] = 0;
}

static void add_formatted(Bytes *bytes, const char *format, va_list arguments) {
  char *text;
  int size = vasprintf(&text, format, arguments);
  if (size < 0) rn_stop("out of memory");
  rn_add(bytes, text, (size_t)size);
  free(text);
}

void rn_add_text(Bytes *bytes, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  add_formatted(bytes, format, arguments);
  va_end(arguments);
}

const char *runner_text(const char *format, ...) {
  static Bytes texts[8];
  static unsigned turn;
  int kept = errno;
  Bytes text = {0}, *slot = &texts[turn++ % 8];
  va_list arguments;
  va_start(arguments, format);
  add_formatted(&text, format, arguments);
  va_end(arguments);
  rn_clear(slot);
  *slot = text;
  errno = kept;
  return slot->data;
}

void rn_add_line(Bytes *bytes, const char *text) {
  for (; *text; text++) {
    if (*text == '\\') rn_add(bytes, "\\\\", 2);
    else if (*text == '\n') rn_add(bytes, "\\n", 2);
    else if (*text != '\r') rn_add(bytes, text, 1);
  }
  while (bytes->size && bytes->data[bytes->size - 1] == ' ') bytes->size--;
  rn_add(bytes, "\n", 1);
}

void rn_clear(Bytes *bytes) {
  free(bytes->data);
  *bytes = (Bytes){0};
}

/* It passes over empty lines, and allows for any line ends and for the zeros that a power cut leaves. */
char *rn_next_line(char **cursor, const char *end) {
  while (*cursor < end && strchr(" \t\r\n", **cursor)) ++*cursor;
  if (*cursor >= end) return NULL;
  char *line = *cursor, *last = *cursor += strcspn(line, "\r\n");
  while (last[-1] == ' ' || last[-1] == '\t') last--;
  *last = 0;
  return line;
}

char *rn_next_word(char **cursor) {
  char *word = *cursor + strspn(*cursor, " \t");
  *cursor = word + strcspn(word, " \t");
  if (**cursor) *(*cursor)++ = 0;
  return word;
}

bool rn_starts(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

bool rn_read_file(const char *path, Bytes *content) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  ssize_t got;
  content->size = 0;
  do {
    reserve(content, 1 << 16);
    got = read(file, content->data + content->size, content->capacity - content->size - 1);
    if (got > 0) content->size += (size_t)got;
  } while (got > 0 || (got < 0 && errno == EINTR));
  content->data[content->size] = 0;
  int cause = errno;
  close(file);
  errno = cause;
  return got == 0;
}

bool rn_write_all(int file, const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t written = write(file, (const char *)data + done, size - done);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) done += (size_t)written;
  }
  return true;
}
