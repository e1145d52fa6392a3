/* Loads LiteRT's library. */

#define _GNU_SOURCE
#include "api.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "../device.h"

LiteRtApi litert;

const char *litert_open(const char *library, const char **path) {
  /* Global, since a vendor's libraries take LiteRT's functions from the process. */
  void *opened = dlopen(library, RTLD_NOW | RTLD_GLOBAL), *address = NULL;
  if (!opened) return runner_text("cannot load LiteRT: %s; name libLiteRt.so with --library", dlerror());

#define LOAD(result, name, parameters)                                                                             \
  if (!(address = dlsym(opened, "LiteRt" #name)))                                                                  \
    return runner_text("%s has no LiteRt" #name "; it must be the libLiteRt.so of LiteRT 2.4 or later", library); \
  memcpy(&litert.name, &address, sizeof address);
  LITERT_FUNCTIONS(LOAD)

  static char whole[PATH_MAX];
  Dl_info found;
  *path = dladdr(address, &found) && realpath(found.dli_fname, whole) ? whole : library;

#define LOAD_IF_THERE(result, name, parameters)                               \
  if (!(address = dlsym(opened, "LiteRt" #name))) litert.can_profile = false; \
  memcpy(&litert.name, &address, sizeof address);
  litert.can_profile = true;
  LITERT_PROFILING_FUNCTIONS(LOAD_IF_THERE)

  int (*get_version)(const char **) = NULL;
  const char *version = NULL;
  address = dlsym(opened, "LiteRtGetRuntimeAbiVersion");
  memcpy(&get_version, &address, sizeof address);
  if (!get_version || get_version(&version) || !version)
    return runner_text("%s does not give its ABI version; it must be the libLiteRt.so of LiteRT 2.4 or later", library);
  if (strncmp(version, "1.", 2)) return runner_text("%s has ABI version %s, and this runner knows version 1", library, version);
  runner_header("version litert-abi %s", version);
  runner_header_hash("litert", *path);
  return NULL;
}
