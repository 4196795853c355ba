"""Rows that appear with both labels.

While such a row has |f| ≤ 1, its two hinges add up to a constant. So the penalty that the two labels share
can be set aside and later added to both α's, where it cancels. That spares a huge C from drowning the rest.
"""

import numpy as np

from svm_qp.certificate import Space
from svm_qp.problem import Problem
from svm_qp.support.arrays import Array


def split_penalties(problem: Problem, space: Space) -> tuple[Array, Array]:
    """For each row, the part of its Cᵢ that can be set aside, and the part that stays."""
    place, positive = space.repeats(np.arange(problem.n)), problem.y > 0
    totals = np.array([np.bincount(place, problem.penalties * side) for side in (~positive, positive)])
    enough = 1e7 / (space.lengths().max() ** 2 or 1)  # left in, to hold |f| ≤ 1
    own = totals[positive.astype(np.intp), place]
    shared, share = totals.min(axis=0)[place], np.nan_to_num(problem.penalties / own)
    stays = np.where(shared > enough, (own - shared + enough) * share, problem.penalties)
    return problem.penalties - stays, stays
