/* What the runner's own files share. docs/reference/file-formats.md has the format that they read and write. */

#ifndef TFLITE_HARNESS_RUNNER_H
#define TFLITE_HARNESS_RUNNER_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device.h"

/* The names of these files must not collide with those of a user's device, so they all start with rn_. */

typedef struct {
  const char *export_dir, *outputs, *name, *compiled;
  double timeout;
  bool restart;
} Settings;

extern Settings rn_settings;

/* ---- text.c */

typedef struct {
  char *data; /* ends with a zero byte, which `size` does not count; NULL until something is added */
  size_t size, capacity;
} Bytes;

/* Ends the run with one line and exit status 2. */
void rn_stop(const char *format, ...) __attribute__((format(printf, 1, 2), noreturn));
void *rn_allocate(void *old, size_t size);
/* Appends a zeroed element to an array, and gives its address. */
#define RN_APPEND(array, count) \
  ((array) = rn_grown((array), (count), sizeof *(array)), &(array)[(count)++])
void *rn_grown(void *array, size_t count, size_t element_size);
void rn_add(Bytes *bytes, const void *data, size_t size);
void rn_add_text(Bytes *bytes, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds one line, with its line breaks and backslashes escaped. */
void rn_add_line(Bytes *bytes, const char *text);
void rn_clear(Bytes *bytes);
/* These two cut a text up in place, and advance the cursor. At the end they give NULL and "". */
char *rn_next_line(char **cursor, const char *end);
char *rn_next_word(char **cursor);
bool rn_starts(const char *text, const char *start);
/* These return false and leave errno set. */
bool rn_read_file(const char *path, Bytes *content);
bool rn_write_all(int file, const void *data, size_t size);

/* ---- checksums.c */

uint32_t rn_crc32(const void *data, size_t size);
/* The first 16 hex digits. */
void rn_sha256(const void *data, size_t size, char digits[17]);

/* ---- inflate.c */

/* Returns false unless `packed` is a DEFLATE stream of exactly `size` bytes. */
bool rn_inflate(const void *packed, size_t packed_size, void *out, size_t size);

/* ---- manifest.c */

typedef struct {
  const char *name;
  size_t size;
  uint32_t crc;
  size_t offset, length, width; /* of its part of the pack `name`; a file of its own has a width of 0 */
} Stored;

typedef struct {
  Stored file;
  Tensor form;
} Input;

typedef struct {
  Input *inputs;
  size_t *output_sizes;
  size_t input_count, output_count;
} Run;

typedef struct {
  Stored model;
  NodeIndices under_test;
  Run *runs;
  size_t run_count;
} Session;

typedef struct {
  enum { STEP_LOAD, STEP_RUN, STEP_CLOSE } action;
  size_t session;
} Step;

typedef struct {
  const char *name;
  Session *sessions;
  Step *steps; /* only if it has several sessions */
  size_t session_count, step_count;
  bool finished;
  int times_lost;
} Case;

typedef struct {
  char id[17];
  Case *cases;
  size_t case_count;
  bool is_compiled; /* its models are a compiler's output */
} Manifest;

extern Manifest rn_manifest;

void rn_read_manifest(void);

/* ---- stored.c */

const char *rn_case_path(const Case *which, const char *file);
/* These two stop the run if a model or an input is not the one that was exported. */
void rn_read_stored(const Case *which, const Stored *file, Bytes *content);
void rn_check_files(const Case *which);

/* ---- journal.c */

/* Starts the log, or carries on with it and marks the cases that are finished. */
void rn_open_journal(const char *header);
void rn_journal_begin(const Case *which);
void rn_journal_line(const char *line);
/* `place` is "RUN INDEX". */
void rn_journal_output(const char *place, const char *form, const void *data, size_t size);
void rn_journal_end(const char *ending);
/* Marks the case in progress as one to repeat. */
void rn_journal_interrupted(void);
void rn_journal_sync(void);
/* For a child process, which must not hold the log's lock. */
void rn_journal_forget(void);

/* ---- worker.c */

/* What the child sends. An output is three parts: its place, its form and its data. */
typedef enum { PART_LINE = 0x54464C00, PART_PLACE, PART_FORM, PART_DATA, PART_END } PartKind;

extern volatile sig_atomic_t rn_interrupted;
void rn_stop_if_interrupted(void);
/* Starts the child for the first time, and gives the device's lines for the header. */
void rn_start_worker(Bytes *header);
void rn_restart_worker_if_lost(void);
/* Runs a case in the child, logs its outputs, and returns its ending. */
const char *rn_run_in_worker(const Case *which);
void rn_close_worker(void);
void rn_send(PartKind kind, const void *data, size_t size);
void rn_send_text(PartKind kind, const char *text);

/* ---- printed.c */

void rn_open_printed(void);
void rn_redirect_printed(void);
void rn_forget_printed(void);
/* Cuts it if it is long, so that an endless loop cannot fill the memory. */
void rn_limit_printed(void);
/* `what`, followed by the end of what the child printed. */
const char *rn_with_printed(const char *what);

/* ---- attempt.c and guards.c, in the child */

const char *rn_attempt(const Case *which);
void rn_restart_guards(void);
void rn_guard_session(size_t session);
void rn_renew_guards(void);
/* Returns the end of the case if a guard has changed, and else `ending`. */
const char *rn_check_guards(const char *ending);
/* Lets the buffers that exist now outlast every case. */
void rn_keep_guarded(void);
void rn_free_guarded_session(size_t session);

#endif
