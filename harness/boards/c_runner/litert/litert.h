/* What the files of the LiteRT device share. */

#ifndef TFLITE_HARNESS_LITERT_H
#define TFLITE_HARNESS_LITERT_H

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../device.h"
#include "api.h"

/* ---- options.c */

enum { MOST_SETTINGS = 64 };

typedef struct {
  int accelerator, threads;
  const char *library, *kernels, *precision;
  const char *vendor, *npu_device, *plugin_dir, *dispatch_dir;
  const char *settings[MOST_SETTINGS + 1]; /* KEY=VALUE, and NULL after the last */
} Choices;

extern Choices chosen;

/* Fills in the defaults. Returns what is wrong with the options as a whole, or NULL. */
const char *complete_choices(void);
void describe_choices(bool on_webgpu);
/* NULL if it fails. */
Handle new_compilation_options(bool profiled);
bool has_delegate(void);
bool is_intel(void);

/* ---- start.c */

extern Handle environment;

/* ---- messages.c: these read what LiteRT printed, which is the only place where it gives reasons */

const char *reason_in(const char *printed, int status);
/* Tells whether the accelerator took nodes and then failed, which is not declining. */
bool failed_after_claiming(const char *printed, int status);
/* An NPU may decline the model that is tried at the start, but its plugin must load, and must not fail. */
bool npu_cannot_start(const char *ending, const char *printed);
/* LiteRT loads the dispatch library only for a model that needs it. */
bool dispatch_cannot_start(const char *printed);
bool refuses_an_outputs_buffer(const char *printed);
bool declines_type(const char *reason);
/* Tells whether a node has failed, and none of a delegate's own, which are numbered after the model's. */
bool failed_in_runtimes_node(const char *printed, size_t node_count);

/* ---- buffers.c */

/* An input or an output of a model. */
typedef struct Port {
  Handle model_tensor;
  /* An earlier port of the same tensor, whose buffer this one uses. Of two buffers, LiteRT would ignore one. */
  const struct Port *twin;
  size_t place; /* in the signature, whose order need not be the model's */
  int element_type;
  Tensor tensor; /* its data is our own copy */
  Handle buffer;
  size_t capacity; /* of the buffer, in bytes */
} Port;

bool name_type(Port *port);
void set_shape(Port *port, const Layout *layout);
bool has_shape(const Tensor *tensor, const Layout *layout);
/* These return LiteRT's status. Without `requirements` the buffer is in host memory, and has `least` bytes or more. */
int create_buffer(Port *port, Handle requirements, size_t least, const char *name);
int write_buffer(Port *port);
int read_buffer(Port *port, void *data);
void destroy_buffer(Port *port);
void *reallocated(void *old, size_t size);

/* ---- fallback.c */

/* After PROOF_FAILED it is not known whether the runtime's own kernels survive the model. */
typedef enum { PROOF_COMPLETE, PROOF_INCOMPLETE, PROOF_FAILED } Proof;

/* For a model that is not wholly delegated: tells whether find_taken_nodes is worth trying. */
bool may_take_a_part(Handle compiled);
/* Fills `taken` if the proof is complete. The model is that of the selected session. */
Proof find_taken_nodes(Handle model, Handle compiled, NodeIndices *taken);

/* ---- session.c */

/* Runs a copy of the selected session on its inputs, and returns the profiler or NULL. It spoils the session. */
Handle run_a_profiled_copy(void);
/* Tells whether delegates, XNNPACK among them, run every node of the selected session. */
bool is_delegated(void);

#endif
