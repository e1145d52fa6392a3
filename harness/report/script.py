"""The script in a reproducer. Where the backend is a runtime, it needs only that and numpy."""

import io
import zipfile
from importlib.resources import files
from typing import Any

from harness.backends.interpreter.entry_points import STABLE_ABI, STABLE_SYMBOL
from harness.backends.interpreter.runtimes import LITERT, RESOLVERS, RUNTIMES, Runtime
from harness.backends.interpreter.tflite_settings import encode_settings
from harness.backends.micro.arena import LARGEST, ample_size
from harness.backends.registry import COMPILER, EXTERNAL
from harness.cases.steps import letter
from harness.compilers.compiler import COMMAND_KEY
from harness.diagnose.oracle import Evidence
from harness.diagnose.target import Target
from harness.native.guards import OVERRUN

GUARDS = "guards.zip"  # the modules of `harness.native` that show a write outside a tensor
_GUARD_MODULES = ("buffer", "guards", "structs", "subgraph", "visit")

_INTERPRETER = """
from {module} import Interpreter, OpResolverType{more}

interpreter = Interpreter(
    model_path=str(HERE / "model.tflite"),
    num_threads={threads},
    experimental_op_resolver_type=OpResolverType.{resolver},{delegate}
){invoke}
interpreter.allocate_tensors()


def run(inputs):
    pairs = list(zip(interpreter.get_input_details(), inputs))
    resized = [(detail["index"], x.shape) for detail, x in pairs if tuple(detail["shape"]) != x.shape]
    for index, shape in resized:
        interpreter.resize_tensor_input(index, shape)
    if resized:
        interpreter.allocate_tensors()
    for detail, x in pairs:
        interpreter.set_tensor(detail["index"], x)
    invoke()
    inputs[:] = [interpreter.get_tensor(detail["index"]) if x.size else x for detail, x in pairs]
    return [
        np.empty(out["shape"], out["dtype"]) if 0 in out["shape"] else interpreter.get_tensor(out["index"])
        for out in interpreter.get_output_details()
    ]
"""
_INVOKE = "\ninvoke = interpreter.invoke"
_GUARDED_INVOKE = """

# Each kernel gets copies of its tensors, between guard bytes.
sys.path.insert(0, str(HERE / "{archive}"))
from native.guards import Guards, Overrun
from native.subgraph import Subgraph
from native.visit import visit

guards = Guards(visit(interpreter, Subgraph), delegates_only={delegates_only})


def invoke():
    try:
        guards.invoke(interpreter.invoke)
    except Overrun as overrun:
        print(overrun)
        sys.exit(1)

"""
_DELEGATE = """
    # Another build of the library can be given on the command line.
    experimental_delegates=[load_delegate((sys.argv[1:] or [{library!r}])[0], {options!r})],"""
_STABLE_LOADER = """


class StableDelegate:
    def __init__(self, library):
        import ctypes
        import os

        library = Path(library).absolute()
        os.environ["TFLITE_STABLE_DELEGATE_LIBRARY_PATH"] = str(library.parent)
        plugin = (ctypes.c_void_p * 4).in_dll(ctypes.CDLL(str(library)), "{symbol}")[3]
        create = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p).from_address(plugin)
        # The TFLiteSettings flatbuffer for the options {options!r}
        self.settings = np.frombuffer(bytes.fromhex("{settings}"), np.uint8).copy()
        self.pointer = create(self.settings.ctypes.data + int(self.settings[:4].view("<u4")[0]))
        if not self.pointer:
            raise RuntimeError("the delegate does not start")

    def _get_native_delegate_pointer(self):
        return self.pointer
"""
_STABLE_DELEGATE = """
    # Another build of the library can be given on the command line.
    experimental_delegates=[StableDelegate((sys.argv[1:] or [{library!r}])[0])],"""

_COMPILED = """
from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator, Options, {kind}

model = CompiledModel.from_file(str(HERE / "model.tflite"), options=Options({options}))
shapes = {shapes!r}


def run(inputs):
    for place, x in enumerate(inputs):
        if x.shape != shapes[place]:
            model.resize_input_tensor(place, x.shape, strict=False)
            shapes[place] = x.shape
    sources, results = model.create_input_buffers(0), model.create_output_buffers(0)
    for buffer, x in zip(sources, inputs):
        buffer.write(x.reshape(-1).view(np.uint8))
    model.run_by_index(0, sources, results)
    outputs = []
    for buffer in results:
        details = buffer.get_tensor_details()
        dtype, shape = np.dtype(details["dtype"]), details["shape"]
        outputs.append(buffer.read(int(np.prod(shape)) * dtype.itemsize, np.uint8).view(dtype).reshape(shape))
    return outputs
"""

_OPENVINO = """
sys.modules["openvino_telemetry"] = None  # or importing OpenVINO sends a usage event
import openvino

core = openvino.Core()
model = core.read_model(HERE / "model.tflite")
requests = {{}}


def ports(of, names):
    return [0] if len(of) == 1 else [next(i for i, p in enumerate(of) if n in p.get_names()) for n in names]


def run(inputs):
    fed, shapes = dict(zip(ports(model.inputs, {inputs!r}), inputs)), tuple(x.shape for x in inputs)
    if shapes not in requests:
        model.reshape({{place: list(x.shape) for place, x in fed.items()}})
        settings = {{"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": {threads}}}
        requests[shapes] = core.compile_model(model, "CPU", settings).create_infer_request()
    outputs = requests[shapes].infer(fed)
    return [np.array(outputs[place]) for place in ports(model.outputs, {outputs!r})]
"""

_MICRO = """
import ctypes

from tflite_micro import runtime

ctypes.CDLL(None).mallopt(-6, 0xA5)  # M_PERTURB: the arena starts with 0x5A in every byte
interpreter = runtime.Interpreter.from_file(str(HERE / "model.tflite"), arena_size={arena_size})


def run(inputs):
    for place, x in enumerate(inputs):
        if x.size:
            interpreter.set_input(x, place)
    interpreter.invoke()
    return [np.asarray(interpreter.get_output(place)) for place in range({outputs})]
"""

_HARNESS = """
import harness

sys.path += [".", str(HERE.absolute().parent)]  # for a module:Class
backend = harness.get_backend({name!r}, **{options!r})
"""
_COMPILER = """
from harness.compilers.compiler import Compiler

compiler = Compiler({command!r}, {timeout!r})
"""
_COMPILED_FIRST = """from types import SimpleNamespace

device = backend
backend = SimpleNamespace(load=lambda model: device.load(compiler.compile(model, ()).content))
"""
_ONLY_COMPILED = """from harness import Unsupported

for name in {models!r}:
    try:
        compiler.compile((HERE / name).read_bytes(), ())
    except Unsupported as reason:
        print(reason)
print("The compiler does not fail. Nothing was run.")
sys.exit(0)
"""
_ONE_SESSION = """run = backend.load((HERE / "model.tflite").read_bytes()).run
"""
_STEPS = """steps = {steps!r}
models = {models!r}
sessions, returned = {{}}, {{}}


def load_and_close():
    while steps and steps[0][0] != "run":
        action, name = steps.pop(0)
        if action == "load":
            sessions[name], returned[name] = backend.load((HERE / models[name]).read_bytes()), []
            continue
        for outputs in returned.pop(name):  # they need not outlive their session
            outputs[:] = map(np.array, outputs)
        getattr(sessions.pop(name), "close", lambda: None)()


def run(inputs):
    load_and_close()
    _, name = steps.pop(0)
    returned[name].append(outputs := list(sessions[name].run(inputs)))
    load_and_close()
    return outputs
"""

_SCRIPT = '''"""Runs model.tflite on the inputs beside it. Status 0 means that the outputs are right."""

import sys
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
RUNS, INPUTS, OUTPUTS = {runs}, {inputs}, {outputs}  # the last two for each run
# A fault that no single element shows. The same outputs as in got_*.npy have it too.
AS_A_WHOLE = {as_a_whole!r}
{setup}

def load(kind, place, number):
    return np.load(HERE / (f"{{kind}}_{{place}}" + f".run{{number + 1}}" * (RUNS > 1) + ".npy"))


faults, results = [], []
for number in range(RUNS):
    inputs = [load("input", place, number) for place in range(INPUTS[number])]
    results.append(run(inputs))
    if any(x.tobytes() != load("input", place, number).tobytes() for place, x in enumerate(inputs)):
        faults.append(f"run {{number + 1}} changed its inputs")
for number, outputs in enumerate(results):
    if len(outputs) != OUTPUTS[number]:
        faults.append(f"run {{number + 1}} gave {{len(outputs)}} outputs, not {{OUTPUTS[number]}}")
    for place, got in zip(range(OUTPUTS[number]), outputs):
        where, expected = f"run {{number + 1}}, output {{place}}", load("expected", place, number)
        if (got.shape, got.dtype) != (expected.shape, expected.dtype):
            wanted = f"{{expected.dtype}} {{expected.shape}}"
            faults.append(f"{{where}}: got {{got.dtype}} {{got.shape}}, expected {{wanted}}")
            continue
        low, high = load("accepted", place, number)  # for each answer that is defensible
        if np.iscomplexobj(got):  # a last index of 0 is the real part, and 1 the imaginary one
            got, expected = (np.stack([z.real, z.imag], -1) for z in (got, expected))
        right = ((low <= got) & (got <= high) | np.isnan(low) & np.isnan(got)).any(axis=0)
        for at in np.argwhere(~right)[:5].tolist():
            wrong, wanted = got[tuple(at)], expected[tuple(at)]
            faults.append(f"{{where}}, element {{at}}: got {{wrong!s}}, expected {{wanted!s}}")
        if AS_A_WHOLE[:2] == (number, place) and got.tobytes() == load("got", place, number).tobytes():
            faults.append(f"{{where}}: {{AS_A_WHOLE[2]}}")
print("\\n".join(faults) or "The outputs are right.")
sys.exit(bool(faults))
'''


def script(target: Target, evidence: Evidence, as_a_whole: tuple[Any, ...]) -> str:
    runs = evidence.built.all_runs
    return _SCRIPT.format(
        runs=len(runs),
        inputs=[len(run.inputs) for run in runs],
        outputs=[len(run.expected) for run in runs],
        as_a_whole=as_a_whole,
        setup=_setup(target, evidence),
    )


def model_file(session: int) -> str:
    return f"model_{letter(session)}.tflite" if session else "model.tflite"


def _overran(evidence: Evidence) -> bool:
    """Whether the fault is a write outside a tensor."""
    return evidence.execution.message.startswith(OVERRUN)


def helpers(target: Target, evidence: Evidence) -> dict[str, bytes]:
    """The files that the script imports from its own folder."""
    if not _overran(evidence) or _needs_harness(target, evidence):
        return {}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("native/__init__.py"), "")
        for name in _GUARD_MODULES:
            source = files("harness.native").joinpath(f"{name}.py").read_text()
            archive.writestr(zipfile.ZipInfo(f"native/{name}.py"), source.replace("harness.native", "native"))
    return {GUARDS: content.getvalue()}


def _needs_harness(target: Target, evidence: Evidence) -> bool:
    """The other scripts hold one session, compile nothing, and have guards only for an interpreter."""
    if evidence.built.others or target.spec.compiler:
        return True
    return _overran(evidence) and (not _interpreter(target) or _is_half_xnnpack(target))


def _is_half_xnnpack(target: Target) -> bool:
    return _built_in(target) == "Xnnpack" and target.handle.info.profile == "fp16"


def needs(target: Target, evidence: Evidence) -> str:
    """The packages that the script imports."""
    if _needs_harness(target, evidence):
        return "the harness and the backend"
    if interpreter := _interpreter(target):
        return f"numpy and {interpreter[0].package}"
    runtime = {"WebGpu": LITERT.package, "OpenVino": "openvino", "TfliteMicro": "tflite-micro"}.get(
        _built_in(target)
    )
    return f"numpy and {runtime}" if runtime else "the harness and the backend"


def _built_in(target: Target) -> str:
    return target.spec.target.rpartition(":")[2] if target.spec.target.startswith("harness.backends.") else ""


def _interpreter(target: Target) -> tuple[Runtime, str] | None:
    """Its package, and whose kernels run."""
    name, options = _built_in(target), target.handle.info.options
    if name == "ExternalDelegate":
        return RUNTIMES[options["interpreter"]], "optimized"
    if name in RUNTIMES:
        return RUNTIMES[name], str(options.get("kernels", "optimized")).lower()
    kernels = {"LiteRtRef": "reference", "LiteRtCpu": "optimized", "Xnnpack": "xnnpack"}.get(name)
    return (LITERT, kernels) if kernels else None


def _options(target: Target, evidence: Evidence) -> dict[str, Any]:
    """Those with which the backend ran the case."""
    threads = evidence.execution.threads
    return {**target.handle.info.options, **({"threads": threads} if threads else {})}


def _setup(target: Target, evidence: Evidence) -> str:
    if _needs_harness(target, evidence):
        return _through_the_harness(target, evidence)
    name, options, graph = _built_in(target), _options(target, evidence), evidence.built.graph
    threads, half = int(options.get("threads", 1)), target.handle.info.profile == "fp16"
    shapes = [graph.tensors[index].shape for index in graph.inputs]
    if name == "WebGpu":
        asked = f"HardwareAccelerator.GPU, gpu_options=GpuOptions(enforce_f32={not half})"
        return _COMPILED.format(kind="GpuOptions", options=asked, shapes=shapes)
    if _is_half_xnnpack(target):
        asked = f"HardwareAccelerator.CPU, cpu_options=CpuOptions(num_threads={threads}, xnnpack_flags=7)"
        return _COMPILED.format(kind="CpuOptions", options=asked, shapes=shapes)
    if name == "TfliteMicro":
        room = ample_size([graph, *graph.subgraphs().values()])
        return _MICRO.format(arena_size=min(8 * room, LARGEST), outputs=len(graph.outputs))  # with scratch
    if name == "OpenVino":
        inputs, outputs = ([graph.tensors[i].name for i in side] for side in (graph.inputs, graph.outputs))
        return _OPENVINO.format(inputs=inputs, outputs=outputs, threads=threads)
    if interpreter := _interpreter(target):
        runtime, kernels = interpreter
        more = delegate = ""
        if STABLE_ABI in target.handle.info.versions:
            given = dict(options["delegate_options"])
            settings = encode_settings(options["library"], list(given.items()))
            more = _STABLE_LOADER.format(symbol=STABLE_SYMBOL, options=given, settings=settings.hex())
            delegate = _STABLE_DELEGATE.format(library=options["library"])
        elif "library" in options:
            more = ", load_delegate"
            delegate = _DELEGATE.format(library=options["library"], options=dict(options["delegate_options"]))
        guarded = _GUARDED_INVOKE.format(
            archive=GUARDS, delegates_only=bool(delegate) or kernels == "xnnpack"
        )
        return _INTERPRETER.format(
            module=runtime.module,
            more=more,
            threads=threads,
            resolver=RESOLVERS[kernels],
            delegate=delegate,
            invoke=guarded if _overran(evidence) else _INVOKE,
        )
    return _through_the_harness(target, evidence)


def _through_the_harness(target: Target, evidence: Evidence) -> str:
    spec, built, options = target.spec, evidence.built, _options(target, evidence)
    options.pop(COMMAND_KEY, None)
    start = _HARNESS.format(name=spec.target if spec.origin in ("", EXTERNAL) else spec.name, options=options)
    if spec.compiler:
        compiler = _COMPILER.format(command=spec.compiler.command, timeout=target.timeout)
        if spec.origin == COMPILER:
            return compiler + _ONLY_COMPILED.format(models=[*map(model_file, range(len(built.sessions)))])
        start += compiler + _COMPILED_FIRST
    if not built.others:
        return start + _ONE_SESSION
    steps = [(action, letter(session)) for action, session in built.protocol]
    models = {letter(session): model_file(session) for session in range(len(built.sessions))}
    return start + _STEPS.format(steps=steps, models=models)
