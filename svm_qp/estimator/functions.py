"""All of a fit's functions, on one set of support vectors in LIBSVM's layout.

Support vectors are sorted by class. With more than two classes, the first of each pair is the positive one.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from svm_qp.estimator.parts import Parts, pairs_of, place_of_pair
from svm_qp.estimator.stacks import SAME_SCORES, Stacked
from svm_qp.kernels import Kernel, Linear
from svm_qp.solution import Solution
from svm_qp.solution.function import ByFeatures, ByKernel
from svm_qp.support.arrays import EPS, Array, Matrix, dense, is_sparse, squared_norms, take

SMALL_MATRIX = 50_000  # values, which may be derived for speed however few the support vectors are


@dataclass(frozen=True, eq=False)
class Functions:
    kernel: Kernel
    support: Array
    support_vectors: Matrix
    n_support: Array
    dual_coef: Array
    intercept: Array
    places_of_w: Array  # the functions that are defined by a w, since their β would lose digits
    w: Matrix | None  # on the columns or the monomials
    of_new_rows: dict[int, tuple[Matrix, Array]]  # by function: rows that the user's terms gave to f, and their β

    def __getstate__(self) -> list[Any]:
        """Without what is derived."""
        return [getattr(self, field.name) for field in fields(self)]

    def __setstate__(self, state: list[Any]) -> None:
        vars(self).update(zip((field.name for field in fields(self)), state, strict=True))

    def __call__(self, X: Matrix, for_signs: bool = False) -> Array:
        """A column for each function. Scores that are `for_signs` may have few right digits."""
        for_signs = for_signs and not self.of_new_rows
        first, *others = (evaluate(X, for_signs).reshape(X.shape[0], -1) for evaluate in self._evaluators)
        for scores in others:
            first[:, self.places_of_w] = scores
        for place, evaluate in self._evaluators_of_new_rows.items():
            first[:, place] += evaluate(X)
        return first

    def all_w(self) -> Matrix:
        """Of a linear kernel. It is sparse if the rows are."""
        if len(self.places_of_w) == len(self.intercept):
            return self.w.copy()  # type: ignore[union-attr]
        derived = self._beta().tocsr() @ self.support_vectors
        if self.w is None:
            return derived
        count = len(self.places_of_w)
        placing = sparse.csr_array((np.ones(count), (self.places_of_w, np.arange(count))), (len(self.intercept), count))
        return derived + placing @ self.w

    @cached_property
    def sides(self) -> Matrix:
        """For each class and pair: +1 if the class is the pair's first, and −1 if it is the second."""
        pairs = pairs_of(np.arange(len(self.n_support), dtype=np.int32))
        signs, starts = np.tile([1.0, -1.0], len(pairs)), np.arange(0, pairs.size + 1, 2, dtype=np.int32)
        return sparse.csc_array((signs, pairs.ravel(), starts), shape=(len(self.n_support), len(pairs)))

    @cached_property
    def _evaluators(self) -> list[ByFeatures | ByKernel]:
        """One for all functions, and then perhaps one for those that a w defines."""
        Z, count = self.support_vectors, len(self.intercept)
        if len(self.places_of_w) == count:
            return [ByFeatures(self.kernel, self.w, self.intercept)]
        if isinstance(self.kernel, Linear) and count * min(Z.shape[1], Z.size) <= max(Z.size, SMALL_MATRIX):
            return [ByFeatures(self.kernel, self.all_w(), self.intercept)]
        beta, b = (self.dual_coef[0], self.intercept[0]) if count == 1 else (self._beta(), self.intercept)
        by_kernel = ByKernel(self.kernel, Z, self.support, beta, b)
        return [by_kernel] if self.w is None else [by_kernel, ByFeatures(self.kernel, self.w, b[self.places_of_w])]

    @cached_property
    def _evaluators_of_new_rows(self) -> dict[int, ByKernel]:
        return {
            place: ByKernel(self.kernel, Z, np.arange(len(beta)), beta, 0.0)
            for place, (Z, beta) in self.of_new_rows.items()
        }

    def _beta(self) -> Matrix:
        """A line for each function, which is empty for those that a w defines."""
        if len(self.intercept) == 1:
            return sparse.csr_array(self.dual_coef)
        by_vector, is_stored = self.dual_coef.T, self.dual_coef.T != 0
        if self.w is None and is_stored.mean() > 1 / 2:  # The zeros cost less than a copy without them would.
            values, is_stored = by_vector.ravel(), np.ones_like(is_stored)
        else:
            values = by_vector[is_stored]
        places, starts = self._places(is_stored), np.append(0, np.cumsum(is_stored.sum(axis=1))).astype(np.int32)
        if self.w is not None:
            values[np.isin(places, self.places_of_w)] = 0
        return sparse.csc_array((values, places, starts), shape=(len(self.intercept), len(self.support)))

    def _places(self, is_stored: Array) -> Array:
        """The function that each stored coefficient belongs to. A vector has one for each class but its own."""
        places, k = [], len(self.n_support)
        for own, block in enumerate(np.split(is_stored, np.cumsum(self.n_support)[:-1])):
            other = block.nonzero()[1]
            other += other >= own
            places.append(place_of_pair(np.minimum(own, other), np.maximum(own, other), k).astype(np.int32))
        return np.concatenate(places)


class Collector:
    """Takes each part's solution as it comes, and keeps only what prediction needs of it."""

    def __init__(self, parts: Parts):
        self.parts, k = parts, parts.class_count
        self.beta, self.w = np.zeros((k - 1, len(parts.weights)), order="F"), dict[int, Matrix]()
        self._sign = -1 if k > 2 else 1  # A solution has the second class positive.
        self.of_new_rows: dict[int, tuple[Matrix, Array]] = {}
        self.codes = np.zeros(len(parts.weights), np.intp) if parts.classes is None else np.asarray(parts.y)
        # A class with no weight has no solution, and loses to any other by 1.
        has_weight = pairs_of(np.bincount(parts.present, minlength=k).astype(np.int8))
        self.intercept = (has_weight[:, 0] - has_weight[:, 1]).astype(float)

    def add(self, number: int, solution: Solution, scale: float) -> None:
        parts, (first, second) = self.parts, self.parts.pairs[number]
        rows, place = parts.rows(number), parts.place(number)
        scale *= self._sign
        is_first = self.codes[rows] == first
        if (beta := solution.beta) is None:
            beta = solution.alpha - getattr(solution, "alpha_star", 0)
            beta = beta if parts.classes is None else np.where(is_first, -beta, beta)
        self.beta[np.where(is_first, second - 1, first), rows] = scale * beta
        self.intercept[place] = scale * solution.b
        w = solution.monomial_w if solution.w is None else solution.w
        if w is not None and (
            parts.places == 1 or solution.terms or not self._follows_from_beta(solution, beta, scale)
        ):
            self.w[place] = self._on_all_columns(scale * w[None]) if solution.w is not None else scale * w[None]
        elif solution.new_beta is not None:
            self.of_new_rows[place] = solution.new_rows, scale * solution.new_beta

    def add_stack(self, stacked: Stacked) -> None:
        """Its certified pairs."""
        parts = self.parts
        first, second = parts.pairs[stacked.numbers].T
        used = ((stacked.beta != 0) & stacked.is_certified[:, None]).nonzero()
        others = np.where(stacked.signs[used] < 0, second[used[0]] - 1, first[used[0]])
        self.beta[others, stacked.rows[used]] = self._sign * stacked.beta[used]
        self.intercept[place_of_pair(first, second, parts.class_count)] = self._sign * stacked.b

    def add_plane(self, number: int, w: Array, b: float) -> None:
        place = self.parts.place(number)
        self.w[place], self.intercept[place] = self._sign * w[None], self._sign * b

    def functions(self) -> Functions:
        parts, support = self.parts, np.flatnonzero(self.beta.any(axis=0))
        support = support[np.argsort(self.codes[support], kind="stable")].astype(np.int32)
        n_support = np.bincount(self.codes[support], minlength=1 if parts.classes is None else parts.class_count)
        rows = take(parts.X, support) if parts.kernel.reads_rows else np.empty((0, 0))
        ws = list(self.w.values())
        w = None if not ws else sparse.vstack(ws, format="csr") if is_sparse(ws[0]) else np.vstack(ws)
        places = np.array(list(self.w), np.int32)
        dual_coef = self.beta.T.take(support, axis=0).T
        vectors = support, rows, n_support.astype(np.int32), dual_coef
        return Functions(parts.kernel, *vectors, self.intercept, places, w, self.of_new_rows)

    def _follows_from_beta(self, solution: Solution, beta: Array, scale: float) -> bool:
        miss = solution.certificate.residuals["stationarity"] + EPS * abs(beta).sum() * self._longest
        return bool(abs(scale) * miss * self._longest <= SAME_SCORES)

    @cached_property
    def _longest(self) -> float:
        """‖φ(x)‖ of the longest row."""
        longest = take(self.parts.X, np.array([squared_norms(self.parts.X).argmax()]))
        longest = longest.data[None] if is_sparse(longest) else longest
        return float(np.sqrt(self.parts.kernel(longest)[0, 0]))

    def _on_all_columns(self, w: Array) -> Matrix:
        X, columns = self.parts.X, self.parts.columns
        if not is_sparse(X):
            return dense(w)
        used = np.flatnonzero(w)
        indices = (used if columns is None else columns[used]).astype(np.int32)
        return sparse.csr_array((w[0, used], indices, np.int32([0, len(used)])), shape=(1, X.shape[1]))  # type: ignore[arg-type]


def votes(scores: Array, sides: Matrix, with_confidence: bool) -> Array:
    """Each class's wins. Its summed scores, squeezed into (−⅓, ⅓), can break a tie.

    As in scikit-learn, a score of 0 is a win for the first class with those, and for the second without.
    """
    wins = (sides @ (scores >= 0 if with_confidence else scores > 0).T).T + np.arange(sides.shape[0])
    if not with_confidence:
        return wins
    confidence = (sides @ scores.T).T
    return wins + confidence / (3 * (abs(confidence) + 1))
