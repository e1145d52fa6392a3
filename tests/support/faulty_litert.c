/* LiteRT's library with a fault, which the variable FAULT names. It is linked to the real one, where dlsym finds
 * the other functions. The fault shows on an input of seven floats, so the runner's own first model is spared. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

int LiteRtGetTensorBufferHostMemory(void *buffer, char **memory);
int LiteRtGetTensorBufferSize(void *buffer, size_t *size);

static bool is(const char *fault) { return getenv("FAULT") && !strcmp(getenv("FAULT"), fault); }

int LiteRtGetRuntimeAbiVersion(const char **version) {
  int status = REAL(LiteRtGetRuntimeAbiVersion)(version);
  if (is("next_abi")) *version = "2.0.0";
  if (is("dies_at_start")) abort();
  return status;
}

int LiteRtAddOpaqueOptions(void *options, void *added) {
  return is("ignores_options") ? 0 : REAL(LiteRtAddOpaqueOptions)(options, added);
}

/* The CPU takes the place of whatever was asked for. */
int LiteRtSetOptionsHardwareAccelerators(void *options, int accelerators) {
  return REAL(LiteRtSetOptionsHardwareAccelerators)(options, is("falls_back") ? accelerators | 1 : accelerators);
}

int LiteRtRunCompiledModel(void *model, size_t signature, size_t count, void **inputs, size_t results, void **outputs) {
  size_t size = 0;
  char *input, *output;
  if (count && inputs[0]) LiteRtGetTensorBufferSize(inputs[0], &size);
  if (size == 28 && is("writes_nothing")) return 0;
  int status = REAL(LiteRtRunCompiledModel)(model, signature, count, inputs, results, outputs);
  if (size != 28) return status;
  LiteRtGetTensorBufferHostMemory(inputs[0], &input);
  LiteRtGetTensorBufferHostMemory(outputs[0], &output);
  if (is("changes_input")) input[5] ^= 1;
  if (is("writes_past")) memset(output + size, 0, 4);
  if (is("writes_before")) input[-1] = 0;
  if (is("fails")) return fputs("ERROR: [kernel.cc:7] out of order\n", stderr), 3;
  if (is("crashes")) puts("last \\ words"), abort();
  if (is("exits")) exit(0);
  while (is("chatters")) printf("%8000s\n", "still busy");
  if (is("stops_the_runner")) kill(getppid(), SIGTERM), pause();
  if (is("kills_the_runner")) kill(getppid(), SIGKILL), pause();
  return status;
}

/* These three spoil the proof of who runs which node. */
int LiteRtGetNumProfilerEvents(void *profiler, int *count) {
  if (is("profile_aborts")) abort();
  return REAL(LiteRtGetNumProfilerEvents)(profiler, count);
}

int LiteRtStartProfiler(void *profiler) { return is("profile_is_empty") ? 0 : REAL(LiteRtStartProfiler)(profiler); }

int LiteRtCompiledModelGetDelegationMetrics(void *model, void **metrics) {
  return is("has_no_metrics") ? 3 : REAL(LiteRtCompiledModelGetDelegationMetrics)(model, metrics);
}
