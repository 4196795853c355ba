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
from svm_qp.support.docstrings import described_as


def solve_primal(
    problem: BaseProblem, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
) -> Solution:
    """Solve a problem through its primal CVXPY model, and prove that the answer is optimal.

    Parameters
    ----------
    problem : Problem, or any other kind of problem
        What to solve.
    solver : str, default="auto"
        "auto" runs the model on Clarabel. If that would be slow or does not certify, one of svm_qp's own methods
        finishes the solve. The name of an installed CVXPY solver, such as "CLARABEL" or "OSQP", runs the
        model on that solver. If it stalls, as OSQP often does on unscaled data, svm_qp tries only to repair its
        answer, and raises if that fails. The solution's ``solver`` then says "active set".
    tol : float, default=1e-6
        The relative duality gap to prove, between 0 and 1.
    max_time : float, optional
        A limit in seconds. The step under way, and one last certificate, may run over it.
    progress : bool, default=True
        Show a progress bar after two seconds, in a terminal or notebook only.

    Returns
    -------
    Solution
        Certified to ``tol``. Its ``form`` is "primal" if the model's own answer was at the optimum.

    Raises
    ------
    NotCertifiedError
        If time runs out, a named solver stalls, or rounding hides the gap. It carries the best solution found.
    InfeasibleError
        If C is infinite and no hyperplane separates the classes.
    InvalidProblemError
        If an argument is malformed, or the problem is too large for this form or for the memory.

    Notes
    -----
    Above 500 rows, a fast method first finds the rows that are near the margin. The model is solved on those, with the
    others replaced by a few means, and the answer is certified on all rows. docs/architecture.md has the steps.

    With a non-linear kernel, the primal needs a factor of the Gram matrix. Its limit is 2,000 rows, or any number of
    rows at a rank of 1,500 or less. `solve_dual` has no such limit, and its solution has all the primal's values too.

    ``max_time`` and Ctrl-C end the call with any solver, but some solvers then keep a core busy:

    - svm_qp's own methods and OSQP stop.
    - Clarabel stops after its current step, which a program waits for at exit.
    - SCS stops, but misses a Ctrl-C while it factors its matrix at the start.
    - HiGHS stops at ``max_time``. After Ctrl-C it runs on, for at most 50,000 iterations.
    - PIQP, CVXOPT and all others run on.

    Examples
    --------
    >>> import svm_qp as sq
    >>> solution = sq.solve_primal(sq.Problem(*sq.datasets.three_points()))
    >>> solution.w.round(3), round(solution.b, 3), solution.certificate.holds
    (array([0.5, 0.5]), -2.0, True)
    """
    return solve_as(Request("primal", read_solver(solver, "primal")), problem, tol, max_time, progress)


@described_as(solve_primal)
def solve_dual(
    problem: BaseProblem, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
) -> Solution:
    """Solve a problem through its dual CVXPY model, and prove that the answer is optimal.

    With a non-linear kernel and over 500 rows, the default skips the model and uses sequential minimal optimization
    (SMO), the method of LIBSVM.

    Parameters
    ----------
    problem
        As in `solve_primal`.
    solver : str, default="auto"
        "auto", or the name of an installed CVXPY solver, as for `solve_primal`. Or "SMO", which uses no CVXPY model. If
        SMO stalls, another of svm_qp's methods takes over.
    tol, max_time, progress
        As in `solve_primal`.

    Returns
    -------
    Solution
        Certified to ``tol``. Its ``form`` is "dual" if the model ran and its own answer was at the optimum.

    Raises
    ------
    NotCertifiedError, InfeasibleError, InvalidProblemError
        As in `solve_primal`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> sq.solve_dual(sq.Problem(*sq.datasets.three_points())).alpha.round(3)
    array([0.25, 0.  , 0.25])
    """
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
