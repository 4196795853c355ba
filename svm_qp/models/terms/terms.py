"""The user's terms in a standard form, which can be restated on other variables or evaluated at a point.

A term is a function of w, the offsets (b, ρ, ε), ξ, the user's own variables, and some probes. A probe is a linear
function of the scores, such as their mean over a group. Every inequality is held as g ≤ 0 and every equation as
g = 0, so that nothing depends on how the user spelled it.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality
from scipy import sparse

from svm_qp.models.cvxpy_internals import contains, set_unchecked, swapped, with_arguments
from svm_qp.models.terms.coefficients import matrices_of
from svm_qp.support.arrays import Array, Matrix, dense

MOST_PROBED = 64  # A longer affine function of the scores is left as it is, on a probe of all of them.


class Probe(NamedTuple):
    symbol: Any  # the variable that stands for it in the terms
    matrix: Matrix  # times the scores


class Values(NamedTuple):
    """What to put in the terms' variables: arrays, or CVXPY expressions."""

    w: Any
    offsets: Any  # one for each group
    xi: Any  # a vector for each of a row's constraints
    probes: list[Any]
    extras: Mapping[Any, Any] = {}  # the user's own variables stay in the terms, and are given these values


class Terms:
    def __init__(self, model: Any):
        problem, scores, constraints, penalties = model.problem, model._scores, model._added, model._penalties
        self.w, self.slacks, self._scores, self.named_offsets = model._w, model._slacks, scores, problem._named_offsets
        self.offsets = {name: getattr(model, name) for name in problem._offset_names}
        self.probes: list[Probe] = []
        self._all_scores = Probe(cp.Variable(scores.shape), sparse.eye_array(scores.size, format="csr"))
        self.constraints = {name: self._probed(standard(constraint)) for name, constraint in constraints.items()}
        self.penalty = sum((cp.sum(self._probed(term)) for term in penalties.values()), cp.Constant(0))

        used = {v.id: v for term in (self.penalty, *self.constraints.values()) for v in term.variables()}
        self.uses_w, self.uses_b = self.w.id in used, "b" in self.offsets and self.offsets["b"].id in used
        self.uses_offsets, self.uses_xi = (any(v.id in used for v in vs) for vs in (self.offsets.values(), self.slacks))
        self.uses_rows = self.uses_xi or bool(self.probes)
        symbols = {probe.symbol.id for probe in self.probes} | {variable.id for variable in model._variables()}
        self.extra_variables = [variable for variable in used.values() if variable.id not in symbols]

    def restated(self, values: Values) -> tuple[dict[str, Any], Any]:
        """The constraints and the summed penalty at these values."""
        for variable, value in values.extras.items():
            set_unchecked(variable, value)
        named, xi = self.named_offsets(values.offsets), values.xi if self.uses_xi else [None] * len(self.slacks)
        variables = [self.w, *self.offsets.values(), *self.slacks, *(probe.symbol for probe in self.probes)]
        replacements = [values.w, *(named[name] for name in self.offsets), *xi, *values.probes]
        swaps = {
            id(variable): new if isinstance(new, cp.Expression) else cp.Constant(new)
            for variable, new in zip(variables, replacements, strict=True)
            if new is not None
        }
        return {name: swapped(c, swaps) for name, c in self.constraints.items()}, swapped(self.penalty, swaps)

    def probed(self, scores: Any) -> list[Any]:
        return [probe.matrix @ scores for probe in self.probes]

    def on_features(self, rows: Matrix) -> Callable[[Any, Any], list[Any]]:
        """The probes of the scores rows @ w + b, as a function of w and b. This costs one pass over the rows."""
        maps = [
            (rows if probe is self._all_scores else probe.matrix @ rows, probe.matrix.sum(axis=1))
            for probe in self.probes
        ]
        return lambda w, b: [slopes @ w + totals * b for slopes, totals in maps]

    def _probed(self, term: Any) -> Any:
        """The term with probes in place of the scores."""
        if term is self._scores:
            self.probes += [] if any(probe is self._all_scores for probe in self.probes) else [self._all_scores]
            return self._all_scores.symbol
        if not contains(term, self._scores):
            return term
        if isinstance(term, cp.Expression) and term.size <= MOST_PROBED and term.is_affine() and term.is_real():
            scores = cp.Variable(self._scores.shape)
            alone = swapped(term, {id(self._scores): scores})
            if len(alone.variables()) == 1:
                (slopes,), constant = matrices_of([alone], [scores])
                self.probes.append(Probe(cp.Variable(term.size), dense(slopes)))
                return cp.reshape(self.probes[-1].symbol + constant, term.shape, order="F")
        return with_arguments(term, self._probed)


def is_inequality(constraint: Any) -> bool:
    return isinstance(constraint, Inequality)


def is_equation(constraint: Any) -> bool:
    return isinstance(constraint, Equality)


def multiplier(constraint: Any) -> Array:
    """A solved constraint's dual value as one array, as its standard form would have it."""
    value = constraint.dual_value
    if isinstance(constraint, cp.SOC):  # The price is that of its bound t.
        return np.reshape(value[0], () if constraint.args[0].size == 1 else -1)
    if isinstance(value, list):  # Another cone's comes in parts.
        return np.concatenate([np.ravel(part) for part in value])
    return np.reshape(np.asarray(np.real(value), float), constraint.shape)


def standard(constraint: Any) -> Any:
    match constraint:
        case cp.SOC():
            bound, vectors = constraint.args
            if bound.size == 1:
                return cp.norm2(cp.vec(vectors, order="F")) <= cp.sum(bound)
            return cp.norm(vectors, 2, axis=constraint.axis) <= bound
        case cp.NonNeg():
            return constraint.args[0] >= 0
        case cp.NonPos():
            return constraint.args[0] <= 0
        case cp.Zero():
            return constraint.args[0] == 0
    return constraint
