"""`tflite-harness plan`"""

import argparse
import sys
from pathlib import Path

from harness.backends import registry
from harness.errors import InvalidModel, Unavailable, Unsupported, UsageError, one_line
from harness.files import read_whole
from harness.report.printing import print_text
from harness.runner.values import backend_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.tflite", help="the model to plan")
    parser.add_argument(
        "--backend", metavar="B", default="CpuAcc", help="a backend made of kernels (default: CpuAcc)"
    )
    parser.add_argument(
        "--backend-option",
        dest="options",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="an option for the backend; repeatable",
    )


def main(arguments: argparse.Namespace) -> int:
    from harness.delegate import KernelBackend

    path, spec = Path(arguments.model), registry.find(arguments.backend)
    sys.path.append(str(Path.cwd()))  # for a module:Class
    model = read_whole(path)
    try:
        if not issubclass(registry.load_class(spec), KernelBackend):
            raise UsageError(f"{spec.name} is a whole runtime; only a backend made of kernels has a plan")
        backend = registry.create(spec, dict(map(backend_option, arguments.options)))
        plan = getattr(backend.load(model), "plan", None)
    except InvalidModel as error:
        raise UsageError(f"{path}: {error}") from None
    except Unsupported as reason:
        raise UsageError(f"{spec.name} declines {path}: {reason}") from None
    except Unavailable as reason:
        raise UsageError(f"{spec.name} is unavailable: {reason}") from None
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"{spec.name} cannot load {path}: {one_line(error)}") from None
    if plan is None:
        raise UsageError(f"{spec.name} makes its own sessions, which have no plan")
    print_text(str(plan or "The model has no nodes."))
    return 0
