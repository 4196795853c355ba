"""From the best point of a solve to the Solution that the user gets, with credit to what really found it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svm_qp.certificate import LinearSpace
from svm_qp.methods.active_set import ACTIVE_SET
from svm_qp.problem.answer import Answer
from svm_qp.problem.pieces import Point
from svm_qp.solution import Solution
from svm_qp.solution.kinds import solution_of
from svm_qp.solution.prices import TRACE, Affine
from svm_qp.solution.readout import MODEL_TOL
from svm_qp.solution.solution import slack_of
from svm_qp.solving.incumbent import Candidate
from svm_qp.solving.model_answer import miss
from svm_qp.solving.state import State
from svm_qp.support.arrays import Array

NO_RANGE = 1e-9  # units. A range of b below this is rounding.
# In a model's own units. A smaller optimum drowns in what a solver adds to stay stable, and a larger one hides α.
LEAST_OPTIMUM, MOST_OPTIMUM = 1e-7, 1e9


def best_solution(state: State) -> Solution:
    problem, pieces, best = state.problem, state.pieces, _best_candidate(state)
    found, layout, has_w = best.assessment, problem._layout, isinstance(state.incumbent.space, LinearSpace)
    unit = pieces.unit_at(best.beta, found.offsets)
    alpha, shortfall = layout.alpha(best.beta), layout.signed(pieces.target - found.scores)
    mu = layout.caps(pieces) - alpha if pieces.stiffness is None else 0 * alpha
    answer = Answer(alpha, mu, slack_of(shortfall, unit), shortfall, found.offsets)
    answer = answer._replace(**{name: best.fields[name] for name in answer._fields if name in best.fields})
    fields: dict[str, Any] = {
        "w": found.coefficients if problem.is_linear else None,
        "beta": None if problem.is_linear else state.space.by_row(best.beta) if has_w else found.coefficients,
        "monomial_w": found.coefficients if has_w and not problem.is_linear else None,
        "b_interval": _b_interval(state, best, unit),
        "w_norm": math.sqrt(max(found.squared_norm, 0)),
    }
    if state.constraints is not None and best.multipliers is not None:
        residual = np.asarray(found.constraint_residual)
        fields["affine"] = Affine(state.constraints.stated, best.multipliers, residual, _binds(state, best))
        if fields["monomial_w"] is not None:
            fields["beta"] = fields["beta"] + state.constraints.pull(best.multipliers)
    fields |= _credit(state, best) | dict(best.fields) | problem._fields_of(answer)
    return solution_of(problem, certificate=found.certificate, route=str(state.route), **fields)


def _binds(state: State, best: Candidate) -> Array:
    """For each line of the constraints, whether its multiplier is worth more than a solver's noise."""
    assert state.constraints is not None and best.multipliers is not None
    found, sizes = best.assessment, state.constraints.sizes
    worth = abs(best.multipliers) * sizes(math.sqrt(abs(found.squared_norm) + 2 * abs(found.certificate.dual)))
    return worth > TRACE * abs(best.beta).sum() * state.pieces.unit_at(best.beta, found.offsets)


def _b_interval(state: State, best: Candidate, unit: float) -> tuple[float, float]:
    """A free piece fixes its group's offset."""
    pieces, offsets, (low, high) = state.pieces, best.assessment.offsets, best.assessment.offset_range
    is_fixed = (high - low <= NO_RANGE * unit) | (pieces.by_group(pieces.is_free(best.beta)) > 0)
    is_fixed |= state.constraints is not None  # They may allow only a part of the range.
    low, high = np.where(is_fixed, offsets, [low, high])
    if not (best.fields or state.constraints):
        low, high = pieces.widened(low, high)
    return float(state.problem._named_offsets(low)["b"]), float(state.problem._named_offsets(high)["b"])


def _best_candidate(state: State) -> Candidate:
    """If no step offered a point, the latest guess stands in, or else a vertex of the boxes."""
    if state.incumbent.best is None:
        state.route.add("no solver returned a point" if state.point is None else "stopped early")
        if state.fallback is not None:
            return state.fallback(state)
        state.incumbent.offer(
            state.point or Point(state.pieces.vertex(), state.pieces.target), state.guessed_by or "none"
        )
    assert state.incumbent.best is not None
    return state.incumbent.best


def _credit(state: State, best: Candidate) -> dict[str, Any]:
    """A model is credited only if its raw answer was itself close to the certified optimum."""
    answer, certificate = best.answer or state.answer, best.assessment.certificate
    if answer is None:
        return {"solver": best.solver, "form": None}
    pieces = state.pieces
    readout = answer.on_all_rows(state.problem, pieces.target - best.assessment.scores - pieces.give(best.beta))
    objectives = (readout.objective,) * 3 if best.is_raw else answer.textbook_objectives()
    size = pieces.ordinary_cost if certificate.is_zero else abs(certificate.primal) or pieces.ordinary_cost
    readout = replace(readout, miss=miss(certificate, size, readout.objective, *objectives))
    is_out_of_range = not LEAST_OPTIMUM < size / answer.objective_unit < MOST_OPTIMUM
    if readout.miss > MODEL_TOL and readout.status == "optimal" and is_out_of_range:
        readout = replace(readout, status="optimal_inaccurate")
    if best.answer is None:
        return {"solver": best.solver, "form": None, "readout": readout}
    if readout.miss <= MODEL_TOL:
        return {"solver": best.solver, "form": readout.form if certificate.holds else None, "readout": readout}
    if best.is_raw:
        return {"solver": best.solver, "form": None, "readout": readout}
    state.route.add(ACTIVE_SET, "from a model that missed")
    return {"solver": ACTIVE_SET, "form": None, "readout": readout}
