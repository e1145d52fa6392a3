"""The `TFLiteSettings` of a stable delegate, read and written by the flatbuffers package as a second opinion.

The numbers of the slots are those of LiteRT's generated header.
"""

from pathlib import Path

import flatbuffers
import pytest
from flatbuffers import number_types as types
from flatbuffers.table import Table

from harness.backends.interpreter.tflite_settings import encode_settings
from harness.errors import UsageError

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

NNAPI, XNNPACK, EDGETPU, LOADER, MTK = 1, 4, 8, 12, 16


def encoded(*options):
    return encode_settings("/opt/libx.so", [option.split("=", 1) for option in options])


def root(*options):
    content = encoded(*options)
    return Table(content, int.from_bytes(content[:4], "little"))


def field(table, slot):
    offset = table.Offset(4 + 2 * slot)
    assert offset
    return table.Pos + offset


def inner(table, slot):
    return Table(table.Bytes, table.Indirect(field(table, slot)))


def number(table, slot, kind=types.Int32Flags):
    assert field(table, slot) % kind.bytewidth == 0
    return table.Get(kind, field(table, slot))


def elements(table, slot):
    offset = table.Offset(4 + 2 * slot)
    return [table.Vector(offset) + 4 * place for place in range(table.VectorLen(offset))]


def test_with_no_options_only_the_librarys_path_is_set():
    settings = root()
    assert [slot for slot in range(20) if settings.Offset(4 + 2 * slot)] == [LOADER]
    assert settings.String(field(inner(settings, LOADER), 0)) == b"/opt/libx.so"


def test_each_kind_of_field():
    settings = root(
        "delegate=mtk_neuron",
        "max_delegated_partitions=-3",
        "nnapi_settings.use_burst_computation=true",
        "nnapi_settings.support_library_handle=5000000000",
        "nnapi_settings.model_token=007",
        "xnnpack_settings.flags=7",
        "mtk_neuron_settings.use_cacheable_buffer=false",
        "mtk_neuron_settings.execution_priority=PRIORITY_HIGH",
        'mtk_neuron_settings.compile_options=["--a=1", "é"]',
        'mtk_neuron_settings.optimization_hints=["OPTIMIZATION_DEEP_FUSION", 1]',
        'edgetpu_settings.inactive_power_configs=[{}, {"inactive_timeout_us": 9}]',
    )
    nnapi, mtk = inner(settings, NNAPI), inner(settings, MTK)
    assert (number(settings, 0), number(settings, 7), number(inner(settings, XNNPACK), 1)) == (9, -3, 7)
    assert (number(nnapi, 10, types.BoolFlags), number(nnapi, 11, types.Int64Flags)) == (True, 5_000_000_000)
    assert nnapi.String(field(nnapi, 2)) == b"007"
    assert (number(mtk, 6, types.BoolFlags), number(mtk, 1)) == (False, 110)  # the former's default is true
    assert [mtk.String(at).decode() for at in elements(mtk, 7)] == ["--a=1", "é"]
    assert [mtk.Get(types.Int32Flags, at) for at in elements(mtk, 2)] == [2, 1]
    _, second = elements(inner(settings, EDGETPU), 1)
    assert number(Table(settings.Bytes, settings.Indirect(second)), 1, types.Int64Flags) == 9


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_tflites_tools_take_it_and_an_option_on_top(encoding):
    text = """{
        "stable_delegate_loader_settings": {"delegate_path": "/data/local/tmp/libx.so"}, // for a "phone"
        /* flatc needs
           no quotes */ delegate: XNNPACK,
        "xnnpack_settings": {"num_threads": 5, "weight_cache_file_path": "a//b,}", "runtime_flags": 1,},
        "gpu_settings": null
    }"""
    Path("s.json").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert encoded("xnnpack_settings.runtime_flags=2", "settings=s.json") == encoded(
        "delegate=4",
        "xnnpack_settings.num_threads=5",
        "xnnpack_settings.weight_cache_file_path=a//b,}",
        "xnnpack_settings.runtime_flags=2",
    )


def a_vendors_flatbuffer():
    """It has a field that the harness does not know."""
    builder = flatbuffers.Builder()
    path = builder.CreateString("cache")
    builder.StartObject(3)
    builder.PrependUOffsetTRelativeSlot(2, path, 0)
    xnnpack = builder.EndObject()
    builder.StartObject(31)
    builder.PrependUOffsetTRelativeSlot(XNNPACK, xnnpack, 0)
    builder.PrependInt32Slot(30, 77, 0)
    builder.Finish(builder.EndObject())
    return bytes(builder.Output())


def test_a_finished_flatbuffer_is_passed_as_it_is_unless_it_is_cut_short():
    content = a_vendors_flatbuffer()
    Path("s.bin").write_bytes(content)
    assert encoded("settings=s.bin") == content
    with pytest.raises(UsageError, match="so delegate cannot be set beside it"):
        encoded("settings=s.bin", "delegate=GPU")
    for size in range(content.index(b"cache") + 6):
        Path("s.bin").write_bytes(content[:size])
        with pytest.raises(UsageError, match=r"s\.bin"):
            encoded("settings=s.bin")


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("colour=red", "no field 'colour'; TFLiteSettings has delegate, nnapi_settings"),
        ("num_threads=2", "did you mean xnnpack_settings.num_threads or cpu_settings.num_threads?"),
        ("xnnpack_settings.num_thread=2", "did you mean xnnpack_settings.num_threads?"),
        ("xnnpack_settings.num_threads=two", "xnnpack_settings.num_threads takes a whole number"),
        ("xnnpack_settings.num_threads=true", "takes a whole number"),
        ("xnnpack_settings.num_threads=null", "takes a whole number"),
        ("xnnpack_settings.num_threads=1.5", "takes a whole number"),
        ("xnnpack_settings.num_threads=3000000000", "that fits its type"),
        ("xnnpack_settings=2", "xnnpack_settings takes a table of fields, not 2"),
        ("delegate.kind=2", "delegate has no fields"),
        ("delegate=TPU", "takes a number or one of NONE, NNAPI"),
        ("armnn_settings.fastmath=maybe", "takes true or false"),
        ("mtk_neuron_settings.compile_options=-O2", "takes a list"),
        ("mtk_neuron_settings.compile_options=[1]", "takes text, not 1"),
        ("settings=absent.json", "cannot read 'absent.json': no such file"),
        ("settings=.", "is a directory"),
    ],
)
def test_a_bad_option_is_named(option, cause):
    with pytest.raises(UsageError) as raised:
        encoded(option)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{/*\n*/\n"delegate" 4}', "not JSON, at line 3"),
        (b"[]", "must hold one JSON object"),
        (b'{"delegate": 1, "delegate": 2}', "sets 'delegate' twice"),
        (b'{"cpu_settings": {"threads": 1}}', "no field 'cpu_settings.threads'"),
        (b'{"stable_delegate_loader_settings": 1}', "takes a table of fields"),
        (b'{"armnn_settings": {"backends": "\\ud800"}}', "takes text"),
        (b'{"delegate": "\xe9"}', "not UTF-8"),
        (b"\x7fELF\2\1\1\0\0\0\0\0", "neither JSON nor a whole TFLiteSettings flatbuffer"),
    ],
)
def test_a_bad_file_is_named(content, cause):
    Path("s.json").write_bytes(content)
    with pytest.raises(UsageError, match=cause):
        encoded("settings=s.json")
