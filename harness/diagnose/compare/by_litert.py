"""For a node that has no bound of its own: LiteRT's reference says what is right."""

from harness.cases import Trial
from harness.diagnose import oracle
from harness.diagnose.compare.nearness import near
from harness.diagnose.oracle import LITERT_KERNELS, LITERT_REFERENCE, Witnesses
from harness.diagnose.specimen import Specimen, every_node
from harness.diagnose.target import Target
from harness.errors import Unsupported
from harness.model import Graph
from harness.runner.judge import prepare_trial
from harness.runner.result import Verdict

RANDOM = ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL", "MULTINOMIAL")
_NOTE = "expected values are those of LiteRT's reference, which may be the one that is wrong"


def by_litert(specimen: Specimen, target: Target, witnesses: Witnesses) -> Trial:
    """Raises Unsupported unless LiteRT has one answer."""
    if is_random(specimen.graph):
        raise Unsupported("its results are random")
    if target.name == LITERT_REFERENCE:
        raise Unsupported("LiteRT's reference cannot judge itself")
    execution = witnesses[LITERT_REFERENCE].execute(specimen.job())
    if execution.verdict:
        raise Unsupported("LiteRT's reference cannot run it")
    trial = near(specimen, execution.outputs, target.profile, _NOTE)
    if (
        oracle.examine(prepare_trial(trial), witnesses[LITERT_KERNELS], target.profile).result.verdict
        == Verdict.FAIL
    ):
        raise Unsupported("LiteRT's reference and optimized kernels disagree")
    return trial


def is_random(graph: Graph) -> bool:
    return any(node.op in RANDOM for node in every_node(graph))
