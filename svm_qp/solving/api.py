"""One call from a problem to a certified solution."""

from svm_qp.errors import InvalidProblemError
from svm_qp.problem import Problem
from svm_qp.solution import Solution
from svm_qp.solving import routes
from svm_qp.solving.search import Search


def solve_primal(
    problem: Problem, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
) -> Solution:
    """Solve the primal model to a certified relative gap of `tol`, or raise NotCertifiedError.

    `solver` is "auto" or the name of an installed CVXPY solver. `max_time` is in seconds. A long solve
    shows a progress bar in a terminal or notebook, unless `progress` is False.
    """
    solver = read_solver(solver, "primal")
    with Search(problem, tol, max_time, progress) as search:
        return routes.solve(search, "primal", solver)


def solve_dual(
    problem: Problem, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
) -> Solution:
    """Solve the dual model. The arguments are those of `solve_primal`, and `solver` may also be "SMO"."""
    solver = read_solver(solver, "dual")
    with Search(problem, tol, max_time, progress) as search:
        return routes.solve(search, "dual", solver)


def read_solver(solver: object, form: str) -> str:
    name = str(solver).upper()
    if name == "AUTO":
        return "auto"
    if name != "SMO":
        from svm_qp.models.solvers import require_installed  # CVXPY is slow to import, and SMO can do without

        require_installed(name)
    elif form == "primal":
        raise InvalidProblemError('SMO solves the dual only. Use solve_dual, or another solver such as "auto".')
    return name
