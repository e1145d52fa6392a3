/* What runner.c needs of a device. A function that returns text returns NULL if all went well, and else the
 * end of the case: "unsupported WHY" or "error WHY", on one line. */

#include <stddef.h>

enum { MAX_RANK = 16 };

typedef struct {
  char type[16]; /* numpy's name, such as float32 */
  int rank, shape[MAX_RANK];
  size_t size; /* in bytes */
  void *data;
} Tensor;

extern const char device_name[];

/* The runner provides this. Take from it the memory that the device reads its inputs from and writes its
 * results to. It is filled with a pattern and lies between guard bytes, and a write to those fails the case.
 * It is aligned to 64 bytes, and lasts until device_close has returned. `name` is for the message. */
void *guarded_buffer(const char *name, size_t size);

/* Starts with fresh state. It must decline a model unless the device itself runs every node. */
const char *device_load(const void *model, size_t size);
/* Copies the data. A shape that differs from the last one is a resize. */
const char *device_set_input(int index, const Tensor *input);
const char *device_invoke(void);
/* As the device has it, with the shape that the device has worked out. */
Tensor device_output(int index);
/* Also after a load that failed. */
void device_close(void);
