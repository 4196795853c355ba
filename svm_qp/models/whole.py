"""A kernelized primal on one factor of all its rows, made only when its `cvxpy` is asked for.

Until then, a large problem's w is just the vector of w·φ(xᵢ), and f on new rows is a variable of its own. Equations
tie both to the w of that factor.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from scipy import linalg

from svm_qp.models.cvxpy_internals import swapped
from svm_qp.models.features import kernel_factor
from svm_qp.models.new_rows import places_of, symbols_in, through_the_scores, with_new_rows
from svm_qp.solution import Solution


class WholePrimal:
    def __init__(self, model: Any):
        symbols, own, n = symbols_in(model._terms.values()), model._factor, model.problem.n
        factor = kernel_factor(with_new_rows(model.problem, symbols))
        self._features = factor.features
        if own is not None and own.anchor is not None:
            self._features = factor.features - factor.features[own.anchor]
        self._w = w = cp.Variable(self._features.shape[1], name="w")

        # Two factors of one matrix differ by a rotation.
        to_own = self._features[:n] if own is None else linalg.polar(own.features.T @ self._features[:n])[0]
        self.objective = swapped(model._objective, {id(model._w): w})
        if model.problem.kernel.reads_rows:
            at_new_rows = [self._features[place] @ w + model.b for place in places_of(symbols, n)]
        else:
            at_new_rows = [through_the_scores(model, symbol.rows, model._uses(model.b)) for symbol in symbols]
        self.links = [model._w == to_own @ w, *(symbol == f for symbol, f in zip(symbols, at_new_rows, strict=True))]

    def values(self, solution: Solution) -> dict[Any, Any]:
        beta = (solution.with_new_rows or solution).beta
        return {self._w: np.asarray(beta) @ self._features}
