"""f on new rows under a kernel. They join the problem as rows of no weight, and leave the solution again."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import linalg

from svm_qp.kernels.factor import cholesky
from svm_qp.models.symbols import AtNewRows
from svm_qp.problem import BaseProblem
from svm_qp.reductions.condition import anchored
from svm_qp.solution import Readout, Solution
from svm_qp.support.arrays import Array, Matrix, dense, stacked, take

BY_ROW = ("alpha", "mu", "xi", "alpha_star", "mu_star", "xi_star", "margins", "beta")


def symbols_in(terms: Iterable[Any]) -> list[AtNewRows]:
    return list({v.id: v for term in terms for v in term.variables() if isinstance(v, AtNewRows)}.values())


def places_of(symbols: list[AtNewRows], n: int) -> list[slice]:
    """Of each symbol's rows, after the problem's own n."""
    ends = n + np.cumsum([symbol.size for symbol in symbols], dtype=int)
    return [slice(end - symbol.size, end) for symbol, end in zip(symbols, ends.tolist(), strict=True)]


def with_new_rows(problem: BaseProblem, symbols: list[AtNewRows]) -> BaseProblem:
    if not (symbols and problem.kernel.reads_rows):
        return problem
    X, count = problem.X, sum(symbol.size for symbol in symbols)
    for symbol in symbols:
        X = stacked(X, symbol.rows)
    longer: dict[str, Any] = {"X": X, "index": None, "weights": np.pad(problem.weights, (0, count))}
    if problem.diagonal_shift is not None:
        longer["diagonal_shift"] = np.pad(problem.diagonal_shift, (0, count))
    if (y := getattr(problem, "y", None)) is not None:
        longer["y"] = np.append(y, np.full(count, y[problem.weights.argmax()]))
    return problem._changed(**longer)


def without_new_rows(solution: Solution, problem: BaseProblem) -> Solution:
    """The solution of the user's own problem. Any new row that f needs is kept apart, with its β."""
    n, longer = problem.n, solution.problem
    if longer.n == n:
        return solution
    if longer.diagonal_shift is not None:
        problem = problem._changed(diagonal_shift=longer.diagonal_shift[:n])
    assert solution.beta is not None
    used = n + np.flatnonzero(solution.beta[n:])
    new = {"new_rows": take(longer.X, used), "new_beta": solution.beta[used], "with_new_rows": solution}
    readout = solution.readout and replace(solution.readout, **_first_rows(solution.readout, n))
    return replace(solution, problem=problem, readout=readout, **new, **_first_rows(solution, n))


def _first_rows(found: Solution | Readout, n: int) -> dict[str, Any]:
    return {name: values[:n] for name in BY_ROW if (values := getattr(found, name, None)) is not None}


def through_the_scores(model: Any, across: Matrix, uses_b: bool) -> Any:
    """f on new rows of a precomputed kernel, which tells nothing of a new row but its values with the training rows.

    So f stays Σ βᵢ k(xᵢ, ·) + b over those, and the scores Kβ + b fix its β. Σβ = 0, unless a term uses b.
    """
    K, across, is_balanced = dense(model.problem.X), dense(across), model.problem._is_balanced and not uses_b
    if not is_balanced:
        weights = _solved(K, across.T).T
        return weights @ model.scores + cp.multiply(1 - weights.sum(axis=1), model.b)
    anchor, K = K.diagonal().argmin(), K.copy()
    products = anchored(K)
    K[anchor, anchor] = 1  # Its line is now all zeros.
    weights = _solved(K, (across - products - (across - products)[:, [anchor]]).T).T
    weights[:, anchor] = 1 - weights.sum(axis=1)
    return weights @ model.scores


def _solved(K: Array, right: Array) -> Array:
    """On the rows that span the others."""
    factor, solution = cholesky(K), np.zeros(right.shape)
    solution[factor.pivots] = linalg.cho_solve((factor.features[factor.pivots], True), right[factor.pivots])
    return solution
