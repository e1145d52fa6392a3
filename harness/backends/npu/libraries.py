"""Finds a vendor's compiler plugin and dispatch library, and the libraries that they need."""

import ctypes
import os
from importlib.util import find_spec
from pathlib import Path

import ai_edge_litert

from harness.backends.npu.vendors import VENDORS, Vendor
from harness.errors import Unavailable, UsageError, resolve_name

WHEEL = Path(ai_edge_litert.__file__).parent
INSTALL_INTEL = "install tflite-delegate-harness[intel-npu]"
_PLUGIN, _DISPATCH = "libLiteRtCompilerPlugin", "libLiteRtDispatch"
_LIMITS = ("OV_CPU_MAX_ISA", "ONEDNN_MAX_CPU_ISA")


def find_plugin(vendor_name: str, folder: str) -> tuple[Vendor, Path]:
    """Returns the vendor and its plugin. With a folder, the vendor need not be named, nor be a known one."""
    if not folder:
        vendor = VENDORS[resolve_name("vendor", vendor_name or "intel", VENDORS)]
        return vendor, _in_the_wheel(
            vendor, "compiler", _PLUGIN, "name its folder with the option plugin_dir"
        )
    plugin = _in_the_folder("plugin_dir", folder, _PLUGIN)
    name = vendor_name or plugin.stem.removeprefix(_PLUGIN).lstrip("_")
    for vendor in VENDORS.values():
        if name.casefold() in (vendor.name, vendor.manufacturer.casefold()):
            return vendor, plugin
    return Vendor(name, name), plugin


def find_dispatch(vendor: Vendor, folder: str) -> Path:
    if folder:
        return _in_the_folder("dispatch_dir", folder, _DISPATCH)
    way_out = "name its folder with the option dispatch_dir, or use mode=compile_only"
    return _in_the_wheel(vendor, "dispatch", _DISPATCH, way_out)


def openvino_folder() -> Path | None:
    """Finds the libraries of the package `openvino` without importing it, which would send a usage event.

    An OpenVINO that the user has put on the library path goes first, and then this returns None.
    """
    for folder in filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)):
        if any(Path(folder).glob("libopenvino.so*")):
            return None
    spec = find_spec("openvino")
    return Path(spec.origin).parent / "libs" if spec and spec.origin else None


def limit_openvino_to_avx2() -> None:
    """Keeps OpenVINO from bfloat16, unless the user has set a limit. It must come before OpenVINO loads.

    Intel's dispatch library drops the precision that a model was compiled for, and OpenVINO then takes
    bfloat16 on a processor that has it. OpenVINO and its oneDNN give wrong results if their limits differ.
    """
    limit = next(filter(None, map(os.environ.get, _LIMITS)), "AVX2")
    os.environ.update({name: os.environ.get(name) or limit for name in _LIMITS})


def load_openvino(folder: Path) -> None:
    """Intel's libraries look for OpenVINO only beside LiteRT's package, and it may be installed elsewhere."""
    for name in ("libopenvino.so.*", "libopenvino_tensorflow_lite_frontend.so.*"):
        for library in folder.glob(name):
            try:
                ctypes.CDLL(str(library))
            except OSError as error:
                raise Unavailable(f"{error}; {INSTALL_INTEL}") from None


def _in_the_wheel(vendor: Vendor, part: str, stem: str, way_out: str) -> Path:
    found = _libraries(WHEEL / "vendors" / vendor.prefix / part, stem) if vendor.prefix else []
    if not found:
        raise Unavailable(f"this ai-edge-litert has no {stem} of {vendor.name}; {way_out}")
    return found[0]


def _in_the_folder(option: str, folder: str, stem: str) -> Path:
    path = Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 - leaves an unknown ~name as it is
    if not os.path.isdir(path):  # noqa: PTH112 - does not raise for a name that is too long
        raise UsageError(f"the option {option} must name a folder, and {path} is none")
    found = _libraries(path, stem)
    if len(found) != 1:  # LiteRT would apply them all, and a pass could be another vendor's
        names = ", ".join(library.name for library in found) or "none"
        raise UsageError(f"{path} must hold exactly one {stem}*.so, but has {names}")
    return found[0]


def _libraries(folder: Path, stem: str) -> list[Path]:
    """LiteRT searches the folders below too."""
    return sorted(folder.rglob(f"{stem}*.so"))
