"""What summaries and reports say about `--bit-exact`."""

from collections import Counter
from collections.abc import Sequence

from harness.runner.result import JUDGED, Exactness, Result
from harness.runner.wording import counted

_CAUSES = {
    Exactness.REFERENCE_WRONG: "the reference is wrong",
    Exactness.REFERENCE_DECLINES: "the reference declines",
    Exactness.NOT_EMULATED: "that rounding cannot be computed",
    Exactness.FLOAT_STEPS: "floats or a fallback come first",
}


def mode_text(rounding: str | None) -> str:
    return f"to the bit with {rounding} rounding" if rounding else "by the bound alone"


def exactness_note(results: Sequence[Result]) -> str | None:
    """Says how many of one backend's cases were held to the bit, or None if that was not asked of any."""
    rounding = next((result.bit_exact for result in results if result.actual in JUDGED), None)
    if not rounding:
        return None
    counts = Counter(result.exactness for result in results)
    differ, held = counts[Exactness.DIFFERS], counts[Exactness.DIFFERS] + counts[Exactness.EQUAL]
    causes = ", ".join(f"{words}: {counts[kind]:,}" for kind, words in _CAUSES.items() if counts[kind])
    return (
        f"{counted(held, 'case')} held {mode_text(rounding)} ({differ:,} differing); "
        f"{sum(counts[kind] for kind in _CAUSES):,} with quantized results held only to the ordinary bound"
        + (f" ({causes})" if causes else "")
    )
