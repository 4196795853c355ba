"""A fit's solutions, without a copy of the rows for each, and with only their certificates in a pickle."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from svm_qp.certificate import Certificate
from svm_qp.estimator.parts import Options, Parts, place_of_pair
from svm_qp.estimator.stacks import Stacked
from svm_qp.problem.problem import is_chunked
from svm_qp.solution import Prices, Solution
from svm_qp.support.arrays import Array

MOST_KEPT = 1000  # solutions. Each takes some kilobytes, however few its rows are.
MOST_IN_FLOAT64 = 100  # With more pairs, the residuals of their certificates would outweigh the model.


@dataclass(frozen=True)
class PickledSolution:
    """What a pickle keeps of a solution."""

    certificate: Certificate
    prices: Prices

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"A pickled estimator keeps each solution's certificate and prices, but not its {name}: it holds no "
            "training rows. Read that before pickling, or write it to a file with solution.save(path)."
        )


class Solutions(Mapping[Any, Any]):
    """By pair of labels, or under None for a single one. One that was not kept is solved again when it is asked for."""

    def __init__(self, parts: Parts, options: Options, keeps: bool = True):
        self._parts: Parts | None = parts
        self._keeps = keeps and len(parts.pairs) <= MOST_KEPT and parts.columns is None
        self._options, self._tol, self._classes, self._kept = options, options.tol, parts.classes, dict[int, Solution]()
        self._present = parts.present.tolist()
        self._bounds = np.empty((len(parts.pairs), 3))  # P, D and what is negligible
        self._details, self._names = np.empty(0), tuple[str, ...]()  # the rounding, and the residuals with these names
        self._points: dict[int, tuple[Array, float]] = {}  # β and b, of the pairs that a stack solved
        self._prices: dict[int, Prices] = {}  # under the user's terms

    def add(self, number: int, solution: Solution) -> None:
        self._add_certificate(number, solution.certificate)
        if solution.prices:
            self._prices[number] = solution.prices
        if self._keeps:
            is_light = len(self) == 1 or is_chunked(solution.problem)
            self._kept[number] = solution if is_light else replace(solution, problem=None)

    def add_stack(self, stacked: Stacked) -> None:
        """A `Solution` is made only when it is asked for. An uncertified pair must be added again."""
        self._add_certificate(stacked.numbers, stacked.certificates)
        if self._keeps:
            found = zip(stacked.numbers.tolist(), stacked.beta, stacked.b, stacked.is_certified, strict=True)
            self._points |= {number: (beta, float(b)) for number, beta, b, is_certified in found if is_certified}

    def _add_certificate(self, number: Any, certificate: Certificate) -> None:
        if not self._names:
            self._names, dtype = (
                tuple(certificate.residuals),
                np.float64 if len(self) <= MOST_IN_FLOAT64 else np.float32,
            )
            self._details = np.empty((len(self), 1 + len(self._names)), dtype)
        details = certificate.rounding, *(certificate.residuals.get(name, np.nan) for name in self._names)
        for column, values in enumerate([certificate.primal, certificate.dual, certificate.negligible]):
            self._bounds[number, column] = values
        for column, values in enumerate(details):
            self._details[number, column] = values

    def __getstate__(self) -> dict[str, Any]:
        prices = {number: prices._without_rows() for number, prices in self._prices.items()}
        return vars(self) | {"_parts": None, "_options": None, "_kept": {}, "_points": {}, "_prices": prices}

    @property
    def largest_gap(self) -> float:
        return max(Certificate(P, D, 0.0, {}, self._tol, small).relative_gap for P, D, small in self._bounds.tolist())

    def prices(self) -> Any:
        """Those of a single solution, or else a dict of them by pair."""
        by_key = {key: self._prices.get(number, Prices({})) for number, key in enumerate(self)}
        return by_key if len(by_key) > 1 else next(iter(by_key.values()))

    def __len__(self) -> int:
        return len(self._bounds)

    def __iter__(self) -> Iterator[Any]:
        if self._classes is None:
            return iter([None])
        labels = self._classes[self._present].tolist()
        return ((first, second) for i, first in enumerate(labels) for second in labels[i + 1 :])

    def __contains__(self, key: object) -> bool:
        return self._number(key) is not None

    def __getitem__(self, key: Any) -> Any:
        if (number := self._number(key)) is None:
            raise KeyError(key)
        if self._parts is None:
            return PickledSolution(self._certificate(number), self._prices.get(number, Prices({})))
        if number in self._points and number not in self._kept:
            problem, (beta, b) = self._parts.problem(number), self._points[number]
            solution = self._options.confirm(problem, beta[: problem.n], b)
            self._kept[number] = replace(solution, certificate=self._certificate(number))
        if number not in self._kept:
            return self._parts.solve(number, self._options)
        kept = self._kept[number]
        return replace(kept, problem=self._parts.problem(number)) if kept.problem is None else kept

    def _certificate(self, number: int) -> Certificate:
        (primal, dual, negligible), (rounding, *residuals) = (
            self._bounds[number].tolist(),
            self._details[number].tolist(),
        )
        return Certificate(
            primal, dual, rounding, dict(zip(self._names, residuals, strict=True)), self._tol, negligible
        )

    def __repr__(self) -> str:
        return f"<the solutions of {len(self):,} pairs of classes>"

    def _number(self, key: Any) -> int | None:
        if self._classes is None:
            return 0 if key is None else None
        labels = self._classes[self._present].tolist()
        if not (isinstance(key, tuple) and len(key) == 2 and all(label in labels for label in key)):
            return None
        first, second = map(labels.index, key)
        return place_of_pair(first, second, len(labels)) if first < second else None
