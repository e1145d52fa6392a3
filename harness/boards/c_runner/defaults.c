/* What stands in for the functions of device.h that a device leaves out. */

#include "runner.h"

__attribute__((weak)) const char *device_help(void) { return ""; }

__attribute__((weak)) const char *device_option(const char *name, const char *value) {
  (void)name, (void)value;
  return "there is no such option; see --help";
}

__attribute__((weak)) const char *device_start(void) { return NULL; }

__attribute__((weak)) int device_select(int session) {
  (void)session;
  return 0;
}

__attribute__((weak)) int device_is_partial(void) { return 0; }

__attribute__((weak)) const char *device_delegated(NodeIndices *nodes) {
  (void)nodes;
  return "unsupported fell back: the device does not say which nodes it runs";
}
