/* The LiteRT device's options: as they are given, as the log records them, and as LiteRT takes them. */

#include "litert.h"

#include <strings.h>

const char device_name[] = "LiteRt";

Choices chosen = {.accelerator = ON_CPU, .threads = 1, .library = "libLiteRt.so"};

const char *device_help(void) {
  return "  --library PATH        LiteRT's library (default: libLiteRt.so, wherever the system finds it)\n"
         "  --accelerator A       cpu (default), gpu or npu\n"
         "  --kernels K           cpu: optimized (default), reference or xnnpack\n"
         "  --threads N           cpu: default 1\n"
         "  --precision P         gpu: fp32 (default) or fp16\n"
         "  --dispatch-dir DIR    npu: the folder of the vendor's libLiteRtDispatch*.so\n"
         "  --plugin-dir DIR      npu: the folder of its libLiteRtCompilerPlugin*.so, unless the models are compiled\n"
         "  --vendor NAME         npu: intel, qualcomm, mediatek, google_tensor, samsung, or the identifier of\n"
         "                        another's options (default: as the dispatch library is named)\n"
         "  --npu-device D        npu, for intel: npu (default), gpu or cpu\n"
         "  --setting KEY=VALUE   gpu and npu: one of the accelerator's own options; repeatable\n";
}

/* `words` ends with NULL. Any letter case is taken. */
static bool choose(const char **choice, const char *value, const char *const *words) {
  for (; *words; words++)
    if (!strcasecmp(*words, value)) return (*choice = *words);
  return false;
}

#define WORDS(...) (const char *const[]){__VA_ARGS__, NULL}

static const char *setting_of(const char *key, size_t size) {
  for (const char **each = chosen.settings; *each; each++)
    if (!strncmp(*each, key, size) && (*each)[size] == '=') return *each + size + 1;
  return NULL;
}

static const char *add_setting(const char *setting) {
  size_t count = 0, key_size = strcspn(setting, "=");
  if (!key_size || !setting[key_size]) return "write it as KEY=VALUE";
  if (strpbrk(setting, "\r\n")) return "it must be one line";
  if (setting_of(setting, key_size)) return "that key is given twice";
  while (chosen.settings[count]) count++;
  if (count == MOST_SETTINGS) return "there are too many";
  chosen.settings[count] = setting;
  return NULL;
}

const char *device_option(const char *name, const char *value) {
  const char *word;
  char *end;
  if (!strcmp(name, "library")) chosen.library = value;
  else if (!strcmp(name, "plugin-dir")) chosen.plugin_dir = value;
  else if (!strcmp(name, "dispatch-dir")) chosen.dispatch_dir = value;
  else if (!strcmp(name, "setting")) return add_setting(value);
  else if (!strcmp(name, "vendor")) {
    if (!choose(&chosen.vendor, value, WORDS("intel", "qualcomm", "mediatek", "google_tensor", "samsung"))) chosen.vendor = value;
  } else if (!strcmp(name, "accelerator")) {
    if (!choose(&word, value, WORDS("cpu", "gpu", "npu"))) return "choose cpu, gpu or npu";
    chosen.accelerator = *word == 'c' ? ON_CPU : *word == 'g' ? ON_GPU : ON_NPU;
  } else if (!strcmp(name, "kernels")) {
    if (!choose(&chosen.kernels, value, WORDS("optimized", "reference", "xnnpack"))) return "choose optimized, reference or xnnpack";
  } else if (!strcmp(name, "precision")) {
    if (!choose(&chosen.precision, value, WORDS("fp32", "fp16"))) return "choose fp32 or fp16";
  } else if (!strcmp(name, "npu-device")) {
    if (!choose(&chosen.npu_device, value, WORDS("cpu", "gpu", "npu"))) return "choose npu, gpu or cpu";
  } else if (!strcmp(name, "threads")) {
    long threads = strtol(value, &end, 10);
    if (*end || threads < 1 || threads > 1024) return "it must be a whole number from 1 to 1024";
    chosen.threads = (int)threads;
  } else {
    return "there is no such option; see --help";
  }
  return NULL;
}

bool is_intel(void) { return chosen.vendor && !strcmp(chosen.vendor, "intel"); }

bool has_delegate(void) { return chosen.accelerator != ON_CPU || !strcmp(chosen.kernels, "xnnpack"); }

const char *complete_choices(void) {
  int on = chosen.accelerator;
  if (on != ON_CPU && (chosen.kernels || chosen.threads != 1)) return "--kernels and --threads go with --accelerator cpu";
  if (on != ON_GPU && chosen.precision) return "--precision goes with --accelerator gpu";
  if (on == ON_CPU && *chosen.settings) return "--setting goes with --accelerator gpu or npu";
  if (on != ON_NPU && (chosen.vendor || chosen.npu_device || chosen.plugin_dir || chosen.dispatch_dir))
    return "--vendor, --npu-device, --plugin-dir and --dispatch-dir go with --accelerator npu";
  if (chosen.npu_device && !is_intel()) return "--npu-device is for the vendor intel; others choose theirs with --setting";
  if (!chosen.kernels) chosen.kernels = "optimized";
  if (!chosen.precision) chosen.precision = "fp32";
  if (!chosen.npu_device && is_intel()) chosen.npu_device = "npu";
  return NULL;
}

/* The names and the flags are those of the same backend in `tflite-harness run`. */
void describe_choices(bool on_webgpu) {
  const char *name = "LiteRtNpu";
  if (chosen.accelerator == ON_CPU) name = has_delegate() ? "Xnnpack" : strcmp(chosen.kernels, "reference") ? "LiteRtCpu" : "LiteRtRef";
  if (chosen.accelerator == ON_GPU) name = on_webgpu ? "WebGpu" : "LiteRtGpu";
  runner_header("backend %s", name);
  if (chosen.accelerator != ON_GPU || on_webgpu) runner_header("flag backend %s", name);
  if (chosen.accelerator == ON_CPU) {
    runner_header("option threads %d", chosen.threads);
    runner_header("option kernels %s", chosen.kernels);
    if (chosen.threads != 1) runner_header("flag backend-option threads=%d", chosen.threads);
  } else if (chosen.accelerator == ON_GPU) {
    runner_header("option precision %s", chosen.precision);
    if (on_webgpu && !strcmp(chosen.precision, "fp16")) runner_header("flag backend-option fp16=true");
  } else {
    runner_header("option vendor %s", chosen.vendor);
    runner_header("flag backend-option vendor=%s", chosen.vendor);
    if (chosen.npu_device) runner_header("option device %s", chosen.npu_device);
    if (chosen.npu_device) runner_header("flag backend-option device=%s", chosen.npu_device);
  }
  for (const char **each = chosen.settings; *each; each++)
    runner_header("option %.*s %s", (int)strcspn(*each, "="), *each, strchr(*each, '=') + 1);
}

/* LiteRT takes an accelerator's options as lines of TOML. */
static const char *with_setting(const char *toml, const char *setting) {
  int key_size = (int)strcspn(setting, "=");
  const char *value = setting + key_size + 1;
  char *end;
  strtod(value, &end);
  bool bare = (*value && !*end) || !strcmp(value, "true") || !strcmp(value, "false") || *value == '[' || *value == '"';
  /* Intel's own two are in lower case, and those that it hands to OpenVINO in capitals. */
  if (is_intel() && *setting >= 'A' && *setting <= 'Z')
    return runner_text("%sconfigs_map.%.*s = \"%s\"\n", toml, key_size, setting, value);
  return runner_text(bare ? "%s%.*s = %s\n" : "%s%.*s = \"%s\"\n", toml, key_size, setting, value);
}

static const char *with_default(const char *toml, const char *setting) {
  return setting_of(setting, strcspn(setting, "=")) ? toml : with_setting(toml, setting);
}

static const char *accelerator_toml(void) {
  const char *toml = "";
  if (chosen.accelerator == ON_GPU) toml = with_default(toml, strcmp(chosen.precision, "fp16") ? "precision=2" : "precision=1");
  if (is_intel()) {
    int device = *chosen.npu_device == 'c' ? 0 : *chosen.npu_device == 'g' ? 1 : 2;
    toml = runner_text("graph.-1.graph_backend = %d\n", device); /* -1 stands for every partition */
    /* Left to itself, OpenVINO computes in 16 bits where the processor or the GPU can. */
    if (device != 2) toml = with_default(toml, "INFERENCE_PRECISION_HINT=f32");
    if (device == 0) toml = with_default(toml, "INFERENCE_NUM_THREADS=1");
  }
  for (const char **each = chosen.settings; *each; each++) toml = with_setting(toml, *each);
  return toml;
}

static bool add_options(Handle options, const char *identifier, const char *toml) {
  Handle own;
  return !*toml || (!litert.CreateOpaqueOptions(identifier, strdup(toml), free, &own) && !litert.AddOpaqueOptions(options, own));
}

/* It asks for one accelerator alone. With the CPU beside it, LiteRT would fall back and say nothing. */
Handle new_compilation_options(bool profiled) {
  int accelerator = chosen.accelerator;
  const char *identifier = "cpu_options", *toml;
  if (accelerator == ON_CPU) {
    const char *mode = !strcmp(chosen.kernels, "optimized") ? "builtin" : has_delegate() ? "delegate" : "reference";
    toml = runner_text("kernel_mode = \"%s\"\nnum_threads = %d\n", mode, chosen.threads);
  } else {
    identifier = accelerator == ON_GPU ? "gpu_options" : is_intel() ? "intel_openvino" : chosen.vendor;
    toml = accelerator_toml();
  }
  Handle options;
  if (litert.CreateOptions(&options)) return NULL;
  if (!litert.SetOptionsHardwareAccelerators(options, accelerator) && add_options(options, identifier, toml) &&
      add_options(options, "runtime_options_string", profiled ? "enable_profiling = true\n" : ""))
    return options;
  litert.DestroyOptions(options);
  return NULL;
}
