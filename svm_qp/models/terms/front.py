"""A solve under the user's terms, from the model that they hold to the solution in their own names."""

from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb
from typing import Any

from svm_qp.errors import InvalidProblemError, SVMError
from svm_qp.kernels.factor import ANY_RANK_ROWS, MAX_RANK, RankLimitError
from svm_qp.models.terms.affine import AffineTerms, not_affine
from svm_qp.models.terms.affine_solve import primal_runner, solve_affine
from svm_qp.models.terms.naming import Names
from svm_qp.models.terms.solve import Found, solve_under_terms
from svm_qp.problem import BaseProblem
from svm_qp.solving.plan import Request
from svm_qp.solving.steps import SMO
from svm_qp.support.clock import Clock
from svm_qp.support.progress import Progress
from svm_qp.support.report import listed


def solve_with_terms(
    users: Any, request: Request, tol: float, clock: Clock, progress: Progress, problem: BaseProblem | None = None
) -> Found:
    """`problem` may differ from the model's in C or ν. With no form, affine constraints need no CVXPY model."""
    with refusing_by_name(users):
        return _solved(Names(users, problem or users.problem), request, tol, clock, progress)


@contextmanager
def refusing_by_name(model: Any) -> Iterator[None]:
    """CVXPY accepts some terms that it then cannot evaluate, differentiate or compile. Only its own errors count."""
    try:
        yield
    except (SVMError, MemoryError, Warning):
        raise
    except Exception as error:
        modules = [frame.f_globals.get("__package__") or "" for frame, _ in walk_tb(error.__traceback__)]
        if not any(module.startswith("cvxpy") for module in modules):
            raise
        raise InvalidProblemError(
            f"CVXPY failed on your terms ({listed([repr(name) for name in model._terms])}), with "
            f"{type(error).__name__}: {str(error).rstrip('.')}. State them with other atoms."
        ) from error


def _solved(names: Names, request: Request, tol: float, clock: Clock, progress: Progress) -> Found:
    if (obstacle := not_affine(names.model)) is None:
        terms = AffineTerms(names.model)
        with names.in_errors(terms):
            solution = solve_affine(terms, request, primal_runner(terms), tol, clock, progress)
        assert solution.affine is not None
        return Found(names.applied(solution, terms), {}, terms.by_key(solution.affine.multipliers))
    if request.solver == SMO:
        raise InvalidProblemError(f'{obstacle}, and SMO takes only affine constraints. Use solver="auto".')
    try:
        with names.in_errors():
            found = solve_under_terms(names.model, request.solver, tol, clock, progress)
    except RankLimitError as error:
        raise InvalidProblemError(
            f"{obstacle}, so the solve needs a factor of the Gram matrix. The limit on that is {ANY_RANK_ROWS:,} rows, "
            f"or else rank {MAX_RANK:,}. Use fewer rows, or only affine constraints on scores, f and b, such as "
            "cp.abs(weights @ model.scores) <= t, which have no such limit."
        ) from error
    return found._replace(solution=names.applied(found.solution))
