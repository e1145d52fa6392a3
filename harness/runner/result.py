"""The outcome of one case on one backend."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

from harness.errors import INTERNAL_ERROR


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    DECLINED = "declined"  # although the support file says that the backend handles it
    NOT_JUDGED = "not_judged"  # the check could not have failed, or the harness broke
    KNOWN = "known"
    UNSUPPORTED = "unsupported"
    COMPILED = "compiled"  # the backend claims the whole model, but nothing ran it
    OUT_OF_SCOPE = "out_of_scope"  # it was not run, because the support file does not cover it
    UNAVAILABLE = "unavailable"
    LEFT_OUT = "left_out"  # it was not run, because its check could not fail in bfloat16


class Exactness(StrEnum):
    """What `--bit-exact` made of a case with quantized results. The last four say why it made nothing."""

    EQUAL = "equal"
    DIFFERS = "differs"
    REFERENCE_WRONG = "reference_wrong"
    REFERENCE_DECLINES = "reference_declines"
    NOT_EMULATED = "not_emulated"
    FLOAT_STEPS = "float_steps"


WRONG = (Verdict.FAIL, Verdict.ERROR, Verdict.CRASH, Verdict.TIMEOUT, Verdict.DECLINED)
NOT_ASKED = (Verdict.OUT_OF_SCOPE, Verdict.LEFT_OUT)  # the backend never saw such a case
JUDGED = (Verdict.PASS, *WRONG)
WITHIN_BOUNDS = (Verdict.PASS, Verdict.NOT_JUDGED)
LARGEST_SHARE = 1e9  # of a bound. It stands for infinity too, which JSON lacks
# An unavailable result's message starts with one of these, unless the backend just says what it lacks.
FAILED_TO_START, LOST = "failed to start", "it started once, but not again"

# The constraints on these types are checked when a stored file is read.
VerdictName = Annotated[str, Meta(pattern=f"^({'|'.join(Verdict)})$")]
Count = Annotated[int, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0)]
NotFinite = Annotated[str, Meta(pattern="^(nan|inf|-inf)$")]
Number = bool | int | float | NotFinite
Bounds = list[Annotated[list[Count], Meta(min_length=2, max_length=2)]]  # each axis's start and stop


class Element(TypedDict):
    """One wrong element of an output."""

    index: list[Count]
    inputs: list[bool | int | float | str]  # text is one that is complex or not finite
    expected: Number
    got: Number
    bound: Number


class Plot(TypedDict):
    against: str
    x: list[Number]
    shares: list[Share | None]


class WrongOutputRecord(TypedDict):
    """The output that a failure's message, `worst` and `plot` are about."""

    run: Count  # among the runs of all sessions
    session: Count
    output: Count
    bound_used: Share | None


class TensorRecord(TypedDict):
    name: str
    type: str
    shape: list[int]
    kind: NotRequired[str]
    signature: NotRequired[list[int]]
    quantization: NotRequired[str]
    values: NotRequired[str]


class NodeRecord(TypedDict):
    op: str
    inputs: list[Count]  # these two are places in the graph's `tensors`
    outputs: list[Count]
    options: list[str]
    under_test: bool


class GraphRecord(TypedDict):
    title: str
    nodes: list[NodeRecord]
    more_nodes: Count
    tensors: list[TensorRecord]
    outputs: list[Count | None]  # None for one that no stored node touches


class InputRecord(TypedDict):
    """Values of one input or constant. They are text, which keeps every digit of any type."""

    name: str
    session: Count
    run: Count | None  # in its session; None for a constant
    shape: list[Count]
    needed: Bounds  # by the first of `worst`
    shown: Bounds
    values: str  # the first of those in `shown`
    summary: NotRequired[str]


@dataclass(frozen=True)
class Result:
    """A result as it is stored, so it holds only what JSON can.

    docs/reference/file-formats.md describes each field.
    """

    case: str
    backend: str
    op: str
    dtype: str
    profile: str
    verdict: VerdictName
    hash: str | None = None
    message: str = ""
    bound_used: Share | None = None
    worst: list[Element] = field(default_factory=list)
    observed: VerdictName | None = None  # these two only if the verdict is `known`
    reason: str | None = None
    ranks: list[Count] | None = None  # these four whenever the model was built
    elements: Count | None = None
    ops: list[str] | None = None
    broadcast: bool | None = None
    plot: Plot | None = None
    mean_error: Share | None = None  # these two only for wrong numbers
    followed_by: VerdictName | None = None
    symptom: str | None = None  # a `Symptom`, for wrong numbers
    tags: list[str] | None = None  # these two are the case's `features.Description`
    nodes: list[str] | None = None
    missing: bool | None = None  # true for the `error` of a case whose outputs a board did not return
    reference_verdict: VerdictName | None = None  # that of LiteRT's reference kernels, if they were asked
    bit_exact: str | None = None  # the rounding, in every result of a run with --bit-exact
    exactness: Annotated[str, Meta(pattern=f"^({'|'.join(Exactness)})$")] | None = None
    wrong_output: WrongOutputRecord | None = None  # for wrong numbers
    graphs: list[GraphRecord] | None = None  # these two for a wrong or known result
    inputs: list[InputRecord] | None = None

    @property
    def actual(self) -> str:
        """The verdict as it would be without a known-failures file."""
        return self.observed or self.verdict

    @property
    def is_internal_error(self) -> bool:
        return self.verdict == Verdict.NOT_JUDGED and self.message.startswith(INTERNAL_ERROR)

    def as_counted(self) -> "Result":
        """This result as tables and exit statuses count it: a missing output is not the backend's fault."""
        return replace(self, verdict=Verdict.NOT_JUDGED.value) if self.missing else self


@dataclass(frozen=True)
class BackendInfo:
    name: str
    profile: str = "standard"
    options: dict[str, Any] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    unavailable: str | None = None  # why it cannot run here
    flags: list[list[str]] | None = None  # the names and values of the options that choose it in `run`
    by_default: bool = False  # it is in the run although the user did not name it
    support: str | None = None  # the text of its support file


def is_users(case: str) -> bool:
    """Whether a name or a pattern is for cases of `check_op`, which are known only once they run."""
    return "::" in case
