/* What the runner needs of a device. The folder litert has the one that ships; yours can take its place.
 *
 * A function that returns text returns NULL if all went well, and else the end of the case: "unsupported WHY",
 * "error WHY" or "fail WHY". "stop WHY" ends the whole run, for a cause that is no fault of the case. All but
 * device_option and device_help are called in a child process, which may crash or hang. */

#ifndef TFLITE_HARNESS_DEVICE_H
#define TFLITE_HARNESS_DEVICE_H

#include <stddef.h>

enum { MAX_RANK = 16 };

typedef struct {
  char type[16]; /* numpy's name, such as float32 */
  int rank, shape[MAX_RANK];
  size_t size; /* in bytes */
  void *data;
} Tensor;

typedef struct {
  int *indices; /* in the model's main subgraph */
  size_t count;
} NodeIndices;

/* ---- A device must define these. */

extern const char device_name[];

/* Starts with fresh state. It must decline a model unless the device itself runs every node, or says which
 * through device_delegated. The model's bytes last until device_close has returned. */
const char *device_load(const void *model, size_t size);
/* Copies the data. A shape that differs from the last one is a resize. */
const char *device_set_input(int index, const Tensor *input);
const char *device_invoke(void);
/* As the device has it, with the shape that the device has worked out. */
Tensor device_output(int index);
/* Also after a load that failed. */
void device_close(void);

/* ---- A device may define these. */

/* The lines that --help prints for the device's own options. */
const char *device_help(void);
/* Takes an option that the runner does not know; `name` lacks the dashes. Returns what is wrong with it, or NULL. */
const char *device_option(const char *name, const char *value);
/* Called once in each new process. Returns why the device cannot be used, which stops the run, or NULL. */
const char *device_start(void);
/* Makes the five functions above act on this one of a case's sessions, which may be open side by side. Returns 0
 * if the device holds only one; then only the first session of such a case is run. */
int device_select(int session);
/* Tells whether the device leaves some nodes of the loaded model to a fallback. If so, the runner sets the inputs of
 * the first run and calls device_delegated, which gives the nodes that the device itself runs. Unless every node
 * under test is among them, the case is unsupported and is not run. */
int device_is_partial(void);
const char *device_delegated(NodeIndices *nodes);

/* ---- The runner provides these. */

/* Take from it the memory that the device reads its inputs from and writes its results to. It is filled with a
 * pattern and lies between guard bytes, and a write to those fails the case. It is aligned to 64 bytes, and lasts
 * until device_close has returned, or for good if device_start took it. `name` is for the message. */
void *guarded_buffer(const char *name, size_t size);
/* The byte of that pattern, for memory that the device must allocate itself. */
enum { RUNNER_UNWRITTEN = 0x5A };

/* For device_start: adds a line such as "version driver 1.2" to the log's header. A line "backend NAME" takes the
 * place of device_name. A run carries on only under the same lines. */
void runner_header(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Adds the line "version KEY-sha256 HASH" for a file. */
void runner_header_hash(const char *key, const char *path);

/* What this process has printed since the runner called the device, or since the last call of this function. */
const char *runner_printed(void);
/* All that it has printed since the case began, or since device_start did. Either call replaces the other's text. */
const char *runner_printed_since_start(void);
/* The size in bytes that this output should have in the run at hand, for a device that must reserve memory. */
size_t runner_output_size(int index);
/* Tells whether the models are a compiler's output. */
int runner_is_compiled(void);
/* The seconds that a case may take. */
double runner_timeout(void);
/* Formats a text to return. It lasts for the next seven calls. */
const char *runner_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
