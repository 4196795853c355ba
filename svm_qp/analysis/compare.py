"""Check two separately solved solutions of one problem against each other: first what their two CVXPY models
returned, and then the certified answers.

If G is the sum of two answers' distances from the optimal value, then ‖w − w′‖ ≤ 2√G, and every term of the gap is
at most G. All the tolerances follow from that. Nothing is taken on trust: each side's margins are computed again.
"""

import math
from typing import NamedTuple

import numpy as np

from svm_qp.analysis.comparison import Check, Comparison
from svm_qp.analysis.uniqueness import least_singular_value
from svm_qp.certificate import Assessment, LinearSpace, Space, assess, space_of
from svm_qp.errors import InvalidProblemError
from svm_qp.problem.hinge import pieces_of
from svm_qp.solution import Solution
from svm_qp.solution.readout import MODEL_TOL
from svm_qp.support.arrays import EPS, Array
from svm_qp.support.threads import cores

NEAR = 1e-2  # of their size: how far apart two raw values may be, whatever the gap allows
SOLVER_ACCURACY = 1e-8  # of the objective: what a general solver's raw answer is always allowed


class Room(NamedTuple):
    """How far apart two answers can be, if their objectives are within G of the optimum."""

    G: float
    w: float
    f: float
    b: float
    alpha: float
    alpha_excuse: str


def compare(primal: Solution, dual: Solution) -> Comparison:
    """Check that the primal and the dual model agree, and then the duality gap and each KKT condition."""
    if not (isinstance(primal, Solution) and isinstance(dual, Solution)):
        raise InvalidProblemError("compare takes two solutions. Pass solve_primal(problem) and solve_dual(problem).")
    if difference := primal.problem.difference(dual.problem):
        raise InvalidProblemError(
            f"These solutions are of different problems: they differ in {difference}. Solve one Problem twice."
        )
    if primal.terms or dual.terms:
        raise InvalidProblemError(
            "A model with your own constraints or penalties is a different problem from the textbook dual, and "
            "w = sum(alpha y x) does not hold in it. Read its gap from solution.certificate."
        )
    if (_model(primal), _model(dual)) in [("dual", "primal"), (None, "primal"), ("dual", None)]:
        primal, dual = dual, primal
    with cores.held(), np.errstate(all="ignore"):
        return _compare(primal, dual, space_of(primal.problem))


def _compare(primal: Solution, dual: Solution, space: Space) -> Comparison:
    p, d = _reassessed(primal, space), _reassessed(dual, space)
    objective, rooms = min(primal.objective, dual.objective), _Rooms(dual, d, space)
    # A solution that is not certified earns no more room than its tol allows, and a model that missed earns none.
    gaps = sum(min(side.certificate.gap, side.certificate.tol * side.objective) for side in (primal, dual))
    room = rooms.within(2 * min(gaps, objective) + 1e-12 * objective)
    model_checks: tuple[Check, ...] = ()
    if (_model(primal), _model(dual)) == ("primal", "dual"):
        misses = sum(np.nan_to_num(s.readout.miss, nan=MODEL_TOL) for s in (primal, dual) if s.readout and s.form)
        model_checks = _model_checks(
            primal, dual, rooms.within(2 * room.G + (2 * misses + SOLVER_ACCURACY) * objective)
        )

    notes, (low, high) = _provenance(primal, dual) + dual.problem._notes(), dual.b_interval
    if low < high:
        notes.append(f"b is not unique: every value in [{low:.6g}, {high:.6g}] is optimal. Both give the midpoint.")
    if room.alpha_excuse == "not unique":
        notes.append("alpha is not unique: the rows on the margin are dependent, so other multipliers give the same w.")
    if dual.is_constant:
        notes.append("The model is a constant: w = 0, so every row gets the same prediction.")
    checks = _certified_checks(primal, dual, p, d, space, room)
    return Comparison(primal, dual, p.certificate.primal, d.certificate.dual, model_checks, checks, tuple(notes))


def _model_checks(primal: Solution, dual: Solution, room: Room) -> tuple[Check, ...]:
    """Each model's variables against the other's multipliers, as the solvers left them."""
    p, d, problem = primal.readout, dual.readout, primal.problem
    assert p is not None and d is not None
    # A solver that gave up short of the optimum says nothing about its model.
    stalled = "solver stalled" if any(raw.miss > MODEL_TOL and raw.status != "optimal" for raw in (p, d)) else ""
    unrecorded, hard = "not saved" * math.isnan(p.objective + d.objective), "hard margin" * problem.is_hard
    share = problem.weights / problem.weights.max()  # A solver pins a row's ξ only as firmly as the row weighs.
    b_range = dual.b_interval[1] - dual.b_interval[0]

    def pair(name: str, meaning: str, ours: Array, theirs: Array, proved: float, near: float, excuse: str) -> Check:
        """The proved room can be vast on unscaled data, so the two must also simply be near."""
        residual = float(np.max(abs(ours - theirs)))
        is_loose = near < residual <= proved and primal.form and dual.form
        return Check(
            name, meaning, residual, min(proved, near), stalled or excuse or "not pinned down" * bool(is_loose)
        )

    near_alpha, near_b, near_xi = (
        NEAR * dual.alpha.max(),
        NEAR * (1 + abs(dual.b)),
        NEAR * (1 + (share * dual.xi).max()),
    )
    return (
        Check("model_value", "same optimal value", abs(p.objective - d.objective), room.G, stalled or unrecorded),
        pair(
            "model_alpha", "alpha: multiplier = variable", p.alpha, d.alpha, room.alpha, near_alpha, room.alpha_excuse
        ),
        pair("model_b", "b: variable = multiplier", np.array(p.b), np.array(d.b), room.b, near_b + b_range, ""),
        pair("model_xi", "xi: variable = multiplier", share * p.xi, share * d.xi, room.f, near_xi + b_range, hard),
    )


def _certified_checks(
    primal: Solution, dual: Solution, p: Assessment, d: Assessment, space: Space, room: Room
) -> tuple[Check, ...]:
    problem, y, G = primal.problem, primal.problem.y, room.G
    alpha, mu, lengths = dual.alpha, problem.penalties - dual.alpha, space.lengths()
    xi, beyond = np.maximum(1 - y * p.scores, 0), np.maximum(y * p.scores - 1, 0)
    change = p.coefficients - space.coefficients(alpha * y)
    if isinstance(space, LinearSpace):
        w_residual, w_rounding = (
            np.linalg.norm(change),
            problem.n * EPS * alpha.sum() * lengths[problem.weights > 0].max(),
        )
    else:
        w_residual = np.sqrt(abs(space.evaluate(change).squared_norm.value) if change.any() else 0)
        w_rounding = math.sqrt(problem.n * EPS) * abs(change) @ lengths
    slackness = (math.nan, math.nan, "hard margin") if problem.is_hard else (abs(mu @ xi), G, "")
    return (
        Check("gap", "p* - d*", abs(p.certificate.primal - d.certificate.dual), G),
        Check("certificates", "each side's own gap", max(p.certificate.gap, d.certificate.gap), G),
        Check("w", "w = sum(alpha y x)", float(w_residual), room.w + w_rounding),
        Check("balance", "sum(alpha y) = 0", float(abs(alpha @ y)), G + problem.n * EPS * alpha.sum()),
        _raw_stationarity(primal),
        Check("margin_slackness", "alpha (margin - 1 + xi) = 0", alpha @ beyond, G),
        Check("slack_slackness", "mu xi = 0", *slackness),
        Check("b", "same b", abs(primal.b - dual.b), room.b),
        Check("alpha", "same alpha", abs(primal.alpha - alpha).max(), room.alpha, room.alpha_excuse),
        Check("decisions", "same decision values", abs(p.scores - d.scores)[problem.weights > 0].max(), room.f),
    )


class _Rooms:
    def __init__(self, dual: Solution, assessed: Assessment, space: Space):
        problem, self.dual, self.origin = dual.problem, dual, space.origin_length()
        self.longest = float(space.lengths()[problem.weights > 0].max())
        self.freest = np.minimum(dual.alpha, problem.penalties - dual.alpha).max()
        on_margin, self.singular_value = least_singular_value(dual, space)
        distance = np.where(problem.weights > 0, abs(problem.y * assessed.scores - 1), np.inf)
        distance[on_margin] = np.inf
        self.nearest_off_margin = distance.min()

    def within(self, G: float) -> Room:
        w, (low, high) = 2 * math.sqrt(G), self.dual.b_interval
        # A free row pins its own f to within G/min(α, μ). From there, f can drift only as far as w does.
        f = (2 * G / self.freest if self.freest > 0 else high - low) + 2 * w * self.longest + 1e-9
        b = f + w * (self.longest + self.origin) + 4 * EPS * abs(self.dual.b)
        if not self.singular_value > 0:
            return Room(
                G, w, f, b, math.nan, "not unique" if self.singular_value == 0 else "too many free rows to tell"
            )
        # Off the margin, a row's term in the gap pins its α. On it, α can move only as far as w allows.
        off = G / self.nearest_off_margin
        return Room(
            G, w, f, b, off + (w + 2 * off * self.longest) / self.singular_value + 8 * EPS * self.dual.alpha.max(), ""
        )


def _model(solution: Solution) -> str | None:
    """The model that was run for this solution, whether or not it got there."""
    return solution.readout and solution.readout.form  # type: ignore[return-value]


def _reassessed(solution: Solution, space: Space) -> Assessment:
    problem, tol = solution.problem, solution.certificate.tol
    if solution.certificate.holds:  # as precisely as the solve itself had to
        tol = min(tol, 1.5 * solution.certificate.relative_gap + 1e-13)
    coefficients = space.coefficients(np.asarray(solution.beta), solution._explicit_w)
    return assess(pieces_of(problem), space, solution.alpha * problem.y, coefficients, np.array([solution.b]), tol)


def _provenance(primal: Solution, dual: Solution) -> list[str]:
    notes = []
    for form, side in (("primal", primal), ("dual", dual)):
        notes += side.readout._notes() if side.readout else []
        if side.form != form:
            notes.append(f"The {form} side was not solved from the {form} model, but by {side.solver} ({side.route}).")
    return notes + ["Both sides are the same solution, so their agreement proves nothing new."] * (primal is dual)


def _raw_stationarity(primal: Solution) -> Check:
    """Only α and μ as the solver gave them can test this: a refined μ is C − α by construction."""
    raw, penalties, meaning = primal.readout, primal.problem.penalties, "(C - alpha - mu) / C = 0, raw"
    if raw is None or raw.mu is None or primal.form is None:
        return Check("mu", meaning, math.nan, math.nan, "hard margin" if primal.problem.is_hard else "no raw mu")
    residual = abs(penalties - raw.alpha - raw.mu).max() / penalties.max()
    return Check("mu", meaning, residual, math.sqrt(primal.certificate.tol))
