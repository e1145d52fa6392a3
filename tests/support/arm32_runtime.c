/* Plays the runtime for an example delegate on 32-bit Arm: it offers one RELU6, and prints what it is handed.
 *
 * It shares no declaration with the examples. A struct is an array of words here, with the places and sizes that
 * TFLite's headers give on armhf.
 */

#include <stdint.h>
#include <stdio.h>

typedef uintptr_t Word;
typedef struct {
  _Alignas(8) Word words[12];
} Registration;

void *tflite_plugin_create_delegate(char **, char **, size_t, void *) __attribute__((weak));
extern const Word *const TFL_TheStableDelegate[4] __attribute__((weak));

static int plan[] = {1, 7}, shape[] = {1, 2}, inputs[] = {1, 0}, outputs[] = {1, 1};
static Word tensors[2][16] = {{1, 0, (Word)shape}, {1, 0, (Word)shape}};
static Word node[10] = {(Word)inputs, (Word)outputs};
static Registration relu6 = {{[5] = 21}};
static Word *delegate;

static int get_plan(void *context, int **found) { return *found = plan, !context; }

static int get_node(void *context, int index, Word **found, Registration **kernel) {
  return *found = node, *kernel = &relu6, !context || index != 7;
}

static int replace(void *context, Registration kernel, const int *nodes, void *owner) {
  if (owner != delegate) return puts("the arguments after the registration are shifted");
  const char *name = (const char *)(kernel.words[8] ? *(Word *)kernel.words[8] : kernel.words[6]);
  printf("%s takes node %d of %d\n", name, nodes[1], nodes[0]);
  return !context;
}

int main(void) {
  Word context[25] = {2, (Word)get_plan, (Word)tensors, [7] = (Word)get_node, (Word)replace};
  if (tflite_plugin_create_delegate) {
    delegate = tflite_plugin_create_delegate(NULL, NULL, 0, NULL);
    return ((int (*)(void *, void *))delegate[1])(context, delegate);
  }
  static const int32_t no_settings[] = {4 | 4 << 16, 4}; /* an empty vtable, and its table */
  delegate = ((Word * (*)(const void *)) TFL_TheStableDelegate[3][0])(&no_settings[1]);
  const Word *builder = (const Word *)delegate[8];
  return ((int (*)(void *, void *, Word))builder[1])(context, delegate, builder[0]);
}
