"""The matrices of expressions that are affine in a model's variables."""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from svm_qp.models.cvxpy_internals import affine_form, swapped
from svm_qp.support.arrays import Array, Matrix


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
    (on_w, on_rows, *others), constant = affine_form(on_scores, [model._w, scores, *offsets, *model._slacks])
    assert problem.is_linear or on_w.nnz == 0, "With a kernel, w is only used through the scores."
    on_named = sparse.hstack([on_w[:, :0], *others[: len(offsets)]]).toarray()
    named = problem._named_offsets(np.eye(len(offsets)))  # b, ρ and ε, each by the offsets
    on_offsets = on_named @ np.reshape([named[name] for name in problem._offset_names], (len(offsets),) * 2)
    return Coefficients(
        on_w if problem.is_linear else on_w[:, :0], on_rows, on_offsets, others[len(offsets) :], constant
    )
