"""Everything that depends on more of CVXPY than its public interface. tests/test_cvxpy_internals.py pins it.

CVXPY compiles a problem for Clarabel into the data of:  minimize ½xᵀPx + c·x,  with b − Ax in a cone.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import is_
from threading import Event
from typing import Any

import clarabel
import cvxpy as cp
import numpy as np
from cvxpy.lin_ops.lin_utils import get_id
from cvxpy.reductions.solution import Solution
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import dims_to_solver_cones
from scipy import sparse
from scipy.sparse.linalg import inv

from svm_qp.support.arrays import Array
from svm_qp.support.background import in_background

GRACE_SECONDS = 0.5  # for a solver to notice its own time limit, and return its last point
INSTANT_ROWS, INSTANT_ENTRIES = 2000, 20_000  # A smaller problem ends in milliseconds, and needs no thread.


def compiled(problem: Any, solver: str = "CLARABEL", options: Mapping[str, Any] = {}) -> Any:
    """The solver's data, and what takes its result back. Parameters count as their values, which costs far less."""
    return problem.get_problem_data(solver, ignore_dpp=bool(problem.parameters()), solver_opts=dict(options))


def run_clarabel(data: dict[str, Any], options: dict[str, Any], seconds: float, P: Any = None) -> Any:
    """Called through CVXPY, Clarabel could not be stopped. Here it ends with the step under way.

    `P` is an upper triangle to take the place of the data's own.
    """
    settings, size, abandoned = clarabel.DefaultSettings(), len(data["c"]), Event()
    for name, value in ({"verbose": False} | options).items():
        if name != "accept_unknown":  # CVXPY's own option
            setattr(settings, name, value)
    P = _upper_triangle(data).tocsc() if P is None else P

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


def lower_bound(problem: Any, options: dict[str, Any], seconds: float) -> float:
    """Minimize, and give the dual's value with allowance for what Clarabel left of stationarity. Its tolerances are
    relative to the largest coefficient, so its own value can lie well above the minimum."""
    data, chain, inverse = compiled(problem, "CLARABEL", options)
    result = run_clarabel(data, options, seconds)
    if not str(result.status).endswith("Solved"):
        return -np.inf
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that it may be inaccurate
        problem.unpack_results(result, chain, inverse)
    x, z, A = np.array(result.x), np.array(result.z), data["A"]
    gradient = data["c"] + A.T @ z + (data["P"] @ x if "P" in data else 0)
    complementarity = z[z != 0] @ (data["b"] - A @ x)[z != 0]
    return float(problem.solution.opt_val - complementarity - 2 * abs(gradient) @ abs(x))


def infeasibility_evidence(problem: Any, seconds: float) -> tuple[Any, Array, Any, Array] | None:
    """A, b, the sizes of the cones, and Clarabel's vector z, if it finds the problem infeasible."""
    data = compiled(problem)[0]
    result = run_clarabel(data, {}, seconds)
    if "PrimalInfeasible" not in str(result.status):
        return None
    return sparse.csr_array(data["A"]), data["b"], data["dims"], np.array(result.z)


def nodes_of(term: Any) -> Iterator[Any]:
    yield term
    for argument in term.args:
        yield from nodes_of(argument)


def contains(term: Any, node: Any) -> bool:
    return any(other is node for other in nodes_of(term))


def with_arguments(term: Any, change: Callable[[Any], Any]) -> Any:
    """An expression or a constraint with each of its arguments changed. If none does, it is the same object: the
    scores are found in a term by their identity."""
    arguments = [change(argument) for argument in term.args]
    return term if all(map(is_, arguments, term.args)) else term.copy(arguments)


def swapped(term: Any, swaps: Mapping[int, Any]) -> Any:
    """The term with other nodes in place of those whose id() is in `swaps`."""
    return swaps[id(term)] if id(term) in swaps else with_arguments(term, lambda argument: swapped(argument, swaps))


def dense_value(expression: Any) -> Any:
    """A sparse constant, or a diagonal variable, makes the value sparse."""
    value = expression.value
    return value.toarray() if sparse.issparse(value) else value


def set_unchecked(variable: Any, value: Any) -> None:
    """Setting `.value` would refuse a value that is a trace outside the variable's domain."""
    variable.save_value(value)


def store_values(variables: Mapping[Any, Any], multipliers: Mapping[Any, Any]) -> None:
    """Leave variables and constraints as if a solver had returned these."""
    for variable, value in variables.items():
        variable.save_value(value)
    for constraint, value in multipliers.items():
        if len(constraint.dual_variables) == 1:
            constraint.save_dual_value(value)


def mark_solved(problem: Any) -> None:
    """Take the values that a cp.Problem's variables hold for its solution. Its status and value have no setters."""
    values = {variable.id: variable.value for variable in problem.variables()}
    problem.unpack(Solution(cp.OPTIMAL, problem.objective.value, values, {}, {}))


def renumber(terms: Iterable[Any]) -> None:
    """Give unpickled terms new ids. CVXPY tells variables apart by those, and each process counts them from 1."""
    for node in {id(node): node for term in terms for node in nodes_of(term)}.values():
        vars(node).pop("_lazy_canonical_form", None)  # which holds the old ids
        for numbered in (node, *getattr(node, "dual_variables", ())):
            if hasattr(numbered, "id"):
                numbered.id = get_id()


def affine_form(expressions: list[Any], variables: list[Any]) -> tuple[list[Any], Array]:
    """For the entries of affine expressions, by columns: a sparse matrix for each variable, and the constants."""
    size = sum(expression.size for expression in expressions)
    if not any(expression.variables() for expression in expressions):
        constant = np.concatenate([np.ravel(dense_value(expression), "F") for expression in expressions])
        return [sparse.csr_array((size, variable.size)) for variable in variables], constant
    stated = cp.Problem(cp.Minimize(0), [expression <= 0 for expression in expressions])
    data = compiled(stated)[0]
    A, b, defined = sparse.csr_array(data["A"]), data["b"], data["dims"].zero
    starts = data[cp.settings.PARAM_PROB].var_id_to_col
    slopes, constant = A[defined : defined + size], -b[defined : defined + size]
    if defined:  # CVXPY added variables, such as the partial sums of cumsum, with equations that define them.
        is_added = np.ones(A.shape[1], bool)
        for variable in stated.variables():
            is_added[starts[variable.id] : starts[variable.id] + variable.size] = False
        through = slopes[:, is_added] @ sparse.csr_array(inv(A[:defined][:, is_added].tocsc()))
        slopes, constant = slopes - through @ A[:defined], constant + through @ b[:defined]
    return [
        slopes[:, starts[v.id] : starts[v.id] + v.size] if v.id in starts else sparse.csr_array((size, v.size))
        for v in variables
    ], constant


class PlusQuadratic:
    """A cp.Problem that is compiled once, and then solved with one quadratic in `v` after another added to it.

    A cp.Parameter for the Hessian would take longer to compile than all the solves.
    """

    def __init__(self, problem: Any, v: Any):
        self._data = compiled(problem)[0]
        self._place = self._data[cp.settings.PARAM_PROB].var_id_to_col[v.id] + np.arange(v.size)
        self._own = _upper_triangle(self._data)

    def solve(self, hessian: Array, linear: Array, options: dict[str, Any], seconds: float) -> tuple[Array, float]:
        """The best v, or NaNs if there is none, and the problem's own objective there, but for a constant."""
        data, place, own = self._data, self._place, self._own
        size, scale = len(data["c"]), np.trace(hessian) / len(place)
        rows, columns = np.triu(hessian).nonzero()
        entries = np.append(own.row, place[rows]), np.append(own.col, place[columns])
        P = sparse.csc_array((np.append(own.data, hessian[rows, columns]) / scale, entries), shape=(size, size))
        result = run_clarabel(data | {"c": (data["c"] + np.bincount(place, linear, size)) / scale}, options, seconds, P)
        x = np.full(size, np.nan) if "Infeasible" in str(result.status) else np.array(result.x)
        quadratic = (own.data * np.where(own.row == own.col, 1 / 2, 1)) @ (x[own.row] * x[own.col])
        return x[place], float(data["c"] @ x + quadratic)


def _upper_triangle(data: dict[str, Any]) -> Any:
    return sparse.triu(data["P"], format="coo") if "P" in data else sparse.coo_array((len(data["c"]),) * 2)
