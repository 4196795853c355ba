"""What a CVXPY model returned for a pool: taken back to the user's rows, and held against the certified optimum."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from svm_qp.certificate import Certificate
from svm_qp.certificate.feasible import repaired
from svm_qp.problem.hinge import margins_of, point_of
from svm_qp.problem.pieces import Point
from svm_qp.reductions.condition import HEADROOM, Conditioned
from svm_qp.reductions.pool import DROPPED, Pool
from svm_qp.solution import Readout
from svm_qp.support.arrays import Array

# Where w is only known as Σβφ, the scores are allowed this share of the terms that cancel in them.
CANCELLATION = 1e-13
CAP_REACHED = "at the cap that conditioning put on C"


class ModelAnswer(NamedTuple):
    pool: Pool
    readout: Readout  # on the pool's rows, in the user's units, and with b measured from the pool's origin

    @classmethod
    def from_conditioned(cls, pool: Pool, conditioned: Conditioned, raw: Readout) -> Self:
        y, unit = pool.pieces.target, conditioned.unit
        beta, w, offsets = conditioned.restore(raw.alpha * y, raw.w, np.array([raw.b]))
        # The cap is exact only if it holds nothing back. If it does, this is the answer to another problem.
        is_held_back = ((conditioned.cut_off > 0) & (raw.alpha > 0.99 * conditioned.subproblem.pieces.span)).any()
        restored = replace(
            raw,
            status=CAP_REACHED if is_held_back else raw.status,
            objective=unit * raw.objective,
            alpha=beta * y,
            mu=None if raw.mu is None else unit * raw.mu + conditioned.cut_off,
            w=w,
            b=float(offsets[0]),
        )
        return cls(pool, restored)

    @classmethod
    def from_whole(cls, pool: Pool, raw: Readout) -> Self:
        """From the model of the user's problem as it stands, given a pool that keeps its rows as they are."""
        assert raw.margins is not None
        rows, features = pool.kept, pool.subproblem
        alpha, mu = raw.alpha[rows], None if raw.mu is None else raw.mu[rows]
        w = None if features.is_gram else raw.w
        if w is None and not features.is_gram:
            w = features.rows.T @ (alpha * pool.pieces.target)
        answer = cls(pool, replace(raw, alpha=alpha, mu=mu, xi=raw.xi[rows], margins=raw.margins[rows], w=w))
        return cls(pool, replace(answer.readout, b=raw.b + pool.score_of_origin(answer.point)))

    @property
    def point(self) -> Point:
        """The answer as a point of the pool."""
        assert self.readout.margins is not None
        return point_of(self.pool.pieces.target, self.readout.alpha, self.readout.margins, self.readout.w)

    def on_all_rows(self, residual: Array) -> Readout:
        """The raw values on the user's rows, given those rows' residuals at a point close to this answer.

        The model never saw a dropped row, which has α = 0 and μ = C. A kept row has its own raw margin and ξ, and
        any other row has the ξ of its margin.
        """
        pool, raw, point = self.pool, self.readout, self.point
        margins = margins_of(pool.original.target, pool.at_own_offsets(residual, point.residual))
        xi, is_kept = np.maximum(1 - margins, 0), pool.slots < len(pool.kept)
        rows, slots = pool.members[is_kept], pool.slots[is_kept]
        xi[rows], margins[rows] = raw.xi[slots], margins_of(pool.pieces.target, point.residual)[slots]
        mu = None if raw.mu is None else np.where(pool.labels == DROPPED, pool.original.span, pool.shared(raw.mu))
        b = raw.b - pool.score_of_origin(point)
        return replace(raw, alpha=pool.shared(raw.alpha), mu=mu, xi=xi, margins=margins, b=b)

    def textbook_objectives(self) -> tuple[float, float, float]:
        """The pool's dual objective at the raw α, its primal objective at the raw w and b, and that at the raw ξ.

        They are stated here without the model, so they fall apart if the model is not the textbook's.
        """
        (pieces, rows, is_gram), (beta, _, w) = self.pool.subproblem, self.point
        feasible = repaired(pieces, beta)[0]
        if is_gram:
            scores, cancelled = rows @ beta, abs(rows) @ abs(beta)
            squared_norm, dual_squared_norm = beta @ scores, feasible @ rows @ feasible
        else:
            scores, cancelled = rows @ w, abs(rows) @ (abs(rows).T @ abs(beta))
            squared_norm, dual_squared_norm = w @ w, np.sum((rows.T @ feasible) ** 2)  # type: ignore[operator]
        dual = pieces.target @ feasible - abs(pieces.target) @ abs(beta - feasible) - dual_squared_norm / 2

        residual = pieces.target - scores - self.readout.b
        residual -= np.clip(residual, -CANCELLATION * cancelled, CANCELLATION * cancelled)
        # A box far longer than any β has the same optimum, and would only magnify the solver's tolerance.
        boxes = pieces.capped(HEADROOM * abs(beta).max())
        primal = squared_norm / 2 + np.maximum(boxes.high * residual, boxes.low * residual).sum()
        return float(dual), float(primal), float(dual_squared_norm / 2 + boxes.span @ self.readout.xi)


def miss(certificate: Certificate, value: float, dual: float, primal: float, with_xi: float) -> float:
    """How far a model's optimal value, and the objectives of its raw answer, lie outside the certified bounds."""
    outside = np.max(
        [0, certificate.dual - min(dual, value, with_xi), max(primal, value, with_xi) - certificate.primal]
    )
    return float(outside / abs(certificate.primal)) if outside else 0.0
