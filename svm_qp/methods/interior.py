"""Mehrotra's interior-point method. Its steps do not depend on the problem's scale.

Each β has two distances, to its low and to its high bound, and each distance has a multiplier. The method solves

    residual = high multiplier − low multiplier,    distance · multiplier = τ

as τ falls to 0.
"""

from typing import NamedTuple

import numpy as np

from svm_qp.certificate import LinearSpace, Space
from svm_qp.methods.equations import Equations, equations_of, fitted_offsets
from svm_qp.methods.method import Goal, Guess, Review
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.reductions.close import closed, opened
from svm_qp.reductions.condition import narrowed
from svm_qp.reductions.pool import Pool
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import Array, is_sparse, middle
from svm_qp.support.clock import Clock

INTERIOR = "interior point"

# β times k(x, x) to start from, tried in turn. Starting above the answer is safest, until the rounding in so
# large a β misleads the first steps. That comes sooner on a Gram matrix.
STARTS_ON_FEATURES, STARTS_ON_GRAM = (1e20, 1e10), (1e12, 1e6)
HEAVY = 1000  # times the usual box
INFINITY = 1e12  # times the start: where an infinite box is cut off
MOVING_BOX = 4  # times Σ|β|
DIVERGED = 1e6  # times the start
MOST_STEPS = 100
SOLVED, NEARLY_SOLVED = 1e-13, 1e-9  # the sum of the products, over Σ|β|
TO_THE_BOUNDARY = 0.99  # the share of the longest step that is taken
SHORT_STEP, MOST_SHORT_STEPS = 1e-3, 5  # So many in a row are a stall.
BLUR = 0.3  # times a guess's usual residual: the width within which a warm start takes pieces for free


class _Start(NamedTuple):
    beta: Array
    w: Array
    offsets: Array
    distances: Array
    multipliers: Array
    inset: float


def interior_point(subproblem: Subproblem, clock: Clock, guess: Point | None = None) -> Point:
    """A close `guess`, with its β, w and offsets, saves about half the steps."""
    pieces, rows, is_gram = subproblem
    if pieces.sums_are_limits and (in_closed_tube := opened(pieces, interior_point(closed(subproblem), clock))):
        return in_closed_tube
    if not is_gram and not is_sparse(rows) and rows.shape[1] > pieces.n:
        rows, basis = narrowed(rows)
        point = interior_point(Subproblem(pieces, rows), clock)
        return point._replace(w=basis @ point.w)

    equations = equations_of(subproblem)
    if guess is not None:
        point, has_converged = _follow_central_path(pieces, equations, _near(subproblem, guess), clock)
        if has_converged:
            return point
    high, low = STARTS_ON_GRAM if is_gram else STARTS_ON_FEATURES
    usual, longest = 2 * np.median(pieces.own.span), pieces.own.span.max()
    trials = [(high, usual), (low, usual)]
    if HEAVY * usual < longest < np.inf:  # The means of very many rows can stall a start near the end of their box.
        trials.insert(1, (high, longest))
    for height, inset in trials:
        start = max(height * pieces.unit / (equations.scale or 1e-100), abs(pieces.sums).sum() / pieces.n)
        capped = pieces.capped(INFINITY * start)
        cold = _inside(capped, equations.width, min(start, inset))
        point, has_converged = _follow_central_path(pieces, equations, cold, clock)
        if (has_converged and abs(point.beta).max() < DIVERGED * start) or clock.expired:
            break
    return point


def interior_guess(pieces: Pieces, space: Space, goal: Goal, start: Point | None, review: Review) -> Guess:
    """The method on all pieces at once, which only few columns make affordable."""
    assert isinstance(space, LinearSpace)
    whole = Pool.whole(pieces, space)
    point = interior_point(whole.subproblem, goal.clock)
    beta = whole.expand(whole.pieces.snapped(point))
    residual = whole.at_own_offsets(pieces.target - space.features @ point.w - pieces.give(beta), point.residual)
    return Guess(point._replace(beta=beta, residual=residual), is_close=True)


def _inside(pieces: Pieces, width: int, inset: float) -> _Start:
    """Each β at most so far from 0."""
    beta = np.minimum(pieces.high / 2, inset) + np.maximum(pieces.low / 2, -inset)
    distances = np.array([beta - pieces.low, pieces.high - beta])
    multipliers = pieces.unit * distances.min(axis=0) / distances
    return _Start(beta, np.zeros(width), np.zeros(len(pieces.sums)), distances, multipliers, inset)


def _near(subproblem: Subproblem, guess: Point) -> _Start:
    """The point of the central path that has the guess's residuals, at a small τ."""
    pieces, residual = subproblem.pieces, subproblem.residual(guess.w, guess.offsets)  # type: ignore[arg-type]
    tau = BLUR * middle(abs(residual) * pieces.span) + SOLVED * pieces.unit * middle(pieces.span)
    pull = residual * pieces.span / tau
    nearer = pieces.span * 2 / (2 + abs(pull) + np.hypot(2, pull))
    distances = np.where(pull > 0, [pieces.span - nearer, nearer], [nearer, pieces.span - nearer])
    beta = np.where(pull > 0, pieces.high - nearer, pieces.low + nearer)
    return _Start(beta, guess.w, guess.offsets, distances, tau / distances, 0.0)  # type: ignore[arg-type]


def _follow_central_path(pieces: Pieces, equations: Equations, start: _Start, clock: Clock) -> Guess:
    unbounded = np.flatnonzero((pieces.low == -np.inf) & (pieces.high == np.inf))
    (beta, w, offsets, distances, multipliers, inset), E, everyone = start, equations.membership, np.arange(pieces.n)
    outwards = np.array([[1.0], [-1.0]])  # how the two distances change with β

    short_steps = 0
    for _ in range(MOST_STEPS):
        if len(unbounded):  # An equation's multiplier has no bound, and is given a wide box that moves with it.
            distances[:, unbounded] = reach = MOVING_BOX * abs(beta).sum() + inset
            multipliers[:, unbounded] = 0
            multipliers[:, unbounded] = (distances * multipliers).mean() / reach
        products = distances * multipliers
        size = abs(beta).sum() * pieces.unit_at(beta, offsets)
        if products.sum() < SOLVED * size or short_steps > MOST_SHORT_STEPS or clock.expired:
            break
        diagonal = (multipliers / distances).sum(axis=0) + pieces.ridge
        step = equations.factor(everyone, diagonal)
        residual = pieces.target - (equations.scores(beta, w) + pieces.by_piece(offsets)) - pieces.give(beta)
        imbalance, drift = pieces.sums - pieces.by_group(beta), equations.drift(beta, w)

        aim = np.zeros_like(products)  # The predictor aims at τ = 0, and tells the corrector what to aim at.
        for is_predictor in (True, False):
            pull = aim / distances
            right_side = residual + pull[0] - pull[1]
            beta_move, w_move = step(right_side, imbalance, drift)
            distance_move = outwards * beta_move
            multiplier_move = pull - multipliers * (1 + distance_move / distances)
            longest = 1 / max(-(distance_move / distances).min(), -(multiplier_move / multipliers).min(), 1e-300)
            if is_predictor:
                length = min(longest, 1)
                reached = (distances + length * distance_move) * (multipliers + length * multiplier_move)
                # The further the predictor got, the lower the next τ. A square in place of the textbook's cube, and a
                # second-order term that is damped by the predictor's length, are steadier from so remote a start.
                centring = (reached.sum() / products.sum()) ** 2
                aim = centring * products.mean() - length * distance_move * multiplier_move
        if not np.isfinite(multiplier_move).all():
            break

        length = min(TO_THE_BOUNDARY * longest, 1)
        short_steps = short_steps + 1 if length < SHORT_STEP else 0
        # What the step leaves of each equation is Δb. The nearly free pieces tell it most precisely.
        left_over = right_side - diagonal * beta_move - equations.scores(beta_move, w_move)
        offsets = offsets + length * fitted_offsets(E, left_over, 1 / diagonal)
        beta, w = beta + length * beta_move, w + length * w_move
        distances, multipliers = distances + length * distance_move, multipliers + length * multiplier_move
    has_converged = products.sum() < NEARLY_SOLVED * abs(beta).sum() * pieces.unit
    point = Point(beta, multipliers[1] - multipliers[0], w if equations.width else None, offsets)
    return Guess(point, bool(has_converged))
