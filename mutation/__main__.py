"""`make mutation`: how many mutants the suite catches, and how many variants it blames."""

import argparse
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from functools import partial

from harness.ops import OPERATORS
from harness.report.table import table
from mutation import load
from mutation.hints import remember
from mutation.scoring import NEED_AN_UNUSUAL_MODEL, Tally, problem, score


def _rows(mutants, flawed, key):
    groups = defaultdict(list)
    for entry in mutants:
        groups[key(entry)].append(entry not in flawed)
    return [[name, str(len(caught)), str(sum(caught))] for name, caught in sorted(groups.items())]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only entries with this in their names")
    parser.add_argument("--op", action="append", help="only this operator's cases; repeatable")
    parser.add_argument("--each", action="store_true", help="list every mutant with how many cases it fails")
    parser.add_argument("-n", type=int, help="processes to use (default: all cores)")
    parser.add_argument("--remember", action="store_true", help="note which case catches each mutant")
    arguments = parser.parse_args()
    if arguments.remember and (arguments.pattern or arguments.op):
        parser.error("--remember needs the whole catalogue")
    ops = arguments.op or list(OPERATORS)
    entries = [
        entry
        for group in load()
        for entry in group
        if fnmatchcase(entry.name, f"*{arguments.pattern}*")
        and (not arguments.op or any(map(entry.dtypes, ops)))
    ]
    if not entries:
        parser.error("no entry matches")
    tallies, problems = defaultdict(Tally), []
    with ProcessPoolExecutor(arguments.n) as pool:
        scored = list(pool.map(partial(score, entries=entries, to_the_end=arguments.each), ops))
        for op, found in zip(ops, scored, strict=True):
            for entry in (entry for entry in entries if entry.name in found):
                tallies[entry.name].add(found[entry.name])
                if words := problem(entry, found[entry.name]):
                    problems.append((entry, f"{op}: {words}"))
    if arguments.remember:
        remember(scored)
    problems += [(e, problem(e, Tally())) for e in entries if e.name not in tallies]
    flawed = {entry for entry, _ in problems}  # a mutant of several operators must be caught on each

    mutants, variants = ([e for e in entries if bool(e.kind) == wanted] for wanted in (True, False))
    if arguments.each:
        rows = [[e.name, str(len(tallies[e.name].failed)), str(tallies[e.name].ran)] for e in mutants]
        print(table(["mutant", "failed", "cases"], rows, 1), end="\n\n")
    for heading, key in {
        "file": lambda entry: entry.backend.__module__.rpartition(".")[2],
        "class": lambda entry: str(entry.kind),
    }.items():
        print(table([heading, "mutants", "caught"], _rows(mutants, flawed, key), 1), end="\n\n")
    rows = [[e.name, e.profile, str(tallies[e.name].ran), str(len(tallies[e.name].failed))] for e in variants]
    print(table(["variant", "profile", "cases", "alarms"], rows, 2), end="\n\n")
    caught = len(set(mutants) - flawed)
    alarms = sum(len(tallies[entry.name].failed) for entry in variants)
    total = f"Caught {caught} of {len(mutants)} mutants; {alarms} false alarms on {len(variants)} variants."
    if unusual := sum(entry.backend.__name__ in NEED_AN_UNUSUAL_MODEL for entry in mutants):
        print(f"{unusual} of the mutants need an unusual model, which only --depth thorough runs.")
    print(*(words for _, words in problems), total, sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
