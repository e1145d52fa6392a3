"""How many models a default run has compiled when each mutant first fails: python -m mutation.earliness

The first 2,500 are the quick depth. A mutant that no default case catches counts in no share.
"""

import argparse
import zlib
from functools import cache
from importlib import import_module

from harness.accuracy.profiles import STANDARD, find_profile
from harness.cases.depth import most_informative_first
from harness.cases.suite import all_cases
from harness.report.table import table
from harness.runner.judge import judge, prepare
from mutation import load
from mutation.entries import MUTANTS
from mutation.scoring import new_handle

MODELS = (1000, 2500, 5000, 10_000)


def first_failures(mutants, cases):
    """Gives the number of models up to each mutant's first failure, for those that have one."""
    handles, found, models = {entry: new_handle(entry) for entry in mutants}, {}, 0

    @cache
    def concerned(op, dtype):
        return {entry for entry in mutants if dtype in entry.dtypes(op)}

    def fails(case, entry, handle):
        return judge(case, handle, find_profile(entry.profile)).verdict == "fail"

    for case in cases:
        models += len(prepare(case, STANDARD).built.sessions)
        for entry in set().union(*(concerned(op, case.dtype) for op in case.ops)) - found.keys():
            # It must not owe its failure to an earlier case.
            if fails(case, entry, handles[entry]) and fails(case, entry, new_handle(entry)):
                found[entry] = models
        if len(found) == len(mutants):
            break
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", nargs="?", help="one that declares mutants (default: the catalogue)")
    parser.add_argument("--one-in", type=int, default=1, metavar="N", help="take one mutant in so many")
    arguments = parser.parse_args()
    import_module(arguments.module) if arguments.module else load()
    mutants = [entry for name, entry in MUTANTS.items() if zlib.crc32(name.encode()) % arguments.one_in == 0]
    found = first_failures(mutants, most_informative_first(all_cases())).values()
    counts = {limit: sum(models <= limit for models in found) for limit in MODELS}
    rows = [[f"{limit:,}", str(n), f"{n / max(len(found), 1):.0%}"] for limit, n in counts.items()]
    print(table(["models", "caught", "share"], rows, 0))
    print(f"The default depth catches {len(found)} of {len(mutants)} mutants.")


if __name__ == "__main__":
    main()
