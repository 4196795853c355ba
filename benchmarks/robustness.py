"""Run seeded awkward cases, and check the answers again in 90-digit arithmetic.

python -m benchmarks.robustness [hinge | family | constrained] [count] [first seed]
"""

import sys
from collections import Counter

from joblib import Parallel, delayed

from tests.awkward import awkward_case, constrained_case, family_case
from tests.verdicts import verdicts

CASES = {"hinge": awkward_case, "family": family_case, "constrained": constrained_case}


def main(name="hinge", count=2000, first=0):
    case, seeds = CASES[name], range(int(first), int(first) + int(count))
    runs = Parallel(-1)(delayed(verdicts)(seed, case) for seed in seeds)
    for seed, found in zip(seeds, runs, strict=True):
        if "FALSE REFUSAL" in found:
            print(f"seed {seed}: FALSE REFUSAL")
        elif faults := [verdict for verdict in found if verdict.isupper() or verdict == "not certified"]:
            problem, kinds, term = case(seed)
            print(f"seed {seed}: {', '.join(faults)}; {kinds}, {problem.kernel!r:.12}, {problem._summary()}, {term=}")
    totals = Counter(verdict for found in runs for verdict in found)
    for verdict, number in sorted(totals.items()):
        print(f"{number:6}  {verdict}")
    solves = totals["certified"] + totals["not certified"]
    print(f"{totals['certified'] / solves:.2%} of {solves} solves are certified.")
    if any(verdict.isupper() for verdict in totals):
        raise SystemExit("A claim was false.")


if __name__ == "__main__":
    main(*sys.argv[1:])
