"""A model file, its signatures and their inputs, as `compare` and `bench` take them."""

import argparse
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from harness.accuracy.profiles import Profile
from harness.diagnose.compare import decoding
from harness.diagnose.compare.inputs import read_inputs
from harness.diagnose.compare.seeded import with_inputs
from harness.diagnose.compare.signatures import FileSignature, chosen, signatures_in
from harness.diagnose.limits import OverLimit
from harness.diagnose.model_with_inputs import ModelWithInputs
from harness.diagnose.oracle import check_valid
from harness.diagnose.target import Target
from harness.errors import InvalidModel, Unsupported, UsageError
from harness.files import opener
from harness.model import Array
from harness.report.model_text import short_names
from harness.report.stored.schema import ModelFile, ModelInputs
from harness.runner import values


class OpenedFile:
    """Holds no weights: `load` reads one signature at a time. Raises UsageError for bad input."""

    def __init__(self, path: Path, arguments: argparse.Namespace, timeout: float) -> None:
        self.path, self._open, self._timeout = path, opener(path), timeout
        self._files, self._seed = arguments.inputs, values.seed(arguments.seed)
        with naming(path):
            self.signatures = signatures_in(self._open)
        self.chosen = chosen(self.signatures, arguments.signature, str(path))
        outlines = {}
        for each in self.signatures:
            with naming(self.title(each)):
                outlines[each] = each.outline
        if not any(outlines[each].node_count for each in self.chosen):
            self._check_readable(self.chosen[0])
        self._given: dict[FileSignature, dict[int, Array]] = {}
        # One .npz may serve several signatures. If it has nothing for the chosen ones, they say why.
        for among in (self.signatures, self.chosen):
            if not any(map(self._given.get, self.chosen)):
                found = read_inputs([outlines[each].inputs for each in among], self._files)
                self._given |= zip(among, found, strict=True)

    def title(self, signature: FileSignature) -> str:
        """Names the file, and the signature if there are several."""
        return f"{self.path} ({signature.name})" if len(self.signatures) > 1 else str(self.path)

    @cached_property
    def identity(self) -> ModelFile:
        with self._open() as file:
            digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
        return {"path": str(self.path), "sha256": digest.hexdigest()}

    def inputs(self, signature: FileSignature) -> ModelInputs:
        """Says where the inputs come from."""
        tensors, given = signature.outline.inputs.tensors, self._given[signature]
        drawn = [tensor.name for index, tensor in tensors.items() if index not in given]
        files = self._files if given else []
        return ModelInputs(files=files, seeded=drawn, seed=self._seed if drawn else None)

    def load(self, signature: FileSignature, profile: Profile) -> ModelWithInputs:
        """Raises UsageError for a model that is invalid or too large."""
        self._check_readable(signature)
        with naming(self.title(signature)):
            graph, content = signature.read()
            model = with_inputs(graph, self._given[signature], self._seed, self._timeout, profile)
            model = replace(model, model=content)
            check_valid(model, self._timeout)
        return model

    def load_for(self, signature: FileSignature, target: Target) -> tuple[ModelWithInputs, str]:
        """The runs of a language model's `decode` are steps after a prefill, and the sentence says so."""
        outline, given = signature.outline, self._given[signature]
        if not decoding.is_decode(outline):
            return self.load(signature, target.profile), ""
        start, inputs = decoding.Start(), list(outline.inputs.tensors)
        if any(index in given for place, _ in outline.caches.values() for index in inputs[place : place + 1]):
            start = decoding.Start("your caches")
        elif prefill := decoding.prefill_for(signature, self.signatures):
            try:
                start = decoding.prefilled(prefill, self.load(prefill, target.profile), target)
            except UsageError:
                start = decoding.Start(f"seeded caches, since {prefill.name} cannot be run")
        model = self.load(signature, target.profile)
        return decoding.decode_steps(outline, model, given, start, target, self._seed)

    def _check_readable(self, signature: FileSignature) -> None:
        if reason := signature.outline.refusal:
            raise UsageError(f"{self.title(signature)}: {short_names(reason)}")
        if not signature.outline.node_count:
            raise UsageError(f"{self.title(signature)} has no node to judge")


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Puts the file's name in front of the reason why a model is refused."""
    try:
        yield
    except (InvalidModel, Unsupported, OverLimit) as error:
        raise UsageError(f"{path}: {short_names(str(error))}") from None


def sources(models: Iterable[str], inputs: Iterable[str], json: Path | None) -> list[Path]:
    """The files that a command reads, resolved. Raises UsageError if `json` would replace one."""
    texts = (*models, *(part for text in inputs for part in (text, text.partition("=")[2])))
    paths = (values.path_in(Path(), text) for text in texts)
    read = [path.resolve() for path in paths if os.path.isfile(path)]  # noqa: PTH113 - never raises
    if json and json.resolve() in read:
        raise UsageError(f"cannot write results to {json}: it is one of the inputs")
    return read
