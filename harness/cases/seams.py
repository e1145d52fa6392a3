"""Where a loop along one axis slips: at the ends of its vectors, its unrolled blocks and its chunks."""

# Less than a vector, whole blocks, and blocks with the shortest and the longest tail.
FEW_LENGTHS = (1, 2, 4, 8, 17, 32, 63, 129, 256)
LENGTHS = tuple(sorted((*FEW_LENGTHS, 3, 6, 15, 16, 33, 64, 100, 1024)))


def seams(length: int) -> list[int]:
    """For blocks of each power of two, the places on both sides of the first border and of the last.

    The ends of the axis come first, and then the borders of the largest blocks.
    """
    sizes = (1 << bits for bits in reversed(range(length.bit_length())))
    borders = [border for size in sizes for border in (length // size * size, size)]
    places = [length - 1, 0, *(border - before for border in borders for before in (0, 1))]
    return [place for place in dict.fromkeys(places) if place < length]
