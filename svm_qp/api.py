"""One call from a problem to a certified solution."""

from functools import partial
from typing import Any

from svm_qp.certificate import space_of
from svm_qp.kernels.gram import Arithmetic
from svm_qp.models.solver_names import read_solver
from svm_qp.problem import BaseProblem, inputs
from svm_qp.problem.problem import is_chunked
from svm_qp.solution import Readout, Solution
from svm_qp.solving.plan import Request
from svm_qp.solving.run import solve
from svm_qp.solving.state import State


def solve_primal(
    problem: BaseProblem, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
) -> Solution:
    """Solve the primal model to a certified relative gap of `tol`, or raise NotCertifiedError.

    `solver` is "auto" or the name of an installed CVXPY solver. `max_time` is in seconds. A long solve
    shows a progress bar in a terminal or notebook, unless `progress` is False.
    """
    return solve_as(Request("primal", read_solver(solver, "primal")), problem, tol, max_time, progress)


def solve_dual(
    problem: BaseProblem, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
) -> Solution:
    """Solve the dual model. The arguments are those of `solve_primal`, and `solver` may also be "SMO"."""
    return solve_as(Request("dual", read_solver(solver, "dual")), problem, tol, max_time, progress)


def solve_as(
    request: Request,
    problem: BaseProblem,
    tol: float,
    max_time: float | None,
    progress: bool,
    arithmetic: Arithmetic | None = None,
) -> Solution:
    clock, run_model = inputs.start_clock(max_time), partial(_run_model, request.form)

    def in_memory(problem: BaseProblem, tol: float, progress: bool = False) -> Solution:
        space = None if arithmetic is None else space_of(problem, arithmetic)
        return solve(State.of(problem, tol, clock, progress, space, run_model), request)

    if is_chunked(problem):
        from svm_qp.solving.passes import solve_in_passes

        return solve_in_passes(problem, in_memory, tol, clock, progress)  # type: ignore[arg-type, return-value]
    return in_memory(problem, tol, progress)


def _run_model(form: str | None, problem: Any, constraints: None, *how: Any) -> Readout | None:
    # CVXPY is slow to import, and not every plan comes to need it.
    from svm_qp.models.base import run_model
    from svm_qp.models.dual import Dual
    from svm_qp.models.primal import Primal

    return run_model((Primal if form == "primal" else Dual)(problem), *how)
