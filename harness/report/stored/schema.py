"""The layout of each JSON file that a report reads. docs/reference/file-formats.md explains the fields.

mypy holds the writers to these types, and msgspec checks a file against them when it is read. A field that an
earlier release did not write, or that no report needs, is not required.
"""

from typing import Annotated, Any, NotRequired, Required, TypedDict

from msgspec import Meta

from harness.runner.result import Count, Element, NotFinite, Number, Result, Share, VerdictName
from harness.runner.scope import ShardRecord

SCHEMA = 1
Operands = Annotated[list[Number], Meta(min_length=1, max_length=2)]


class Backend(TypedDict, total=False):
    profile: str
    options: dict[str, Any]
    versions: dict[str, Any]
    unavailable: str | None
    flags: list[Annotated[list[str], Meta(min_length=2, max_length=2)]] | None
    by_default: bool
    support: str | None


class Environment(TypedDict, total=False):
    versions: dict[str, Any]
    hardware: dict[str, Any]
    backends: dict[str, Backend]
    workers: dict[str, Any]  # the versions and the hardware of each remote worker


class StalePattern(TypedDict):
    file: str
    entry: NotRequired[int]
    pattern: str
    cause: str


class Run(Environment, total=False):
    """The file of `run` and `judge`."""

    schema: int
    complete: bool
    depth: str
    seed: Count | None
    shard: ShardRecord | None
    selection: list[str]
    profile: str | None
    bit_exact: str | None
    stale: list[StalePattern]
    results: list[Result]


class SweepPoint(TypedDict):
    input: Operands
    got: Number
    expected: Number
    error: Number
    bound_used: Number


class SweepRange(TypedDict):
    low: Operands
    high: Operands
    outside_bound: Count
    inputs: Count


class SweepBin(TypedDict):
    low: Operands
    high: Operands
    error: Number
    bound_used: Share | NotFinite | None
    outside_bound: Count


class SweepFailure(TypedDict):
    verdict: str
    first: Operands
    last: Operands
    not_judged: Count
    narrowed: bool
    blamed: bool
    message: str


class Quantization(TypedDict):
    scale: Number
    zero_point: Number


class SweepQuestion(TypedDict):
    """What the user chose for a sweep, apart from the backend's options."""

    op: str
    type: str
    output_type: str
    options: dict[str, Any]
    quantization: dict[str, Quantization]
    backend: str
    profile: str
    range: Annotated[list[Number], Meta(min_length=2, max_length=2)] | None
    sample: Count | None


class Sweep(SweepQuestion, Environment):
    schema: int
    verdict: VerdictName
    inputs: Count
    inputs_in_range: Count
    outside_bound: Count
    not_judged: Count
    stopped: str | None
    unit: str
    worst: SweepPoint | None
    worst_share: SweepPoint | None
    worst_inside: SweepPoint | None
    bias: str | None
    ranges: list[SweepRange]
    failures: list[SweepFailure]
    command: str | None
    bins: list[SweepBin]


class _Node(TypedDict):
    signature: NotRequired[str | None]
    node: Count
    op: str
    dtype: str
    output: str
    verdict: str
    composite: NotRequired[str | None]
    judged_by: NotRequired[str | None]
    bound_used: NotRequired[Share | None]


class Node(_Node, total=False):
    ran_by: str | None
    unit: str
    error: Number | None
    accumulated: Number | None
    note: str
    shapes: str


class Fault(_Node):
    nodes: list[Count]
    message: str
    worst: list[Element]


class Whole(TypedDict):
    verdict: str
    note: str
    differences: NotRequired[list[Number | None]]


class ModelFile(TypedDict, total=False):
    path: Required[str]
    sha256: str


class ModelInputs(TypedDict, total=False):
    files: list[str]
    seeded: list[str]
    seed: Count | None


class Signature(TypedDict):
    name: str | None
    inputs: ModelInputs
    runs: str
    whole: Whole


class Comparison(Environment):
    """The file of `compare`."""

    schema: int
    model: ModelFile
    inputs: NotRequired[ModelInputs]
    backend: str
    profile: str
    command: NotRequired[str]
    faults: list[Fault]
    whole: Whole
    signatures: NotRequired[list[Signature]]
    nodes: list[Node]


class Reproducer(Environment):
    """The `report.json` in a reproducer's folder."""

    schema: int
    command: str
    result: Result
    caveat: NotRequired[str | None]
