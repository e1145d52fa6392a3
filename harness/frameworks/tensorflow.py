"""Makes the models of the `converted` cases with TensorFlow's converter.

python -m harness.frameworks.tensorflow FOLDER
"""

import argparse
import io
import warnings
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.errors import Unavailable, UsageError
from harness.frameworks.extras import require

_SAMPLE = (9, 11, 3)
TYPES = ("float32", "qint8")
# gamma, beta, the moving mean and the moving variance of each channel
BATCH_NORM_WEIGHTS = np.array(
    [[0.6, 1.9, -1.2], [0.4, -1.5, 0.8], [0.7, -1.1, 0.2], [0.5, 6.0, 2.3]], np.float32
)


@dataclass(frozen=True)
class Source:
    op: str
    layers: Callable[[Any], list[Any]]  # from the module keras
    detail: str = ""
    span: tuple[float, float] = (-7.1, 8.3)  # the inputs that an int8 model is calibrated on

    def file_name(self, type_name: str) -> str:
        return "-".join(filter(None, (self.op, type_name, self.detail))) + ".tflite"

    def model(self) -> Any:
        keras = require("keras", "tensorflow")
        keras.backend.clear_session()  # or the names of tensors would depend on what was converted before
        return keras.Sequential([keras.Input(_SAMPLE), *self.layers(keras)])


def _activation(op: str, name: str, **details: Any) -> Source:
    return Source(op, lambda keras: [keras.layers.Activation(name)], **details)


def _batch_norm(keras: Any) -> Any:
    layer = keras.layers.BatchNormalization()
    layer.build((None, *_SAMPLE))
    layer.set_weights(list(BATCH_NORM_WEIGHTS))
    return layer


SOURCES = (
    _activation("RELU", "relu"),
    _activation("RELU6", "relu6"),
    _activation("LOGISTIC", "sigmoid"),
    _activation("TANH", "tanh"),
    _activation("ELU", "elu"),
    _activation("HARD_SWISH", "hard_silu"),
    _activation("GELU", "gelu"),
    # The converter's form takes exp of every input. Over a wider span, int8 leaves no steps for x < 0.
    _activation("SELU", "selu", span=(-4.3, 1.7)),
    _activation("SOFTSIGN", "softsign"),
    Source("LEAKY_RELU", lambda keras: [keras.layers.LeakyReLU(0.3)]),
    Source(
        "GELU",
        lambda keras: [keras.layers.Activation(lambda x: keras.activations.gelu(x, approximate=True))],
        "approximate",
    ),
    Source("BATCH_NORM", lambda keras: [_batch_norm(keras)]),
    Source("BATCH_NORM", lambda keras: [_batch_norm(keras), keras.layers.ReLU(6)], "fused_RELU6"),
)


def convert(source: Source, type_name: str) -> bytes:
    tensorflow = require("tensorflow", "tensorflow")
    lite = tensorflow.lite
    converter = lite.TFLiteConverter.from_keras_model(source.model())
    if type_name == "qint8":
        converter.optimizations = [lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: (
            [np.full((1, *_SAMPLE), x, np.float32)] for x in np.linspace(*source.span, 65)
        )
        converter.target_spec.supported_ops = [lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = tensorflow.int8
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Statistics for quantized inputs")  # calibration supplies them
        return bytes(converter.convert())


def convert_all(folder: Path) -> None:
    require("tensorflow", "tensorflow")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write models to {folder}: {error.strerror}") from None
    for source in SOURCES:
        for type_name in TYPES:
            (folder / source.file_name(type_name)).write_bytes(convert(source, type_name))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        "python -m harness.frameworks.tensorflow", description=__doc__.split("\n")[0]
    )
    parser.add_argument(
        "folder", type=Path, help="name it in HARNESS_CONVERTED_MODELS to run the cases on them"
    )
    try:
        convert_all(parser.parse_args().folder)
    except (Unavailable, UsageError) as problem:
        parser.exit(2, f"{problem}\n")
