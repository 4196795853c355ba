"""P and D under affine constraints, from the rows' β and the constraints' multipliers λ.

    D = t·β + target·λ − ½‖Σβφ + Σλφ‖²,    with  Σβ + coupling·λ = s  over each group

No point in float64 meets an equation exactly, so P is for the constraints as loosened by their `constraints` residual,
and is charged twice what that is worth at λ's prices.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from svm_qp.certificate.bounds import Assessment, Bounds, dual_objective
from svm_qp.certificate.constraint_space import ConstraintsInSpace
from svm_qp.certificate.feasible import repaired, repaired_multipliers
from svm_qp.certificate.linear_space import LinearSpace
from svm_qp.certificate.offsets import best_offsets
from svm_qp.certificate.space import UNIT, Bounded, Evaluation, Space
from svm_qp.problem.pieces import Pieces
from svm_qp.support.arrays import Array

FEASIBLE = 1e-7  # the violation of a user's constraint, in its sizes, beyond which a point proves nothing
WEAK_COUPLING = 1e-3  # A line that a unit of the offsets moves by fewer sizes is not met by moving them.
MOST_CORRECTIONS = 3


class ConstrainedBounds(Bounds):
    def __init__(
        self,
        constraints: ConstraintsInSpace,
        multipliers: Array,
        suggested: Array | None,
        pieces: Pieces,
        space: Space,
        beta: Array,
        f: Evaluation,
        tol: float,
    ):
        """`suggested` offsets are tried if the best ones are not found without them, as with two that are coupled."""
        self.constraints, self.suggested = constraints, suggested
        self.multipliers, self.dual_pieces, self._sums_error = repaired_multipliers(
            pieces, constraints.stated, multipliers
        )
        self._left_side = constraints.left_side(f)
        super().__init__(pieces, space, beta, f, tol)
        self._sizes = constraints.sizes(math.sqrt(abs(f.squared_norm.value) + 2 * abs(self.dual.value)) or np.inf)

    def at(self, offsets: Array | None) -> Assessment:
        """The best offsets are those that the Lagrangian has, moved onto the constraints that depend on them."""
        if offsets is not None:
            return self._assessment(offsets, (offsets, offsets))
        low, high = (self._from_origin(ends) for ends in best_offsets(self.dual_pieces, self._kinks()))
        best = None
        for trial in self._trials((low + high) / 2):
            found = self._assessment(trial, (low, high))
            best = found if best is None or found.certificate.relative_gap < best.certificate.relative_gap else best
            if best.certificate.holds:
                break
        assert best is not None
        return best

    def _trials(self, lagrangians: Array) -> Iterator[Array]:
        for start in [lagrangians] + ([] if self.suggested is None else [self.suggested]):
            yield (moved := self._onto_the_constraints(start))
            if moved is not start:
                yield start

    def _lower_bound(self) -> None:
        constraints, multipliers, space = self.constraints, self.multipliers, self.space
        self.feasible, drift = repaired(self.dual_pieces, self.beta)
        beta, size = space.by_row(self.feasible), space.by_row(abs(self.feasible))
        pulls = abs(multipliers) @ constraints.stated.on_scores_size
        row_drift = size * (drift + UNIT * (space.per_row - 1 + (pulls > 0)))
        row_drift += (np.count_nonzero(multipliers) + 2) * UNIT * pulls
        besides = [constraints.pull_on_w(multipliers)] if isinstance(space, LinearSpace) else []
        norm, self.distance = space.dual_norm(beta + constraints.pull(multipliers), row_drift, self.f, *besides)

        of_rows, gains = dual_objective(self.dual_pieces, self.beta, self.feasible, drift, norm), self._gains()
        error = of_rows.error + gains.error + self._cost_of_missed_sums()
        self.dual = Bounded(of_rows.value + gains.value, error + UNIT * abs(of_rows.value))

    def _gains(self) -> Bounded:
        gains = self.constraints.target * self.multipliers
        return Bounded(gains.sum(), (np.count_nonzero(gains) + 4) * UNIT * abs(gains).sum())

    def _cost_of_missed_sums(self) -> float:
        """Some β must take up the rounding in the sums. That costs at most its target and its score, for each unit."""
        if not (missed := float(self._sums_error.sum())):
            return 0.0
        scores = abs(self.scores).max() + np.max(self.error) + abs(float(self.f.constant.value))
        longest = self.space.lengths().max() if self.distance else 0.0
        return float(2 * missed * (self.target_size.max() + scores + self.distance * longest))

    def _residual(self, offsets: Array) -> Bounded:
        """Each line's target less its left side."""
        coupling, target, shifts = self.constraints.coupling, self.constraints.target, self.constant + offsets
        residual = target - self._left_side.value - coupling @ shifts
        error = self._left_side.error + 4 * UNIT * (abs(target) + abs(coupling) @ abs(shifts))
        return Bounded(residual.astype(np.float64), error.astype(np.float64))

    def _onto_the_constraints(self, offsets: Array) -> Array:
        slopes = self.constraints.coupling / self._sizes[:, None]
        depends = abs(slopes).sum(axis=1) * self.pieces.unit > WEAK_COUPLING
        is_tight = depends & ((self.multipliers != 0) | self.constraints.stated.is_equation)
        for correction in range(MOST_CORRECTIONS if depends.any() else 0):
            residual = self._residual(offsets).value / self._sizes
            newcomers = depends & (residual > 0) & ~is_tight
            if not np.isfinite(residual).all() or not (newcomers.any() or (correction == 0 and is_tight.any())):
                break
            if correction or not is_tight.any():  # Only the worst need be met exactly.
                is_tight[np.where(newcomers, residual, 0).argmax()] = True
            offsets = offsets + np.linalg.lstsq(slopes[is_tight], residual[is_tight], rcond=WEAK_COUPLING)[0]
        stated = self.constraints.stated
        if len(offsets) == 1 and len(on_b := np.flatnonzero(is_tight & stated.is_on_offsets_alone)):
            return stated.target[on_b[:1]] / stated.on_offsets[on_b[0]] + 0.0  # so that b == 0 holds exactly
        return offsets

    def _assessment(self, offsets: Array, offset_range: tuple[Array, Array], reach: Array | None = None) -> Assessment:
        found = super()._assessment(offsets, offset_range, reach)
        certificate, (residual, error) = found.certificate, self._residual(found.offsets)
        broken, prices = self.constraints.stated.shortfall(residual), 2 * abs(self.multipliers)
        violation = float((np.maximum(broken - error, 0) / self._sizes).max(initial=0))
        # Under a hard margin, P is that of f stretched to meet the margins, which moves the constraints as much.
        is_feasible = violation + certificate.residuals.get("hard_margin", 0) <= FEASIBLE
        certificate = replace(
            certificate,
            primal=certificate.primal + float(prices @ (broken + error)) if is_feasible else math.inf,
            rounding=certificate.rounding + float(prices @ error),
            residuals=certificate.residuals | {"constraints": violation},
        )
        return found._replace(certificate=certificate, constraint_residual=residual)
