"""The checks of `compare`: first of what the two CVXPY models returned, and then of the certified answers.

The tolerances are those of room.py. Nothing is taken on trust: each side's margins are computed again.
"""

import math
from typing import Any

import numpy as np

from svm_qp.analysis.comparison import Check, Comparison
from svm_qp.analysis.room import Room, Rooms
from svm_qp.certificate import Assessment, LinearSpace, Space, assess, pieces_in
from svm_qp.problem.pieces import Point
from svm_qp.solution import Solution
from svm_qp.solution.readout import MODEL_TOL
from svm_qp.support.arrays import EPS, Array

NEAR = 1e-2  # of their size: how far apart two raw values may be, whatever the gap allows
SOLVER_ACCURACY = 1e-8  # of the objective: what a general solver's raw answer is always allowed


class Pair:
    def __init__(self, primal: Solution, dual: Solution, space: Space):
        self.primal, self.dual, self.problem, self.space = primal, dual, primal.problem, space
        self.pieces, self.layout = pieces_in(self.problem, space), self.problem._layout
        self.p, self.d = self._reassessed(primal), self._reassessed(dual)
        self.beta = self.layout.beta(dual._answer.alpha)
        residual = self.pieces.target - self.d.scores - self.pieces.give(self.beta)
        self.rooms = self._rooms(Point(self.beta, residual, None, self.d.offsets))

    @property
    def stalled(self) -> str:
        """An excuse: a solver that gave up short of the optimum says nothing about its model."""
        raws = [side.readout for side in (self.primal, self.dual) if side.readout]
        return "solver stalled" * any(raw.miss > MODEL_TOL and raw.status != "optimal" for raw in raws)

    # What the user's constraints change

    def _bounds_for(self, solution: Solution) -> Any:
        return None

    def _rooms(self, optimum: Point) -> Rooms:
        return Rooms(self.pieces, self.space, optimum, self.dual.b_interval)

    def _w_of_the_dual(self) -> tuple[Array, float]:
        """Its coefficients, and any rounding in them that the rows' β do not account for."""
        return self.space.coefficients(self.space.by_row(self.beta)), 0.0

    def _sums(self) -> tuple[Array, float]:
        """What the rows' β must add up to, and the size of any terms that this was made of."""
        return self.pieces.sums_at(self.beta), 0.0

    def _words(self, formula: str) -> str:
        return formula

    # The checks

    def comparison(self) -> Comparison:
        primal, dual = sides = self.primal, self.dual
        is_zero = any(side.certificate.is_zero for side in sides)
        size = self.pieces.ordinary_cost if is_zero else min(abs(side.objective) for side in sides)
        # A solution that is not certified earns no more room than its tol allows, and a model that missed earns none.
        gaps = sum(s.certificate.gap if s.certificate.holds else s.certificate.tol * size for s in sides)
        room = self.rooms.within(2 * min(gaps, size) + 1e-12 * size)
        model_checks: tuple[Check, ...] = ()
        if (model_of(primal), model_of(dual)) == ("primal", "dual"):
            misses = sum(
                np.fmin(s.readout.miss, MODEL_TOL) for s in sides if s.readout and not s.readout.miss > MODEL_TOL
            )
            model_checks = self._model_checks(self.rooms.within(2 * room.G + (2 * misses + SOLVER_ACCURACY) * size))

        notes = _provenance(primal, dual) + dual._notes()
        if room.alpha_excuse == "not unique":
            notes.append(
                "alpha is not unique: the rows on the margin are dependent, so other multipliers give the same w."
            )
        bounds = self.p.certificate.primal, self.d.certificate.dual
        return Comparison(primal, dual, *bounds, model_checks, self._certified_checks(room), tuple(notes))

    def _model_checks(self, room: Room) -> tuple[Check, ...]:
        """Each model's variables against the other's multipliers, as the solvers left them."""
        problem, dual, p, d = self.problem, self.dual, self.primal.readout, self.dual.readout
        assert p is not None and d is not None
        ours, theirs, unit = problem._answer_in(p), problem._answer_in(d), self.rooms.unit
        stalled = self.stalled
        unrecorded, hard = "not saved" * math.isnan(p.objective + d.objective), "hard margin" * problem.is_hard
        share = (problem.weights / problem.weights.max())[:, None]  # A solver pins ξ only as firmly as its row weighs.
        leeway = len(self.pieces.sums) * self.rooms.b_range

        def pair(name: str, meaning: str, difference: Any, proved: float, near: float, excuse: str = "") -> Check:
            """The proved room can be vast on unscaled data, so the two must also simply be near."""
            residual = float(np.max(abs(difference)))
            is_loose = bool(near < residual <= proved and p.miss <= MODEL_TOL and d.miss <= MODEL_TOL)
            return Check(name, meaning, residual, min(proved, near), stalled or excuse or "not pinned down" * is_loose)

        near_alpha = NEAR * (abs(self.beta).max() or self.pieces.ordinary_cost / self.pieces.unit)
        near_xi, alpha = NEAR * (unit + (share * dual._answer.xi).max()) + leeway, self._net(ours.alpha - theirs.alpha)
        offsets = [
            pair(
                f"model_{name}",
                f"{name}: variable = multiplier",
                getattr(p, name) - getattr(d, name),
                room.b,
                NEAR * (unit + abs(getattr(dual, name))) + leeway,
            )
            for name in problem._offset_names
        ]
        return (
            Check("model_value", "same optimal value", abs(p.objective - d.objective), room.G, stalled or unrecorded),
            pair("model_alpha", "alpha: multiplier = variable", alpha, room.alpha, near_alpha, room.alpha_excuse),
            *offsets,
            pair("model_xi", "xi: variable = multiplier", share * (ours.xi - theirs.xi), room.f, near_xi, hard),
        )

    def _certified_checks(self, room: Room) -> tuple[Check, ...]:
        primal, dual, p, d, pieces, G = self.primal, self.dual, self.p, self.d, self.pieces, room.G
        problem, words, alpha = self.problem, self.problem._formulas, dual._answer.alpha
        shortfall = self.layout.signed(pieces.target - p.scores)
        shortfall[abs(shortfall) <= p.certificate.residuals.get("moved_y", 0)] = 0
        xi, surplus = np.maximum(shortfall, 0), np.maximum(-shortfall, 0)
        sums, other_terms = self._sums()
        imbalance, rounding = (
            abs(pieces.by_group(self.beta) - sums).max(initial=0),
            pieces.n * EPS * (alpha.sum() + other_terms),
        )
        balance = Check("balance", self._words(words.equations), float(imbalance), G / self.rooms.unit + rounding)
        margin = Check("margin_slackness", f"alpha ({words.surplus}) = 0", (alpha * surplus).sum(), G)
        if pieces.stiffness is not None:
            unused = pieces.ridge @ (alpha[:, 0] - pieces.stiffness * xi[:, 0]) ** 2 / 2
            slackness = [margin, Check("squared_slack", "alpha = 2 C xi", unused, G)]
        else:
            unused = abs(((self.layout.caps(pieces) - alpha) * xi).sum())
            slack = (math.nan, math.nan, "hard margin") if problem.is_hard else (unused, G, "")
            slackness = [self._raw_stationarity(G), margin, Check("slack_slackness", "mu xi = 0", *slack)]
        offsets = {name: abs(getattr(primal, name) - getattr(dual, name)) for name in problem._offset_names}
        alphas = abs(self._net(primal._answer.alpha - alpha)).max()
        return (
            Check("gap", "p* - d*", abs(p.certificate.primal - d.certificate.dual), G),
            Check("certificates", "each side's own gap", max(p.certificate.gap, d.certificate.gap), G),
            self._stationarity(room),
            *([balance] if len(pieces.sums) else []),
            *slackness,
            *(Check(name, f"same {name}", difference, room.b) for name, difference in offsets.items()),
            Check("alpha", "same alpha", float(alphas), room.alpha, room.alpha_excuse),
            Check("decisions", "same decision values", float(abs(p.scores - d.scores)[pieces.span > 0].max()), room.f),
        )

    def _stationarity(self, room: Room) -> Check:
        space, n, beta = self.space, self.problem.n, self.space.by_row(self.beta)
        coefficients, other_rounding = self._w_of_the_dual()
        change, lengths = self.p.coefficients - coefficients, space.lengths()
        if isinstance(space, LinearSpace):
            residual = np.linalg.norm(change)
            rounding = n * EPS * abs(beta).sum() * lengths[self.problem.weights > 0].max()
        else:
            residual = np.sqrt(abs(space.evaluate(change).squared_norm.value) if change.any() else 0)
            rounding = math.sqrt(n * EPS) * abs(change) @ lengths
        meaning = self._words(f"w = sum({self.problem._formulas.beta} x)")
        return Check("w", meaning, float(residual), room.w + rounding + other_rounding)

    def _raw_stationarity(self, G: float) -> Check:
        """Only α and μ as the solver gave them can test this: a refined μ is C − α by construction."""
        problem, readout, cap = self.problem, self.primal.readout, self.problem._formulas.cap
        meaning = f"({cap} - alpha - mu) / {cap} = 0, raw"
        if readout is None or (raw := problem._answer_in(readout)).mu is None or self.primal.form is None:
            return Check("mu", meaning, math.nan, math.nan, "hard margin" if problem.is_hard else "no raw mu")
        caps = self.layout.caps(self.pieces)
        residual = abs(caps - raw.alpha - raw.mu).max() / caps.max()
        return Check("mu", meaning, residual, math.sqrt(self.primal.certificate.tol) + G / self.rooms.unit / caps.max())

    def _net(self, alpha: Array) -> Array:
        """A regression's α − α*. On a tube of no width, the two can rise together."""
        return self.space.by_row(self.layout.beta(alpha))

    def _reassessed(self, solution: Solution) -> Assessment:
        answer, tol = solution._answer, solution.certificate.tol
        if solution.certificate.holds:  # as precisely as the solve itself had to
            tol = min(tol, 1.5 * solution.certificate.relative_gap + 1e-13)
        coefficients = np.asarray(solution.beta) if solution._explicit_w is None else solution._explicit_w
        beta, bounds_of = self.layout.beta(answer.alpha), self._bounds_for(solution)
        return assess(self.pieces, self.space, beta, coefficients, answer.offsets, tol, bounds_of=bounds_of)


def model_of(solution: Solution) -> str | None:
    """The model that was run for this solution, whether or not it got there."""
    return solution.readout and solution.readout.form  # type: ignore[return-value]


def _provenance(primal: Solution, dual: Solution) -> list[str]:
    notes = []
    for form, side in (("primal", primal), ("dual", dual)):
        notes += side.readout._notes() if side.readout else []
        if side.form != form:
            notes.append(f"The {form} side was not solved from the {form} model, but by {side.solver} ({side.route}).")
    return notes + ["Both sides are the same solution, so their agreement proves nothing new."] * (primal is dual)
