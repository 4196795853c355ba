"""A feature space known only through its kernel."""

import math
from typing import Any

import numpy as np

from svm_qp.certificate.space import EXTENDED_UNIT, UNIT, Bounded, Evaluation, Space
from svm_qp.kernels.gram import EXTENDED, WIDTH, Arithmetic
from svm_qp.problem import Problem
from svm_qp.support.arrays import Array, compact, distinct_rows, take


class KernelSpace(Space):
    """Repeated rows are evaluated once, so that opposite multipliers on them cancel before any rounding."""

    def __init__(self, problem: Problem, arithmetic: Arithmetic):
        rows, self.place = problem.X, np.arange(problem.n)
        if problem.kernel.reads_rows:
            rows = compact(rows) if problem.kernel.always_valid else rows  # Custom sees the user's format
            first, self.place = distinct_rows(rows)
            rows = rows if len(first) == problem.n else take(rows, first)
        super().__init__(rows, problem.kernel, arithmetic)
        self._foreseen: dict[bytes, tuple[Array, int]] = {}

    def foresee(self, functions: list[Array]) -> None:
        """Do the kernel work for evaluating all of these in one pass."""
        if functions:
            merged = np.array([self._merged(beta, np.float64)[0] for beta in functions])
            used = np.flatnonzero(merged.any(axis=0))
            scores = self.gram().times(np.arange(merged.shape[1]), used, np.ascontiguousarray(merged[:, used].T))
            self._foreseen = {beta.tobytes(): (f, len(used)) for beta, f in zip(merged, scores.T, strict=True)}

    def origin_length(self) -> float:
        return math.sqrt(abs(self.gram().level))

    def coefficients(self, beta: Array) -> Array:
        return beta

    def evaluate(self, coefficients: Array, exact_rows: Array | None = None) -> Evaluation:
        gram, exact = self.gram(), exact_rows is not None
        merged, merging_error = self._merged(coefficients, np.longdouble if exact else np.float64)
        support, others = np.flatnonzero(merged), np.flatnonzero(merged == 0)
        scores = np.empty(len(merged), merged.dtype)
        unit = np.full(len(merged), UNIT * gram.sum_ulps(len(support)))
        precise = gram
        if exact_rows is not None:
            precise, is_near = self.gram(EXTENDED), np.isin(others, self.place[exact_rows])
            near, others = others[is_near], others[~is_near]
            scores[near] = precise.times(near, support, merged[support])
            unit[near] = unit[support] = EXTENDED_UNIT * precise.sum_ulps(len(support))
        if not exact and self._foreseen and (known := self._foreseen.pop(merged.tobytes(), None)):
            scores, unit = known[0], np.full(len(merged), UNIT * gram.sum_ulps(known[1]))
        elif not exact and len(support) <= 2 * WIDTH:
            scores = gram.times(np.arange(len(merged)), support, merged[support])
        else:
            scores[support] = precise.times_symmetric(support, merged[support])
            scores[others] = gram.times(others, support, merged[support])

        size, total = np.maximum(gram.size, precise.size), math.fsum(coefficients[coefficients != 0].tolist())
        scores[others] += (gram.level - precise.level) * total
        error = size * (unit * float(abs(merged) @ size) + merging_error @ size)
        constant = Bounded(np.longdouble(precise.level * total), 4 * UNIT * abs(precise.level * total))
        products = merged[support] * scores[support]
        norm_error = (
            (abs(merged) + merging_error) @ error
            + merging_error @ abs(scores)
            + (len(support) + 2) * (EXTENDED_UNIT if exact else UNIT) * abs(products).sum()
            + constant.error * abs(total)
        )
        norm = float(products.sum() + constant.value * total)
        return Evaluation(
            Bounded(scores[self.place], error[self.place]),
            constant,
            Bounded(norm, float(norm_error) + UNIT * abs(norm)),
        )

    def dual_norm(
        self, beta: Array, drift: float, coefficients: Array, known: Evaluation, exact: bool
    ) -> tuple[Bounded, float]:
        own, distance = known, 0.0
        if not np.array_equal(beta, coefficients):
            own = self.evaluate(beta, beta.nonzero()[0] if exact else None)
            difference = (known.scores.value - own.scores.value) + (known.constant.value - own.constant.value)
            distance = math.sqrt(max(float((coefficients - beta) @ difference), 0))
        moved = drift * abs(beta)
        error = 2 * moved @ (abs(own.scores.value) + own.scores.error) + (moved @ self.lengths()) ** 2
        level_part = 2 * float(own.constant.value) ** 2 / abs(self.gram().level) if self.gram().level < 0 else 0
        return Bounded(own.squared_norm.value, own.squared_norm.error + float(error) + level_part), distance

    def lengths(self) -> Array:
        return self.gram().size[self.place]

    def _merged(self, beta: Array, dtype: Any) -> tuple[Array, Array]:
        """β summed over the repeats of each row, and the rounding in those sums."""
        distinct = self.rows.shape[0]
        if distinct == len(beta):
            return beta.astype(dtype), np.zeros(distinct)
        merged, rows = np.zeros(distinct, dtype), beta.nonzero()[0]
        np.add.at(merged, self.place[rows], beta[rows].astype(dtype))
        inner_sums = np.maximum(np.bincount(self.place[rows], minlength=distinct) - 2, 0)
        partial = inner_sums * np.bincount(self.place[rows], abs(beta[rows]), distinct) + abs(merged)
        return merged, (np.finfo(dtype).eps / 2 * partial).astype(np.float64)
