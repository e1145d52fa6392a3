"""What differs between vendors: their names, devices, settings and precision."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, get_args, get_type_hints

from ai_edge_litert.options import IntelOpenVinoOptions, QualcommOptions

from harness.errors import UsageError, resolve_name


@dataclass(frozen=True)
class Vendor:
    name: str
    manufacturer: str  # as its plugin reports it
    prefix: str = ""  # of its flags in LiteRT's tool, and its folder in the LiteRT wheel
    soc: str = ""  # the default when compiling ahead of time
    devices: tuple[str, ...] = ("npu",)  # the first is the default
    options_class: Any = None  # LiteRT's Python has one for only some vendors
    precision_setting: str = ""
    profiles: Mapping[str, str] = field(default_factory=dict)  # for that setting's values, or else a device


INTEL = Vendor(
    "intel",
    "IntelOpenVINO",
    "intel_openvino",
    "LNL",
    ("npu", "gpu", "cpu"),
    IntelOpenVinoOptions,
    "INFERENCE_PRECISION_HINT",
    {"f32": "standard", "f16": "fp16", "bf16": "bf16", "npu": "fp16"},
)
QUALCOMM = Vendor(
    "qualcomm",
    "Qualcomm",
    "qualcomm",
    "SM8750",
    ("htp", "gpu", "dsp"),
    QualcommOptions,
    profiles={"htp": "fp16"},
)
VENDORS = {
    vendor.name: vendor
    for vendor in (
        INTEL,
        QUALCOMM,
        Vendor("mediatek", "MediaTek", "mediatek", "mt6991"),
        Vendor(
            "google_tensor",
            "Google",
            "google_tensor",
            "Tensor_G5",
            precision_setting="truncation_type",
            profiles={"half": "fp16", "bfloat16": "bf16"},
        ),
        Vendor("samsung", "Samsung", "samsung", "E9965"),
    )
}

# Left to itself, OpenVINO computes in bfloat16 or float16 where the processor or the GPU has them.
_INTEL_DEFAULTS = {
    "cpu": {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1"},
    "gpu": {"INFERENCE_PRECISION_HINT": "f32"},
}
_INTEL_FIELDS = ("performance_mode", "enable_weight_sharing")  # all its other settings go to OpenVINO
_SET_BY_DEVICE = ("backend", "graph_backend", "graph_backends")


@dataclass(frozen=True)
class Target:
    """Holds what the user chose to compile for."""

    vendor: Vendor
    device: str
    soc: str
    settings: Mapping[str, str]

    def __str__(self) -> str:
        return f"{self.vendor.name} {self.device}"

    @property
    def profile(self) -> str:
        profiles = self.vendor.profiles
        precision = self.settings.get(self.vendor.precision_setting, "").lower()
        return profiles.get(precision) or profiles.get(self.device, "standard")

    def flags(self) -> list[str]:
        """Returns the flags of LiteRT's `apply_plugin_main`."""
        own = dict(self.settings)
        if self.vendor is INTEL:
            own, configs = self._for_intel()
            own |= {"graph_backends": self.device, "configs_map": ",".join(map("=".join, configs.items()))}
        elif self.vendor is QUALCOMM:
            own["backend"] = self.device
        prefix = self.vendor.prefix and f"{self.vendor.prefix}_"
        return [
            f"--soc_manufacturer={self.vendor.manufacturer}",
            f"--soc_model={self.soc}",
            *(f"--{prefix}{key}={value}" for key, value in own.items()),
        ]

    def python_options(self, every_setting: bool) -> dict[str, Any]:
        """Returns keywords for LiteRT's `Options`. Without `every_setting` it drops those that it lacks."""
        vendor, fields, rest = self.vendor, dict(self.settings), {}
        if not vendor.options_class:
            if fields and every_setting:
                raise UsageError(
                    f"LiteRT takes the settings of {vendor.name} only with mode=aot or compile_only"
                )
            return {}
        if vendor is INTEL:
            fields, rest["configs_map"] = self._for_intel()
        fields["graph_backend" if vendor is INTEL else "backend"] = self.device
        types = get_type_hints(vendor.options_class)
        known = [each.name for each in dataclasses.fields(vendor.options_class)]
        typed = {
            (name := resolve_name(f"setting of {vendor.name}", key, known)): _typed(name, text, types[name])
            for key, text in fields.items()
            if every_setting or key in known
        }
        return {f"{vendor.prefix}_options": vendor.options_class(**typed, **rest)}

    def _for_intel(self) -> tuple[dict[str, str], dict[str, str]]:
        """Returns the plugin's own settings, and those that it hands to OpenVINO."""
        own = {key: value for key, value in self.settings.items() if key in _INTEL_FIELDS}
        return own, {key: value for key, value in self.settings.items() if key not in own}


def choose_target(vendor: Vendor, device: str, soc: str, settings: str) -> Target:
    """Checks the user's options, and fills in the defaults for those that are empty."""
    device = resolve_name(f"device of {vendor.name}", device or vendor.devices[0], vendor.devices)
    defaults = _INTEL_DEFAULTS.get(device, {}) if vendor is INTEL else {}
    return Target(vendor, device, soc or vendor.soc, defaults | _settings(settings))


def _settings(text: str) -> dict[str, str]:
    """Reads `A=1,B=2`. A comma that no `KEY=` follows belongs to the value."""
    settings = {}
    for item in filter(None, re.split(r",\s*(?=[\w.]+=|$)", text.strip())):
        if not (found := re.fullmatch(r'([\w.]+)=([^"\n]+)', item, re.ASCII)):
            raise UsageError(f"the option settings is written KEY=VALUE,KEY=VALUE, not {text!r}")
        if found[1].lower() in _SET_BY_DEVICE:
            raise UsageError(f"use the option device in place of the setting {found[1]}")
        settings[found[1]] = found[2]
    return settings


def _typed(name: str, text: str, annotation: Any) -> Any:
    kind = next(iter(get_args(annotation)), annotation)  # without its Optional
    if kind is str:
        return text
    if kind is bool:
        return resolve_name(f"value of {name}", text, ("true", "false")) == "true"
    if isinstance(kind, type) and issubclass(kind, IntEnum):
        return kind[resolve_name(f"value of {name}", text, map(str.lower, kind.__members__)).upper()]
    try:
        return int(text) if kind is int else [int(number) for number in text.split(",")]
    except ValueError:
        raise UsageError(f"the setting {name} takes whole numbers, not {text!r}") from None
