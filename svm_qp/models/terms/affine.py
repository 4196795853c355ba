"""The user's constraints as matrices, if all of them are affine in w, the offsets and f.

A bound on the absolute value of such an expression counts too: it is two affine constraints.
"""

from copy import copy
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svm_qp.certificate import Space
from svm_qp.errors import InfeasibleError, InvalidProblemError
from svm_qp.models.cvxpy_internals import nodes_of, swapped
from svm_qp.models.terms.coefficients import coefficients_of
from svm_qp.models.terms.setting import setting_for
from svm_qp.models.terms.terms import is_equation, is_inequality, standard
from svm_qp.problem import BaseProblem
from svm_qp.problem.constraints import Constraints
from svm_qp.support.arrays import Array, Matrix, scale_rows


def not_affine(model: Any) -> str | None:
    """What keeps the model's terms from being affine constraints, in words, or None."""
    if model._penalties:
        return f"{next(iter(model._penalties))!r} is a penalty"
    slacks, own = {xi.id for xi in model._slacks}, {variable.id for variable in model._variables()}
    for key, constraint in model._added.items():
        used = {variable.id for variable in constraint.variables()}
        if not _sides(standard(constraint)):
            return f"{key!r} is not affine"
        if used & slacks or used - own:
            return f"{key!r} uses {'xi' if used & slacks else 'a variable of your own'}"
    return None


def _sides(constraint: Any) -> list[Any]:
    """Affine expressions that are all ≤ 0, or = 0, just where the constraint holds. Empty if there are none."""
    if not (is_inequality(constraint) or is_equation(constraint)):
        return []
    expression = constraint.expr
    if any(leaf.is_complex() for leaf in expression.constants() + expression.parameters()):
        return []
    if expression.is_affine():
        return [expression]
    sizes = [node for node in nodes_of(expression) if isinstance(node, cp.abs) and not node.is_constant()]
    if len(sizes) != 1 or not (sizes[0].size == 1 or sizes[0] is constraint.args[0]):
        return []
    sides = [swapped(expression, {id(sizes[0]): inside}) for inside in (sizes[0].args[0], -sizes[0].args[0])]
    return sides if sides[0].is_affine() else []


class AffineTerms:
    def __init__(self, model: Any):
        self.model = model
        self._stated = {key: standard(constraint) for key, constraint in model._added.items()}
        self._sides = {key: _sides(constraint) for key, constraint in self._stated.items()}
        counts = [len(sides) * sides[0].size for sides in self._sides.values()]
        ends = np.cumsum(counts).tolist()
        self.lines = {key: slice(end - count, end) for key, count, end in zip(self._sides, counts, ends, strict=True)}

        self._found = found = coefficients_of([side for sides in self._sides.values() for side in sides], model)
        is_equality = np.repeat([is_equation(constraint) for constraint in self._stated.values()], counts)
        self._require_finite()
        sign = np.where(found.constant == -np.inf, 0.0, -1.0)  # An infinite bound becomes 0 ≥ −1.
        on_w, on_scores = (scale_rows(matrix, sign).copy() for matrix in (found.on_w, found.on_scores))
        on_w.eliminate_zeros()
        on_scores.eliminate_zeros()
        target = np.where(sign == 0, -1.0, found.constant)
        self.constraints = Constraints(on_w, on_scores, sign[:, None] * found.on_offsets, target, is_equality)

    def _require_finite(self) -> None:
        on_w, on_scores, on_offsets, _, constant = self._found
        weights = abs(on_w).sum(axis=1) + abs(on_scores).sum(axis=1) + abs(on_offsets).sum(axis=1)
        for key, lines in self.lines.items():
            if not np.isfinite(weights[lines]).all():
                raise InvalidProblemError(f"{key!r} multiplies a variable by infinity. Give it a finite weight.")
            if np.inf in (abs(constant[lines]) if self.is_equality(key) else constant[lines]):
                message = f"No point is feasible: {key!r} cannot hold. Make its bound finite."
                raise InfeasibleError(message, names=(key,))

    @cached_property
    def setting(self) -> tuple[BaseProblem, Space]:
        """The problem to solve, and the space to certify it in."""
        uses_b = bool(self.constraints.on_b_alone.any())
        return setting_for(self.model.problem, uses_b, uses_rows=self.constraints.on_scores.nnz > 0)

    def is_equality(self, key: str) -> bool:
        return is_equation(self._stated[key])

    def shape(self, key: str) -> tuple[int, ...]:
        return self._stated[key].shape

    def summing(self, key: str) -> Matrix:
        """From a constraint's lines to its entries."""
        return sparse.hstack([sparse.eye_array(self._stated[key].size)] * len(self._sides[key]), format="csr")

    def by_key(self, multipliers: Array) -> dict[str, Array]:
        """Each constraint's multiplier in its own shape, from those of the lines."""
        return {
            key: multipliers[lines].reshape(len(self._sides[key]), -1).sum(axis=0).reshape(self.shape(key), order="F")
            for key, lines in self.lines.items()
        }

    def dependence(self, key: str) -> tuple[Matrix, Matrix]:
        """For each entry, the columns and the rows that it depends on."""
        first = slice(self.lines[key].start, self.lines[key].start + self._stated[key].size)
        return self._found.on_w[first], self._found.on_scores[first]

    def with_both_sides(self) -> tuple[Any, list[Any]]:
        """The model, and its constraints in the order of the lines. CVXPY gives an absolute value only the sum of its
        two sides' multipliers, so those are stated apart."""
        model = self.model
        apart = {key: [side <= 0 for side in sides] for key, sides in self._sides.items() if len(sides) > 1}
        stated = [part for key, constraint in model._added.items() for part in apart.get(key, [constraint])]
        if apart:
            own = {name: c for name, c in model.constraints.items() if name not in {*model._added, *model._lists}}
            (model := copy(model))._state(model._objective, own | {"yours": stated})
        return model, stated
