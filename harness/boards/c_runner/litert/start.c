/* Starts LiteRT in a new process, and tries a small model, so that a bad setup stops the run and fails no case. */

#include "litert.h"

#include <dirent.h>
#include <errno.h>
#include <strings.h>

Handle environment;

/* A model file with one node: z = ADD(x, y), all float32 of shape 1x4. */
static const _Alignas(16) uint32_t addition[] = {
    8, 0x334c4654, 0xffffffb6, 0x14, 0x1c, 0x34, 0x158, 3, 1, 4, 0xfffffeb0, 0x17, 0x696c6674, 0x642d6574,
    0x67656c65, 0x2d657461, 0x6e726168, 0x737365, 1, 0x14, 0xe0000, 0x140018, 0xc0010, 0x40008, 0xe, 0x14, 0x1c,
    0x5c, 0x60, 0x68, 4, 0x6e69616d, 0, 1, 0x14, 0xe0000, 0x14, 0xc0010, 0x4000b, 0xe, 0x10, 0xb000000, 0xc,
    0x10, 0xffffff38, 1, 2, 2, 0, 1, 1, 2, 2, 0, 1, 3, 0x6c, 0x2c, 4, 0xffffffb6, 0x1000000, 8, 0xc, 1, 0x7a, 2,
    1, 4, 0xffffffda, 0x1000000, 8, 0xc, 1, 0x79, 2, 1, 4, 0x160000, 0xc0010, 0, 8, 0, 0x70000, 0x16, 0x1000000,
    8, 0xc, 1, 0x78, 2, 1, 4, 1, 8, 0x40004, 4,
};

/* Gives the file name of the folder's library that starts with `stem`. Returns what is wrong, or NULL. */
static const char *find_library(const char *option, const char *folder, const char *stem, char name[256]) {
  DIR *listing = opendir(folder);
  if (!listing) return runner_text("%s %s: %s", option, folder, strerror(errno));
  int count = 0;
  for (struct dirent *entry; (entry = readdir(listing));) {
    const char *ending = strrchr(entry->d_name, '.');
    if (strncmp(entry->d_name, stem, strlen(stem)) || !ending || strcmp(ending, ".so")) continue;
    snprintf(name, 256, "%s", entry->d_name);
    count++;
  }
  closedir(listing);
  /* LiteRT would apply them all, and a pass could be another vendor's. */
  return count == 1 ? NULL : runner_text("%s %s: it must hold one %s*.so, and has %d", option, folder, stem, count);
}

static const char *vendor_of(char *library) {
  static const char *const vendors[][2] = {{"IntelOpenvino", "intel"},        {"Qualcomm", "qualcomm"}, {"MediaTek", "mediatek"},
                                           {"GoogleTensor", "google_tensor"}, {"Samsung", "samsung"}};
  char *name = library + strlen("libLiteRtDispatch");
  name += *name == '_';
  *strrchr(name, '.') = 0;
  for (size_t i = 0; i < sizeof vendors / sizeof *vendors; i++)
    if (!strcasecmp(name, vendors[i][0])) return vendors[i][1];
  return *name ? name : "unknown";
}

static const char *find_vendors_libraries(void) {
  static char dispatch[256], plugin[256];
  const char *problem;
  if (!chosen.dispatch_dir) return "--accelerator npu needs --dispatch-dir, and --plugin-dir unless the models are compiled";
  if ((problem = find_library("--dispatch-dir", chosen.dispatch_dir, "libLiteRtDispatch", dispatch))) return problem;
  runner_header_hash("dispatch", runner_text("%s/%s", chosen.dispatch_dir, dispatch));
  if (!chosen.vendor) chosen.vendor = vendor_of(dispatch);
  if (!chosen.plugin_dir)
    return runner_is_compiled() ? NULL : "--accelerator npu needs --plugin-dir, unless the models are compiled";
  if ((problem = find_library("--plugin-dir", chosen.plugin_dir, "libLiteRtCompilerPlugin", plugin))) return problem;
  runner_header_hash("plugin", runner_text("%s/%s", chosen.plugin_dir, plugin));
  return NULL;
}

static const char *create_environment(const char *library) {
  static char folder[4096]; /* LiteRT looks for its GPU accelerator there */
  const char *slash = strrchr(library, '/');
  snprintf(folder, sizeof folder, "%.*s", slash ? (int)(slash - library) : 0, library);
  EnvironmentOption options[4] = {{TAG_ACCELERATORS, {ANY_INT, {.number = chosen.accelerator | ON_CPU}}}};
  int count = 1;
  if (*folder) options[count++] = (EnvironmentOption){TAG_RUNTIME_DIR, {ANY_STRING, {.text = folder}}};
  if (chosen.plugin_dir) options[count++] = (EnvironmentOption){TAG_PLUGIN_DIR, {ANY_STRING, {.text = chosen.plugin_dir}}};
  if (chosen.dispatch_dir) options[count++] = (EnvironmentOption){TAG_DISPATCH_DIR, {ANY_STRING, {.text = chosen.dispatch_dir}}};
  int status = litert.CreateEnvironment(count, options, &environment);
  return status ? runner_text("LiteRT does not start: %s", reason_in(runner_printed(), status)) : NULL;
}

/* Returns the ending that a case would have. Whether the sums are right is for the cases to say. */
static const char *try_addition(void) {
  float values[4] = {1, 2, 3, 4};
  Tensor input = {"float32", 2, {1, 4}, sizeof values, values};
  device_select(0);
  const char *ending = device_load(addition, sizeof addition);
  /* LiteRT passes over options that it does not know, and the results would then be under a wrong name. */
  if (!ending && !has_delegate() && is_delegated()) ending = "error it ignores the choice of kernels, and takes XNNPACK's";
  for (int i = 0; i < 2 && !ending; i++) ending = device_set_input(i, &input);
  if (!ending && !(ending = device_invoke())) {
    Tensor sum = device_output(0);
    if (strcmp(sum.type, input.type) || sum.rank != 2 || sum.shape[0] != 1 || sum.shape[1] != 4)
      ending = "error its structs are not laid out as this runner expects";
  }
  device_close();
  return ending;
}

/* Adds a line to the header if LiteRT has printed `label`. */
static bool record_version(const char *key, const char *label) {
  const char *found = strstr(runner_printed_since_start(), label);
  if (found) found += strlen(label), runner_header("version %s %.*s", key, (int)strcspn(found, "\n"), found);
  return found;
}

const char *device_start(void) {
  const char *problem, *library;
  if (chosen.accelerator == ON_NPU && (problem = find_vendors_libraries())) return problem;
  if ((problem = complete_choices()) || (problem = litert_open(chosen.library, &library)) || (problem = create_environment(library)))
    return problem;
  problem = try_addition();
  if (problem && (chosen.accelerator != ON_NPU || npu_cannot_start(problem, runner_printed_since_start())))
    return runner_text("LiteRT cannot run a model of one ADD on this accelerator:%s", strchr(problem, ' '));
  record_version("sdk", "Applying plugin with SDK version: ");
  describe_choices(record_version("adapter", "Selected adapter: "));
  return NULL;
}
