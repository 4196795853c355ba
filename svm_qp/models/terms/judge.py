"""Certify what the primal model found under the user's terms.

P is the textbook objective plus the terms, at the function that the user gets. D is the Lagrangian's minimum.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svm_qp.certificate import Assessment, Certificate, assess
from svm_qp.certificate.bounds import NEGLIGIBLE_COST
from svm_qp.certificate.constrained import FEASIBLE
from svm_qp.kernels.factor import Factor
from svm_qp.methods.active_set import active_set
from svm_qp.models.terms.bound import Bound, Near, for_the_true_kernel, lagrangian_bound
from svm_qp.models.terms.least_prices import SolveLoosened, least_prices
from svm_qp.models.terms.measure import Measurement, measure
from svm_qp.models.terms.model_run import Outcome
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import Values
from svm_qp.models.terms.tidy import alpha_of, function_of
from svm_qp.solution import Prices
from svm_qp.solving.incumbent import Candidate
from svm_qp.solving.state import State
from svm_qp.support.arrays import EPS, Array

LOCAL = 1e-3  # D is found in a box around the point, so it counts only if it shows the point to be this near the best.
NEGLIGIBLE_XI = 1e-9


class _Upper(NamedTuple):
    value: float
    textbook: Assessment
    xi: Array
    measured: Measurement
    size: float  # of the objective, even where a negative penalty cancels the rest


class Judge:
    def __init__(self, stated: TermsOnFeatures, factor: Factor | None):
        self.stated, self.factor, self.terms = stated, factor, stated.terms
        self.found: tuple[dict[Any, Any], dict[str, Array]] = {}, {}  # the certified extras and multipliers

    def unproved_origin(self, state: State) -> Candidate:
        """w = 0, with no bounds at all. The textbook problem's would say nothing about this one."""
        zeros, unproved = np.zeros(state.pieces.n), Certificate(math.inf, -math.inf, 0.0, {}, state.goal.tol)
        assessment = assess(state.pieces, state.incumbent.space, zeros, None, None, 1)
        return Candidate(zeros, assessment._replace(certificate=unproved), "none", fields={"prices": Prices({})})

    def offer(self, state: State, outcome: Outcome, solve_loosened: SolveLoosened) -> None:
        """Offer the outcome with the solver's traces of 0 cleared, and then as it is."""
        problem, layout = state.problem, state.problem._layout
        alpha = alpha_of(self.terms, layout, outcome, is_tidied=True)
        for is_tidied in (True, False):
            upper, lower = self._bounds(state, outcome, is_tidied)
            surplus = upper.xi - layout.signed(state.pieces.target - upper.textbook.scores)
            residuals = {
                "margin_slackness": abs(float((alpha * surplus).sum())),
                "constraints": upper.measured.violation,
            }
            rounding = upper.textbook.certificate.rounding
            certificate = Certificate(upper.value, lower.value, rounding, residuals, state.goal.tol)

            prices, priced = upper.measured.prices, None
            if certificate.holds:
                prices, priced = least_prices(
                    self.stated, upper.measured, problem.is_hard, solve_loosened, state.goal.clock
                )
                self.found = outcome.extras, outcome.multipliers
            fields = {"alpha": alpha, "xi": upper.xi, "prices": Prices(prices)}
            if self.terms.uses_xi and (mu := (priced or outcome).answer.raw.mu) is not None:
                unit = state.pieces.unit
                ordinary = np.minimum(layout.caps(state.pieces), upper.size / unit)
                fields["mu"] = np.where(mu <= ordinary * upper.xi / unit, 0, mu)  # Of μ and ξ, one is zero.
            if self.factor is None and not problem.is_linear:  # w on the monomials defines f, and this is its β.
                fields["beta"] = lower.beta

            assessment, solver = upper.textbook._replace(certificate=certificate), outcome.answer.readout.solver
            state.incumbent.keep(Candidate(layout.beta(alpha), assessment, solver, outcome.answer, fields, is_raw=True))
            if state.is_over:
                return
        if self.terms.penalty.is_nonneg():
            self._offer_as_if_idle(state, outcome)
        if not (state.is_over or state.pieces.target.any()):
            self._offer_zero(state, outcome, alpha)

    def _offer_zero(self, state: State, outcome: Outcome, alpha: Array) -> None:
        """Where the margin is a variable, the terms can make w = 0 the best, at an objective of 0."""
        pieces, space, answer = state.pieces, state.incumbent.space, outcome.answer
        at_rest = outcome._replace(answer=answer._replace(raw=answer.raw._replace(xi=0 * answer.raw.xi)))
        zero, offsets = space.coefficients(np.zeros(state.problem.n)), np.zeros(len(pieces.sums))
        upper = self._upper(state, at_rest, pieces.vertex(), (zero, offsets + pieces.level))
        lower = self._lower(state, Near(alpha, offsets, upper.xi, 0.0, pieces.ordinary_cost))
        residuals, negligible = {"constraints": upper.measured.violation}, NEGLIGIBLE_COST * pieces.ordinary_cost
        if (certificate := Certificate(upper.value, lower.value, 0.0, residuals, state.goal.tol, negligible)).is_zero:
            fields = {"alpha": alpha, "prices": Prices(upper.measured.prices)}
            self.found, assessment = (
                (outcome.extras, outcome.multipliers),
                upper.textbook._replace(certificate=certificate),
            )
            beta = state.problem._layout.beta(alpha)
            state.incumbent.keep(Candidate(beta, assessment, answer.readout.solver, answer, fields, is_raw=True))

    def _offer_as_if_idle(self, state: State, outcome: Outcome) -> None:
        """Refine the outcome without the terms. If that still meets them, the bound without them proves it."""
        pool, raw, readout = outcome.answer.pool, outcome.answer.raw, outcome.answer.readout
        pieces, space = state.pieces, state.incumbent.space
        refined = active_set(pool.subproblem, outcome.answer.point, state.goal.tol / 8).point
        beta, idle = pool.expand(refined.beta), {name: 0 * value for name, value in outcome.multipliers.items()}
        at_rest = Outcome(outcome.answer._replace(raw=raw._replace(xi=0 * raw.xi)), idle, outcome.extras)
        coefficients = space.coefficients(space.by_row(beta), refined.w if self.factor is None else None)
        trials = [(beta, coefficients, assess(pieces, space, beta, coefficients, None, state.goal.tol).offsets)]
        if pieces.may_cost_nothing:  # Of the many b's that then cost nothing, the model's own meets the terms.
            offsets = raw.offsets * (not pieces.sums.any()) + pieces.level
            trials.append((beta * (not pieces.allows_zero), np.zeros(len(coefficients)), offsets))
        for beta, coefficients, offsets in trials:
            upper = self._upper(state, at_rest, beta, (coefficients, offsets))
            if (certificate := replace(upper.textbook.certificate, primal=upper.value)).holds and not state.is_over:
                fields = {"prices": Prices(upper.measured.prices)}
                self.found, assessment = (outcome.extras, idle), upper.textbook._replace(certificate=certificate)
                state.route.add("refined without the terms")
                state.incumbent.keep(Candidate(beta, assessment, readout.solver, outcome.answer, fields))

    def _bounds(self, state: State, outcome: Outcome, is_tidied: bool) -> tuple[_Upper, Bound]:
        alpha, tol = alpha_of(self.terms, state.problem._layout, outcome, is_tidied), state.goal.tol
        beta = state.pieces.vertex()  # Only P is wanted of the textbook's certificate.
        upper = self._upper(state, outcome, beta, function_of(self.stated, self.factor, outcome, is_tidied))
        largest_score = float(abs(upper.textbook.scores).max())
        near = Near(alpha, outcome.answer.raw.offsets, upper.xi, largest_score, upper.size)
        lower = self._lower(state, near)
        if self.factor is not None and lower.value > -math.inf:
            # The bound's own β can be the better function, where the factor's loses digits.
            upper = min(upper, self._upper(state, outcome, beta, (lower.beta, None)), key=lambda bound: bound.value)
        # A bound above P shows that the small solve was wrong.
        counts = 0 <= upper.value - lower.value <= max(LOCAL, tol) * upper.size
        value = lower.value if counts else -math.inf
        if upper.value - value > tol * abs(upper.value) and self.terms.penalty.is_nonneg():
            # Terms that cannot be negative only raise the optimum, so the bound without them holds too.
            beta = state.problem._layout.beta(alpha)
            value = max(value, assess(state.pieces, state.incumbent.space, beta, None, None, tol).certificate.dual)
        return upper, lower._replace(value=value)

    def _lower(self, state: State, near: Near) -> Bound:
        lower = lagrangian_bound(self.stated, state, near)
        if self.factor is None or lower.value == -math.inf:
            return lower
        return lower._replace(value=for_the_true_kernel(lower, self.factor, state.incumbent.space))

    def _upper(self, state: State, outcome: Outcome, beta: Array, function: tuple[Array, Array | None]) -> _Upper:
        (coefficients, offsets), terms, problem, pieces = function, self.terms, state.problem, state.pieces
        (_, _, raw, raw_w, readout, *_), space, tol = outcome.answer, state.incumbent.space, state.goal.tol
        if not (terms.uses_offsets or terms.uses_xi or terms.probes):
            offsets = None  # The best ones for the loss are then the best for all.
        elif offsets is None and terms.uses_b:
            offsets = raw.offsets + (pieces.level - float(self.stated.space.origin @ raw_w))
        elif offsets is None:  # those that give the scores which the model had
            f, on_features = space.evaluate(coefficients), self.stated.space.rows @ raw_w
            offsets = raw.offsets + float(np.mean(on_features - f.scores.value) - f.constant.value + pieces.level)
        textbook = assess(pieces, space, beta, coefficients, offsets, tol)
        if textbook.certificate.rounding > tol / 4 * abs(textbook.certificate.primal):
            textbook = assess(pieces, space, beta, coefficients, offsets, tol, is_extended=True)

        layout, value = problem._layout, textbook.certificate.primal
        shortfall = layout.signed(pieces.target - textbook.scores)
        xi = needed = np.maximum(shortfall, 0)
        if terms.uses_xi:
            has_floor = (problem.weights > 0) | (not problem.is_hard)  # as the model has it
            xi = np.maximum(raw.xi, np.where(has_floor[:, None], needed, shortfall))
            xi[problem.penalties == np.inf] = 0
        xi = np.where(abs(xi) > NEGLIGIBLE_XI * outcome.unit, xi, 0.0)
        if terms.uses_xi:  # any ξ beyond what is needed
            value += np.maximum(layout.slack_costs(pieces, xi) - layout.slack_costs(pieces, needed), 0).sum()
        least = 1e-12 * pieces.unit * raw.alpha.sum()
        size = max(abs(value if value < math.inf else readout.objective), least, 1e-300)

        w = coefficients if problem.is_linear else np.zeros(terms.w.shape)
        b = problem._named_offsets(textbook.offsets)["b"]
        scores = textbook.f(pieces)[:: space.per_row]
        at = Values(w, textbook.offsets, xi.T if terms.uses_xi else 0.0, terms.probed(scores), outcome.extras)
        rounding_in_b = EPS * (64 * abs(b) + 4 * float(abs(self.stated.space.origin) @ abs(np.asarray(raw_w))))
        measured = measure(terms, at, self.stated.moves(size, rounding_in_b / FEASIBLE), outcome.multipliers, size)
        if not (measured.violation <= FEASIBLE and math.isfinite(measured.cost)):
            return _Upper(math.inf, textbook, xi, measured, size)
        return _Upper(float(value + measured.cost), textbook, xi, measured, size + abs(measured.cost))
