"""P ≥ optimum ≥ D for any numbers, with both bounds rounded outwards. problem/pieces.py has the two objectives.

Sums run over the last axis, so that the same lines serve a stack of problems.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from svm_qp.certificate.certificate import Certificate
from svm_qp.certificate.feasible import repaired
from svm_qp.certificate.offsets import best_offsets, best_offsets_around, sparing
from svm_qp.certificate.space import EXTENDED_UNIT, UNIT, Bounded, Evaluation, Space
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array

NEARLY_FREE = 1e-6  # A residual this small could change its sign in a more precise evaluation.
ROUNDINGS = 16  # A residual within this many of its own error bounds may be 0.
MOST_MOVED = 1e-7  # units: the most that rounding may excuse of a residual
NEGLIGIBLE_COST = 1e-8  # of an ordinary one: the most that rounding may excuse of an optimum of 0


class Assessment(NamedTuple):
    certificate: Certificate
    coefficients: Array  # of the function whose objective P bounds
    scores: Array  # f at each piece, with its offset, and measured from the targets' level
    offsets: Array
    offset_range: tuple[Array, Array]  # the best offsets for this w, or else the given ones twice
    squared_norm: float
    constraint_residual: Array | None = None  # of the user's affine constraints

    def f(self, pieces: Pieces) -> Array:
        """The function that predicts, at each piece. Its intercept is the mean of the offsets."""
        own = pieces.by_piece(self.offsets - self.offsets.mean()) if len(self.offsets) > 1 else 0
        return self.scores - own + pieces.level


def assess(
    pieces: Pieces,
    space: Space,
    beta: Array,
    coefficients: Array | None,
    offsets: Array | None,
    tol: float,
    is_extended: bool = False,
    bounds_of: "Callable[..., Bounds] | None" = None,
) -> Assessment:
    """Certify in float64, and again in extended precision if that is asked for or only rounding stands in the way.

    The function defaults to Σβφ, and the offsets to the best ones for it. Of two offsets, b alone may be given.
    `bounds_of` takes the place of `Bounds` under the user's constraints.
    """
    bounds_of = bounds_of or Bounds
    assert pieces.is_balanced or not space.is_centred, "Moving the origin would change this problem."
    with np.errstate(over="ignore", invalid="ignore"):
        if coefficients is None:
            coefficients = space.coefficients(space.by_row(beta))
        f = space.evaluate(coefficients)
        bounds = first = bounds_of(pieces, space, beta, f, tol)
        result = bounds.at(offsets)
        # Offsets that aim past the rounding pay for that in their sums.
        aiming = float(abs(pieces.sums).sum() * np.max(first.error))
        if (
            is_extended
            or replace(result.certificate, rounding=result.certificate.rounding + aiming).limited_by_rounding
        ):
            could_cost = pieces.side * (pieces.target - result.scores) > -doubt_in(f, pieces, space)
            f = space.evaluate(coefficients, exact_rows=np.flatnonzero(space.by_row((beta != 0) | could_cost)))
            bounds = bounds_of(pieces, space, beta, f, tol)
            result = bounds.at(offsets)
        if not result.certificate.holds and pieces.can_meet_targets:
            nearby = bounds.through_the_rows(result.offsets, first.error)
            return nearby if nearby.certificate.holds else result
    return result


def doubt_in(f: Evaluation, pieces: Pieces, space: Space) -> Array:
    """The residual below which a more precise evaluation could change its sign."""
    return NEARLY_FREE * pieces.unit + 4 * space.by_piece(f.scores.error)


class Bounds:
    """D for one β, and P for one function at any offsets."""

    distance: Any  # from Σβφ to the function

    def __init__(self, pieces: Pieces, space: Space, beta: Array, f: Evaluation, tol: float):
        self.pieces, self.space, self.beta, self.f, self.tol = pieces, space, beta, f, tol
        self.unit, self.target_size = EXTENDED_UNIT if f.is_extended else UNIT, abs(pieces.target)
        self.scores, self.constant = space.by_piece(f.scores.value), f.constant.value - np.longdouble(pieces.level)
        of_level = EXTENDED_UNIT * float(abs(self.constant)) if pieces.level else 0.0
        self.error = space.by_piece(f.scores.error) + (f.constant.error + of_level + pieces.target_error)
        self._lower_bound()

    def _lower_bound(self) -> None:
        pieces, space, beta = self.pieces, self.space, self.beta
        self.dual_pieces, (self.feasible, drift) = pieces, repaired(pieces, beta)
        size = abs(self.feasible)
        is_added = space.per_row > 1 and space.by_row(np.sign(size)) > 1  # Adding a row's two β's rounds once more.
        row_drift = space.by_row(size) * (drift + UNIT * is_added)
        dual_norm, self.distance = space.dual_norm(space.by_row(self.feasible), row_drift, self.f)
        self.dual = dual_objective(pieces, beta, self.feasible, drift, dual_norm)

    def at(self, offsets: Array | None) -> Assessment:
        if offsets is not None and len(offsets) == len(self.pieces.sums):
            return self._assessment(offsets, (offsets, offsets))
        kinks = self._kinks()
        if offsets is not None:
            offsets = self._from_origin(best_offsets_around(self.pieces, kinks, offsets[0] + self.constant))
            return self._assessment(offsets, (offsets, offsets))
        low, high = best_offsets(self.pieces, kinks)
        ends = self._from_origin(low), self._from_origin(high)
        best = self._assessment((ends[0] + ends[1]) / 2, ends)
        if best.certificate.holds and self.pieces.sums.any():
            # So that rounding makes no outlier of a row on the boundary, if the proof can afford that.
            lenient = self._assessment(self._from_origin(sparing(self.pieces, kinks, self.feasible, low, high)), ends)
            return lenient if lenient.certificate.holds else best
        return best

    def through_the_rows(self, offsets: Array, rounding: Array) -> Assessment:
        """The bounds for a tube of no width, with each y moved to f where that is within f's own rounding.

        No f in float64 meets such a y exactly, and a large C makes more of the miss than of all else.
        """
        offsets = np.full(len(offsets), offsets.mean())
        reach = np.minimum(ROUNDINGS * (rounding + UNIT * abs(offsets[0])), MOST_MOVED * self.pieces.unit)
        return self._assessment(offsets, (offsets, offsets), reach)

    def _kinks(self) -> Array:
        """The offset at which each piece has no residual. It aims past its target by its own rounding."""
        pieces, rounding = self.pieces, 8 * self.unit * (self.target_size + abs(self.scores))
        of_offsets = 2 * UNIT * float(abs(self.constant)) * len(pieces.sums) ** 2
        return pieces.target + pieces.side * (self.error + rounding + of_offsets) - self.scores

    def _from_origin(self, offsets: Array) -> Array:
        """From the scores' origin to the true one."""
        return (offsets - self.constant).astype(np.float64)

    def _assessment(self, offsets: Array, offset_range: tuple[Array, Array], reach: Array | None = None) -> Assessment:
        pieces, f, dual = self.pieces, self.f, self.dual
        if len(offsets) == 2 and offsets.any():  # Their half sum and half difference, b and ρ or ε, must be exact.
            step = 2 * np.spacing(abs(offsets).max())
            offsets = np.rint(offsets / step) * step
        shift = pieces.by_piece((self.constant + offsets).astype(self.scores.dtype))
        scores = self.scores + shift
        error = self.error + 2 * self.unit * (abs(scores) + (abs(shift) + self.target_size))
        error, residual = error.astype(np.float64, copy=False), (pieces.target - scores).astype(np.float64, copy=False)

        residuals, charge = {"stationarity": self.distance}, 0.0
        if reach is not None:  # Both bounds allow for what the move is worth at β's prices.
            moved = np.where(abs(residual) + error <= reach, abs(residual) + error, 0)
            residual, error = np.where(moved > 0, 0, [residual, error])
            residuals["moved_y"], charge = float(moved.max()), 2 * float(abs(self.feasible) @ moved)

        estimate = _primal(pieces, self.feasible, f.squared_norm.value, offsets, residual, 0.0).value
        upper = sum(_primal(pieces, self.feasible, sum(f.squared_norm), offsets, residual, error)) + charge
        certificate = Certificate(
            primal=_plain(np.fmin(upper, np.inf)),  # An overflow to NaN proves nothing.
            dual=_plain(np.fmax(dual.value - dual.error - charge, -np.inf)),
            rounding=_plain(np.where(estimate < np.inf, upper - estimate + dual.error, 0.0)),
            residuals=residuals | _kkt_residuals(self.dual_pieces, self.beta, self.feasible, residual),
            tol=self.tol,
            negligible=0.0 if f.coefficients.any() else self._negligible(offsets, residual, error),
        )
        scores = scores.astype(np.float64, copy=False)
        return Assessment(certificate, f.coefficients, scores, offsets, offset_range, _plain(f.squared_norm.value))

    def _negligible(self, offsets: Array, residual: Array, error: Array) -> float:
        """For w = 0: if no piece has a loss beyond rounding, what rounding can leave of the two objectives."""
        pieces, error = self.pieces, error + UNIT * abs(offsets).max(initial=0)
        if len(pieces.unbounded) or (pieces.violation(np.zeros(pieces.n), residual) > ROUNDINGS * error).any():
            return 0.0
        of_losses = 2 * ROUNDINGS * (pieces.span * error)[abs(residual) <= ROUNDINGS * error].sum()
        if pieces.allows_zero:
            return float(of_losses)
        # Rows far from the origin can have a rounding that is as large as all that tells them apart.
        return float(of_losses) + min(self.space.resolution(self.feasible), NEGLIGIBLE_COST * pieces.ordinary_cost)


def dual_objective(pieces: Pieces, beta: Array, feasible: Array, drift: Any, squared_norm: Bounded) -> Bounded:
    """Charging for the repair keeps the bound valid, and an infeasible β from passing as optimal."""
    gains, size = pieces.target * feasible, abs(feasible).sum(axis=-1)
    price = abs(pieces.target) + (abs(squared_norm.value) / size if pieces.sums.any() and size else 0)
    repair, squares = np.vecdot(price, abs(beta - feasible)), (pieces.give(feasible) * feasible).sum(axis=-1) / 2
    summing = (_count(feasible) + 4) * UNIT + drift
    of_targets = (pieces.target_error * abs(feasible)).sum(axis=-1)
    return Bounded(
        gains.sum(axis=-1) - repair - squares - squared_norm.value / 2,
        summing * (abs(gains).sum(axis=-1) + 3 * squares)
        + of_targets
        + squared_norm.error / 2
        + 4 * UNIT * (repair + abs(squared_norm.value)),
    )


def _primal(
    pieces: Pieces, beta: Array, squared_norm: float, offsets: Array, residual: Array, error: Array | float
) -> Bounded:
    """The primal objective, with every residual moved by its error to the side that costs more."""
    stretch, charge, low, high = 1.0, 0.0, pieces.low, pieces.high
    if len(hard := pieces.unbounded):
        # A point that breaks a constraint is made feasible by multiplying w and b, and charged for needing that.
        shortfall = (pieces.side * residual + error)[hard]
        stretch = _least_stretch((pieces.side * pieces.target)[hard], shortfall)
        if stretch == math.inf:
            return Bounded(math.inf, 0.0)
        charge = abs(beta[hard]) @ np.maximum(shortfall, 0)
        low, high = np.nan_to_num(low, neginf=0), np.nan_to_num(high, posinf=0)
        residual = residual - (stretch - 1) * (pieces.target - residual)
        error = stretch * (error + 4 * UNIT * (abs(residual) + (stretch - 1) * abs(pieces.target)))
    if pieces.stiffness is None:
        losses = np.maximum(high * (residual + error), low * (residual - error))
    else:
        losses = pieces.stiffness * np.maximum(pieces.side * residual + error, 0) ** 2 / 2
    cost = stretch**2 * squared_norm / 2 + losses.sum(axis=-1) + charge
    rent = (
        stretch * pieces.sums[0] * (offsets[0] - offsets[1:].sum()) if len(offsets) else 0.0
    )  # Two sums are opposite.
    return Bounded(cost + rent, (_count(losses) + 16) * UNIT * abs(cost) + 8 * UNIT * abs(rent))


def _least_stretch(needed: Array, shortfall: Array) -> float:
    """The least factor, 1 or more, that takes every score to what is needed of it. Infinite if there is none."""
    reached, is_short = needed - shortfall, ~(shortfall <= 0)
    if not (reached[is_short] > 0).all():
        return math.inf
    stretch = float((needed[is_short] / reached[is_short]).max(initial=1))
    is_pushed_away = (reached < 0) & (stretch * reached * (1 + 4 * UNIT) < needed)
    return math.inf if stretch > 1 and is_pushed_away.any() else stretch


def _kkt_residuals(pieces: Pieces, beta: Array, feasible: Array, residual: Array) -> dict[str, float]:
    """A β away from 0 needs a residual of its sign, and such a residual needs β at its bound."""
    against = np.maximum(-feasible * residual, 0)
    residuals = {
        "balance": _plain(abs(pieces.by_group(beta) - pieces.sums_at(feasible)).max(axis=-1, initial=0)),
        "box": _plain(abs(beta - pieces.clip(beta)).max(axis=-1)),
        "margin_slackness": _plain(against.sum(axis=-1)),
    }
    if pieces.stiffness is not None:
        slack = np.maximum(pieces.side * residual, 0)
        return residuals | {"squared_slack": float(pieces.stiffness @ (slack - abs(pieces.give(feasible))) ** 2 / 2)}
    unused = (np.where(residual > 0, pieces.high, pieces.low) - feasible) * residual - against
    if len(hard := pieces.unbounded):
        residuals["hard_margin"], unused[hard] = max(float((pieces.side * residual)[hard].max()), 0.0), 0
    if len(hard) < np.count_nonzero(pieces.span):
        residuals["slack_slackness"] = _plain(unused.sum(axis=-1))
    return residuals


def _count(values: Array) -> Any:
    return np.count_nonzero(values, axis=-1 if values.ndim > 1 else None)  # With an axis, it is several times slower.


def _plain(value: Any) -> Any:
    """A number as a float. Those of a stack stay an array."""
    return value if getattr(value, "ndim", 0) else float(value)
