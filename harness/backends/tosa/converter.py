"""Turns a TFLite model into a TOSA flatbuffer, and tells a refusal from a fault on the way."""

import re
import tempfile
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from harness.backends.interpreter.streams import native_output
from harness.backends.tosa.programs import INSTALL, Program
from harness.errors import DelegateFailed, Unavailable, Unsupported, one_line
from harness.model import Tensor

SPECIFICATION = "1.0"
_TARGET = (
    f"specification_version={SPECIFICATION} level=8k profiles=pro_int,pro_fp "
    "extensions=int4,int16,fft,variable,controlflow,doubleround,inexactround,dynamic"
)
_LONGEST_CAUSE = 400

# These read MLIR text. `tfl.no_value` only stands for an operand that is left out.
_OTHER_DIALECT = re.compile(
    r'^ *(?:%[\w:, %]+ = )?"?(?!tosa\.|func\.|tfl\.no_value)(\w+\.[\w.]+)', re.MULTILINE
)
_CUSTOM = re.compile(r'tosa\.custom .*operator_name = "([^"]*)"')
_OPEN_SHAPE = re.compile(r"tensor<(?:\d+x)*[?*]")
# Although the inputs' open lengths are fixed, the converter can keep a -1 for those of other tensors.
_OPEN_LENGTH = re.compile(r"const_shape .*\W-1\b|dimension to be -1")
_NOT_STATIC = "TOSA cannot express it: a shape is not known until it runs"
_EMPTY = re.compile(r"tensor<(?:\d+x)*0x(?!index)")
# The validator does not look at a graph's inputs, and the serializer would narrow these types.
_WIDE_TYPE = re.compile(r"func\.func .*?[<x](f64|u?i64|complex<f\d+>)>")
_HIGH_RANK = re.compile(r"func\.func .*?tensor<(?:\d+x){7}")

# MLIR's words for a type, a rank or a size that a TOSA operator does not take. Any other complaint about
# such an operator means that it was built wrongly.
_BEYOND_TOSA = re.compile(
    r"failed level check|illegal: |is not profile-aligned|to be a power of two"
    r"|(?:operand|result) #\d+ must be |same (?:attr/result )?element type"
)


class Converter:
    """Runs Arm's converter in this process, and then `tosa-opt` to validate and serialize its output."""

    def __init__(self) -> None:
        self._opt = Program("tosa-opt")
        try:
            import tosa_converter_for_tflite
        except ImportError as error:
            raise Unavailable(f"{one_line(error)}; {INSTALL}") from None
        self._package = tosa_converter_for_tflite
        self.version: str = self._package.__version__

    def convert(self, model: bytes, inputs: Sequence[Tensor]) -> bytes:
        """Returns the TOSA flatbuffer. Raises Unsupported for a refusal, and DelegateFailed for a fault."""
        with tempfile.TemporaryFile() as file:  # it has no name, so a crash does not leave it behind
            file.write(model)
            file.flush()
            text = self._to_mlir(f"/dev/fd/{file.fileno()}", inputs)
        _decline_what_is_not_tosa(text)
        with tempfile.TemporaryDirectory() as folder:
            return self._serialize(text, Path(folder))

    def _to_mlir(self, path: str, inputs: Sequence[Tensor]) -> str:
        sink = BytesIO()
        arguments = (path, sink, self._package.TosaConverterOutputFormat.Text)
        # TOSA has no open lengths, so such an input is fixed at the shape that the model stores.
        fixed = {tensor.name: list(tensor.shape) for tensor in inputs if -1 in (tensor.signature or ())}
        try:
            with native_output() as log:
                if fixed:
                    self._package._tflite_flatbuffer_to_tosa_mlir(
                        *arguments, override_tflite_input_shape=fixed
                    )
                else:
                    self._package.tflite_flatbuffer_to_tosa_mlir(*arguments)
        except RuntimeError as error:
            cause = _first_error(log.text)
            if fixed and _OPEN_LENGTH.search(cause):
                raise Unsupported(_NOT_STATIC) from None
            if cause.startswith("'tosa.") and not _BEYOND_TOSA.search(cause):
                raise DelegateFailed(f"the converter built invalid TOSA: {cause}") from None
            raise Unsupported(f"the converter refuses it: {cause or _shortened(log.text) or error}") from None
        except Exception as error:  # any other is a C++ exception that got away, such as std::length_error
            if fixed:  # fixing only the inputs can cause that, so the converter is not blamed
                raise Unsupported(_NOT_STATIC) from None
            raise DelegateFailed(f"the converter breaks: {one_line(error)}") from None
        text = sink.getvalue().decode()
        if fixed and _OPEN_LENGTH.search(text):
            raise Unsupported(_NOT_STATIC)
        return text

    def _serialize(self, text: str, folder: Path) -> bytes:
        (folder / "model.mlir").write_text(text, encoding="utf-8")
        status, output = self._opt.run(
            folder,
            "model.mlir",
            "--mlir-disable-threading",
            "--mlir-print-op-on-diagnostic=false",
            "--tosa-convert-integer-type-to-signless",
            f"--tosa-attach-target={_TARGET}",
            "--tosa-validate",
            "--tosa-serialize",
            "--tosa-flatbuffer-filename=model.tosa",
            "--emit-bytecode",  # it always writes the MLIR again, and this form is the quickest
            "-o=unused.mlirbc",
        )
        if not status:
            return (folder / "model.tosa").read_bytes()
        cause = _first_error(output)
        if _BEYOND_TOSA.search(cause):
            raise Unsupported(f"TOSA cannot express it: {cause}")
        if cause:
            raise DelegateFailed(f"the converter wrote invalid TOSA: {cause}")
        raise DelegateFailed(f"tosa-opt cannot serialize the graph: {_shortened(output)}")


def _decline_what_is_not_tosa(text: str) -> None:
    """The converter reports success even if it has left operators as they were."""
    if left := _OTHER_DIALECT.findall(text) + _CUSTOM.findall(text):
        raise Unsupported(f"the converter does not lower {', '.join(dict.fromkeys(left))}")
    if _OPEN_SHAPE.search(text):
        raise Unsupported(_NOT_STATIC)
    if wide := _WIDE_TYPE.search(text):
        raise Unsupported(f"TOSA cannot express it: it has no type {wide[1]}")
    if _HIGH_RANK.search(text):
        raise Unsupported("TOSA cannot express it: a rank is above 6")
    if _EMPTY.search(text):
        raise Unsupported("TOSA cannot express it: a tensor is empty")


def _first_error(log: str) -> str:
    errors = (line.partition("error: ")[2] for line in log.splitlines() if "error: " in line)
    # The line about VHLO follows from another error, and names no cause.
    return _shortened(next((error for error in errors if "VHLO" not in error), ""))


def _shortened(text: str) -> str:
    return " ".join(text.split())[:_LONGEST_CAUSE]
