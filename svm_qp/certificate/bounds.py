"""P ≥ optimum ≥ D for any numbers, with both bounds rounded outwards. problem/pieces.py has the two objectives."""

import math
from typing import NamedTuple

import numpy as np

from svm_qp.certificate.certificate import Certificate
from svm_qp.certificate.feasible import repaired
from svm_qp.certificate.offsets import best_offsets
from svm_qp.certificate.space import EXTENDED_UNIT, UNIT, Bounded, Evaluation, Space
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array

NEARLY_FREE = 1e-6  # A residual this small could change its sign in a more precise evaluation.


class Assessment(NamedTuple):
    certificate: Certificate
    coefficients: Array  # of the function whose objective P bounds
    scores: Array  # f at each piece, with its offset
    offsets: Array
    offset_range: tuple[Array, Array]  # the best offsets for this w, or else the given ones twice
    squared_norm: float


def assess(
    pieces: Pieces,
    space: Space,
    beta: Array,
    coefficients: Array | None,
    offsets: Array | None,
    tol: float,
    is_extended: bool = False,
) -> Assessment:
    """Certify in float64, and again in extended precision if that is asked for or only rounding stands in the way.

    The function defaults to Σβφ, and the offsets to the best ones for it.
    """
    assert pieces.is_balanced or not space.is_centred, "Moving the origin would change this problem."
    with np.errstate(over="ignore", invalid="ignore"):
        if coefficients is None:
            coefficients = space.coefficients(beta)
        f = space.evaluate(coefficients)
        result = _assess(pieces, space, beta, f, offsets, tol)
        if is_extended or result.certificate.limited_by_rounding:
            could_cost = pieces.side * (pieces.target - result.scores) > -NEARLY_FREE - 4 * f.scores.error
            f = space.evaluate(coefficients, exact_rows=np.flatnonzero((beta != 0) | could_cost))
            result = _assess(pieces, space, beta, f, offsets, tol)
    return result


def _assess(pieces: Pieces, space: Space, beta: Array, f: Evaluation, offsets: Array | None, tol: float) -> Assessment:
    unit, target_size = EXTENDED_UNIT if f.is_extended else UNIT, abs(pieces.target)
    error = f.scores.error + f.constant.error
    if offsets is None:
        offset_range = _offset_range(pieces, f, error + 8 * unit * (target_size + abs(f.scores.value)))
        offsets = (offset_range[0] + offset_range[1]) / 2
    else:
        offset_range = offsets, offsets
    shift = pieces.by_piece((f.constant.value + offsets).astype(f.scores.value.dtype))
    scores = f.scores.value + shift
    error = (error + 2 * unit * (abs(scores) + (abs(shift) + target_size))).astype(np.float64, copy=False)
    residual = (pieces.target - scores).astype(np.float64, copy=False)

    feasible, drift = repaired(pieces, beta)
    dual_norm, distance = space.dual_norm(feasible, drift, f)
    dual = _dual(pieces, beta, feasible, drift, dual_norm)
    estimate = _primal(pieces, feasible, f.squared_norm.value, offsets, residual, 0.0).value
    upper = sum(_primal(pieces, feasible, f.squared_norm.value + f.squared_norm.error, offsets, residual, error))

    lower = float(dual.value - dual.error)
    certificate = Certificate(
        primal=float(upper) if upper < math.inf else math.inf,
        dual=lower if lower > -math.inf else -math.inf,  # an overflow to NaN proves nothing
        rounding=float(upper - estimate + dual.error) if estimate < math.inf else 0.0,
        residuals={"stationarity": distance} | _kkt_residuals(pieces, beta, feasible, residual),
        tol=tol,
    )
    scores = scores.astype(np.float64, copy=False)
    return Assessment(certificate, f.coefficients, scores, offsets, offset_range, float(f.squared_norm.value))


def _offset_range(pieces: Pieces, f: Evaluation, error: Array) -> tuple[Array, Array]:
    """The offsets that give the least upper bound, so each piece aims past its target by its own rounding."""
    aim = pieces.target + pieces.side * (error + 2 * UNIT * float(abs(f.constant.value)))
    low, high = best_offsets(pieces, aim - f.scores.value)
    return (low - f.constant.value).astype(np.float64), (high - f.constant.value).astype(np.float64)


def _dual(pieces: Pieces, beta: Array, feasible: Array, drift: float, squared_norm: Bounded) -> Bounded:
    """Charging for the repair keeps the bound valid, and an infeasible β from passing as optimal."""
    gains, repair = pieces.target * feasible, abs(pieces.target * (beta - feasible)).sum()
    summing = (np.count_nonzero(feasible) + 4) * UNIT
    return Bounded(
        gains.sum() - repair - squared_norm.value / 2,
        (summing + drift) * abs(gains).sum() + squared_norm.error / 2 + 4 * UNIT * (repair + abs(squared_norm.value)),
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
    losses = np.maximum(high * (residual + error), low * (residual - error))
    cost, rent = stretch**2 * squared_norm / 2 + losses.sum() + charge, stretch * pieces.sums * offsets
    return Bounded(cost + rent.sum(), (np.count_nonzero(losses) + 16) * UNIT * (abs(cost) + abs(rent).sum()))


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
        "balance": float(abs(pieces.by_group(beta) - pieces.sums).max(initial=0)),
        "box": float(abs(beta - pieces.clip(beta)).max()),
        "margin_slackness": float(against.sum()),
    }
    unused = (np.where(residual > 0, pieces.high, pieces.low) - feasible) * residual - against
    if len(hard := pieces.unbounded):
        residuals["hard_margin"], unused[hard] = max(float((pieces.side * residual)[hard].max()), 0.0), 0
    if len(hard) < np.count_nonzero(pieces.span):
        residuals["slack_slackness"] = float(unused.sum())
    return residuals
