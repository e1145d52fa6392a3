"""How an elementwise operator is sampled: how many cases each type gets, and values that need care."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from harness.accuracy.formats import FloatFormat
from harness.cases import Case, Rng, Sample
from harness.cases.quantization import Range
from harness.cases.shapes import OperandShapes
from harness.model import Array, Options
from harness.ops.shared.elementwise import Elementwise


class Effort(Enum):
    FULL = auto()  # every layout, both ways round
    COMMON = auto()  # COMMON_LAYOUTS
    RARE = auto()  # RARE_LAYOUTS, fewer quantization parameters, and no graphs


@dataclass(frozen=True, eq=False)
class Sampling:
    variants: tuple[Options, ...] = ({},)  # the options to test; the first gets every shape
    edges: tuple[float, ...] = ()  # inputs at which the function bends, jumps or crosses zero
    landmarks: tuple[float, ...] = ()  # inputs with a hazard that the usual few values do not show
    zoom: Range | None = None  # inputs whose results need an output range of their own to be told apart
    huge_alone: bool = False  # a huge input is left out of the cases about other hazards
    # Which values of the last input its lowered form is meant for, beyond being finite and far from overflow.
    lowered_inputs: Callable[[Array, FloatFormat], Array | bool] = lambda x, fmt: True
    lowered_resizes: bool = True  # its lowered form can be resized
    types: tuple[str, ...] = ()  # if set, only these get the cases and the sampler of the family
    more: Callable[[Elementwise], Iterable[Case]] = lambda op: ()  # lists further cases
    common: tuple[str, ...] = ()  # if set, these types get the common effort and all others the rare one
    rare: tuple[str, ...] = ()  # otherwise, all but these get the full one
    # Makes typical values harmless, given the operand's place.
    tame: Callable[[Array, int], Array] | None = None
    # Pairs that the general sample lacks. For integers it is also told the number of bits.
    float_pairs: Callable[[Rng], tuple[Array, Array]] | None = None
    integer_pairs: Callable[[Rng, int], tuple[Array, Array]] | None = None
    # By label, ordinary operands that get a case of their own. For integers, the number of bits comes last.
    float_hazards: Mapping[str, Callable[..., Array]] = field(default_factory=dict)
    integer_hazards: Mapping[str, Callable[..., Array]] = field(default_factory=dict)
    scalars: tuple[float, ...] = ()  # values of a constant b for which backends have shortcuts
    options: tuple[Options, ...] = ()  # further values of the options, which get one case for each type
    layouts: tuple[OperandShapes, ...] = ()  # further ones, for the common types
    fast_paths: Mapping[str, int] = field(
        default_factory=dict
    )  # by type, the strength of its broadcast table
    longest: bool = False  # it stands for its arity at a million elements, which take long
    adjust: Callable[[Sample], Sample] = lambda sample: sample  # applied to every sample

    def effort(self, type_name: str) -> Effort:
        if self.common:
            return Effort.COMMON if type_name in self.common else Effort.RARE
        return Effort.RARE if type_name in self.rare else Effort.FULL


SAMPLINGS: dict[str, Sampling] = {}

OPTIMIZED = ("float32", "qint8")
THREE_WAY = dict.fromkeys(OPTIMIZED, 3)
