"""Refuse a term that could not be solved or certified. `own` is the variables of the model that takes it."""

from collections.abc import Iterable, Iterator
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.elementwise.power import Power
from cvxpy.transforms.partial_optimize import PartialProblem
from scipy import sparse

from svm_qp.errors import InvalidProblemError
from svm_qp.models.base import MODEL_VARIABLES
from svm_qp.models.cvxpy_internals import nodes_of
from svm_qp.models.symbols import AtNewRows
from svm_qp.support.arrays import Array


def require_names(unnamed: tuple[Any, ...], example: str) -> None:
    if unnamed:
        raise InvalidProblemError(f"Give each term a name, as in {example}.")


def checked_constraints(name: str, given: Any, own: Iterable[Any]) -> dict[str, Any]:
    """One constraint under its name, or those of a list under "name[0]", "name[1]" and so on."""
    if not isinstance(given, list | tuple | Iterator):
        return {name: _checked_constraint(name, given, own)}
    parts = {f"{name}[{place}]": part for place, part in enumerate(given)}
    if not parts:
        raise InvalidProblemError(f"{name!r} is an empty list. Give it a constraint, or leave it out.")
    return {key: _checked_constraint(key, part, own) for key, part in parts.items()}


def _checked_constraint(name: str, constraint: Any, own: Iterable[Any]) -> Any:
    if not isinstance(constraint, cp.Constraint):
        raise InvalidProblemError(
            f"{name!r} is a {type(constraint).__name__}, not a CVXPY constraint. "
            "Give a constraint or a list of them, as in subject_to(signs=model.w >= 0)."
        )
    if constraint.is_complex() and not isinstance(constraint, cp.PSD):
        raise InvalidProblemError(f"{name!r} is complex, so it has no real price. Constrain cp.real and cp.imag of it.")
    if isinstance(constraint, cp.RelEntrConeQuad | cp.OpRelEntrConeQuad):
        raise InvalidProblemError(f"{name!r} is a cone that CVXPY gives no multiplier for. State it with cp.rel_entr.")
    return _checked(name, constraint, constraint.is_dcp() and not isinstance(constraint, cp.FiniteSet), own)


def checked_penalty(name: str, penalty: Any, own: Iterable[Any]) -> Any:
    if not (isinstance(penalty, cp.Expression) and penalty.is_scalar()):
        raise InvalidProblemError(
            f"{name!r} is not a scalar CVXPY expression. Give one, as in penalize(lasso=cp.norm1(model.w))."
        )
    if any(np.isinf(_values(constant)).any() for constant in penalty.constants()):
        raise InvalidProblemError(f"{name!r} contains infinity. State an infinite penalty as a constraint.")
    return _checked(name, penalty, penalty.is_convex(), own)


def _checked(name: str, term: Any, is_convex: bool, own: Iterable[Any]) -> Any:
    variables = term.variables()
    if not is_convex or any(v.attributes["boolean"] or v.attributes["integer"] for v in variables):
        raise InvalidProblemError(
            f"{name!r} is not convex by CVXPY's rules, so no gap could be proved. Bound a convex expression from "
            "above or a concave one from below, penalize convex ones, and use no integer variables."
        )
    if any(isinstance(node, PartialProblem) for node in nodes_of(term)):
        raise InvalidProblemError(
            f"{name!r} holds a problem of its own, as partial_optimize makes. Use that problem's objective in its "
            "place, and add its constraints with subject_to: the model then optimizes its variables too."
        )
    if any(
        isinstance(node, Power) and node.size and node.is_constant() and node.variables() for node in nodes_of(term)
    ):
        raise InvalidProblemError(
            f"{name!r} raises a variable to the power 0, which CVXPY misreads. Write ones instead."
        )
    owners = {v.owner.id if isinstance(v, AtNewRows) else v.id for v in variables}
    if any(other in MODEL_VARIABLES for other in owners - {v.id for v in own}):
        raise InvalidProblemError(f"{name!r} uses a variable of another model. Take w, b, f and xi from this one.")
    if any(np.isnan(_values(constant)).any() for constant in term.constants()):
        raise InvalidProblemError(f"{name!r} contains a missing value (NaN). Fill it in.")
    if term.size == 0:
        raise InvalidProblemError(f"{name!r} is empty. Check the rows or columns that it selects.")
    return term


def _values(constant: Any) -> Array:
    return constant.value.data if sparse.issparse(constant.value) else constant.value
