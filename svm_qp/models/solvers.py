"""Run a CVXPY problem on one solver, with settings tight enough to certify."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.models.cvxpy_internals import GRACE_SECONDS, compiled, dense_value, run_clarabel
from svm_qp.support.background import in_background

ANY_SCALE = {"equilibrate_min_scaling": 1e-12, "equilibrate_max_scaling": 1e12}
SETTINGS: dict[str, dict[str, Any]] = {
    # Absolute tolerances would swallow a small optimum, and the infeasibility tests misfire on a large C.
    "CLARABEL": {
        "tol_gap_rel": 1e-11,
        "tol_feas": 1e-11,
        "tol_gap_abs": 1e-30,
        "tol_infeas_abs": 1e-30,
        "tol_infeas_rel": 1e-30,
        "tol_ktratio": 1e-16,
        "static_regularization_constant": 1e-12,
        **ANY_SCALE,
        "accept_unknown": True,
        "direct_solve_method": "qdldl",
    },
    "OSQP": {
        "eps_abs": 1e-7,
        "eps_rel": 1e-7,
        "eps_prim_inf": 1e-15,
        "eps_dual_inf": 1e-15,
        "max_iter": 20_000,
        "polishing": True,
        "adaptive_rho_interval": 1000,  # Adapting its step more often makes it cycle on the linear dual.
    },
    "SCS": {"eps": 1e-8},
    "HIGHS": {"qp_iteration_limit": 50_000},  # Its active-set method can cycle for ever.
}
# On a stiff dual, or stiff terms, Clarabel's linear solves need more of their iterative refinement.
PATIENT = {
    "iterative_refinement_max_iter": 50,
    "iterative_refinement_stop_ratio": 1.1,
    "iterative_refinement_abstol": 1e-16,
    "iterative_refinement_reltol": 1e-16,
}
DETECTING = {"tol_infeas_abs": 1e-11, "tol_infeas_rel": 1e-11}
# Clarabel's own regularization, which is safer for cones and for dependent equations, though less precise.
STEADY = {"static_regularization_constant": 1e-8, "equilibrate_min_scaling": 1e-4, "equilibrate_max_scaling": 1e4}
TIME_LIMITS = {
    "CLARABEL": "time_limit",
    "OSQP": "time_limit",
    "HIGHS": "time_limit",
    "SCS": "time_limit_secs",
}
# These two catch Ctrl-C themselves, and return a status.
WAS_INTERRUPTED: dict[str, Callable[[Any], bool]] = {
    "OSQP": lambda raw: raw.info.status == "interrupted",
    "SCS": lambda raw: raw["info"]["status"] == "interrupted",
}


def settings(
    solver: str, is_stiff: bool = False, may_be_infeasible: bool = False, is_retry: bool = False
) -> dict[str, Any]:
    if solver != "CLARABEL":
        return SETTINGS.get(solver, {})
    options = SETTINGS[solver] | (DETECTING if may_be_infeasible else {})
    return options | (PATIENT if is_stiff or is_retry else {}) | (STEADY if is_retry else {})


def run(problem: Any, solver: str, seconds: float, options: dict[str, Any]) -> bool:
    """Solve, and say whether the variables now hold numbers. The status is not trusted either way."""
    options = dict(options)
    if seconds < math.inf and solver in TIME_LIMITS:
        options[TIME_LIMITS[solver]] = max(seconds, 1e-3)
    try:
        data, chain, inverse = compiled(problem, solver, options)
    except cp.SolverError as error:
        raise InvalidProblemError(f'{solver} cannot solve this kind of model. Use "CLARABEL".') from error
    try:
        if solver == "CLARABEL":
            raw = run_clarabel(data, options, seconds)
        else:
            raw = _run_other(solver, partial(chain.solve_via_data, problem, data, solver_opts=options), seconds)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Solution may be inaccurate")
            problem.unpack_results(raw, chain, inverse)
    except (cp.SolverError, TimeoutError):
        return False
    values = [dense_value(variable) for variable in problem.variables()]
    return all(value is not None and np.isfinite(value).all() for value in values)


def _run_other(solver: str, task: Callable[[], Any], seconds: float) -> Any:
    raw = in_background(task, seconds + GRACE_SECONDS, ends_soon=solver in TIME_LIMITS and seconds < math.inf)
    if solver in WAS_INTERRUPTED and WAS_INTERRUPTED[solver](raw):
        raise KeyboardInterrupt
    return raw
