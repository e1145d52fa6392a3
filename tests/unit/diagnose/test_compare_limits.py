"""`compare` and `bench` refuse a model that is endless or huge. They run under a cap on time and memory."""

import sys
from itertools import count

import numpy as np
import pytest
from models import tensor
from running import python

from harness.cases.shared.subgraphs import Builder
from harness.model import Graph, Node, read_model, write_model

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
from harness.cli import main
for line in sys.argv[1:]:
    print("status", main(line.split()), file=sys.stderr)
"""
SIDE = 40_000


def capped(folder, *lines):
    return python("-c", CAPPED, *lines, cwd=folder, timeout=120, OPENBLAS_NUM_THREADS="1").stderr.splitlines()


def constant(name, values, dtype="int32"):
    data = np.array(values, dtype)
    return tensor(name, data.shape, dtype, data=data)


def counting(builder, x, step, limit=3):
    (y,) = builder.while_(
        lambda inner, i: [inner.call("LESS", i, inner.constant(limit, np.float32))],
        lambda inner, i: [step(inner, i)],
        x,
    )
    return y


def loop(step):
    builder = Builder([x := tensor("x", ())], count(1))
    return builder.graph(counting(builder, x, step))


def endless():
    return loop(lambda inner, i: inner.call("NEG", i))


def endless_inside_a_loop():
    return loop(lambda inner, i: counting(inner, i, lambda innermost, j: innermost.call("NEG", j)))


def endless_with_a_foreign_operator():
    graph = endless()
    tensors = (tensor("i", ()), tensor("zero", (), data=np.zeros((), np.float32)), tensor("j", ()))
    tensors += (constant("size", [1]), tensor("noise", (1,)))
    body = Graph(tensors, (Node("RANDOM_UNIFORM", (3,), (4,)), Node("MINIMUM", (0, 1), (2,))), (0,), (2,))
    return Graph(graph.tensors, graph.nodes, graph.inputs, graph.outputs, {**graph.called, 2: body})


def much_work():
    """Some 10^12 products of two tensors that a few bytes describe."""
    side = 2000
    shapes = {"image": (1, side, side, 1), "filter": (1, side // 2, side // 2, 1)}
    tensors = (
        tensor("x", ()),
        *(each for name, shape in shapes.items() for each in (constant("size", shape), tensor(name, shape))),
        *(constant("bias", [0], "float32"), tensor("y", shapes["image"])),
    )
    options = {"padding": "SAME", "stride_w": 1, "stride_h": 1}
    fills = (Node("FILL", (1, 0), (2,)), Node("FILL", (3, 0), (4,)))
    return Graph(tensors, (*fills, Node("CONV_2D", (2, 4, 5), (6,), options)), (0,), (6,))


def resize(declared):
    y = tensor("y", (1, declared, declared, 1), "uint8", (1, 0))
    tensors = (tensor("x", (1, 2, 2, 1), "uint8", (1, 0)), constant("size", [SIDE, SIDE]), y)
    return Graph(tensors, (Node("RESIZE_BILINEAR", (0, 1), (2,)),), (0,), (2,))


def computed_size(op):
    """Its size is that of the input times 20,000."""
    tensors = (
        *(tensor("x", (2, 2)), tensor("shape", (2,), "int32"), constant("times", SIDE // 2)),
        *(tensor("size", (2,), "int32"), tensor("y", (1, 1), signature=(-1, -1))),
    )
    nodes = (Node("SHAPE", (0,), (1,), {"out_type": "INT32"}), Node("MUL", (1, 2), (3,)))
    return Graph(tensors, (*nodes, Node(op, (0, 3), (4,))), (0,), (4,))


def doubling():
    builder = Builder([x := tensor("x", (1,), signature=(-1,))], count(1))
    always = lambda inner, v: [inner.call("LOGICAL_NOT", inner.constant(0, bool))]  # noqa: E731
    return builder.graph(*builder.while_(always, lambda inner, v: [inner.joined(v, v)], x))


def many_large_tensors():
    tensors = (tensor("x", (3000, 3000)), *(tensor(f"t{at}", (3000, 3000)) for at in range(50)))
    return Graph(tensors, tuple(Node("NEG", (at,), (at + 1,)) for at in range(50)), (0,), (50,))


def refusals(folder, graphs, flags=""):
    """Gives the first model to both commands, and the others to each in turn."""
    commands = []
    for number, graph in enumerate([graphs[0], *graphs]):
        (folder / f"{number}.tflite").write_bytes(write_model(graph))
        commands.append(f"{'bench' if number % 2 else 'compare'} {number}.tflite --backend=CpuRef {flags}")
    lines = capped(folder, *commands)
    assert lines[1::2] == ["status 2"] * len(commands), lines
    return lines[::2]


def test_a_model_that_does_not_end_in_time_is_refused(tmp_path):
    graphs = [endless(), endless_inside_a_loop(), endless_with_a_foreign_operator(), much_work()]
    for line in refusals(tmp_path, graphs, "--timeout=0.5"):
        assert "the reference does not finish" in line
        assert "--timeout" in line


def test_a_model_that_is_too_large_is_refused(tmp_path):
    graphs = [resize(SIDE), resize(1), computed_size("TILE"), doubling(), many_large_tensors()]
    for line in refusals(tmp_path, graphs):
        assert "is too large to check" in line


def test_reducing_a_loop_survives_a_step_of_zero(tmp_path):
    builder = Builder([x := tensor("x", ()), step := tensor("step", ())], count(1))
    graph = builder.graph(
        *builder.while_(
            lambda inner, i, by: [inner.call("LESS", i, inner.constant(3, np.float32))],
            lambda inner, i, by: [inner.call("ADD", i, by), by],
            x,
            step,
        )
    )
    (tmp_path / "m.tflite").write_bytes(write_model(graph))
    np.savez(tmp_path / "in.npz", x=np.float32(0.5), step=np.float32(1))
    backend = "--backend=diagnosing:Spoils --backend-option=op=ADD --backend-option=error=nan --in-process"
    assert capped(tmp_path, f"compare m.tflite {backend} --input=in.npz --repro=bug") == ["status 1"]
    assert read_model((tmp_path / "bug/model.tflite").read_bytes()).nodes[0].op == "WHILE"
    assert "not reduced" not in (tmp_path / "bug/README.md").read_text()
