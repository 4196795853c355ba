"""The answer to a problem on Dask. What it says of each row is computed chunk by chunk, when it is asked for."""

import os
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from svm_qp.certificate import Certificate
from svm_qp.errors import InvalidProblemError
from svm_qp.problem.answer import Answer
from svm_qp.problem.chunks import Rows
from svm_qp.solution.predictor import Predictor
from svm_qp.solution.solution import Solution, slack_of
from svm_qp.support import lazy
from svm_qp.support.arrays import Array
from svm_qp.support.report import Report, Table

OF_THE_POOL = "w b w_norm coefficients margin_width is_constant epsilon solver form prices terms"
OF_EACH_ROW = "alpha mu xi alpha_star mu_star xi_star margins scores"


@dataclass(frozen=True, repr=False, eq=False)
class ChunkedSolution(Report):
    """As a `Solution`, certified over all rows. `alpha`, `mu`, `xi`, `margins` and `scores` are lazy Dask arrays.

    `pooled` is the solution of the last pool, an ordinary one with the same w and b.
    """

    problem: Any
    pooled: Solution
    certificate: Certificate
    route: str
    _cut: Any  # which made that pool
    _runs_by_chunk: list[int]

    def __getattr__(self, name: str) -> Any:
        if name in OF_THE_POOL.split():
            return getattr(self.pooled, name)
        if name in OF_EACH_ROW.split() and hasattr(self.pooled, name):
            return lazy.joined(self._by_chunk(name), self.problem._chunks.lengths, np.empty(0))
        raise AttributeError(f"A solution on Dask has no {name}. Its .pooled is an ordinary solution.")

    def __dir__(self) -> list[str]:
        return [
            *super().__dir__(),
            *(name for name in f"{OF_THE_POOL} {OF_EACH_ROW}".split() if name in dir(self.pooled)),
        ]

    @property
    def objective(self) -> float:
        return self.certificate.primal

    @property
    def support(self) -> Any:
        """The numbers of the rows with α > 0, as a lazy Dask array."""
        return (self.alpha + getattr(self, "alpha_star", 0)).nonzero()[0]

    @cached_property
    def predictor(self) -> Predictor:
        return replace(self.pooled.predictor, certificate=self.certificate)

    def decision_function(self, X: Any) -> Any:
        """f(x) for each row. It is lazy if X is."""
        return self.predictor.decision_function(X)

    def predict(self, X: Any) -> Any:
        """The label for each row, or f(x) for a regression. It is lazy if X is."""
        return self.predictor.predict(X)

    def to_frame(self) -> Any:
        """A lazy Dask data frame with one line for each training row, indexed by position."""
        import dask.dataframe

        return dask.dataframe.from_delayed(self._by_chunk(None), meta=self.pooled.to_frame()[:0], verify_meta=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        raise InvalidProblemError(
            "A solution's file holds the training rows, and these are on Dask. Use solution.predictor.save(path), "
            "which keeps w, b and the certificate."
        )

    def _by_chunk(self, name: str | None) -> list[Any]:
        alpha, mu, *_ = self.pooled._answer
        fills = np.split(alpha / (alpha + mu), np.cumsum(self._runs_by_chunk)[:-1])
        per_row: dict[str, Any] = dict.fromkeys(set(OF_EACH_ROW.split()) & set(vars(self.pooled)))
        bare = replace(self.pooled, problem=None, readout=None, affine=None, **per_row)
        starts = np.cumsum([0, *self.problem._chunks.lengths[:-1]]).tolist()
        return self.problem._chunks.mapped(partial(_of_chunk, name, bare, self._cut), fills, starts)

    def _table(self) -> Table:
        pooled, verdict = self.pooled._table(), "certified" if self.certificate.holds else "NOT certified"
        rows = [
            ("objective", f"{0 if self.certificate.is_zero else self.objective:.10g}"),
            ("relative gap", f"{self.certificate.relative_gap:.1e}, over all {self.problem.n:,} rows"),
            ("solver", f"{self.solver} ({self.route})"),
            *(row for row in pooled.rows if row[0] in ("margin width", "b", "epsilon", "w")),
        ]
        return Table(f"Solution on Dask, {verdict}: {self.pooled.problem._summary()}", rows, notes=pooled.notes)


def _of_chunk(name: str | None, bare: Solution, cut: Any, rows: Rows, fills: Array, start: int) -> Any:
    """One of a solution's arrays for these rows, or else its frame. Each row's box is as full as its run's."""
    if len(rows.y) == 0:
        return np.empty(0) if name else pd.DataFrame()
    rows, fill = cut.blank.signed(rows), np.zeros((len(rows.y), fills.shape[1]))
    for used, slab in rows.weighted_slabs() if name is None or name.startswith(("alpha", "mu")) else []:
        order, starts, _ = cut.sorted(slab)
        own, fills = np.split(fills, [len(starts)])
        fill[used[order]] = np.repeat(own, np.diff(starts, append=len(order)), axis=0)

    index = pd.RangeIndex(start, start + len(rows.y))
    problem = cut.blank.like._changed(y=rows.y.view(), weights=np.ones(len(rows.y)), index=index)
    pieces, layout = problem._pieces(), problem._layout
    scores = np.repeat(rows.X @ bare.w + (bare.b - pieces.level), problem._pieces_per_row)
    caps, shortfall = layout.caps(pieces) * rows.weights[:, None], layout.signed(pieces.target - scores)
    xi = slack_of(shortfall, pieces.unit)
    answer = Answer(fill * caps, (1 - fill) * caps, xi, shortfall, np.array(problem._offsets_in(bare)))
    solution = replace(bare, problem=problem, **problem._fields_of(answer))
    return getattr(solution, name) if name else solution.to_frame()
