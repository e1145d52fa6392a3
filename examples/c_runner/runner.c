/* The part of a board's runner that reads an export and writes the log. docs/board-format.md has the format.
 *
 *   cc -o runner runner.c my_device.c && cd EXPORT && mkdir -p outputs && ../runner
 *
 * It stops at a crash. For a device that can crash, append "end crash" to the log and carry on from there.
 */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"

static FILE *manifest, *log_file;
static char name[256], path[600];

static void stop(const char *what) {
  fprintf(stderr, "runner: cannot use %s\n", what);
  exit(2);
}

enum { GUARD = 4096, ALIGNMENT = 64, UNWRITTEN = 0x5A };

typedef struct Guarded {
  struct Guarded *next;
  char name[64];
  unsigned number;
  size_t size;
  unsigned char *data;
} Guarded;

static Guarded *buffers;
static unsigned invocations;

/* Any 26 buffers in a row differ in every byte of their guards, so copying from one to another shows. Every
 * byte changes from one run to the next, so no constant goes unseen twice. */
static unsigned char guard_byte(const Guarded *buffer, size_t i) {
  return 0x31 + buffer->number % 2 * 0x10 + (i + buffer->number / 2) % 13 + (i / 3 + invocations) % 2 * 0x80;
}

static void set_guards(Guarded *buffer) {
  for (size_t i = 0; i < GUARD; i++) *(buffer->data - 1 - i) = buffer->data[buffer->size + i] = guard_byte(buffer, i);
}

void *guarded_buffer(const char *buffer_name, size_t size) {
  Guarded *buffer = malloc(sizeof *buffer + size + 2 * GUARD + ALIGNMENT);
  if (!buffer) stop("that much memory");
  unsigned char *data = (unsigned char *)(buffer + 1) + GUARD;
  *buffer = (Guarded){buffers, "", buffers ? buffers->number + 1 : 0, size, data + -(uintptr_t)data % ALIGNMENT};
  snprintf(buffer->name, sizeof buffer->name, "%s", buffer_name);
  set_guards(buffers = buffer);
  return memset(buffer->data, UNWRITTEN, size);
}

/* Returns the end of the case if a guard has changed, and else `ending`. */
static const char *check_guards(const char *ending) {
  static char text[200];
  for (const Guarded *buffer = buffers; buffer; buffer = buffer->next)
    for (size_t reach = GUARD; reach; reach--) {
      unsigned char right = guard_byte(buffer, reach - 1);
      int past = buffer->data[buffer->size + reach - 1] != right;
      if (!past && *(buffer->data - reach) == right) continue;
      snprintf(text, sizeof text, "fail the device wrote %zu byte%s %s of '%s' (size in bytes: %zu)", reach,
               reach > 1 ? "s" : "", past ? "past the end" : "before the start", buffer->name, buffer->size);
      return text;
    }
  return ending;
}

static const char *invoke(void) {
  invocations++;
  for (Guarded *buffer = buffers; buffer; buffer = buffer->next) set_guards(buffer);
  return check_guards(device_invoke());
}

static void free_buffers(void) {
  for (Guarded *next; buffers; buffers = next) next = buffers->next, free(buffers);
  invocations = 0;
}

static unsigned long crc32_of(const unsigned char *bytes, size_t size) {
  uint32_t crc = 0xFFFFFFFF;
  while (size--) {
    crc ^= *bytes++;
    for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320 : 0);
  }
  return ~crc;
}

/* Takes "FILE SIZE CRC" from the manifest, and reads that file of the case. */
static void *read_file(size_t *size) {
  char file[64];
  unsigned long crc;
  if (fscanf(manifest, "%63s %zu %lx", file, size, &crc) != 3) stop("manifest.txt");
  snprintf(path, sizeof path, "cases/%s/%s", name, file);
  FILE *stream = fopen(path, "rb");
  unsigned char *bytes = malloc(*size + 1);
  if (!stream || !bytes || fread(bytes, 1, *size + 1, stream) != *size || crc32_of(bytes, *size) != crc) stop(path);
  fclose(stream);
  return bytes;
}

/* Takes "TYPE RANK DIMENSIONS..." from the manifest. */
static void read_form(Tensor *tensor) {
  if (fscanf(manifest, "%15s %d", tensor->type, &tensor->rank) != 2 || tensor->rank > MAX_RANK) stop(name);
  for (int i = 0; i < tensor->rank; i++)
    if (fscanf(manifest, "%d", &tensor->shape[i]) != 1) stop(name);
}

static void write_output(int run, int index, const Tensor *tensor) {
  snprintf(path, sizeof path, "outputs/%s.%d.%d.bin", name, run, index);
  FILE *stream = fopen(path, "wb");
  if (!stream || fwrite(tensor->data, 1, tensor->size, stream) != tensor->size || fclose(stream)) stop(path);
  fprintf(log_file, "output %d %d %08lx %s %d", run, index, crc32_of(tensor->data, tensor->size), tensor->type,
          tensor->rank);
  for (int i = 0; i < tensor->rank; i++) fprintf(log_file, " %d", tensor->shape[i]);
  fputc('\n', log_file);
}

int main(void) {
  char key[32], id[32];
  int format, run = 0, inputs = 0, outputs = 0;
  void *model = NULL;
  const char *ending = NULL; /* once it is set, the rest of the case is passed over */
  if (!(manifest = fopen("manifest.txt", "r"))) stop("manifest.txt");
  if (fscanf(manifest, "tflite-harness-export %d id %31s", &format, id) != 2 || format < 1 || format > 2) stop("manifest.txt");
  if (!(log_file = fopen("outputs/log.txt", "wx"))) stop("outputs/log.txt, which must be a new file");
  fprintf(log_file, "tflite-harness-outputs 1\nexport %s\nbackend %s\n", id, device_name);

  while (fscanf(manifest, "%31s", key) == 1) {
    Tensor tensor;
    if (!strcmp(key, "case")) {
      if (fscanf(manifest, "%255s", name) != 1) stop("manifest.txt");
      fprintf(log_file, "case %s\n", name);
      fflush(log_file);
    } else if (!strcmp(key, "model")) {
      model = read_file(&tensor.size);
      if (!(ending = check_guards(device_load(model, tensor.size)))) fputs("delegated all\n", log_file);
    } else if (!strcmp(key, "run")) {
      if (fscanf(manifest, "%d", &run) != 1) stop("manifest.txt");
      inputs = outputs = 0;
    } else if (!strcmp(key, "input") && !ending) {
      void *content = read_file(&tensor.size);
      snprintf(key, sizeof key, "input %d", inputs);
      tensor.data = memcpy(guarded_buffer(key, tensor.size), content, tensor.size);
      free(content);
      read_form(&tensor);
      ending = check_guards(device_set_input(inputs++, &tensor));
    } else if (!strcmp(key, "output") && !ending) {
      if (outputs == 0 && (ending = invoke())) goto next_line;
      tensor = device_output(outputs);
      if ((ending = check_guards(NULL))) goto next_line;
      write_output(run, outputs++, &tensor);
    } else if (!strcmp(key, "expected")) { /* the last line of a case */
      device_close();
      free_buffers();
      free(model);
      fprintf(log_file, "end %s\n", ending ? ending : "ok");
    }
  next_line:
    if (fscanf(manifest, "%*[^\n]") == EOF) break;
  }
  if (fclose(log_file)) stop("outputs/log.txt");
  return 0;
}
