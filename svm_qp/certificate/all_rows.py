"""From the certificate of some means to one for all the rows that they stand for.

Means have no larger loss than their rows, so D holds for the rows too, but for the rounding in the means. P holds once
the rows' own loss has taken the place of the means'. Neither step needs to know of the user's terms on w and b.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from svm_qp.certificate.bounds import Bounds
from svm_qp.certificate.certificate import Certificate
from svm_qp.certificate.choose_space import space_of
from svm_qp.certificate.space import UNIT, Bounded
from svm_qp.support.arrays import Array


def loss_of(problem: Any, found: Any) -> Bounded:
    """The primal objective of a linear problem at this `w` and `b`, without ½‖w‖²."""
    pieces, space = problem._pieces(), space_of(problem)
    f = space.evaluate(found.w)._replace(squared_norm=Bounded(0.0, 0.0))
    offsets = np.array([found.b] * len(pieces.sums))
    certificate = Bounds(pieces, space, np.zeros(pieces.n), f, 0.0).at(offsets).certificate
    return Bounded(certificate.primal - certificate.rounding, certificate.rounding)


def for_all_rows(
    pooled: Any, losses: list[Bounded], error_of_x: Array, error_of_y: float, tol: float, floor: float
) -> Certificate:
    """`pooled` is the means' solution, and `losses` are those of the rows there, in parts.

    The errors are those of the means, times their penalties and added up. No objective is below `floor`.
    """
    certificate, of_means = pooled.certificate, loss_of(pooled.problem, pooled)
    value, error = (math.fsum(column) for column in zip(*losses, strict=True))
    error += of_means.error + 4 * UNIT * (value + of_means.value)
    primal = certificate.primal + (value - of_means.value) + error

    # The means' rounding tilts the objective. That counts at the true optimum, which is near w, since ½‖w‖² is curved.
    at_w, tilt = error_of_y + float(error_of_x @ abs(pooled.w)), float(np.linalg.norm(error_of_x))
    distance = tilt + math.sqrt(tilt**2 + 2 * max(primal - certificate.dual + at_w, 0))
    dual = max(certificate.dual - at_w - (tilt and tilt * distance), min(certificate.dual, floor))
    rounding = certificate.rounding + error + (certificate.dual - dual)
    residuals = certificate.residuals | {"pooling": max(value - of_means.value, 0.0)}
    return replace(certificate, primal=primal, dual=dual, rounding=rounding, residuals=residuals, tol=tol)
