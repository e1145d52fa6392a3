"""Reads the user's inputs: `.npy`, `.npz` or raw bytes. Nothing is ever unpickled, or cast."""

import io
import math
import os
import zipfile
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from harness.errors import UsageError, one_line
from harness.files import read_whole
from harness.model import Array, Tensor

_NPY, _ZIP = b"\x93NUMPY", (b"PK\x03\x04", b"PK\x05\x06")
_MOST_LISTED = 8


class Inputs(NamedTuple):
    """Those of one signature."""

    tensors: Mapping[int, Tensor]  # by index, in the model's order
    aliases: Mapping[str, int]  # the names that the signature gives them

    @property
    def names(self) -> dict[str, int]:
        """Every name by which a user may mean one. np.savez numbers the arrays that have none."""
        numbered = {f"arr_{place}": index for place, index in enumerate(self.tensors)}
        return {**numbered, **self.aliases, **{each.name: index for index, each in self.tensors.items()}}


def read_inputs(signatures: Sequence[Inputs], texts: Sequence[str]) -> list[dict[int, Array]]:
    """Returns each signature's values, by tensor. Each text is FILE, in the model's order, or NAME=FILE.

    A value goes to every signature that it fits. Raises UsageError if it fits none.
    """
    names = {name for each in signatures for name in each.names}
    found: list[dict[int, Array]] = [{} for _ in signatures]
    in_order: list[tuple[Array | bytes, Path]] = []

    def give(values: Callable[[Inputs, dict[int, Array]], dict[int, Array]]) -> None:
        refusals, taken = [], False
        for inputs, given in zip(signatures, found, strict=True):
            try:
                new = values(inputs, given)
            except UsageError as refusal:
                refusals.append(refusal)
                continue
            for index in new.keys() & given.keys():
                raise UsageError(f"input {inputs.tensors[index].name!r} is given twice")
            given |= new
            taken |= bool(new)
        if not taken:
            raise refusals[0]

    for text in texts:
        name, path = _split(text, names, signatures)
        content = _read(path)
        if isinstance(content, dict) and len(content) == 1 and (name is not None or content.keys() - names):
            (content,) = content.values()
        if isinstance(content, dict):
            if not content:
                raise UsageError(f"{path} holds no array")
            for key, array in content.items():
                if key not in names:
                    raise UsageError(f"{path} holds {key!r}, but the model takes {_listed(signatures)}")
                give(partial(_by_name, key, array, path))
        elif name is None:
            in_order.append((content, path))
        else:
            give(partial(_by_name, name, content, path))
    if in_order:
        give(partial(_by_order, in_order))
    return found


def _by_name(name: str, content: Array | bytes, path: Path, inputs: Inputs, _: object) -> dict[int, Array]:
    index = inputs.names.get(name)
    return {} if index is None else {index: _checked(inputs.tensors[index], content, path)}


def _by_order(
    files: Sequence[tuple[Array | bytes, Path]], inputs: Inputs, given: Mapping[int, Array]
) -> dict[int, Array]:
    """Files without names must supply all the other inputs, since a gap would shift them unnoticed."""
    rest = {index: tensor for index, tensor in inputs.tensors.items() if index not in given}
    if len(files) > len(rest):
        raise UsageError(f"{files[len(rest)][1]} is one input too many; the model takes {_listed([inputs])}")
    found = {index: _checked(rest[index], *file) for index, file in zip(rest, files, strict=False)}
    if missing := next((tensor for index, tensor in rest.items() if index not in found), None):
        raise UsageError(
            f"input {missing.name!r} is missing; it needs {_needs(missing)}. "
            "To have it seeded, name the others, as in --input NAME=FILE"
        )
    return found


def _split(text: str, names: Collection[str], signatures: Sequence[Inputs]) -> tuple[str | None, Path]:
    """Both a name and a path may hold an equals sign."""
    for name in sorted(names, key=len, reverse=True):
        if text.startswith(f"{name}="):
            return name, _path(text[len(name) + 1 :])
    name, equals, rest = text.partition("=")
    if equals and not os.path.exists(_path(text)) and os.path.exists(_path(rest)):  # noqa: PTH110 - never raises
        raise UsageError(f"the model has no input {name!r}; it takes {_listed(signatures)}")
    return None, _path(text)


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 - leaves an unknown ~name as it is


def _read(path: Path) -> dict[str, Array] | Array | bytes:
    content = read_whole(path)
    suffix = path.suffix.lower()
    if not content.startswith(_NPY) and not (
        content.startswith(_ZIP) and zipfile.is_zipfile(io.BytesIO(content))
    ):
        if suffix in (".pkl", ".pickle") or (suffix in (".npy", ".npz") and content.startswith(b"\x80")):
            raise UsageError(f"{path} is pickled, and loading it could run code; save the array with np.save")
        if suffix in (".npy", ".npz"):
            raise UsageError(f"{path} is empty, damaged or no numpy file; raw values need another suffix")
        return content
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        arrays = loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception as error:  # zipfile and numpy's header parser raise many kinds
        if "allow_pickle" in str(error):
            raise UsageError(
                f"{path} holds pickled objects, which are never loaded; save plain arrays"
            ) from None
        raise UsageError(f"{path} is truncated or damaged ({one_line(error)})") from None
    if isinstance(arrays, dict) and not all(isinstance(each, np.ndarray) for each in arrays.values()):
        raise UsageError(f"{path} is a zip archive that holds more than numpy arrays")
    return arrays


def _checked(tensor: Tensor, content: Array | bytes, path: Path) -> Array:
    if tensor.foreign:
        raise UsageError(f"cannot feed {path}: {tensor.foreign}")
    wanted = _dimensions(tensor)
    refusal = f"input {tensor.name!r} needs {_needs(tensor)}"
    if isinstance(content, bytes):
        shape = wanted if wanted.count(-1) == 1 else tensor.shape
        size = abs(math.prod(shape)) * tensor.dtype.itemsize
        if len(content) != size and not (-1 in shape and size and content and len(content) % size == 0):
            times = "a multiple of " if -1 in shape else ""
            raise UsageError(f"{refusal}, which is {times}{size:,} bytes, but {path} has {len(content):,}")
        content = np.frombuffer(content, tensor.dtype.newbyteorder("<")).reshape(shape)
    fits = content.ndim == len(wanted) and all(
        a in (-1, b) for a, b in zip(wanted, content.shape, strict=True)
    )
    if content.dtype.newbyteorder("=") != tensor.dtype or not fits:
        raise UsageError(f"{refusal}, but {path} has {content.dtype.name} {list(content.shape)}")
    if tensor.dtype == np.bool_:  # compiled kernels count on 0 and 1
        content = content.view(np.uint8) != 0
    return np.array(content, tensor.dtype, order="C")


def _dimensions(tensor: Tensor) -> tuple[int, ...]:
    """With -1 where any length will do."""
    signature = tensor.signature if len(tensor.signature or ()) == len(tensor.shape) else None
    return tuple(
        -1 if free < 0 else size for free, size in zip(signature or tensor.shape, tensor.shape, strict=True)
    )


def _needs(tensor: Tensor) -> str:
    shape = ", ".join("any" if size < 0 else str(size) for size in _dimensions(tensor))
    per_tensor = tensor.quantization and len(tensor.quantization.scales) == 1 and tensor.dtype.kind != "f"
    stored = f" (scale {tensor.scale:.9g}, zero point {tensor.zero_point})" if per_tensor else ""
    return f"{tensor.dtype.name} [{shape}]{stored}"


def _listed(signatures: Sequence[Inputs]) -> str:
    """A language model has two caches for each layer, so only the first inputs are listed."""
    texts: dict[str, None] = {}
    for inputs in signatures:
        aliases = {index: name for name, index in inputs.aliases.items()}
        texts |= {
            f"{aliases.get(i, each.name)!r}: {_needs(each)}": None for i, each in inputs.tensors.items()
        }
    more = [f"and {len(texts) - _MOST_LISTED} more"] if len(texts) > _MOST_LISTED else []
    return "; ".join([*list(texts)[:_MOST_LISTED], *more]) or "no input"
