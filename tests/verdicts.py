"""Solve an awkward case, and say in words how it went. Any verdict in capitals is a false claim."""

from decimal import Decimal

import numpy as np

import svm_qp as sq
from svm_qp.estimator.parts import Options
from tests.awkward import AFFINE, MORE_AFFINE_TERMS, TERMS, awkward_case
from tests.exact import exact_objective, is_truly_certified, rounding_bounds_hold

MOST_EXACT_WORK = 60_000  # feature values that the slow arithmetic is asked for; an exponential counts as 25
LIMITS = {"max_time": 30, "progress": False}  # A solve that takes longer counts as not certified.
TIGHTER = 1e-5  # A solution under a bound this much tighter is feasible beyond any doubt.


def verdicts(seed, case=awkward_case):
    try:
        problem, _, term = case(seed)
        return _of_both_forms(problem) if term is None else _of_term(problem, term)
    except (sq.InfeasibleError, sq.InvalidProblemError):
        return ["FALSE REFUSAL"]


def best(solve):
    try:
        return solve()
    except sq.NotCertifiedError as error:
        return error.solution


def _is_affordable(solution):
    widths = [len(w) for w in (solution.w, solution.monomial_w) if w is not None]
    widths = widths or [
        25 * np.count_nonzero((solution.beta != 0) | np.isin(np.arange(solution.problem.n), solution.support))
    ]
    return solution.problem.n * widths[0] <= MOST_EXACT_WORK


def _without_cvxpy(problem, max_time, progress):
    """As the estimators solve."""
    return Options("auto", 1e-6, max_time, progress).solve(problem)


def _of_both_forms(problem):
    # The kernelized primal has a stated limit on its rows.
    forms = [sq.solve_primal] * (problem.is_linear or problem.n <= 1000) + [sq.solve_dual, _without_cvxpy]
    solutions, found = [best(lambda solve=solve: solve(problem, **LIMITS)) for solve in forms], []
    for solution in solutions:
        if not solution.certificate.holds:
            found.append("not certified")
            continue
        found += ["certified", f"certified by {solution.solver}"]
        if _is_affordable(solution):
            found.append("rechecked in 90 digits" if is_truly_certified(solution) else "FALSE BOUND")
        else:
            found.append("rechecked on a sample of rows" if rounding_bounds_hold(solution) else "FALSE ROUNDING")
    found += ["certified with y moved" for s in solutions if "moved_y" in s.certificate.residuals]
    bounds = [s.certificate for s in solutions]
    above = [bound.primal for bound in bounds if "moved_y" not in bound.residuals]  # Any other is for another y.
    if max(bound.dual for bound in bounds) > min(above, default=np.inf):
        found.append("BOUNDS EXCLUDE EACH OTHER")
    if len(solutions) == 3 and all(solution.certificate.holds for solution in solutions[:2]):
        comparison = sq.compare(*solutions[:2])
        found.append(f"pairs: {comparison.verdict.lower()}" if comparison.agree else "FALSE DISAGREEMENT")
    return found


def _of_term(problem, name):
    free, model = best(lambda: sq.solve_dual(problem, **LIMITS)), sq.Primal(problem)
    g, t = (TERMS | MORE_AFFINE_TERMS)[name](model, free)
    solution, witness = (
        best(lambda bound=bound: model.subject_to(mine=g <= bound).solve(**LIMITS)) for bound in (t, t * (1 - TIGHTER))
    )
    certificate = solution.certificate
    found = ["certified", "certified under a term"] if certificate.holds else ["not certified"]
    found += ["nor without the term"] * (not certificate.holds and not free.certificate.holds)
    if name in AFFINE and certificate.holds:
        found += _of_the_dual(solution, best(lambda: model.subject_to(mine=g <= t).dual().solve(**LIMITS)))
    solution, witness = solution.with_new_rows or solution, witness.with_new_rows or witness
    feasible = [free] if name == "idle" else [witness] * witness.certificate.holds
    above = [exact_objective(point) if _is_affordable(point) else Decimal(point.objective) for point in feasible]
    is_shifted = not np.array_equal(
        solution.problem.diagonal_shift, problem.diagonal_shift
    )  # A term on b may ask more of a given matrix's diagonal.
    if (certificate.primal < free.certificate.dual and not is_shifted) or any(
        Decimal(certificate.dual) > value for value in above
    ):
        found.append("FALSE BOUND")
    if certificate.holds and _is_affordable(solution):
        found.append(
            "rechecked in 90 digits" if exact_objective(solution) <= Decimal(certificate.primal) else "FALSE BOUND"
        )
    return found


def _of_the_dual(primal, dual):
    if dual.certificate.dual > primal.certificate.primal and "moved_y" not in primal.certificate.residuals:
        return ["BOUNDS EXCLUDE EACH OTHER"]
    if not dual.certificate.holds:
        return ["its dual is not certified"]
    comparison = sq.compare(primal, dual)
    return [f"constrained pairs: {comparison.verdict.lower()}" if comparison.agree else "FALSE DISAGREEMENT"]
