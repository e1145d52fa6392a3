"""Reads the user's inputs: `.npy`, `.npz` or raw bytes. Nothing is ever unpickled, or cast."""

import io
import math
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from harness.errors import UsageError, one_line
from harness.files import read_whole
from harness.model import Array, Graph, Tensor

_NPY, _ZIP = b"\x93NUMPY", (b"PK\x03\x04", b"PK\x05\x06")


def read_inputs(graph: Graph, texts: Sequence[str], aliases: Mapping[str, int]) -> dict[int, Array]:
    """By tensor. Each text is FILE, in the model's order, or NAME=FILE. `aliases` are further names."""
    names = {**aliases, **{graph.tensors[index].name: index for index in graph.inputs}}
    found: dict[int, Array] = {}
    in_order = []

    def take(index: int, content: Array | bytes, path: Path) -> None:
        if index in found:
            raise UsageError(f"input {graph.tensors[index].name!r} is given twice")
        found[index] = _checked(graph.tensors[index], content, path)

    for text in texts:
        name, path = _split(text, names, graph)
        content = _read(path)
        if (
            isinstance(content, dict)
            and len(content) == 1
            and (name is not None or not content.keys() <= names.keys())
        ):
            (content,) = content.values()
        if isinstance(content, dict):
            for key, array in content.items():
                take(_index(key, names, graph, f"{path} holds"), array, path)
        elif name is None:
            in_order.append((content, path))
        else:
            take(names[name], content, path)
    rest = [index for index in graph.inputs if index not in found]
    if len(in_order) > len(rest):
        raise UsageError(f"{in_order[len(rest)][1]} is one input too many; the model takes {_listed(graph)}")
    for index, (content, path) in zip(rest, in_order, strict=False):
        take(index, content, path)
    all_named = all(_split(text, names, graph)[0] is not None for text in texts)
    if not all_named and (missing := [index for index in graph.inputs if index not in found]):
        tensor = graph.tensors[missing[0]]
        raise UsageError(f"input {tensor.name!r} is missing; it needs {_needs(tensor)}")
    return found


def _split(text: str, names: Mapping[str, int], graph: Graph) -> tuple[str | None, Path]:
    """Both a name and a path may hold an equals sign."""
    for name in sorted(names, key=len, reverse=True):
        if text.startswith(f"{name}="):
            return name, _path(text[len(name) + 1 :])
    name, equals, rest = text.partition("=")
    if equals and not os.path.exists(_path(text)) and os.path.exists(_path(rest)):  # noqa: PTH110 - never raises
        raise UsageError(f"the model has no input {name!r}; it takes {_listed(graph)}")
    return None, _path(text)


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111 - leaves an unknown ~name as it is


def _index(key: str, names: Mapping[str, int], graph: Graph, where: str) -> int:
    if key in names:
        return names[key]
    if (numbered := re.fullmatch(r"arr_(\d{1,9})", key)) and int(numbered[1]) < len(graph.inputs):
        return graph.inputs[int(numbered[1])]  # as np.savez names what has no name
    raise UsageError(f"{where} {key!r}, but the model takes {_listed(graph)}")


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


def _listed(graph: Graph) -> str:
    tensors = (graph.tensors[index] for index in graph.inputs)
    return "; ".join(f"{tensor.name!r}: {_needs(tensor)}" for tensor in tensors) or "no input"
