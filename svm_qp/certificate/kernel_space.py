"""A feature space known only through its kernel."""

import math

import numpy as np

from svm_qp.certificate.space import EXTENDED_UNIT, UNIT, Bounded, Evaluation, Space
from svm_qp.kernels import Kernel
from svm_qp.kernels.gram import EXTENDED, FAST, ROUGH, WIDTH, Arithmetic, Gram
from svm_qp.kernels.inner_product import MOST_DENSIFIED
from svm_qp.support.arrays import Array, Matrix, compact
from svm_qp.support.memory import fits
from svm_qp.support.repeats import Repeats

CANCELLED = 1e-12  # of the terms of βᵀKβ
WIDE, CACHE_BYTES = (
    100,
    6e8,
)  # From so many values in a row on, a kernel value costs more than keeping it and reading it back.


class KernelSpace(Space):
    """Repeated rows are evaluated once, so that opposite multipliers on them cancel before any rounding."""

    def __init__(
        self,
        X: Matrix,
        kernel: Kernel,
        arithmetic: Arithmetic,
        shift: Array | None = None,
        is_centred: bool = True,
        per_row: int = 1,
    ):
        """`shift` is added to the diagonal of a kernel function's matrix. A precomputed one holds it already."""
        self.repeats, self._shift = Repeats.none(X.shape[0]), None
        if kernel.reads_rows:
            X = compact(X) if kernel.always_valid else X  # Custom sees the user's format
            self.repeats = Repeats.of_rows(X)
            self._shift = None if shift is None else shift[self.repeats.first]
        super().__init__(self.repeats.distinct(X), self.repeats.which, kernel, arithmetic, is_centred, per_row)
        self._cached_scores: dict[bytes, tuple[Array, int, Array]] = {}  # with the number and sizes of their terms

    def store(self, most_bytes: float) -> None:
        """Keep the Gram matrix for many solves, as far as there is room: in both precisions, or for guesses alone."""
        from svm_qp.kernels.stored import StoredGram

        entries = self.rows.shape[0] ** 2
        if 12 * entries <= most_bytes and fits(24 * entries):
            self._grams[FAST] = stored = StoredGram.of(self.gram(FAST))
            self._grams[ROUGH] = stored.in_float32()
        elif 4 * entries <= most_bytes and fits(8 * entries):
            self._grams[ROUGH] = StoredGram.of(self.gram(ROUGH))

    def cache_lines(self) -> None:
        """If the rows are wide, keep the lines of the Gram matrix that SMO asks for, as far as there is room."""
        from svm_qp.kernels.cached import CachedGram, Lines
        from svm_qp.kernels.stored import StoredGram

        n, gram = self.rows.shape[0], self.gram(FAST)
        is_wide = self.rows.size >= WIDE * n or self.rows.shape[1] > MOST_DENSIFIED
        is_costly = type(gram) is Gram and self.kernel.reads_rows and is_wide
        room = min(n, int(CACHE_BYTES / 8 / n))
        if is_costly and not isinstance(self._grams.get(ROUGH), StoredGram) and fits(2 * 8 * n * room):
            lines = Lines(gram, room)  # A new dict keeps them from the copies of this space that other threads hold.
            self._grams = self._grams | {kind: CachedGram.of(self.gram(kind), lines) for kind in (FAST, ROUGH)}

    def cache_scores(self, functions: list[Array]) -> None:
        """Do the kernel work for evaluating all of these in one pass."""
        if functions:
            merged = np.array([self.repeats.summed(beta, np.float64) for beta in functions])
            used = np.flatnonzero(merged.any(axis=0))
            scores = self.gram().times(np.arange(merged.shape[1]), used, np.ascontiguousarray(merged[:, used].T))
            by_function = zip(merged, scores.T, strict=True)
            self._cached_scores = {beta.tobytes(): (f, len(used), abs(beta)) for beta, f in by_function}

    def cache_sum(self, beta: Array, pull: Array, scores_of_pull: Array, size_of_pull: Array) -> None:
        """Prepare to evaluate β + pull, where the pull is on many more rows than β, and its scores are known."""
        merged, own = self.repeats.summed(beta + pull, np.float64), self.repeats.summed(beta, np.float64)
        used, terms = np.flatnonzero(own), self.repeats.summed(abs(beta) + size_of_pull, np.float64)
        scores = self.gram().times(np.arange(len(own)), used, own[used]) + scores_of_pull
        # The pull was itself a sum over the lines and the repeats of a row.
        self._cached_scores = {merged.tobytes(): (scores, len(own), 2 * terms * np.bincount(self.row_place))}

    def origin_length(self) -> float:
        return math.sqrt(abs(self.gram().level))

    def coefficients(self, beta: Array, w: Array | None = None) -> Array:
        if self.kernel.always_valid or not self.is_centred:
            return beta
        # Any other kernel is known to give a norm only where Σβ = 0, so the heavier side is scaled down.
        up, down = beta[beta > 0].sum(), -beta[beta < 0].sum()
        if not abs(up - down) > 1e-13 * (up + down):
            return beta
        return beta * np.where((beta > 0) == (up > down), min(up, down) / max(up, down), 1)

    def evaluate(self, coefficients: Array, exact_rows: Array | None = None) -> Evaluation:
        gram, exact = self.gram(), exact_rows is not None
        merged = self.repeats.summed(coefficients, np.longdouble if exact else np.float64)
        merging_error = self._merging_error(coefficients, merged)
        support, others = np.flatnonzero(merged), np.flatnonzero(merged == 0)
        scores, terms = np.empty(len(merged), merged.dtype), abs(merged)
        unit = np.full(len(merged), UNIT * gram.sum_ulps(len(support)))
        precise, is_precise = gram, np.zeros(len(merged), bool)
        if exact_rows is not None:
            precise, is_near = self.gram(EXTENDED), np.isin(others, self.row_place[exact_rows])
            near, others = others[is_near], others[~is_near]
            scores[near] = precise.times(near, support, merged[support])
            unit[near] = unit[support] = EXTENDED_UNIT * precise.sum_ulps(len(support))
            is_precise[near] = is_precise[support] = True
        if not exact and self._cached_scores and (known := self._cached_scores.pop(merged.tobytes(), None)):
            scores, unit, terms = known[0], np.full(len(merged), UNIT * gram.sum_ulps(known[1])), known[2]
        elif not exact and len(support) <= 2 * WIDTH:
            scores = gram.times(np.arange(len(merged)), support, merged[support])
        else:
            scores[support] = precise.times_symmetric(support, merged[support])
            scores[others] = gram.times(others, support, merged[support])

        size, total = np.maximum(gram.size, precise.size), math.fsum(coefficients[coefficients != 0].tolist())
        scores[others] += (gram.level - precise.level) * total
        error = size * (unit * float(terms @ size) + merging_error @ size)
        if gram.row_ulps is not None:  # The extended one has none.
            error += ~is_precise * UNIT * gram.row_ulps * float(terms @ gram.row_ulps)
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
            coefficients,
            Bounded(scores[self.row_place], error[self.row_place]),
            constant,
            Bounded(norm, float(norm_error) + UNIT * abs(norm)),
            exact,
        )

    def dual_norm(self, beta: Array, drift: Array, known: Evaluation) -> tuple[Bounded, float]:
        own, distance = known, 0.0
        if not np.array_equal(beta, known.coefficients):
            own = self.evaluate(beta, beta.nonzero()[0] if known.is_extended else None)
            difference = (known.scores.value - own.scores.value) + (known.constant.value - own.constant.value)
            distance = math.sqrt(max(float((known.coefficients - beta) @ difference), 0))
        error = drift_error(drift, own.scores, self.lengths()) + 2 * drift.sum() * abs(float(own.constant.value))
        level_part = 2 * float(own.constant.value) ** 2 / abs(self.gram().level) if self.gram().level < 0 else 0
        return Bounded(own.squared_norm.value, own.squared_norm.error + float(error) + level_part), distance

    def resolution(self, beta: Array) -> float:
        return CANCELLED * float(abs(beta) @ self.lengths()) ** 2

    def lengths(self) -> Array:
        return self.gram().size[self.row_place]

    def _gram(self, arithmetic: Arithmetic) -> Gram:
        gram = super()._gram(arithmetic)
        gram = gram if self._shift is None else gram.shifted(self._shift)
        return gram if self.is_centred else gram.with_level()

    def _merging_error(self, beta: Array, merged: Array) -> Array:
        """The rounding in the sums of β over the repeats of each row."""
        if not self.repeats.exist:
            return np.zeros(len(merged))
        used = beta.nonzero()[0]
        inner_sums = np.maximum(np.bincount(self.row_place[used], minlength=len(merged)) - 2, 0)
        partial = inner_sums * np.bincount(self.row_place[used], abs(beta[used]), len(merged)) + abs(merged)
        return (np.finfo(merged.dtype).eps / 2 * partial).astype(np.float64)


def drift_error(drift: Array, scores: Bounded, lengths: Array) -> Array:
    """The most that βᵀKβ changes when each β moves by up to its drift."""
    return 2 * np.vecdot(drift, abs(scores.value) + scores.error) + np.vecdot(drift, lengths) ** 2
