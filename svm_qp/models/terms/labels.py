"""Which columns or rows each entry of a constraint is about."""

from itertools import pairwise
from typing import Any

import numpy as np
from cvxpy.atoms.affine.add_expr import AddExpression
from cvxpy.atoms.affine.binary_operators import DivExpression, multiply
from cvxpy.atoms.affine.unary_operators import NegExpression
from cvxpy.atoms.elementwise.elementwise import Elementwise
from scipy import sparse

from svm_qp.models.terms.coefficients import coefficients_of
from svm_qp.models.terms.terms import is_equation, is_inequality
from svm_qp.problem import BaseProblem
from svm_qp.solution.prices import Price
from svm_qp.support.arrays import Matrix

MOST_NAMED = 2  # An entry that is about more columns or rows is known by its position.
ENTRY_BY_ENTRY = (Elementwise, AddExpression, NegExpression, multiply, DivExpression)


def dependence_of(constraint: Any, model: Any) -> tuple[Matrix, Matrix] | None:
    """For each entry, the columns and the rows that it depends on, as far as its form shows that."""
    if not (is_inequality(constraint) or is_equation(constraint)):
        return None
    if not (parts := _affine_parts(constraint.expr, constraint.size)):
        return None
    found = coefficients_of(parts, model)
    summing = sparse.hstack([sparse.eye_array(constraint.size)] * len(parts))
    return summing @ abs(found.on_w), summing @ sum(map(abs, found.on_slacks), abs(found.on_scores))


def _affine_parts(expression: Any, size: int) -> list[Any]:
    if expression.is_constant() or expression.is_complex() or expression.size != size:
        return []
    if expression.is_affine():
        return [expression]
    return (
        [p for arg in expression.args for p in _affine_parts(arg, size)]
        if isinstance(expression, ENTRY_BY_ENTRY)
        else []
    )


def labelled(price: Price, dependence: tuple[Matrix, Matrix] | None, problem: BaseProblem) -> Price:
    if dependence is None:
        return price
    columns, rows = dependence
    by_column, by_row = _few(columns), _few(rows)
    index = range(problem.n) if problem.index is None else problem.index

    def name_of_row(row: int) -> str:
        return f"row {index[row]}" if row < problem.n else f"new row {row - problem.n}"

    def name_of_column(column: int) -> str:
        return f"column {column}" if problem.columns is None else str(problem.columns[column])

    labels = [
        " and ".join(map(name_of_row, its_rows) if its_rows else map(name_of_column, its_columns))
        for its_columns, its_rows in zip(by_column, by_row, strict=True)
    ]
    return price._replace(labels=np.reshape(labels, np.shape(price.value), order="F"), names_rows=any(by_row))


def _few(dependence: Matrix) -> list[list[int]]:
    dependence = sparse.csr_array(dependence != 0)
    places, ranges = dependence.indices, pairwise(dependence.indptr.tolist())
    return [sorted(places[start:end].tolist()) if 0 < end - start <= MOST_NAMED else [] for start, end in ranges]
