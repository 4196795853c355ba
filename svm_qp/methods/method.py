"""What every method is given, and what it gives back."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from svm_qp.certificate import Space
from svm_qp.problem.pieces import Pieces, Point
from svm_qp.support.arrays import Array
from svm_qp.support.clock import Clock
from svm_qp.support.progress import ProgressBar

FAR_BOUND = 2  # In an estimate of the gap, no bound counts as further away than this many times Σ|β|.


class Goal(NamedTuple):
    tol: float
    clock: Clock
    bar: ProgressBar


class Guess(NamedTuple):
    point: Point
    is_close: bool  # False if the method stalled, and another should take over


# Is shown a point that the method takes for optimal. Gives None to end the method, or else that point with exact
# residuals, for the method to go on from.
Review: TypeAlias = Callable[[Point], Point | None]

# From a start, if there is one, to a guess.
Method: TypeAlias = Callable[[Pieces, Space, Goal, Point | None, Review], Guess]


def accept(point: Point) -> None:
    """The review that takes a method's first point."""


def estimated_gap(pieces: Pieces, beta: Array, residual: Array) -> float:
    """P − D at w = Σβφ, with no allowance for rounding or for a missed sum."""
    room = np.where(residual > 0, pieces.high - beta, beta - pieces.low)
    if pieces.stiffness is not None:  # A squared loss takes β no further than its residual asks.
        room = np.fmin(pieces.stiffness * abs(residual) / 2, np.where(room > 0, np.inf, 0))
    return float(np.minimum(room, FAR_BOUND * abs(beta).sum()) @ abs(residual))
