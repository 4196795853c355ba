"""The user's own constraints and penalties, restated on whichever variables a step of the pipeline has."""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality, Zero
from cvxpy.constraints.constraint import Constraint
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.models.primal import PrimalModel
from svm_qp.solution.prices import Price
from svm_qp.support.arrays import Array, dense

MOST_AGGREGATES = 64  # An affine function of `scores` with at most this many entries is restated on w and b.


def checked_constraint(name: str, constraint: Any, model: PrimalModel) -> Any:
    if not isinstance(constraint, Constraint):
        raise InvalidProblemError(
            f"{name!r} is a {type(constraint).__name__}, not a CVXPY constraint. "
            "Give each constraint its own name, as in subject_to(signs=model.w >= 0)."
        )
    return _checked(name, constraint, constraint.is_dcp() and not isinstance(constraint, cp.FiniteSet), model)


def checked_penalty(name: str, penalty: Any, model: PrimalModel) -> Any:
    if not (isinstance(penalty, cp.Expression) and penalty.is_scalar()):
        raise InvalidProblemError(
            f"{name!r} is not a scalar CVXPY expression. Give one, as in penalize(lasso=cp.norm1(model.w))."
        )
    if any(np.isinf(_values(constant)).any() for constant in penalty.constants()):
        raise InvalidProblemError(f"{name!r} contains infinity. State an infinite penalty as a constraint.")
    return _checked(name, penalty, penalty.is_convex(), model)


def _checked(name: str, term: Any, is_convex: bool, model: PrimalModel) -> Any:
    variables, own = term.variables(), {variable.id for variable in (model._w, model.b, model.xi)}
    if not is_convex or any(v.attributes["boolean"] or v.attributes["integer"] for v in variables):
        raise InvalidProblemError(
            f"{name!r} is not convex by CVXPY's rules, so no gap could be proved. Bound a convex expression from "
            "above or a concave one from below, penalize convex ones, and use no integer variables."
        )
    if any(v.id not in own and hasattr(v, "of_svm_model") for v in variables):
        raise InvalidProblemError(f"{name!r} uses a variable of another model. Take w, b and xi from this one.")
    if any(np.isnan(_values(constant)).any() for constant in term.constants()):
        raise InvalidProblemError(f"{name!r} contains a missing value (NaN). Fill it in.")
    if term.size == 0:
        raise InvalidProblemError(f"{name!r} is empty. Check the rows or columns that it selects.")
    return term


def _values(constant: Any) -> Array:
    return constant.value.data if sparse.issparse(constant.value) else constant.value


class Terms:
    def __init__(self, model: PrimalModel, constraints: Mapping[str, Any], penalties: Mapping[str, Any]):
        for name, term in {**constraints, **penalties}.items():
            if any(parameter.value is None for parameter in term.parameters()):
                raise InvalidProblemError(f"{name!r} has a parameter with no value. Set its .value first.")
        self._own = model._w, model.b, model.xi
        self._products = model.scores.args[0]  # features @ w
        self._constraints = {name: self._aggregated(term) for name, term in constraints.items()}
        self._penalty = sum((cp.sum(self._aggregated(term)) for term in penalties.values()), cp.Constant(0))
        used = {v.id: v for term in (self._penalty, *self._constraints.values()) for v in term.variables()}
        _, self.uses_b, self.uses_xi = (used.pop(variable.id, None) is not None for variable in self._own)
        self.extra_variables = list(used.values())
        # A bound such as w <= 1e9 costs the solver its digits. It is left out until a solution breaks it.
        self.dormant = {name for name, constraint in self._constraints.items() if self._is_remote(constraint)}
        # At a bound such as ξ <= 0, which nothing can undercut, the multiplier can be any large number.
        self.at_floor = {name for name, constraint in self._constraints.items() if self._is_floor(constraint)}

    def _is_remote(self, constraint: Any) -> bool:
        own = {variable.id for variable in self._own}
        if not (isinstance(constraint, Inequality) and {v.id for v in constraint.variables()} <= own):
            return False
        if not any(side.is_constant() and np.abs(side.value).min() > 1e5 for side in constraint.args):
            return False
        at_zero = _swapped(
            constraint.expr, {id(variable): cp.Constant(np.zeros(variable.shape)) for variable in self._own}
        )
        return bool(np.max(at_zero.value) < -1e5)

    def _is_floor(self, constraint: Any) -> bool:
        is_zero = any(side.is_constant() and not np.any(side.value) for side in constraint.args)
        has_floor = not all(side.is_affine() for side in constraint.args) or _contains(constraint, self._own[2])
        return is_zero and has_floor and isinstance(constraint, Inequality | Equality)

    def on(self, w: Any, b: Any, xi: Any = None) -> tuple[dict[str, Any], Any]:
        """The constraints and the summed penalty, with these expressions for w, b and ξ in the user's units."""
        swaps = {id(old): new for old, new in zip(self._own, (w, b, xi), strict=True)}
        return {name: _swapped(c, swaps) for name, c in self._constraints.items()}, _swapped(self._penalty, swaps)

    def measure(
        self, w: Array, b: float, xi: Array, multipliers: Mapping[str, Array], objective: float, w_unit: float
    ) -> tuple[float, float, dict[str, Price]]:
        """The penalty plus the cost of any violation, the worst relative violation, and the prices.

        `w_unit` is a change in w that moves a margin by about 1. It gives a scale to a constraint at w = 0.
        """
        constraints, penalty = self.on(cp.Constant(w), cp.Constant(b), cp.Constant(xi))
        cost, worst, prices = float(penalty.value), 0.0, {}
        for name, constraint in constraints.items():
            value, violation = multipliers.get(name, np.zeros(constraint.shape)), np.abs(constraint.violation())
            if isinstance(constraint, cp.SOC):  # The price is that of its bound t.
                value = value[: constraint.args[0].size].squeeze()
            sides = np.abs(np.concatenate([np.ravel(side.value) for side in constraint.args]))
            size = max(sides[sides < np.inf].max(initial=0), min(1, max(abs(w).max(), w_unit)))
            cost += float(abs(value).max() * violation.sum())
            worst, trace = float(np.maximum(worst, violation.max() / size)), 1e-9 * objective / size
            if isinstance(constraint, Inequality):
                # Of a multiplier and its slack, one is zero. The solver leaves a trace of it.
                slack = -np.reshape(constraint.expr.value, np.shape(value))
                value = np.where(value / objective > np.maximum(slack, 1e-9 * size) / size**2, value, 0.0)
            binds, is_equality = bool(abs(value).max() > trace), isinstance(constraint, Equality | Zero)
            prices[name] = Price(value if np.ndim(value) else float(value), binds, is_equality)
        return cost, worst, prices

    def _aggregated(self, term: Any) -> Any:
        """The term with each short affine function of the n scores restated as one of w and b."""
        if term is self._products or not _contains(term, self._products):
            return term
        w, b, _ = self._own
        is_short = isinstance(term, cp.Expression) and term.size <= MOST_AGGREGATES and term.is_affine()
        if is_short and not term.parameters():
            products, intercept = cp.Variable(self._products.shape), cp.Variable()
            probe = _swapped(term, {id(self._products): products, id(b): intercept})
            if {v.id for v in probe.variables()} <= {products.id, intercept.id}:
                products.value, intercept.value = np.zeros(products.shape), 0.0
                slopes = {
                    v.id: sparse.csr_array(np.atleast_2d(g) if np.isscalar(g) else g) for v, g in probe.grad.items()
                }
                flat = (slopes[products.id].toarray().T @ self._products.args[0].value) @ w + np.ravel(probe.value, "F")
                if intercept.id in slopes:
                    flat = flat + dense(slopes[intercept.id]).ravel() * b
                return cp.reshape(flat, term.shape, order="F")
        return term.copy([self._aggregated(argument) for argument in term.args])


def multiplier(constraint: Any) -> Array:
    """A constraint's dual value as one array. A cone's comes in parts."""
    value = constraint.dual_value
    return np.concatenate([np.ravel(part) for part in value]) if isinstance(value, list) else np.asarray(value, float)


def _contains(term: Any, node: Any) -> bool:
    return term is node or any(_contains(argument, node) for argument in term.args)


def _swapped(term: Any, swaps: Mapping[int, Any]) -> Any:
    if id(term) in swaps:
        return swaps[id(term)]
    return term.copy([_swapped(argument, swaps) for argument in term.args]) if term.args else term
