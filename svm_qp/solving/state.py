"""What the steps of one solve are given, and what they leave for one another."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np

from svm_qp.certificate import Space, pieces_in, space_of
from svm_qp.certificate.constraint_space import ConstraintsInSpace
from svm_qp.kernels.gram import SMALL
from svm_qp.methods.method import Goal
from svm_qp.problem import BaseProblem, inputs
from svm_qp.problem.constraints import Constraints
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.problem.problem import require_problem
from svm_qp.reductions.border import Bordered, Stated
from svm_qp.reductions.pool import FREE_RESIDUAL, NEWCOMERS, Pool
from svm_qp.solution import Readout
from svm_qp.solving.incumbent import Candidate, Incumbent
from svm_qp.solving.model_answer import ModelAnswer
from svm_qp.support.arrays import Array, smallest
from svm_qp.support.clock import Clock
from svm_qp.support.progress import Progress, ProgressBar
from svm_qp.support.threads import cores

REMOTE = 100  # A constraint with this many sizes of room at the origin would cost a solver its digits.

# (problem, its affine constraints, solver, seconds, whether the solver must be patient) → what that problem's CVXPY
# model returned, if anything
RunModel: TypeAlias = Callable[[BaseProblem, Constraints | None, str, float, bool], Readout | None]


class Route:
    """What ran, in order and in words. A part that a step repeats in rounds is named once, as it last was."""

    def __init__(self) -> None:
        self._steps: list[dict[str, str]] = [{}]

    def begin_step(self) -> None:
        self._steps.append({})

    def add(self, part: str, detail: str = "") -> None:
        self._steps[-1][part] = f"{part} {detail}".strip()

    def __str__(self) -> str:
        return ", ".join(words for step in self._steps for words in step.values())


@dataclass
class State:
    problem: Any  # of any kind
    pieces: Pieces
    space: Space  # where the steps work. The incumbent may certify in another.
    goal: Goal
    incumbent: Incumbent
    run_model: RunModel | None = None
    fallback: Callable[["State"], Candidate] | None = None  # what to report if no step offers anything
    route: Route = field(default_factory=Route)

    point: Point | None = None  # the start, and then the latest guess
    guessed_by: str | None = None
    is_close: bool = False  # whether that method got near the optimum
    pool: Pool | None = None  # the latest pool
    answer: ModelAnswer | None = None  # the latest that a CVXPY model gave
    is_pooled: Array | None = None  # for each line of the constraints. A remote one is left out until a point is near.

    @classmethod
    def of(
        cls,
        problem: BaseProblem,
        tol: float,
        clock: Clock,
        progress: Progress,
        space: Space | None = None,
        run_model: RunModel | None = None,
        constraints: Constraints | None = None,
    ) -> Self:
        problem, tol = require_problem(problem), inputs.read_tol(tol)
        # A small problem is slow only while CVXPY is first imported, which no bar could show.
        goal = Goal(tol, clock, ProgressBar(tol, clock, progress if progress is not True else problem.n > SMALL))
        space = space or space_of(problem)
        pieces = pieces_in(problem, space)
        if constraints is None:
            return cls(problem, pieces, space, goal, Incumbent(pieces, space, goal), run_model)
        placed = ConstraintsInSpace(constraints, pieces, space)
        is_pooled = constraints.is_equation | (placed.target > -REMOTE * placed.sizes())
        return cls(problem, pieces, space, goal, Incumbent(pieces, space, goal, placed), run_model, is_pooled=is_pooled)

    @property
    def constraints(self) -> ConstraintsInSpace | None:
        return self.incumbent.constraints

    def with_constraints(self, pool: Pool) -> Stated:
        if self.constraints is None or self.is_pooled is None:
            return Stated(pool)
        return Bordered(pool, self.constraints, np.flatnonzero(self.is_pooled))

    def take_in(self, point: Point) -> bool:
        """Pool the left-out constraints that a point breaks or just meets, if any. Says whether it did."""
        if self.constraints is None or self.is_pooled is None or point.constraint_residual is None:
            return False
        room = np.where(self.is_pooled, np.inf, -point.constraint_residual / self.constraints.sizes())
        if not room.min() < FREE_RESIDUAL:
            return False
        nearest = smallest(room, NEWCOMERS)
        self.is_pooled[nearest[room[nearest] < 1]] = True
        return True

    def leave_out_far_lines(self, guess: Point, method: str) -> None:
        """Of many constraints, pool only those that bind at a guess, and the nearest of the others."""
        if self.constraints is None or self.constraints.stated.m <= 2 * NEWCOMERS or guess.multipliers is None:
            return
        scratch = Incumbent(self.pieces, self.incumbent.space, self.goal, self.constraints)  # A guess is not an answer.
        room = -np.asarray(scratch.offer(guess, method).constraint_residual) / self.constraints.sizes()
        nearest = smallest(room, np.count_nonzero(guess.multipliers) + NEWCOMERS)
        self.is_pooled = self.constraints.stated.is_equation | (guess.multipliers != 0)
        self.is_pooled[nearest[room[nearest] < REMOTE]] = True

    @property
    def unit(self) -> float:
        """Of the residuals, as far as the latest guess tells."""
        return self.pieces.unit if self.point is None else self.pieces.unit_at(self.point.beta, self.point.offsets)

    @property
    def is_over(self) -> bool:
        return self.incumbent.is_certified or self.goal.clock.expired

    @contextmanager
    def working(self) -> Iterator[None]:
        """Take the threads, and silence overflows: a point that has one simply fails to certify."""
        with cores.held(), np.errstate(all="ignore"), closing(self.goal.bar):
            yield
