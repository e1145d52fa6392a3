"""The decompressor of the runner in C agrees with zlib, and stays in its buffer on a damaged stream."""

import ctypes
import subprocess
import zlib

import numpy as np
import pytest
from c_runner import STRICT

from harness.boards.c_build import SOURCES

GUARD = b"\xa5" * 300


@pytest.fixture(scope="module")
def inflate(tmp_path_factory):
    path = tmp_path_factory.mktemp("inflate") / "inflate.so"
    subprocess.run(["cc", *STRICT, "-O1", "-shared", "-fPIC", "-o", path, SOURCES / "inflate.c"], check=True)
    function = ctypes.CDLL(str(path)).rn_inflate
    function.argtypes, function.restype = [ctypes.c_char_p, ctypes.c_size_t] * 2, ctypes.c_bool

    def inflate(packed, size):
        out = ctypes.create_string_buffer(bytes(size) + GUARD, size + len(GUARD))
        whole = function(packed, len(packed), out, size)
        assert out.raw[size:] == GUARD
        return out.raw[:size] if whole else None

    return inflate


def deflated(content, level, strategy):
    packer = zlib.compressobj(level, wbits=-zlib.MAX_WBITS, strategy=strategy)
    half = len(content) // 2
    return (
        packer.compress(content[:half])
        + packer.flush(zlib.Z_BLOCK)
        + packer.compress(content[half:])
        + packer.flush()
    )


def contents():
    rng = np.random.default_rng(0)
    noise = rng.bytes(32000)
    lengths = b"".join(
        noise[start : start + length] for length, start in enumerate(rng.integers(0, 31000, 300))
    )
    skewed = rng.geometric(0.4, 70000).astype("u1").tobytes()  # its rare bytes get the longest codes
    return [
        b"",
        b"x",
        bytes(70000),
        rng.bytes(140000),
        noise + lengths,
        skewed,
        (SOURCES / "main.c").read_bytes(),
    ]


WAYS = [(0, zlib.Z_DEFAULT_STRATEGY), (9, zlib.Z_DEFAULT_STRATEGY), (1, zlib.Z_RLE), (6, zlib.Z_FIXED)]


@pytest.mark.parametrize("way", WAYS)
def test_it_undoes_every_kind_of_block(inflate, way):
    for content in contents():
        packed = deflated(content, *way)
        assert inflate(packed, len(content)) == content
        assert inflate(packed, len(content) + 1) is None
        assert not content or inflate(packed, len(content) - 1) is None


@pytest.mark.parametrize("way", WAYS)
def test_a_short_stream_is_refused_and_a_damaged_one_is_read_as_zlib_reads_it(inflate, way):
    content = (SOURCES / "main.c").read_bytes()[:900]
    packed = deflated(content, *way)
    assert [end for end in range(len(packed)) if inflate(packed[:end], len(content))] == []
    for bit in range(8 * len(packed)):
        damaged = (int.from_bytes(packed, "little") ^ 1 << bit).to_bytes(len(packed), "little")
        found, theirs = inflate(damaged, len(content)), zlib.decompressobj(-zlib.MAX_WBITS)
        try:
            wanted = theirs.decompress(damaged)
        except zlib.error:
            continue  # zlib also refuses an incomplete code, which the runner leaves to the checksum
        assert found == (wanted if theirs.eof and len(wanted) == len(content) else None)
