"""A model file and its inputs, as `compare` and `bench` take them."""

import argparse
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.diagnose.compare.inputs import read_inputs
from harness.diagnose.compare.seeded import with_inputs
from harness.diagnose.limits import OverLimit
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.oracle import check_valid
from harness.errors import InvalidModel, Unsupported, UsageError
from harness.files import read_whole
from harness.model import read_model
from harness.model.reader import input_aliases
from harness.report.stored.schema import ModelFile, ModelInputs
from harness.runner import values


def read_with_inputs(
    path: Path, arguments: argparse.Namespace, timeout: float
) -> tuple[ModelWithInputs, ModelInputs]:
    """Also says where the inputs came from. Raises UsageError for a model that is invalid or too large."""
    content = read_whole(path)
    try:
        graph = read_model(content, keep_foreign=True)
    except (InvalidModel, Unsupported) as error:
        raise UsageError(f"{path}: {error}") from None
    if not graph.nodes:
        raise UsageError(f"{path} has no node to judge")
    seed, given = values.seed(arguments.seed), read_inputs(graph, arguments.inputs, input_aliases(content))
    drawn = [graph.tensors[index].name for index in graph.inputs if index not in given]
    inputs = ModelInputs(files=arguments.inputs, seeded=drawn, seed=seed if drawn else None)
    with naming(path):
        model = replace(with_inputs(graph, given, seed, timeout), model=content)
        check_valid(model, timeout)
    return model, inputs


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Puts the file's name in front of the reason why a model is refused."""
    try:
        yield
    except (InvalidModel, OverLimit) as error:
        raise UsageError(f"{path}: {error}") from None


def identity(path: Path, model: ModelWithInputs) -> ModelFile:
    return {"path": str(path), "sha256": hashlib.sha256(model.model or b"").hexdigest()}


def sources(models: Iterable[str], inputs: Iterable[str], json: Path | None) -> list[Path]:
    """The files that a command reads, resolved. Raises UsageError if `json` would replace one."""
    texts = (*models, *(part for text in inputs for part in (text, text.partition("=")[2])))
    paths = (values.path_in(Path(), text) for text in texts)
    read = [path.resolve() for path in paths if os.path.isfile(path)]  # noqa: PTH113 - never raises
    if json and json.resolve() in read:
        raise UsageError(f"cannot write results to {json}: it is one of the inputs")
    return read
