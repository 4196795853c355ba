"""Solve the primal under the user's own constraints and penalties, and certify it by their Lagrangian."""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from svm_qp.certificate import Assessment, Certificate, LinearSpace, assess
from svm_qp.errors import InfeasibleError
from svm_qp.kernels.factor import Factor
from svm_qp.kernels.gram import PLAIN, SMALL
from svm_qp.models.constrained import Outcome, QuadraticStep, conflicting, lagrangian_bound, solve_with_terms
from svm_qp.models.terms import Terms
from svm_qp.problem import Problem
from svm_qp.solution import Prices, Solution
from svm_qp.solving.condition import Conditioned
from svm_qp.solving.guess.interior import interior_point
from svm_qp.solving.guess.newton import Newton
from svm_qp.solving.pool import KEPT, Pool
from svm_qp.solving.pooled import MOST_ROUNDS, require_room
from svm_qp.solving.refine import snapped
from svm_qp.solving.search import Point, Search, as_solution
from svm_qp.solving.separability import require_no_contradiction, require_separable
from svm_qp.support.arrays import Array
from svm_qp.support.report import listed

FEASIBLE = 1e-7  # the relative violation of a user's constraint beyond which a point proves nothing


class ConstrainedSolve:
    """With a kernel, all the work is on the linear problem of its factor, and P comes from the true kernel."""

    def __init__(self, search: Search, terms: Terms, texts: dict[str, str], factor: Factor | None, solver: str):
        self.search, self.terms, self.texts, self.factor, self.solver = search, terms, texts, factor, solver
        self.problem = problem = search.problem
        if factor is not None:
            self.problem = Problem.trusted(factor.features, problem.y, problem.weights, C=problem.C)
        self.space = LinearSpace(factor.features, PLAIN) if factor else cast(LinearSpace, search.space)

    def run(self) -> tuple[Solution, Outcome]:
        """The certified solution, and the model's outcome with w on the features."""
        search = self.search
        if self.problem.is_hard:
            require_no_contradiction(search.problem, search.space)
        pool, route = self._first_pool()
        attempts = 0
        for _ in range(MOST_ROUNDS):
            if self.problem.is_hard and self.factor is None:
                require_separable(pool)
            require_room(pool.problem)
            # If C is the wrong unit for α, the unconstrained problem suggests a better one.
            guess = interior_point(pool.problem, lambda: search.expired) if attempts else None
            conditioned = Conditioned(pool.problem, guess, keep_w=True)
            outcome = solve_with_terms(
                self.terms, self.space.origin, conditioned.problem, conditioned.unit, self.solver, search.seconds_left
            )
            if outcome is not None:
                outcome = outcome._replace(reading=conditioned.restore(outcome.reading))
                reading = outcome.reading
                margins = self.problem.y * (self.space.rows @ reading.w + reading.b)
                alpha = snapped(Point(reading.alpha, reading.margins), pool.problem.penalties)
                finer = pool.split(Point(pool.expand(alpha), margins), 1e-6)
                if finer is not None and not search.expired:
                    pool = finer
                    continue
                for snap in (True, False):
                    solution = search.keep(self._certified(pool, outcome, margins, snap, route.format(pool.problem.n)))
                    if solution.certificate.holds:
                        return solution, outcome
            if self.terms.dormant and not search.expired:
                self.terms.dormant.clear()
                continue
            self._require_feasible(pool)
            attempts += 1
            if attempts == 2 or search.expired:
                break
        if search.best is None:  # The textbook problem's bounds say nothing about this one.
            unproved = Certificate(math.inf, -math.inf, 0.0, {}, search.tol)
            search.best = replace(search.origin(), certificate=unproved, terms=self.texts)
        raise search.failure(
            f"{self.solver} did not get there under your terms. Check that they keep the objective bounded below, "
            "standardize the columns, or allow a larger tol."
        )

    def _first_pool(self) -> tuple[Pool, str]:
        problem, space = self.problem, self.space
        n, d = problem.X.shape
        if self.terms.uses_xi:  # Each row's ξ is in play, so none can be pooled.
            return Pool(problem, space, np.full(n, KEPT), merge=False), "primal model"
        if n <= SMALL or d > min(n / 2, 1000):
            return Pool.whole(problem, space), "primal model"
        newton = Newton(self.search, problem, space, QuadraticStep(self.terms, space.origin))
        pool = Pool.around(problem, space, newton.guess(enough=60 + d))
        return pool, "Newton guess, pooled to {:,} rows, primal model"

    def _certified(self, pool: Pool, outcome: Outcome, margins: Array, snap: bool, route: str) -> Solution:
        search, terms, reading = self.search, self.terms, outcome.reading
        readout = pool.readout(reading, margins)
        caps = np.full(len(reading.alpha), np.inf) if terms.uses_xi else pool.problem.penalties
        alpha = np.clip(reading.alpha, 0, caps)
        if snap:
            total = alpha @ pool.problem.y if terms.uses_b else 0.0
            alpha = _rebalanced(snapped(Point(alpha, reading.margins), caps), pool.problem.y, caps, total)
        # A hair's growth lifts the free rows onto their margin, where a large C would magnify any shortfall.
        growth = 1 + 2 * np.clip(1 - reading.margins[alpha < caps / 2].min(initial=1), 0, 1e-9)
        alpha = alpha if terms.uses_xi else pool.expand(alpha)
        w, b = reading.w * growth, readout.b * growth if terms.uses_b or terms.uses_xi else None

        if snap and self.factor is None:  # A trace of a negative weight would leave the domain of √w or w log w.
            w = np.where(abs(w) * np.maximum(self.space.column_size, abs(self.space.origin)) < 1e-8, 0.0, w)

        coefficients = w if self.factor is None else self.factor.coefficients(w)
        textbook = assess(search.problem, search.space, 0 * alpha, coefficients, b, search.tol)
        xi, mu = np.maximum(1 - textbook.margins, 0), self.problem.penalties - alpha
        if terms.uses_xi and readout.mu is not None:
            xi = np.maximum(readout.xi, xi)
            mu = np.where(xi > 1e-7, 0.0, np.maximum(readout.mu, 0))
        xi = np.where(xi > 1e-9, xi, 0.0)

        point = reading._replace(alpha=alpha, xi=xi, w=w, margins=margins)
        certificate, prices = self._bounds(outcome._replace(reading=point), textbook)
        named = {"solver": self.solver, "route": route, "form": "primal", "readout": readout, "terms": self.texts}
        solution = as_solution(search, alpha, coefficients, textbook._replace(certificate=certificate), **named)
        return replace(solution, mu=mu, xi=xi, prices=prices)

    def _bounds(self, outcome: Outcome, textbook: Assessment) -> tuple[Certificate, Prices]:
        """P is the textbook objective plus the user's terms, and D is the Lagrangian's minimum at α."""
        problem, space, point = self.problem, self.space, outcome.reading
        assert point.w is not None
        surplus, upper = textbook.margins - 1 + point.xi, textbook.certificate.primal
        if not problem.is_hard:
            upper += problem.penalties @ np.clip(surplus, 0, point.xi)  # any ξ beyond the hinge
        for variable, value in outcome.extras.items():
            variable.save_value(value)
        scale = max(upper, 1e-12 * point.alpha.sum(), 1e-300) if upper < math.inf else 1.0
        w_unit = 1 / (space.column_size.max() or 1)
        cost, violation, prices = self.terms.measure(point.w, textbook.b, point.xi, outcome.multipliers, scale, w_unit)
        upper = float(upper + cost) if violation <= FEASIBLE and math.isfinite(cost) else math.inf

        size = scale + abs(cost) if math.isfinite(cost) else scale
        w_of_alpha = space.coefficients(point.alpha * problem.y)
        lower = lagrangian_bound(self.terms, space.origin, problem, point, w_of_alpha, size, self.search.tol)
        lower = lower if lower <= upper else -math.inf  # A bound above P shows that the small solve was wrong.
        residuals = {"margin_slackness": abs(float(point.alpha @ surplus)), "constraints": violation}
        return Certificate(upper, lower, textbook.certificate.rounding, residuals, self.search.tol), Prices(prices)

    def _require_feasible(self, pool: Pool) -> None:
        names = conflicting(self.terms, self.space.origin, pool.problem, self.search.seconds_left)
        own = [name for name in names if name in self.texts]
        if names and not own:
            require_separable(pool)
        if own:
            model = "the hard margin" if self.problem.is_hard else "the model's own constraints"
            parties = [repr(name) for name in own] + [model] * (len(own) < len(names))
            verdict = (
                "cannot hold together. Loosen or drop one" if len(parties) > 1 else "cannot hold. Loosen or drop it"
            )
            raise InfeasibleError(f"No point is feasible: {listed(parties)} {verdict}.", names=tuple(own))


def _rebalanced(alpha: Array, y: Array, caps: Array, total: float) -> Array:
    """α with Σαᵢyᵢ brought back to `total` on the free rows."""
    room = np.minimum(alpha, caps - alpha)
    return np.clip(alpha + y * room * (total - alpha @ y) / room.sum(), 0, caps) if room.any() else alpha
