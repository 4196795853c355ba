"""The matrices of expressions that are affine in a model's variables."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import MulExpression
from cvxpy.atoms.affine.index import index
from scipy import sparse

from svm_qp.models.cvxpy_internals import affine_form, swapped, with_arguments
from svm_qp.support.arrays import Array, Matrix

LARGE = 2000  # entries of a matrix


class Coefficients(NamedTuple):
    """A line for each entry, with the expressions one after another and each by columns."""

    on_w: Matrix
    on_scores: Matrix
    on_offsets: Array  # those of the general form
    on_slacks: list[Matrix]
    constant: Array


def coefficients_of(expressions: list[Any], model: Any) -> Coefficients:
    problem, scores = model.problem, cp.Variable(model._scores.shape)
    offsets = [getattr(model, name) for name in problem._offset_names]
    on_scores = [swapped(expression, {id(model._scores): scores}) for expression in expressions]
    (on_w, on_rows, *others), constant = matrices_of(on_scores, [model._w, scores, *offsets, *model._slacks])
    assert problem.is_linear or on_w.nnz == 0, "With a kernel, w is only used through the scores."
    on_named = sparse.hstack([on_w[:, :0], *others[: len(offsets)]]).toarray()
    named = problem._named_offsets(np.eye(len(offsets)))  # b, ρ and ε, each by the offsets
    on_offsets = on_named @ np.reshape([named[name] for name in problem._offset_names], (len(offsets),) * 2)
    return Coefficients(
        on_w if problem.is_linear else on_w[:, :0], on_rows, on_offsets, others[len(offsets) :], constant
    )


def matrices_of(expressions: list[Any], variables: list[Any]) -> tuple[list[Matrix], Array]:
    """As `affine_form`. CVXPY is slow to compile a large matrix, so its product with a variable is set apart."""
    products: list[tuple[Any, int, Matrix]] = []  # a stand-in, the variable's place, and the matrix

    def set_apart(node: Any) -> Any:
        for side in (0, 1) if type(node) is MulExpression else ():
            matrix, vector = node.args[side], node.args[1 - side]
            if isinstance(vector, index) and vector.key == (slice(0, vector.args[0].size, 1),):  # as the scores are
                vector = vector.args[0]
            places = [place for place, variable in enumerate(variables) if variable is vector]
            if places and isinstance(matrix, cp.Constant) and matrix.size > LARGE and matrix.ndim <= 2:
                values = matrix.value if side == 0 else matrix.value.T
                products.append((cp.Variable(node.shape), places[0], sparse.csr_array(values.reshape(-1, vector.size))))
                return products[-1][0]
        return with_arguments(node, set_apart)

    expressions = list(map(set_apart, expressions))
    matrices, constant = affine_form(expressions, variables + [stand_in for stand_in, _, _ in products])
    for (_, place, matrix), through in zip(products, matrices[len(variables) :], strict=True):
        matrices[place] = matrices[place] + through @ matrix
    return matrices[: len(variables)], constant
