"""What a CVXPY model returned for a pool: taken back to the user's rows, and held against the certified optimum."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from svm_qp.certificate import Certificate
from svm_qp.certificate.bounds import dual_objective
from svm_qp.certificate.feasible import repaired
from svm_qp.certificate.space import Bounded
from svm_qp.kernels import Linear
from svm_qp.kernels.given import Semidefinite
from svm_qp.problem import BaseProblem
from svm_qp.problem.answer import Answer, Layout
from svm_qp.problem.pieces import Point
from svm_qp.reductions.border import Stated
from svm_qp.reductions.condition import HEADROOM, Conditioned
from svm_qp.reductions.pool import DROPPED, Pool
from svm_qp.reductions.subproblem import Subproblem
from svm_qp.solution import Readout
from svm_qp.support.arrays import Array

# Where w is only known as Σβφ, the scores are allowed this share of the terms that cancel in them.
CANCELLATION = 1e-13
CAP_REACHED = "at the cap that conditioning put on C"


def problem_like(problem: BaseProblem, subproblem: Subproblem) -> BaseProblem:
    """The subproblem as a problem of the same kind, for the textbook's model to be stated on."""
    pieces, rows, is_gram = subproblem
    rows = rows[:: problem._pieces_per_row]
    if is_gram:
        return problem._with_pieces(pieces, rows[:, :: problem._pieces_per_row], Semidefinite())
    return problem._with_pieces(pieces, rows, Linear())


class ModelAnswer(NamedTuple):
    """On the pool's rows and in the user's units, with the offsets measured from the pool's origin."""

    stated: Stated
    layout: Layout
    raw: Answer
    w: Array | None
    readout: Readout  # for its status, value, form and solver
    multipliers: Array = np.zeros(0)  # of the constraints in the border
    objective_unit: float = 1.0  # of the model

    @classmethod
    def from_conditioned(cls, stated: Stated, conditioned: Conditioned, problem: BaseProblem, readout: Readout) -> Self:
        layout, raw, unit = problem._layout, problem._answer_in(readout), conditioned.unit
        multipliers = np.zeros(0) if readout.multipliers is None else readout.multipliers
        _, w, offsets = conditioned.restore(np.append(layout.beta(raw.alpha), multipliers), readout.w, raw.offsets)
        caps = layout.caps(conditioned.capped)
        cut_off = np.where(caps < np.inf, layout.caps(conditioned.original.pieces.own) - caps, 0)
        # The cap is exact only if it holds nothing back. If it does, this is the answer to another problem.
        is_held_back = ((cut_off > 0) & (unit * raw.alpha > 0.99 * caps)).any()
        mu = None if raw.mu is None else unit * raw.mu + cut_off
        xi, shortfall = conditioned.residual_unit * raw.xi, conditioned.residual_unit * raw.shortfall
        status = CAP_REACHED if is_held_back else readout.status
        readout = replace(readout, status=status, objective=conditioned.objective_unit * readout.objective)
        restored = Answer(unit * raw.alpha, mu, xi, shortfall, offsets)
        return cls(stated, layout, restored, w, readout, unit * multipliers, conditioned.objective_unit)

    @classmethod
    def from_whole(cls, stated: Stated, problem: BaseProblem, readout: Readout) -> Self:
        """From the model of the user's problem as it stands, given a pool that keeps its rows as they are."""
        pool, multipliers = stated.pool, stated.in_own_units(readout.multipliers)
        rows, features, whole = pool.kept_rows, stated.subproblem, problem._answer_in(readout)
        layout, mu = problem._layout.take(rows), None if whole.mu is None else whole.mu[rows]
        raw = Answer(whole.alpha[rows], mu, whole.xi[rows], whole.shortfall[rows], whole.offsets)
        w = None if features.is_gram else readout.w
        if w is None and not features.is_gram:
            w = features.rows.T @ np.append(layout.beta(raw.alpha), multipliers)
        answer = cls(stated, layout, raw, w, readout, multipliers)
        return answer._replace(raw=raw._replace(offsets=raw.offsets + stated.score_of_origin(answer.point)))

    @property
    def pool(self) -> Pool:
        return self.stated.pool

    @property
    def point(self) -> Point:
        """The answer as a point of the stated subproblem."""
        point = self.layout.point(self.pool.pieces, self.raw, self.w)
        if len(self.multipliers) == 0:
            return point
        (pieces, rows, is_gram), n = self.stated.subproblem, len(point.beta)
        beta = np.append(point.beta, self.multipliers)
        left_side = rows[n:] @ (beta if is_gram else self.w) + pieces.by_piece(self.raw.offsets)[n:]
        return point._replace(beta=beta, residual=np.append(point.residual, pieces.target[n:] - left_side))

    def on_all_rows(self, problem: BaseProblem, residual: Array) -> Readout:
        """The raw values on the user's rows, given those rows' residuals at a point close to this answer.

        The model never saw a dropped row, which has α = 0 and μ = C. A kept row has its own raw margin and ξ, and
        any other row has the ξ of its margin.
        """
        pool, raw, point, layout, per_row = self.pool, self.raw, self.point, problem._layout, problem._pieces_per_row

        def shared(values: Array) -> Array:
            return np.column_stack([pool.shared(column.repeat(per_row))[::per_row] for column in values.T])

        shortfall = layout.signed(pool.at_own_offsets(residual, point.residual))
        xi, is_kept = np.maximum(shortfall, 0), pool.slots < len(pool.kept)
        rows, slots = pool.members[is_kept] // per_row, pool.slots[is_kept] // per_row
        xi[rows], shortfall[rows] = raw.xi[slots], raw.shortfall[slots]
        is_dropped = pool.labels[::per_row, None] == DROPPED
        mu = None if raw.mu is None else np.where(is_dropped, layout.caps(pool.original), shared(raw.mu))
        answer = Answer(shared(raw.alpha), mu, xi, shortfall, raw.offsets - self.stated.score_of_origin(point))
        w, multipliers = self.w if problem.is_linear else None, self.stated.on_all_pieces(point).multipliers
        return replace(self.readout, **problem._fields_of(answer), w=w, multipliers=multipliers)

    def textbook_objectives(self) -> tuple[float, float, float]:
        """The pool's dual objective at the raw α, its primal objective at the raw w and b, and that at the raw ξ.

        They are stated here without the model, so they fall apart if the model is not the textbook's.
        """
        (pieces, rows, is_gram), (beta, _, w, *_) = self.stated.subproblem, self.point
        own, n, multipliers = pieces.own, pieces.own.n, pieces.clip(beta)[pieces.own.n :]
        left_to_the_rows = replace(own, sums=own.sums - multipliers @ pieces.membership()[n:])
        feasible = np.append(repaired(left_to_the_rows, beta[:n])[0], multipliers)
        if is_gram:
            scores, cancelled = rows @ beta, abs(rows) @ abs(beta)
            squared_norm, dual_squared_norm = beta @ scores, feasible @ rows @ feasible
        else:
            scores, cancelled = rows @ w, abs(rows) @ (abs(rows).T @ abs(beta))
            squared_norm, dual_squared_norm = w @ w, np.sum((rows.T @ feasible) ** 2)  # type: ignore[operator]
        dual = dual_objective(pieces, beta, feasible, 0.0, Bounded(dual_squared_norm, 0.0)).value

        residual = pieces.target - scores - pieces.by_piece(self.raw.offsets)
        residual -= np.clip(residual, -CANCELLATION * cancelled, CANCELLATION * cancelled)
        # A box far longer than any β has the same optimum, and would only magnify the solver's tolerance.
        longest, rent = HEADROOM * abs(beta).max(), pieces.sums_at(beta) @ self.raw.offsets
        losses, slacks = (
            self.layout.slack_costs(own.capped(longest), xi).sum()
            for xi in (self.layout.signed(residual[:n]).clip(0), self.raw.xi)
        )
        losses += longest * pieces.violation(0 * beta, residual)[n:].sum()  # for any broken constraints
        return float(dual), float(squared_norm / 2 + rent + losses), float(dual_squared_norm / 2 + rent + slacks)


def miss(certificate: Certificate, size: float, value: float, dual: float, primal: float, with_xi: float) -> float:
    """How far a model's optimal value, and the objectives of its raw answer, lie outside the certified bounds."""
    outside = np.max(
        [0, certificate.dual - min(dual, value, with_xi), max(primal, value, with_xi) - certificate.primal]
    )
    return float(outside / size) if outside else 0.0
