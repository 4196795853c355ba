"""Run seeded awkward problems through both forms, and check the answers again in 90-digit arithmetic.

python -m benchmarks.robustness [count] [first seed]
"""

import sys
from collections import Counter

from joblib import Parallel, delayed

import svm_qp as sq
from tests.awkward import awkward_problem
from tests.exact import is_truly_certified

MOST_EXACT_WORK = 60_000  # feature values that the slow arithmetic is asked for; an exponential counts as 25


def outcomes(seed):
    problem, kinds = awkward_problem(seed)
    results, solutions = [], []
    for solve in (sq.solve_primal, sq.solve_dual):
        try:
            solution = solve(problem, progress=False)
        except sq.SVMError as error:
            print(f"seed {seed}, {solve.__name__}: {type(error).__name__}, {kinds}, C = {problem.C:.0e}")
            results.append(f"not certified, {type(problem.kernel).__name__} kernel")
            continue
        solutions.append(solution)
        results += ["certified", f"certified by {solution.solver}"]
        widths = [len(w) for w in (solution.w, solution.monomial_w) if w is not None] or [25 * len(solution.support)]
        if problem.n * widths[0] <= MOST_EXACT_WORK:
            results.append("rechecked in 90 digits" if is_truly_certified(solution) else f"WRONG, seed {seed}")
    if len(solutions) == 2:
        results.append("pairs that agree" if sq.compare(*solutions).agree else f"DISAGREE, seed {seed}")
    return results


def main(count=2000, first=0):
    runs = Parallel(-1)(delayed(outcomes)(seed) for seed in range(first, first + count))
    totals = Counter(result for results in runs for result in results)
    for result, number in sorted(totals.items()):
        print(f"{number:6}  {result}")
    print(f"{totals['certified'] / (2 * count):.2%} of {2 * count} solves are certified.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
