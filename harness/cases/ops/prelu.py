"""Lists the cases of PRELU.

In default cases of a fixed shape, leading axes of length 1 give alpha one axis fewer than the input, as the
converter does. So `shape_127` is an input of 1x127, and `shapes_2x3x5x7_and_7` has an alpha of 1x1x7.
"""

from dataclasses import replace

from harness.cases import Sample
from harness.cases.shapes import OperandShapes
from harness.cases.shared.elementwise.listing import sample
from harness.cases.shared.elementwise.sampling import OPTIMIZED
from harness.cases.tags import UNUSUAL_ENCODING
from harness.ops.prelu import PRELU

_USUAL_RANK = 4  # many delegates take no more


def _as_converted(given: Sample) -> Sample:
    """Gives alpha every axis of the input but the batch, as the converter does for fixed shapes.

    It only adds or removes leading axes of length 1, so no value changes.
    """
    first, alpha = given.inputs.get("source") or given.inputs["a"], given.inputs.get("b")
    if given.type == "qint16":
        given = replace(given, unusual=UNUSUAL_ENCODING + "an int16 PRELU with an int8 alpha")
    if first.is_resized:
        return given
    padded = (1,) * (len(first.shape) - len(alpha.shape)) + alpha.shape if alpha else ()
    if padded[:1] == (1,):
        return given.change("b", shapes=(padded[1:],))
    if alpha is None or len(first.shape) >= _USUAL_RANK:
        return replace(given, unusual=UNUSUAL_ENCODING + "a PRELU whose alpha has as many axes as its input")
    return given.change(next(iter(given.inputs)), shapes=((1, *first.shape),)).change("b", shapes=(padded,))


sample(
    PRELU,
    common=OPTIMIZED,
    # The shared axes of Keras's layer. The sizes are equal, so that the wrong axis fits too.
    layouts=tuple(
        OperandShapes(((2, 5, 5, 5), alpha), (1,)) for alpha in ((1, 1, 5), (5, 1, 1), (1, 5, 5), (5, 5, 5))
    ),
    adjust=_as_converted,
)
