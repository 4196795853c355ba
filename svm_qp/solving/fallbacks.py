"""The last steps of a plan. Each solves an easier problem, whose answer may also be this one's."""

from dataclasses import dataclass, replace

import numpy as np

from svm_qp.certificate import LinearSpace
from svm_qp.methods.interior import INTERIOR
from svm_qp.problem.pieces import Pieces
from svm_qp.reductions.cancel import Cancelled
from svm_qp.reductions.pool import Pool
from svm_qp.reductions.shrink import Shrunk
from svm_qp.solving.incumbent import Candidate, Incumbent
from svm_qp.solving.rounds import current_pool
from svm_qp.solving.state import State
from svm_qp.solving.steps import SolvePoolByInteriorPoint, Step

NEARLY_MET = 1e-3  # units
ROOMS_FOR_BETA = 1e3, 1e6  # Boxes of so many times ‖w‖² for a unit are tried. β needs about 1.


@dataclass(frozen=True)
class CancelOpposites:
    """Where a huge C weighs on rows that have both labels, solve without the part of it that cancels."""

    def run(self, state: State) -> None:
        cancelled = Cancelled(state.pieces, state.space)
        if not (abs(cancelled.taken_out) > cancelled.pieces.span).any():
            return
        state.route.add("contradicting rows cancelled")
        if (found := _solved_instead(state, cancelled.pieces)) is not None:
            _offer_again(state, found._replace(beta=cancelled.expand(found.beta)))


@dataclass(frozen=True)
class ShrinkColumns:
    """Where some columns are huge, solve with those shrunk."""

    steps: tuple[Step, ...]

    def run(self, state: State) -> None:
        if not isinstance(state.space, LinearSpace) or len((shrunk := Shrunk(state.pieces, state.space)).huge) == 0:
            return
        state.route.add("huge columns shrunk")
        incumbent = Incumbent(state.pieces, space := shrunk.space(), state.goal)
        _run_all(self.steps, replace(state, space=space, incumbent=incumbent, point=None, is_close=False, pool=None))
        if (found := incumbent.best) is not None and found.assessment.certificate.holds:
            state.incumbent.offer(shrunk.restore(found.beta, found.assessment.coefficients), INTERIOR)


@dataclass(frozen=True)
class LowerC:
    """Where f meets every target, a lower C gives the same f, and does not make a problem of the rounding in y."""

    def run(self, state: State) -> None:
        pieces, best = state.pieces, state.incumbent.best
        if best is None or np.median(abs(pieces.target - best.assessment.scores)) > NEARLY_MET * pieces.unit:
            return
        shortest = min(pieces.span[pieces.span > 0].min(), abs(pieces.sums).max() or np.inf)
        for room in ROOMS_FOR_BETA:
            if 0 < (share := room * best.assessment.squared_norm / pieces.unit / shortest) < 1 and not state.is_over:
                state.route.add("C lowered")
                if (found := _solved_instead(state, pieces.scaled(share))) is not None:
                    _offer_again(state, found)


@dataclass(frozen=True)
class IgnoreConstraints:
    """Solve without the user's constraints, in case none of them binds."""

    steps: tuple[Step, ...]

    def run(self, state: State) -> None:
        state.route.add("without your constraints")
        free = replace(state, incumbent=Incumbent(state.pieces, state.space, state.goal), is_pooled=None)
        _run_all(self.steps, free)
        if state.constraints is not None and (found := free.incumbent.best) is not None:
            _offer_again(state, found._replace(multipliers=np.zeros(state.constraints.stated.m)))


def _run_all(steps: tuple[Step, ...], state: State) -> None:
    for step in steps:
        if not state.is_over:
            step.run(state)


def _solved_instead(state: State, pieces: Pieces) -> Candidate | None:
    """The best point for the same rows with other boxes."""
    incumbent = Incumbent(pieces, state.space, state.goal, state.constraints)
    pool = Pool(pieces, state.space, current_pool(state).labels)
    SolvePoolByInteriorPoint().run(replace(state, pieces=pieces, incumbent=incumbent, pool=pool))
    return incumbent.best


def _offer_again(state: State, found: Candidate) -> None:
    f = found.assessment
    state.incumbent.offer_function(found.beta, f.coefficients, INTERIOR, None, found.multipliers, f.offsets)
