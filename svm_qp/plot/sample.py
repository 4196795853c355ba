"""Choose the rows to draw, when there are too many to tell apart."""

from typing import NamedTuple

import numpy as np

from svm_qp.support.arrays import Array

MOST_ROWS = 1000
FEWEST_OF_A_KIND = 25


class Sample(NamedTuple):
    rows: Array
    note: str  # for the legend; empty if no row is left out

    @property
    def marker_size(self) -> float:
        return float(np.interp(len(self.rows), [100, MOST_ROWS], [6.5, 3.5]))


def sample(kinds: Array) -> Sample:
    """About MOST_ROWS rows, always the same ones. Each kind keeps its share, and a rare kind is kept whole."""
    n = len(kinds)
    if n <= MOST_ROWS:
        return Sample(np.arange(n), "")
    random, chosen = np.random.default_rng(0), []
    for kind in np.unique(kinds):
        members = np.flatnonzero(kinds == kind)
        chosen.append(random.permutation(members)[: max(FEWEST_OF_A_KIND, len(members) * MOST_ROWS // n)])
    rows = np.sort(np.concatenate(chosen))
    return Sample(rows, f"{len(rows):,} of {n:,} rows drawn")
