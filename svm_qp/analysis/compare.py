"""Check two separately solved solutions of one problem against each other."""

from dataclasses import replace

import numpy as np

from svm_qp.analysis.comparison import Comparison
from svm_qp.analysis.constrained_pair import ConstrainedPair
from svm_qp.analysis.pair import Pair, model_of
from svm_qp.certificate import space_of
from svm_qp.errors import InvalidProblemError
from svm_qp.problem.problem import refuse_chunked
from svm_qp.solution import Solution
from svm_qp.support.threads import cores


def compare(primal: Solution, dual: Solution) -> Comparison:
    """Check that a primal and a dual solution agree.

    It first compares what the two CVXPY models returned: their optimal values, and each one's variables with the
    other's multipliers. Then it checks the duality gap and the KKT conditions on the certified answers.
    docs/certificate.md gives the tolerances.

    Parameters
    ----------
    primal : Solution
        From `solve_primal`, or from the ``solve()`` of a `Primal` with affine constraints.
    dual : Solution
        From `solve_dual`, or from that model's ``dual().solve()``. With a non-linear kernel and over 500 rows, solve
        with ``solver="CLARABEL"``, or no model runs.

    Returns
    -------
    Comparison
        Print it to see every check. A failed check raises nothing.

    Raises
    ------
    InvalidProblemError
        If the solutions are of different problems, or have terms that are not affine constraints.

    Examples
    --------
    >>> import svm_qp as sq
    >>> problem = sq.Problem(*sq.datasets.overlapping())
    >>> sq.compare(sq.solve_primal(problem), sq.solve_dual(problem)).verdict
    'The models agree'
    """
    refuse_chunked(primal, dual)
    if not (isinstance(primal, Solution) and isinstance(dual, Solution)):
        raise InvalidProblemError("compare takes two solutions. Pass solve_primal(problem) and solve_dual(problem).")
    if (model_of(primal), model_of(dual)) in [("dual", "primal"), (None, "primal"), ("dual", None)]:
        primal, dual = dual, primal
    ours, theirs = primal.with_new_rows or primal, dual.with_new_rows or dual
    if primal.terms or dual.terms:
        _require_same_constraints(ours, theirs)
    if difference := ours.problem.difference(theirs.problem):
        raise InvalidProblemError(
            f"These solutions are of different problems: they differ in {difference}. Solve one Problem twice."
        )
    with cores.held(), np.errstate(all="ignore"):
        if ours.affine is None:
            return Pair(primal, dual, space_of(primal.problem)).comparison()
        space = space_of(ours.problem, uses_b=bool(ours.affine.constraints.on_b_alone.any()))
        return replace(ConstrainedPair(ours, theirs, space).comparison(), primal=primal, dual=dual)


def _require_same_constraints(primal: Solution, dual: Solution) -> None:
    remedy = "Compare model.solve() with model.dual().solve()."
    if not (primal.terms and dual.terms):
        raise InvalidProblemError(
            "Only one of these solutions has your own terms. That makes it a different problem from the textbook's, "
            f"and w = sum(alpha y x) does not hold in it. {remedy}"
        )
    if primal.affine is None or dual.affine is None:
        raise InvalidProblemError(
            "compare needs the affine constraints of both solutions. Other terms have no dual model, and a saved file "
            "does not hold them. Read the gap from solution.certificate."
        )
    if not primal.affine.constraints.equals(dual.affine.constraints):
        raise InvalidProblemError(
            f"These solutions are of different problems: they differ in your constraints. {remedy}"
        )
