"""One minimization of the smoothed primal by Newton's method, in v = (w, offsets).

Within a band of some width around r = 0, each loss's kink is replaced by a parabola. Its slope β then runs in a
straight line across the band, from one end of the box to the other. A squared loss needs no smoothing: its band is
the whole side on which it costs.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.linalg import lapack

from svm_qp.problem.pieces import Pieces
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.support.arrays import Array, Matrix, is_sparse, take
from svm_qp.support.clock import Clock

# (Hessian, gradient, v) → the minimum of that quadratic model under the user's terms, and their penalty there
TermsStep: TypeAlias = Callable[[Array, Array, Array], tuple[Array, float]]

MOST_STEPS = 60
EXACT = 1e-9  # As the width for a squared loss, this asks for the very minimum.
SETTLED_SHARE = 1 / 20  # The band has settled when no more than this share of its pieces came or went,
NEARLY_FULL_STEP, TINY_MOVE = 0.7, 0.01  # in a step that was nearly whole, or moved no score by this share of it.
JITTER = 1e-12  # on the Hessian's diagonal, for dependent columns
WORTH_UPDATING = 500  # pieces in the band. The Hessian of fewer is quicker made anew.
CHUNK = 4096  # rows of a Hessian's product that stay in the processor's cache
FLAT_ENOUGH, MOST_TRIALS = 0.1, 60  # The line search ends at this share of its first slope.


class Iterate(NamedTuple):
    v: Array
    penalty: float | None  # of the user's terms at v, or None while v may break their constraints


def residual_at(subproblem: Subproblem, v: Array) -> Array:
    columns = subproblem.rows.shape[1]
    return subproblem.residual(v[:columns], v[columns:])


def unclipped_beta(pieces: Pieces, residual: Array, width: float) -> Array:
    if pieces.stiffness is not None:
        return pieces.stiffness * residual
    return (pieces.low + pieces.high) / 2 + pieces.span * (residual / width)


def _in_band(pieces: Pieces, residual: Array, width: float) -> Array:
    return abs(residual) < width / 2 if pieces.stiffness is None else pieces.side * residual > 0


def minimize(
    subproblem: Subproblem, start: Iterate, width: float, first_band: float, terms: TermsStep | None, clock: Clock
) -> tuple[Iterate, bool]:
    """The minimum at one width, and False if the band would not settle.

    The first step takes the pieces within `first_band` to be in the band. If that is the width before this one,
    the step predicts where the narrower band settles.
    """
    (pieces, X, _), (v, penalty), d = subproblem, start, subproblem.rows.shape[1]
    transposed, residual = X.T, residual_at(subproblem, v)
    stiffness = pieces.span / width if pieces.stiffness is None else pieces.stiffness
    in_band, unclipped = _in_band(pieces, residual, first_band), unclipped_beta(pieces, residual, width)
    curvature, settled_share = _Curvature(subproblem, stiffness), 0 if width == EXACT else SETTLED_SHARE
    for step in range(MOST_STEPS):
        beta = np.where(in_band, unclipped, pieces.clip(unclipped))
        gradient = np.concatenate([v[:d] - transposed @ beta, pieces.sums - pieces.by_group(beta)])
        hessian = curvature.hessian(in_band)
        aim, new_penalty = (_newton_step(hessian, gradient, v), 0.0) if terms is None else terms(hessian, gradient, v)

        move, length = aim - v, 1.0
        rise = X @ move[:d] + pieces.by_piece(move[d:])
        if penalty is not None:  # The first step under constraints is taken whole, which makes v feasible.
            slope = v[:d] @ move[:d] + pieces.sums @ move[d:] + new_penalty - penalty
            length = _line_search(pieces, slope, move[:d] @ move[:d], unclipped, stiffness * rise, rise)
            new_penalty = penalty + length * (new_penalty - penalty)
        if not np.isfinite(length * move).all():
            break
        v, penalty = v + length * move, new_penalty
        residual -= length * rise
        unclipped -= length * stiffness * rise

        in_band, was_in_band = _in_band(pieces, residual, width), in_band
        few_changed = np.count_nonzero(in_band != was_in_band) <= int(settled_share * np.count_nonzero(was_in_band))
        has_settled = few_changed and (length > NEARLY_FULL_STEP or abs(rise).max() < TINY_MOVE * width)
        if width == EXACT:
            has_settled = (few_changed and length == 1) or abs(rise).max() < EXACT
        was_prediction = step == 0 and first_band != width
        if has_settled or (length == 0 and not was_prediction) or clock.expired:
            return Iterate(v, penalty), True
    return Iterate(v, penalty), False


def _newton_step(hessian: Array, gradient: Array, v: Array) -> Array:
    hessian.flat[:: len(v) + 1] *= 1 + JITTER
    _, move, failed = lapack.dposv(hessian.T, gradient)
    return v - (gradient / hessian.diagonal() if failed else move)


class _Curvature:
    """The Hessian of ½‖w‖² + ½ Σ stiffnessⱼ (w·xⱼ + b_g)² over a band, of which few pieces change in a step."""

    def __init__(self, subproblem: Subproblem, stiffness: Array):
        self._subproblem, self._stiffness = subproblem, stiffness
        self._band, self._of_band = np.zeros(len(stiffness), bool), np.zeros(0)

    def hessian(self, in_band: Array) -> Array:
        (pieces, X, _), changed = self._subproblem, in_band != self._band
        if np.count_nonzero(in_band) > max(WORTH_UPDATING, 2 * int(np.count_nonzero(changed))):
            self._of_band += self._of(changed & in_band) - self._of(changed & self._band)
        else:
            self._of_band = self._of(in_band)
        self._band, hessian, d = in_band, self._of_band.copy(), X.shape[1]
        hessian[np.diag_indices(d)] += 1  # from ½‖w‖²
        for group in range(len(pieces.sums)):
            # An offset with no piece in the band has no curvature, and is given that of all its pieces.
            if not (hessian[d + group, d + group] > 0 and in_band[pieces.members(group)].any()):
                hessian[d + group, d + group] = self._stiffness[pieces.members(group)].sum()
        return hessian

    def _of(self, is_counted: Array) -> Array:
        (pieces, X, _), counted, d = self._subproblem, np.flatnonzero(is_counted), self._subproblem.rows.shape[1]
        hessian = np.zeros((d + len(pieces.sums),) * 2)
        for group in range(len(pieces.sums) + (not pieces.is_one_group)):
            rows = counted if pieces.is_one_group else counted[pieces.group[counted] == group]
            moments = _moments(X, rows, self._stiffness[rows])
            hessian[:d, :d] += moments[:d]
            if group < len(pieces.sums):
                hessian[d + group, :d] = hessian[:d, d + group] = moments[d]
                hessian[d + group, d + group] = self._stiffness[rows].sum()
        return hessian


def _moments(X: Matrix, rows: Array, weights: Array) -> Array:
    """Σ weightᵢ xᵢxᵢᵀ over these rows, with Σ weightᵢ xᵢ as one more row."""
    moments = np.zeros((X.shape[1] + 1, X.shape[1]))
    if is_sparse(X):
        from svm_qp.methods.sparse_loops import add_outer_products  # Dense rows never wait for Numba.

        add_outer_products(X.data, X.indices, X.indptr, rows, weights, moments)
        return moments
    for start in range(0, len(rows), CHUNK):
        roots, scaled = np.sqrt(weights[start : start + CHUNK]), take(X, rows[start : start + CHUNK])
        scaled *= roots[:, None]
        moments[:-1] += scaled.T @ scaled
        moments[-1] += roots @ scaled
    return moments


def _line_search(pieces: Pieces, slope: float, curvature: float, unclipped: Array, fall: Array, rise: Array) -> float:
    """The length in [0, 1] at which the objective's slope, which is piecewise linear and rising, is near zero.

    Over a whole step, the scores go up by `rise` and the unclipped β's down by `fall`. `slope` and `curvature`
    are those of the objective without its losses.
    """

    def slope_at(length: float) -> float:
        beta = unclipped - length * fall
        return (
            slope
            + length * curvature
            - rise @ np.minimum(np.maximum(beta, pieces.low, out=beta), pieces.high, out=beta)
        )

    short, long, at_short, at_long = 0.0, 1.0, slope_at(0), slope_at(1)
    if not at_short < 0:
        return 0.0
    flat = -FLAT_ENOUGH * at_short
    if at_long <= flat:
        return 1.0
    for _ in range(MOST_TRIALS):
        # The secant's root, kept off the ends. Until a length has proved short, the root is often tiny.
        length = short + (long - short) * min(max(at_short / (at_short - at_long), 0.1), 0.9 if short else 0.5)
        here = slope_at(length)
        if abs(here) <= flat:
            return length
        if here < 0:
            short, at_short = length, here
        else:
            long, at_long = length, here
    return short
