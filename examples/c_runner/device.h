/* What runner.c needs of a device. */

#include "../../harness/boards/c_runner/device.h"
