"""Updates the lists of the cases that are drawn from the samplers.

It adds the twins and session protocols of operators to harness/cases/drawn.txt, and removes none. It writes
the list of generated graphs anew.
"""

import argparse
from collections.abc import Iterator

from harness.accuracy.profiles import FP16, STANDARD, Profile
from harness.cases import seeded
from harness.cases.drawn import LIST, cases_about, listed
from harness.cases.generated import fixed_sample
from harness.cases.ops import SAMPLERS
from harness.cases.pinned import Attempt, Unsuitable
from harness.cases.twins import differences, finer_differences
from harness.ops import OPERATORS
from harness.ops.record import FUSED

_SESSIONS = ("repeated_inputs", "beside_itself", "beside_others", "loaded_again", "beside_a_twin", "40_runs")
_LAYERS = ("samples", "lstm", "rnn", "svdf")  # the samplers' modules for the operators with weights


def types_of(op: str) -> list[str]:
    types = SAMPLERS[op].types
    return [name for name in ("float32", "qint8") if name in types] or [types[0]]


def family_of(op: str) -> str:
    return SAMPLERS[op].make.__module__.rpartition(".")[2]


def protocols_of(op: str, type_name: str) -> Iterator[str]:
    """A layer gets every protocol, with a smaller input for threads. The other operators share them out."""
    # A network's first node is a layer, a pool or arithmetic. With a state, every run differs anyway.
    is_first = family_of(op) == "samples" or FUSED in OPERATORS[op].complete_options({})
    if is_first and not OPERATORS[op].state_inputs:
        yield "large_repeated_inputs"
    if family_of(op) in _LAYERS:
        yield from ("12_runs", *_SESSIONS, "odd_shape_16k")
        if family_of(op) == "samples" or type_name == "float32":
            yield from ("one_row", "few_rows")
        return
    family = [
        (each, name) for each in SAMPLERS if family_of(each) == family_of(op) for name in types_of(each)
    ]
    place = family.index((op, type_name))
    if type_name == types_of(op)[0]:
        yield from ("12_runs", "fed_positions", "one_row")
        if OPERATORS[op].complete_options({}):
            yield "few_rows"
    turns = min(len(family), len(_SESSIONS))
    yield from _SESSIONS[place % turns :: turns]
    if type_name == types_of(op)[0] or place % 3 == 1:
        yield "odd_shape_64k" if place % 5 else "odd_shape_256k"


def candidates(attempt: Attempt, found: list[str]) -> Iterator[str]:
    """The finer differences come last, since they follow from what has been `found` by then."""
    yield from protocols_of(attempt.op, attempt.type)
    yield from differences(attempt)
    yield from finer_differences(attempt, found)


def exists(op: str, type_name: str, subject: str, profile: Profile, attempts: int) -> bool:
    try:
        for case in cases_about(op, type_name, subject):
            case.build(profile, attempts)
    except Unsuitable:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ops", nargs="*", metavar="OP", help="default: those that the file lacks")
    parser.add_argument("--attempts", type=int, default=30, help="for each case (default: 30)")
    arguments, found = parser.parse_args(), listed()
    for op in arguments.ops or [op for op in OPERATORS if op not in found]:
        for type_name in types_of(op):
            subjects = found.setdefault(op, {}).setdefault(type_name, [])
            attempt = Attempt(op, type_name, seeded(op), seeded(op), FP16)
            for subject in candidates(attempt, subjects):
                # Twins should differ even by the widest bounds, but an option must have some in any case.
                is_option = subject.removeprefix("last_digits_of_") in OPERATORS[op].complete_options({})
                search = (STANDARD, 3 * arguments.attempts) if is_option else (FP16, arguments.attempts)
                if subject not in subjects and exists(op, type_name, subject, *search):
                    subjects.append(subject)
    lines = (" ".join([op, name, *subjects]) for op in sorted(found) for name, subjects in found[op].items())
    LIST.write_text("".join(f"{line}\n" for line in lines))
    fixed_sample.LISTING.write_text("".join(f"{line}\n" for line in fixed_sample.listing()))


if __name__ == "__main__":
    main()
