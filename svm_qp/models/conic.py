"""Clarabel on the data that CVXPY compiles: minimize ½xᵀPx + c·x, with b − Ax in a cone.

This is the one file that depends on more of CVXPY than its modelling interface.
"""

from threading import Event
from typing import Any

import clarabel
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse

from svm_qp.support.background import in_background

GRACE_SECONDS = 0.5  # for a solver to notice its own time limit, and return its last point
INSTANT_ROWS, INSTANT_ENTRIES = 2000, 20_000  # A smaller problem ends in milliseconds, and needs no thread.


def run_clarabel(data: dict[str, Any], options: dict[str, Any], seconds: float) -> Any:
    """Called through CVXPY, Clarabel could not be stopped. Here it ends with the step under way."""
    settings, size, abandoned = clarabel.DefaultSettings(), len(data["c"]), Event()
    for name, value in ({"verbose": False} | options).items():
        if name != "accept_unknown":  # CVXPY's own option
            setattr(settings, name, value)
    P = sparse.triu(data["P"], format="csc") if "P" in data else sparse.csc_array((size, size))

    def solver() -> Any:
        return clarabel.DefaultSolver(P, data["c"], data["A"], data["b"], dims_to_solver_cones(data["dims"]), settings)

    def solve_until_abandoned() -> Any:
        stoppable = solver()
        stoppable.set_termination_callback(lambda _: abandoned.is_set())
        return stoppable.solve()

    if size + len(data["b"]) < INSTANT_ROWS and data["A"].nnz < INSTANT_ENTRIES:
        return solver().solve()
    try:
        return in_background(solve_until_abandoned, seconds + GRACE_SECONDS)
    finally:
        abandoned.set()
