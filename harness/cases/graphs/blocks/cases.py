"""Each block in its sizes and formats, and the small one in other contexts, spellings and near misses."""

from collections.abc import Iterator
from dataclasses import replace

from harness.cases import Case, Sample
from harness.cases.case import name_for
from harness.cases.graphs.blocks import attention, feed_forward, norms, vision
from harness.cases.graphs.blocks.block import LARGE, LONG, REALISTIC, SMALL, UNEVEN, Block
from harness.cases.graphs.blocks.contexts import after_a_sum, contexts, resized, tapped
from harness.cases.graphs.blocks.formats import in_each_format, in_fewer_bits
from harness.cases.graphs.blocks.near_misses import near_misses, near_misses_around
from harness.cases.graphs.blocks.spellings import spellings
from harness.cases.graphs.net import note_for

BLOCKS = (*attention.BLOCKS, *norms.BLOCKS, *feed_forward.BLOCKS, *vision.BLOCKS)
# A block is resized to the first of these that its constants allow.
_GROWN = (replace(SMALL, batch=3, tokens=9, side=10), replace(SMALL, batch=3))


def block_cases(op: str) -> Iterator[Case]:
    for block in (each for each in BLOCKS if each.op == op):
        for size, form, sample in _samples(block):
            name = name_for(op, sample.type, f"block_{block.label}", size, form)
            yield Case(name, replace(sample, note=note_for(sample.nodes)))


def _samples(block: Block) -> Iterator[tuple[str, str, Sample]]:
    small, shapes = block.described(SMALL)
    if block.plain_only:
        yield "", "", small
        return
    yield from _in_formats("", small)
    yield from _in_formats("realistic", block.described(REALISTIC)[0])
    if block.fewer_bits:
        yield from (("realistic", *each) for each in in_fewer_bits(block.described(REALISTIC)[0]))
    yield "uneven", "", replace(block.described(UNEVEN)[0], threads=4)
    yield "long", "", block.described(LONG)[0]
    if block.large:
        yield from (("large", *each) for each in after_a_sum(*block.described(LARGE)))
    if growing := next(filter(None, (resized(small, block.described(s)[0]) for s in _GROWN)), None):
        yield "resize", "", growing
    if block.near_misses:
        yield from ((label, "", each) for label, each in contexts(small, shapes))
        yield from (("tapped", "", each) for _, each in in_each_format(tapped(small)) if each.type == "qint8")
        yield from (
            ("", form, each) for form, each in near_misses(small, shapes) if form not in block.no_effect
        )
        for label, sample, known, results in spellings(small, shapes):
            yield label, "", sample
            yield from ((label, *each) for each in near_misses_around(sample, known, results))


def _in_formats(label: str, sample: Sample) -> Iterator[tuple[str, str, Sample]]:
    yield label, "", sample
    yield from ((label, *each) for each in in_each_format(sample))
