"""`tflite-harness backends`"""

from harness.backends.registry import registered
from harness.report.table import table
from harness.runner.handle import BackendHandle


def list_backends(_: object = None) -> int:
    rows = []
    for spec in registered().values():
        handle = BackendHandle(spec)
        handle.close()
        info = handle.info
        versions = ", ".join(f"{name} {version}" for name, version in info.versions.items())
        available = f"available ({versions})" if versions else "available"
        status = f"unavailable: {' '.join(info.unavailable.split())}" if info.unavailable else available
        rows.append([spec.name, spec.origin, "by default" if spec.default else "when named", status])
    print(table(["backend", "from", "runs", "here"], rows, text_columns=4))
    return 0
