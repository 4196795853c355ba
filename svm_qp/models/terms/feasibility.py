"""The step that names constraints which cannot hold together."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from svm_qp.certificate import LinearSpace
from svm_qp.errors import InfeasibleError
from svm_qp.kernels.gram import PLAIN
from svm_qp.kernels.monomials import can_write_out, monomials
from svm_qp.models.terms.conflict import conflicting
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import Terms
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.solving.model_answer import problem_like
from svm_qp.solving.rounds import current_pool
from svm_qp.solving.state import State
from svm_qp.support.report import listed


@dataclass(frozen=True)
class RequireFeasible:
    """Raise InfeasibleError if some of the constraints are proved to conflict."""

    model: Any

    def run(self, state: State) -> None:
        problem, terms = state.problem, Terms(self.model)
        needs_the_model = terms.uses_xi or len(state.pieces.unbounded)
        for space in _trusted_spaces(state):
            w, offsets, slacks = cp.Variable(space.rows.shape[1]), [cp.Variable() for _ in state.pieces.sums], None
            of_the_model = {}
            if needs_the_model:
                kept = current_pool(state).kept
                pooled = Subproblem(state.pieces.take(kept), space.rows[kept // space.per_row])
                model = type(self.model)(problem_like(problem, pooled))
                w, offsets, slacks, of_the_model = model._w, model._offsets, model._slacks, dict(model.constraints)
            constraints = terms.restated(TermsOnFeatures(terms, space, state.pieces).values(w, offsets, slacks))[0]
            names = conflicting(constraints | of_the_model, state.goal.clock)
            if own := [name for name in names if name in constraints]:
                other = "the hard margin" if len(state.pieces.unbounded) else "the model's own constraints"
                parties = [repr(name) for name in own] + [other] * (len(own) < len(names))
                verdict = "hold together. Loosen or drop one" if len(parties) > 1 else "hold. Loosen or drop it"
                raise InfeasibleError(f"No point is feasible: {listed(parties)} cannot {verdict}.", names=tuple(own))


def _trusted_spaces(state: State) -> Iterator[LinearSpace]:
    """Features that reach every function that the kernel does. A factor may not."""
    problem, space = state.problem, state.incumbent.space
    if isinstance(space, LinearSpace) and problem.is_linear:
        yield space
        return
    # One feature for each distinct row reaches any scores at all.
    place = space.identities(np.arange(0, state.pieces.n, space.per_row))
    yield LinearSpace(sparse.eye_array(place.max() + 1, format="csr")[place], PLAIN, False, space.per_row)
    if can_write_out(problem.kernel, problem.X) and not LinearSpace(problem.X, PLAIN).origin.any():
        yield LinearSpace(monomials(problem.kernel, problem.X, has_constant=True), PLAIN, False, space.per_row)
