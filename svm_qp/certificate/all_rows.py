"""From the certificate of some means to one for all the rows that they stand for.

Means have no larger loss than their rows, so D holds for the rows too, but for the rounding in the means. P holds once
the rows' own loss has taken the place of the means'. Neither step needs to know of the user's terms on w and b.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svm_qp.certificate.bounds import Assessment, Bounds, doubt_in
from svm_qp.certificate.certificate import Certificate
from svm_qp.certificate.choose_space import space_of
from svm_qp.certificate.feasible import MOST_DRIFT
from svm_qp.certificate.space import UNIT, Bounded, Evaluation
from svm_qp.support.arrays import Array

NEGLIGIBLE = 1e-10  # of the objective. With more rounding, the rows on the margin are scored in extended precision.


def loss_of(problem: Any, found: Any) -> Bounded:
    """The primal objective of a linear problem at this `w` and `b`, without ½‖w‖²."""
    pieces, space = problem._pieces(), space_of(problem)

    def at(f: Evaluation) -> Assessment:
        bounds = Bounds(pieces, space, np.zeros(pieces.n), f._replace(squared_norm=Bounded(0.0, 0.0)), 0.0)
        return bounds.at(np.array([found.b] * len(pieces.sums)))

    result = at(f := space.evaluate(found.w))
    if result.certificate.rounding > NEGLIGIBLE * (result.certificate.primal + f.squared_norm.value):
        is_doubtful = abs(pieces.target - result.scores) <= doubt_in(f, pieces, space)
        result = at(space.evaluate(found.w, exact_rows=np.flatnonzero(space.by_row(is_doubtful))))
    return Bounded(result.certificate.primal - result.certificate.rounding, result.certificate.rounding)


def for_all_rows(pooled: Any, losses: list[Bounded], tilt: Array | None, tol: float) -> Certificate:
    """`pooled` is the pool's solution, and `losses` are those of the rows there, in parts.

    `tilt` bounds how far Σβx and Σβy over the pool are from those over the rows. With none, the pool is only a sketch.
    """
    certificate, of_pool = pooled.certificate, loss_of(pooled.problem, pooled)
    value, error = (math.fsum(column) for column in zip(*losses, strict=True))
    error += of_pool.error + 4 * UNIT * (value + of_pool.value)
    primal = certificate.primal + (value - of_pool.value) + error

    dual, allowance = -math.inf if pooled.terms else min(certificate.dual, 0.0), 0.0
    if tilt is not None:
        # It tilts the Lagrangian. That counts at the true optimum, which is near w, since ½‖w‖² is curved.
        at_w, slope = float(tilt @ np.append(abs(pooled.w), 1)), float(np.linalg.norm(tilt[:-1]))
        distance = slope + math.sqrt(slope**2 + 2 * max(primal - certificate.dual + at_w, 0))
        allowance = at_w + (slope * distance if slope else 0.0)
        dual = max(dual, certificate.dual - allowance)
    residuals = certificate.residuals | {"pooling": max(value - of_pool.value, 0.0)}
    rounding = certificate.rounding + error + allowance
    return replace(certificate, primal=primal, dual=dual, rounding=rounding, residuals=residuals, tol=tol)


def tilt_of(pooled: Any, is_mean: Array, remainders: Array, relative_error: float, sizes: Array) -> Array:
    """The true means are the pool's plus their remainders, to within an error relative to each column's size."""
    beta, residuals = (pooled.problem._signs * pooled._answer.alpha).sum(axis=1), pooled.certificate.residuals
    repair = 2 * (residuals.get("balance", 0) + residuals.get("box", 0)) + MOST_DRIFT * abs(beta).sum()
    of_sums = (len(remainders) + 2) * UNIT * (abs(beta[is_mean]) @ abs(remainders))
    unknown = relative_error * abs(beta[is_mean]).sum() + 2 * UNIT * repair * is_mean.any()
    return abs(beta[is_mean] @ remainders) + of_sums + unknown * sizes
