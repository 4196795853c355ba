"""From the best point of a solve to the Solution that the user gets, with credit to what really found it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svm_qp.certificate import LinearSpace
from svm_qp.methods.active_set import ACTIVE_SET
from svm_qp.problem.pieces import Point
from svm_qp.solution import Solution
from svm_qp.solution.readout import MODEL_TOL
from svm_qp.solving.incumbent import Candidate
from svm_qp.solving.model_answer import miss
from svm_qp.solving.state import State

NO_SLACK = 1e-10  # A shortfall below this is rounding, and is reported as ξ = 0.
NO_RANGE = 1e-9  # Likewise for the range of b.


def best_solution(state: State) -> Solution:
    problem, best = state.problem, _best_candidate(state)
    found, has_w = best.assessment, isinstance(state.incumbent.space, LinearSpace)
    alpha, margins, b = abs(best.beta), problem.y * found.scores, float(found.offsets[0])
    low, high = (float(ends[0]) for ends in found.offset_range)
    b_is_unique = high - low <= NO_RANGE or state.pieces.is_free(best.beta).any()
    fields: dict[str, Any] = {
        "alpha": alpha,
        "mu": problem.penalties - alpha,
        "xi": np.where(1 - margins > NO_SLACK, 1 - margins, 0.0),
        "margins": margins,
        "w": found.coefficients if problem.is_linear else None,
        "beta": None if problem.is_linear else best.beta if has_w else found.coefficients,
        "monomial_w": found.coefficients if has_w and not problem.is_linear else None,
        "b": b,
        "b_interval": (b, b) if b_is_unique else (low, high),
        "w_norm": math.sqrt(max(found.squared_norm, 0)),
    }
    fields |= _credit(state, best) | dict(best.fields)
    return Solution(problem=problem, certificate=found.certificate, route=str(state.route), **fields)


def _best_candidate(state: State) -> Candidate:
    """If no step offered a point, the latest guess stands in, or else β = 0."""
    if state.incumbent.best is None:
        state.route.add("no solver returned a point" if state.point is None else "stopped early")
        if state.fallback is not None:
            return state.fallback()
        zeros = np.zeros(state.pieces.n)
        state.incumbent.offer(state.point or Point(zeros, zeros), state.guessed_by or "none")
    assert state.incumbent.best is not None
    return state.incumbent.best


def _credit(state: State, best: Candidate) -> dict[str, Any]:
    """A model is credited only if its raw answer was itself close to the certified optimum."""
    answer, certificate = best.answer or state.answer, best.assessment.certificate
    if answer is None:
        return {"solver": best.solver, "form": None}
    readout = answer.on_all_rows(state.pieces.target - best.assessment.scores)
    # Under the user's terms nothing is refined, so the certificate itself has tested the raw point.
    has_terms = "terms" in best.fields
    objectives = (readout.objective,) * 3 if has_terms else answer.textbook_objectives()
    readout = replace(
        readout,
        w=readout.w if state.problem.is_linear else None,
        miss=miss(certificate, readout.objective, *objectives),
    )
    if best.answer is None:
        return {"solver": best.solver, "form": None, "readout": readout}
    if readout.miss <= MODEL_TOL:
        return {"solver": best.solver, "form": readout.form if certificate.holds else None, "readout": readout}
    if has_terms:
        return {"solver": best.solver, "form": None, "readout": readout}
    state.route.add(ACTIVE_SET, "from a model that missed")
    return {"solver": ACTIVE_SET, "form": None, "readout": readout}
