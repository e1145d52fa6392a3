/* Hands out memory between guard bytes, and finds a write to those. */

#include "runner.h"

enum { GUARD = 4096, ALIGNMENT = 64 };

typedef struct Guarded {
  struct Guarded *next;
  char name[64];
  unsigned number;
  size_t session, size;
  unsigned char *data;
  unsigned char right[2][GUARD]; /* what lies before the data and past it */
} Guarded;

static Guarded *guarded;
static size_t guarded_session;
static unsigned invocations;

/* Any 26 buffers in a row differ in every byte of their guards, so copying from one to another shows. Every
 * byte changes from one run to the next, so no constant goes unseen twice. */
static void set_guards(Guarded *buffer) {
  for (unsigned i = 0; i < GUARD; i++)
    buffer->right[0][GUARD - 1 - i] = buffer->right[1][i] =
        (unsigned char)(0x31 + buffer->number % 2 * 0x10 + (i + buffer->number / 2) % 13 + (i / 3 + invocations) % 2 * 0x80);
  memcpy(buffer->data - GUARD, buffer->right[0], GUARD);
  memcpy(buffer->data + buffer->size, buffer->right[1], GUARD);
}

void *guarded_buffer(const char *name, size_t size) {
  Guarded *buffer = rn_allocate(NULL, sizeof *buffer + size + 2 * GUARD + ALIGNMENT);
  unsigned char *data = (unsigned char *)(buffer + 1) + GUARD;
  buffer->next = guarded;
  buffer->number = guarded ? guarded->number + 1 : 0;
  buffer->session = guarded_session;
  buffer->size = size;
  buffer->data = data + -(uintptr_t)data % ALIGNMENT;
  snprintf(buffer->name, sizeof buffer->name, "%s", name);
  set_guards(guarded = buffer);
  return memset(buffer->data, RUNNER_UNWRITTEN, size);
}

/* So a case meets the same guards, whatever ran before it. */
void rn_restart_guards(void) {
  invocations = 0;
  for (Guarded *buffer = guarded; buffer; buffer = buffer->next) set_guards(buffer);
}

void rn_guard_session(size_t session) { guarded_session = session; }

void rn_renew_guards(void) {
  invocations++;
  for (Guarded *buffer = guarded; buffer; buffer = buffer->next) set_guards(buffer);
}

const char *rn_check_guards(const char *ending) {
  for (const Guarded *buffer = guarded; buffer; buffer = buffer->next) {
    const unsigned char *before = buffer->data - GUARD, *after = buffer->data + buffer->size;
    bool past = memcmp(after, buffer->right[1], GUARD) != 0;
    if (!past && !memcmp(before, buffer->right[0], GUARD)) continue;
    size_t reach = GUARD;
    while (reach > 1 && (past ? after[reach - 1] == buffer->right[1][reach - 1]
                              : before[GUARD - reach] == buffer->right[0][GUARD - reach]))
      reach--;
    return runner_text("fail the device wrote %zu byte%s %s of '%s' (size in bytes: %zu)", reach, reach > 1 ? "s" : "",
                       past ? "past the end" : "before the start", buffer->name, buffer->size);
  }
  return ending;
}

void rn_keep_guarded(void) {
  for (Guarded *buffer = guarded; buffer; buffer = buffer->next) buffer->session = SIZE_MAX;
}

void rn_free_guarded_session(size_t session) {
  for (Guarded **link = &guarded, *buffer; (buffer = *link);) {
    if (buffer->session == session) *link = buffer->next, free(buffer);
    else link = &buffer->next;
  }
}
