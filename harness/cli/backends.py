"""`tflite-harness backends`"""

from harness.backends.registry import BackendSpec, registered
from harness.report.printing import print_text
from harness.report.progress import tracked
from harness.report.table import table
from harness.runner.handle import BackendHandle


def list_backends(_: object = None) -> int:
    with tracked(list(registered().values()), "Starting", "backends") as specs:
        rows = [_row(spec) for spec in specs]
    print_text(table(["backend", "from", "runs", "here"], rows, text_columns=4))
    return 0


def _row(spec: BackendSpec) -> list[str]:
    handle = BackendHandle(spec)
    handle.close()
    info = handle.info
    versions = ", ".join(f"{name} {version}" for name, version in info.versions.items())
    available = f"available ({versions})" if versions else "available"
    status = f"unavailable: {' '.join(info.unavailable.split())}" if info.unavailable else available
    return [spec.name, spec.origin, "by default" if spec.default else "when named", status]
