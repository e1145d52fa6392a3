"""The runner in C on the software Vulkan driver, on Intel's NPU plugin, and built for 64-bit Arm."""

import platform
import shutil
import subprocess

import pytest
from c_runner import LIBRARY, WHEEL, built, export_of, faulty_library, run_runner
from exported import judged, verdicts
from running import ROOT

from harness.backends.npu.libraries import openvino_folder
from harness.boards.returned import Returned

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="Intel's plugin is built for x86-64")

VULKAN, ARM_LIBRARY = ROOT / ".venv" / "vulkan", ROOT / ".venv" / "arm" / "libLiteRt.so"
ON_VULKAN = {"VK_ICD_FILENAMES": str(VULKAN / "icd.json"), "LD_LIBRARY_PATH": str(VULKAN / "loader")}
INTEL = WHEEL / "vendors" / "intel_openvino"
NPU = ("--accelerator", "npu", "--plugin-dir", INTEL / "compiler", "--dispatch-dir", INTEL / "dispatch")
# LiteRT's cpuinfo dies of the host's files, so QEMU shows it these.
ARM_FILES = {
    "proc/cpuinfo": "processor\t: 0\nFeatures\t: fp asimd\nCPU implementer\t: 0x41\nCPU architecture: 8\n"
    "CPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n",
    "sys/devices/system/cpu/possible": "0\n",
    "sys/devices/system/cpu/present": "0\n",
}


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    return built(tmp_path_factory.mktemp("runner"))


def test_the_gpu(runner, tmp_path):
    wanted = {
        "RELU6-float32-values": "pass",
        "ABS-float32-resize": "pass",
        "TANH-float32-nan": "fail",
        "ABS-qint16-graph_then_RELU": "unsupported",  # it takes one node of the two
    }
    folder = export_of(tmp_path / "export", wanted)
    flags = ("--accelerator", "gpu", "--restart", folder)
    run_runner(runner, "--library", LIBRARY, *flags, variables=ON_VULKAN)
    assert verdicts(folder) == list(wanted.values())
    assert "Software" in Returned(folder, folder / "outputs").backend.versions["adapter"]

    no_driver = ON_VULKAN | {"VK_ICD_FILENAMES": str(tmp_path / "absent.json")}
    assert (
        "No adapters"
        in run_runner(runner, "--library", LIBRARY, *flags, variables=no_driver, status=2).stderr
    )


def test_half_precision_on_the_gpu_takes_effect(runner, tmp_path):
    folder = export_of(tmp_path / "export", ["RELU6-float32-values"])
    flags = ("--accelerator", "gpu", "--precision", "fp16")
    run_runner(runner, "--library", LIBRARY, *flags, folder, variables=ON_VULKAN)
    assert verdicts(folder) == ["fail"]


def test_intels_plugin_passes_only_what_it_runs(runner, tmp_path):
    wanted = {
        "ABS-float32-shape_127": "pass",
        "ADD-qint8-twin_models-scale_of_y": "pass",
        "MUL-quint8-shapes_1x3_and_2x0x3": "pass",
        "REDUCE_MAX-float32-every_axes-keep_dims": "unsupported",  # its output has a dynamic dimension
        "RELU_N1_TO_1-float32-values": "unsupported",
    }
    folder = export_of(tmp_path / "export", wanted)
    openvino = {"LD_LIBRARY_PATH": str(openvino_folder())}
    # With the CPU beside the NPU, LiteRT says that a model which XNNPACK runs is fully accelerated.
    for library, fault in [(LIBRARY, ""), (faulty_library(tmp_path), "falls_back")]:
        flags = ("--library", library, *NPU, "--npu-device", "cpu", "--restart")
        run_runner(runner, *flags, folder, variables=openvino | {"FAULT": fault})
        assert verdicts(folder) == list(wanted.values())
    assert Returned(folder, folder / "outputs").backend.options == {"vendor": "intel", "device": "cpu"}

    flags = ("--library", LIBRARY, *NPU, "--npu-device", "cpu", "--setting", "INFERENCE_NUM_THREADS=many")
    assert "INFERENCE_NUM_THREADS" in run_runner(runner, *flags, folder, variables=openvino, status=2).stderr


def test_a_plugin_that_does_not_load_stops_the_run(runner, tmp_path):
    folder = export_of(tmp_path / "export", ["ABS-float32-shape_127"])
    (tmp_path / "libLiteRtCompilerPlugin_Mine.so").write_text("no library")
    done = run_runner(runner, "--library", LIBRARY, *NPU, "--plugin-dir", tmp_path, folder, status=2)
    assert "libLiteRtCompilerPlugin_Mine.so" in done.stderr


def test_compiled_models_need_only_a_dispatch_library_that_loads(runner, tmp_path):
    folder = export_of(tmp_path / "export", ["ABS-float32-shape_127"], plain=True)
    own, openvino = folder / "cases" / "ABS-float32-shape_127", {"LD_LIBRARY_PATH": str(openvino_folder())}
    target = ["--soc_manufacturer=IntelOpenVINO", "--soc_model=LNL", "--intel_openvino_graph_backends=cpu"]
    files = [f"--libs={INTEL / 'compiler'}", f"--model={own / 'model.tflite'}", f"--o={own / 'c.tflite'}"]
    tool = WHEEL / "tools" / "apply_plugin_main"
    subprocess.run([tool, "--cmd=apply", *target, *files], env=openvino, check=True, capture_output=True)
    words = (
        runner,
        "--library",
        LIBRARY,
        "--accelerator",
        "npu",
        "--compiled",
        "c.tflite",
        "--restart",
        folder,
    )

    (tmp_path / "libLiteRtDispatch_Mine.so").write_text("no library")
    assert "libLiteRtDispatch_Mine.so" in run_runner(*words, "--dispatch-dir", tmp_path, status=2).stderr
    assert judged(folder)[0].missing
    run_runner(*words, "--dispatch-dir", INTEL / "dispatch", "--npu-device", "cpu", variables=openvino)
    assert verdicts(folder) == ["pass"]


def test_built_for_arm_and_run_under_qemu(tmp_path):
    assert ARM_LIBRARY.exists(), "make test-interop downloads it"
    assert shutil.which("qemu-aarch64"), ".ci/run installs it, and the cross compiler"
    root = tmp_path / "root"
    for name, text in ARM_FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    (root / "lib").symlink_to("/usr/aarch64-linux-gnu/lib")
    wanted = {
        "ADD-float32-resize": "pass",
        "ADD-qint8-twin_models-scale_of_y": "pass",
        "EXP-float32-nan": "pass",
        "SQRT-qint8-shape_2x1x3x2x2x3": "fail",
    }
    folder = export_of(tmp_path / "export", wanted)
    qemu = ("qemu-aarch64", "-cpu", "cortex-a72", "-L", root)
    run_runner(*qemu, built(tmp_path, "aarch64-linux-gnu-gcc"), "--library", ARM_LIBRARY, folder)
    assert {result.case: result.verdict for result in judged(folder)} == wanted
    assert Returned(folder, folder / "outputs").hardware["machine"] == "aarch64"
