"""Certify what the primal model found under the user's terms.

P is the textbook objective plus the terms, at the function that the user gets. D is the Lagrangian's minimum.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from svm_qp.certificate import Assessment, Certificate, assess
from svm_qp.kernels.factor import Factor
from svm_qp.models.terms.bound import Bound, Near, for_the_true_kernel, lagrangian_bound
from svm_qp.models.terms.least_prices import SolveLoosened, least_prices
from svm_qp.models.terms.measure import Measurement, measure
from svm_qp.models.terms.model_run import Outcome
from svm_qp.models.terms.stated import TermsOnFeatures
from svm_qp.models.terms.terms import Values
from svm_qp.solution import Prices
from svm_qp.solving.incumbent import Candidate
from svm_qp.solving.state import State
from svm_qp.support.arrays import Array

FEASIBLE = 1e-7  # the violation of a user's constraint, in its sizes, beyond which a point proves nothing
LOCAL = 1e-3  # D is found in a box around the point, so it counts only if it shows the point to be this near the best.
MOST_GROWTH = 1e-9  # by which w and b may grow, to lift the free rows onto their margin
NEGLIGIBLE_SCORE = 1e-8  # A weight that moves no score by more is a solver's trace of 0.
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
        return Candidate(zeros, assessment._replace(certificate=unproved), "none", fields={"terms": self.terms.texts})

    def offer(self, state: State, outcome: Outcome, solve_loosened: SolveLoosened) -> None:
        """Offer the outcome with the solver's traces of 0 cleared, and then as it is."""
        problem, alpha = state.problem, self._alpha(outcome, is_tidied=True)
        for is_tidied in (True, False):
            upper, lower = self._bounds(state, outcome, is_tidied)
            surplus = problem.y * upper.textbook.scores - 1 + upper.xi
            residuals = {"margin_slackness": abs(float(alpha @ surplus)), "constraints": upper.measured.violation}
            rounding = upper.textbook.certificate.rounding
            certificate = Certificate(upper.value, lower.value, rounding, residuals, state.goal.tol)

            prices, priced = upper.measured.prices, None
            if certificate.holds:
                prices, priced = least_prices(
                    self.stated, upper.measured, problem.is_hard, solve_loosened, state.goal.clock
                )
                self.found = outcome.extras, outcome.multipliers
            fields = {"xi": upper.xi, "prices": Prices(prices), "terms": self.terms.texts}
            if self.terms.uses_xi and (mu := (priced or outcome).answer.readout.mu) is not None:
                is_trace = mu <= np.minimum(problem.penalties, upper.size) * upper.xi  # Of μ and ξ, one is zero.
                fields["mu"] = np.where(is_trace, 0, mu)
            if self.factor is None and not problem.is_linear:  # w on the monomials defines f, and this is its β.
                fields["beta"] = lower.beta

            assessment, solver = upper.textbook._replace(certificate=certificate), outcome.answer.readout.solver
            state.incumbent.keep(Candidate(alpha * problem.y, assessment, solver, outcome.answer, fields))
            if state.is_over:
                return

    def _bounds(self, state: State, outcome: Outcome, is_tidied: bool) -> tuple[_Upper, Bound]:
        upper, tol = self._upper(state, outcome, self._function(outcome, is_tidied)), state.goal.tol
        largest_score = float(abs(upper.textbook.scores).max())
        near = Near(self._alpha(outcome, is_tidied), outcome.answer.readout.b, upper.xi, largest_score, upper.size)
        lower = lagrangian_bound(self.stated, state.problem, near, tol, state.goal.clock)
        if self.factor is not None and lower.value > -math.inf:
            lower = lower._replace(value=for_the_true_kernel(lower, self.factor, state.incumbent.space))
            # The bound's own β can be the better function, where the factor's loses digits.
            upper = min(upper, self._upper(state, outcome, (lower.beta, None)), key=lambda bound: bound.value)
        # A bound above P shows that the small solve was wrong.
        counts = 0 <= upper.value - lower.value <= max(LOCAL, tol) * upper.size
        return upper, lower if counts else lower._replace(value=-math.inf)

    def _alpha(self, outcome: Outcome, is_tidied: bool) -> Array:
        """α on all rows. Under a term on ξ it has no cap."""
        (pool, raw), y = outcome.answer, outcome.answer.pool.pieces.target
        caps = np.full(len(y), np.inf) if self.terms.uses_xi else pool.pieces.span
        alpha = np.clip(raw.alpha, 0, caps)
        if is_tidied:  # Of α and its constraint's surplus, one is zero, and likewise of C − α and ξ.
            scale = np.minimum(
                pool.pieces.span + alpha.max() * (pool.pieces.span == 0), max(alpha.max(), abs(raw.objective) / len(y))
            )
            surplus = raw.margins - 1 + raw.xi  # type: ignore[operator]
            tidy = np.where(alpha <= scale * surplus, 0, np.where(caps - alpha <= scale * raw.xi, caps, alpha))
            total = alpha @ y if self.terms.uses_b or self.terms.probes else 0.0
            room = np.minimum(tidy, caps - tidy)  # The free rows take up what that did to Σαy.
            alpha = np.clip(tidy + y * room * (total - tidy @ y) / room.sum(), 0, caps) if room.any() else tidy
        return alpha if self.terms.uses_xi else abs(pool.expand(alpha * y))

    def _function(self, outcome: Outcome, is_tidied: bool) -> tuple[Array, float | None]:
        """The coefficients of the function in the space that certifies it, and its b if the features tell that."""
        (pool, raw), space = outcome.answer, self.stated.space
        assert raw.w is not None and raw.margins is not None
        # A large C would magnify any shortfall of a row that should be on its margin.
        shortfall = 1 - raw.margins[(raw.xi < 1e3 * MOST_GROWTH) & (pool.pieces.span > 0)].min(initial=1)
        growth = 1 + 2 * np.clip(shortfall, 0, MOST_GROWTH)
        w = raw.w * growth
        if is_tidied and self.terms.uses_w:  # A trace of a negative weight would leave the domain of √w or w log w.
            is_trace = abs(w) * np.maximum(space.column_size, abs(space.origin)) < NEGLIGIBLE_SCORE
            w = np.where(is_trace & (w**2 < NEGLIGIBLE_SCORE**2 * abs(raw.objective)), 0.0, w)
        b = raw.b * growth - float(space.origin.astype(np.longdouble) @ w)
        if self.factor is None:
            return w, b
        return self.factor.coefficients(w), b if self.factor.anchor is None else None

    def _upper(self, state: State, outcome: Outcome, function: tuple[Array, float | None]) -> _Upper:
        (coefficients, b), terms, problem, space = function, self.terms, state.problem, state.incumbent.space
        raw = outcome.answer.readout
        if not (terms.uses_b or terms.uses_xi or terms.probes):
            b = None  # The best b for the hinge is then the best for all.
        elif b is None and terms.uses_b:
            b = raw.b - float(self.stated.space.origin @ raw.w)
        elif b is None:  # the b that gives the scores which the model had
            f, on_features = space.evaluate(coefficients), self.stated.space.rows @ raw.w + raw.b
            b = float(np.mean(on_features - f.scores.value) - f.constant.value)
        offsets, zeros = None if b is None else np.array([b]), np.zeros(problem.n)
        textbook = assess(state.pieces, space, zeros, coefficients, offsets, state.goal.tol)
        if textbook.certificate.rounding > state.goal.tol / 4 * textbook.certificate.primal:
            textbook = assess(state.pieces, space, zeros, coefficients, offsets, state.goal.tol, is_extended=True)

        hinge, value = np.maximum(1 - problem.y * textbook.scores, 0), textbook.certificate.primal
        xi = np.maximum(raw.xi, hinge) if terms.uses_xi else hinge
        xi = np.where(xi > NEGLIGIBLE_XI, xi, 0.0)
        if terms.uses_xi:
            xi[problem.penalties == np.inf] = 0
            if problem.is_hard:  # The model then puts no floor under the ξ of a row with no weight.
                xi = np.where(problem.weights == 0, np.maximum(raw.xi, 1 - problem.y * textbook.scores), xi)
            value += np.nan_to_num(problem.penalties, posinf=0) @ np.maximum(xi - hinge, 0)  # any ξ beyond the hinge
        size = max(value if value < math.inf else abs(raw.objective), 1e-12 * raw.alpha.sum(), 1e-300)

        w = coefficients if problem.is_linear else np.zeros(terms.w.shape)
        at = Values(w, textbook.offsets[0], xi if terms.uses_xi else 0.0, terms.probed(textbook.scores), outcome.extras)
        measured = measure(terms, at, self.stated.w_move(size), outcome.multipliers, size)
        if not (measured.violation <= FEASIBLE and math.isfinite(measured.cost)):
            return _Upper(math.inf, textbook, xi, measured, size)
        return _Upper(float(value + measured.cost), textbook, xi, measured, size + abs(measured.cost))
