"""The best point so far. A point gets here only through the certificate, and reaches the user only from here."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from svm_qp.certificate import Assessment, Space, assess
from svm_qp.certificate.constrained import ConstrainedBounds
from svm_qp.certificate.constraint_space import ConstraintsInSpace
from svm_qp.certificate.feasible import repaired, repaired_multipliers
from svm_qp.methods.method import Goal
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.solving.model_answer import ModelAnswer
from svm_qp.support.arrays import Array


class Candidate(NamedTuple):
    beta: Array
    assessment: Assessment
    solver: str
    answer: ModelAnswer | None = None  # the CVXPY model's, if the point was refined from that
    fields: Mapping[str, Any] = {}  # of the Solution, where the user's terms change the textbook's
    is_raw: bool = False  # whether it is the model's own point, which the certificate has then tested
    multipliers: Array | None = None  # of the user's affine constraints


class Incumbent:
    def __init__(self, pieces: Pieces, space: Space, goal: Goal, constraints: ConstraintsInSpace | None = None):
        self.pieces, self.space, self._goal, self.constraints = pieces, space, goal, constraints
        self.best: Candidate | None = None
        self.lower_bounds: list[float] = []  # of every point so far

    @property
    def is_certified(self) -> bool:
        return self.best is not None and self.best.assessment.certificate.holds

    def offer(self, point: Point, solver: str, answer: ModelAnswer | None = None) -> Point:
        """Certify a point on all pieces. Gives it back with its exact residuals."""
        beta, multipliers = self.pieces.clip(np.nan_to_num(point.beta, posinf=0, neginf=0)), None
        if self.constraints is None:
            coefficients = self.space.coefficients(self.space.by_row(beta), point.w)
        else:
            beta, multipliers, coefficients = self._under_constraints(self.constraints, point._replace(beta=beta))
        assessment = self.offer_function(beta, coefficients, solver, answer, multipliers, point.offsets)
        if self.pieces.may_cost_nothing and not self.is_certified:
            self._offer_zero(beta, assessment, solver, answer, multipliers)
        residual = self.pieces.target - assessment.scores - self.pieces.give(beta)
        return Point(beta, residual, point.w, assessment.offsets, multipliers, assessment.constraint_residual)

    def offer_function(
        self,
        beta: Array,
        coefficients: Array,
        solver: str,
        answer: ModelAnswer | None = None,
        multipliers: Array | None = None,
        offsets: Array | None = None,
    ) -> Assessment:
        """Certify a β together with a function that need not be Σβφ. Only constraints have a use for offsets."""
        bounds_of = None
        if self.constraints is not None and multipliers is not None:
            bounds_of = partial(ConstrainedBounds, self.constraints, multipliers, offsets)
        assessment = assess(self.pieces, self.space, beta, coefficients, None, self._goal.tol, bounds_of=bounds_of)
        self.keep(Candidate(beta, assessment, solver, answer, multipliers=multipliers))
        return assessment

    def _under_constraints(self, constraints: ConstraintsInSpace, point: Point) -> tuple[Array, Array, Array]:
        """β, λ and the function. They are repaired first, so that a kernel need be evaluated for only one function."""
        given = np.zeros(constraints.stated.m) if point.multipliers is None else point.multipliers
        multipliers, pieces, _ = repaired_multipliers(
            self.pieces, constraints.stated, np.nan_to_num(given, posinf=0, neginf=0)
        )
        beta = repaired(pieces, point.beta)[0]
        coefficients = constraints.coefficients(self.space.by_row(beta), multipliers) if point.w is None else point.w
        return beta, multipliers, constraints.stated.snapped(coefficients, multipliers)

    def _offer_zero(
        self, beta: Array, found: Assessment, solver: str, answer: ModelAnswer | None, multipliers: Array | None
    ) -> None:
        """No method reaches an optimum of 0 exactly, so w = 0 itself is tried if β leaves room for that."""
        zero = np.zeros(len(found.coefficients))
        if self.pieces.allows_zero:
            idle = None if multipliers is None else 0 * multipliers
            self.offer_function(np.zeros(len(beta)), zero, solver, answer, idle)
        elif found.certificate.dual >= -self.space.resolution(beta):
            self.offer_function(beta, zero, solver, answer, multipliers)

    def keep(self, candidate: Candidate) -> None:
        gap = candidate.assessment.certificate.relative_gap
        self.lower_bounds.append(candidate.assessment.certificate.dual)
        if self.best is None or gap < self.best.assessment.certificate.relative_gap:
            self.best = candidate
        self._goal.bar.show(candidate.solver, gap)
