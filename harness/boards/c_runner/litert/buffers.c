/* The inputs and outputs of a model, and the buffers in which LiteRT gets them. */

#include "litert.h"

static const struct {
  const char *name;
  size_t size;
} element_types[] = {
    [1] = {"float32", 4}, [2] = {"int32", 4},     [3] = {"uint8", 1},   [4] = {"int64", 8},    [6] = {"bool", 1},
    [7] = {"int16", 2},   [8] = {"complex64", 8}, [9] = {"int8", 1},    [10] = {"float16", 2}, [11] = {"float64", 8},
    [13] = {"uint64", 8}, [16] = {"uint32", 4},   [17] = {"uint16", 2},
};

void *reallocated(void *old, size_t size) {
  void *memory = realloc(old, size + 1);
  if (memory) return memory;
  fprintf(stderr, "out of memory: cannot get %zu bytes\n", size);
  abort();
}

bool name_type(Port *port) {
  size_t type = (size_t)port->element_type;
  if (type >= sizeof element_types / sizeof *element_types || !element_types[type].name) return false;
  snprintf(port->tensor.type, sizeof port->tensor.type, "%s", element_types[type].name);
  return true;
}

void set_shape(Port *port, const Layout *layout) {
  Tensor *tensor = &port->tensor;
  tensor->rank = layout->rank;
  tensor->size = element_types[port->element_type].size;
  for (int axis = 0; axis < tensor->rank; axis++) tensor->size *= (size_t)(tensor->shape[axis] = layout->dimensions[axis]);
  tensor->data = reallocated(tensor->data, tensor->size);
}

bool has_shape(const Tensor *tensor, const Layout *layout) {
  return tensor->rank == layout->rank && !memcmp(tensor->shape, layout->dimensions, (size_t)tensor->rank * sizeof(int32_t));
}

int create_buffer(Port *port, Handle requirements, size_t least, const char *name) {
  const Tensor *tensor = &port->tensor;
  TensorType type = {.element_type = port->element_type, .layout.rank = (unsigned)tensor->rank & 0x7F};
  memcpy(type.layout.dimensions, tensor->shape, (size_t)tensor->rank * sizeof(int32_t));
  int kind = HOST_MEMORY, status;
  size_t size = tensor->size;
  port->capacity = size;
  if (requirements) {
    if ((status = litert.GetTensorBufferRequirementsSupportedTensorBufferType(requirements, 0, &kind)) ||
        (status = litert.GetTensorBufferRequirementsBufferSize(requirements, &size)))
      return status;
    if (kind != HOST_MEMORY || size > tensor->size)
      return litert.CreateManagedTensorBufferFromRequirements(environment, &type, requirements, &port->buffer);
  }
  if (port->capacity < least) port->capacity = least;
  return litert.CreateTensorBufferFromHostMemory(&type, guarded_buffer(name, port->capacity), port->capacity, NULL, &port->buffer);
}

static int copy_buffer(Port *port, void *data, int lock) {
  void *memory;
  if (!port->tensor.size) return 0;
  int status = litert.LockTensorBuffer(port->buffer, &memory, lock);
  if (status) return status;
  if (lock == LOCK_FOR_WRITING) memcpy(memory, data, port->tensor.size);
  else memcpy(data, memory, port->tensor.size);
  return litert.UnlockTensorBuffer(port->buffer);
}

int write_buffer(Port *port) { return copy_buffer(port, port->tensor.data, LOCK_FOR_WRITING); }

int read_buffer(Port *port, void *data) { return copy_buffer(port, data, LOCK_FOR_READING); }

void destroy_buffer(Port *port) {
  if (port->buffer && !port->twin) litert.DestroyTensorBuffer(port->buffer);
  port->buffer = NULL;
}
