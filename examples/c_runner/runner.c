/* The runner without its LiteRT device, as one file to build with a device of your own. See docs/devices.md.
 *
 *   cc -o runner runner.c my_device.c && ./runner EXPORT
 */

#include "../../harness/boards/c_runner/attempt.c"
#include "../../harness/boards/c_runner/checksums.c"
#include "../../harness/boards/c_runner/defaults.c"
#include "../../harness/boards/c_runner/guards.c"
#include "../../harness/boards/c_runner/inflate.c"
#include "../../harness/boards/c_runner/journal.c"
#include "../../harness/boards/c_runner/main.c"
#include "../../harness/boards/c_runner/manifest.c"
#include "../../harness/boards/c_runner/printed.c"
#include "../../harness/boards/c_runner/stored.c"
#include "../../harness/boards/c_runner/text.c"
#include "../../harness/boards/c_runner/worker.c"
