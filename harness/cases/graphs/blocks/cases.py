"""Each block at two sizes and in each format, and the small float32 one as near misses."""

from collections.abc import Iterator
from dataclasses import replace

from harness.cases import Case, Sample
from harness.cases.case import name_for
from harness.cases.graphs.blocks import attention, feed_forward, norms, vision
from harness.cases.graphs.blocks.block import REALISTIC, SMALL, Block
from harness.cases.graphs.blocks.formats import in_each_format
from harness.cases.graphs.blocks.near_misses import near_misses
from harness.cases.graphs.net import note_for

BLOCKS = (*attention.BLOCKS, *norms.BLOCKS, *feed_forward.BLOCKS, *vision.BLOCKS)


def block_cases(op: str) -> Iterator[Case]:
    for block in (each for each in BLOCKS if each.op == op):
        for size, form, sample in _samples(block):
            name = name_for(op, sample.type, f"block_{block.label}", size, form)
            yield Case(name, replace(sample, note=note_for(sample.nodes)))


def _samples(block: Block) -> Iterator[tuple[str, str, Sample]]:
    for label, size in {"": SMALL, "realistic": REALISTIC}.items():
        sample, shapes = block.described(size)
        yield label, "", sample
        yield from ((label, *each) for each in in_each_format(sample))
        if size is SMALL and block.near_misses:
            changes = near_misses(sample, shapes)
            yield from ((label, form, each) for form, each in changes if form not in block.no_effect)
