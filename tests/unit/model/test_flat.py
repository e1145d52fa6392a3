"""Our FlatBuffers code against the library's, which reads and writes through the schema's bindings."""

import struct

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as fb
from running import cases_of

from harness.accuracy.profiles import STRICT
from harness.cases import seeded
from harness.model import Graph, Node, schema, write_model
from harness.model.flat import Reader, Writer, layout

OPTIONS = [name for union in schema.UNIONS.values() for name in union.values()]


def by_the_library(table):
    builder = flatbuffers.Builder(0)
    builder.Finish(table.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def by_us(table):
    out = Writer()
    return out.finish(out.packed(table), b"TFL3")


def filled(name, rng):
    """Each scalar at random at its default or not, so that the paddings and vtables vary."""
    table = getattr(fb, f"{name}T")()
    for field, value in vars(table).items():
        if value is not None and rng.rand() < 0.7:
            setattr(table, field, type(value)(rng.randint(100)))
    return table


def test_every_table_of_options_is_written_and_read_as_the_library_does():
    rng = seeded("options")
    for table in (filled(name, rng) for name in OPTIONS for _ in range(3)):
        content, name = by_the_library(table), type(table).__name__.removesuffix("T")
        assert by_us(table) == content, name
        assert vars(Reader(content).unpacked(name, Reader(content).root)) == vars(table)


@pytest.mark.parametrize("values", [[], [3], [1, 2, 3], np.arange(3)])
def test_vectors_and_strings_among_options(values):
    for table in (
        fb.StablehloTransposeOptionsT(values),
        fb.BucketizeOptionsT(values),
        fb.VarHandleOptionsT("ü" * len(values), b"name"),
    ):
        assert by_us(table) == by_the_library(table)


@pytest.mark.parametrize("op", ["RESHAPE", "CONV_2D", "LSTM", "WHILE", "DENSIFY", "SELU"])
def test_a_model_holds_what_the_library_finds_in_it(op):
    """The library does not align buffers, so only a model without constants comes back byte for byte."""
    for case in cases_of(op)[:: len(cases_of(op)) // 6]:
        graph = case.build(STRICT).graph
        content = write_model(graph)
        model = fb.ModelT.InitFromPackedBuf(content)
        assert by_us(model) == by_the_library(model)
        assert [tuple(each.shape) for each in model.subgraphs[0].tensors] == [t.shape for t in graph.tensors]
        if len(model.buffers) == 1:
            assert by_the_library(model) == content


@pytest.mark.parametrize("options", [{"half_pixel_centers": "no"}, {"align_corners": 2}])
def test_an_option_outside_its_type_is_not_written(options):
    with pytest.raises(TypeError):
        write_model(Graph((), (Node("RESIZE_BILINEAR", (), (), options),), (), ()))


@pytest.mark.parametrize("distance", [5, 2**31 - 1, -(2**31)])
def test_a_vtable_outside_the_file_is_damage(distance):
    """struct would count a negative position from the end."""
    with pytest.raises(struct.error):
        Reader(struct.pack("<Ii8x", 4, distance)).table(layout("Buffer"), 4)
