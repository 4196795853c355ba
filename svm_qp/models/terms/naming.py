"""The user's names for their terms, put on a solution and on errors."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from svm_qp.errors import InfeasibleError, InvalidProblemError, NotCertifiedError
from svm_qp.models.new_rows import without_new_rows
from svm_qp.models.terms.affine import AffineTerms
from svm_qp.models.terms.labels import dependence_of, labelled
from svm_qp.models.terms.restate import restated
from svm_qp.models.terms.text import text_of
from svm_qp.problem import BaseProblem
from svm_qp.solution import Prices, Solution
from svm_qp.solution.prices import Price


class Names:
    """The `model` to solve, with any new rows among its own, and the way back to the user's names and rows."""

    def __init__(self, users: Any, problem: BaseProblem):
        for key, term in users._terms.items():
            if any(parameter.value is None for parameter in term.parameters()):
                raise InvalidProblemError(f"{key!r} has a parameter with no value. Set its .value first.")
            if not problem.is_linear and users._uses(users._w, [term]):
                raise InvalidProblemError(
                    f"With the kernel {problem.kernel!r}, {key!r} cannot use the model's w. "
                    "State it on scores, f, b and xi."
                )
        self.model, self._problem = restated(users, problem), problem
        self._name_of = {key: name for name, keys in users._lists.items() for key in keys}
        texts = {key: text_of(term, users) for key, term in users._terms.items()}
        self._texts = self._by_name(texts, "; ".join)

    def keys_by_name(self) -> dict[str, list[str]]:
        """Of the terms. One that is not in a list has its name as its key."""
        keys: dict[str, list[str]] = {}
        for key in self.model._terms:
            keys.setdefault(self._name_of.get(key, key), []).append(key)
        return keys

    def applied(self, solution: Solution, terms: AffineTerms | None = None) -> Solution:
        if terms is None:
            by_key, added = solution.prices.entries.items(), self.model._added
            prices = {key: labelled(p, dependence_of(added[key], self.model), self._problem) for key, p in by_key}
        else:
            assert solution.affine is not None
            values = terms.by_key(np.where(solution.affine.binds, solution.affine.multipliers, 0.0))
            prices = {
                key: labelled(Price.of(value, terms.is_equality(key)), terms.dependence(key), self._problem)
                for key, value in values.items()
            }
            lines = self._by_name(terms.lines, lambda parts: slice(parts[0].start, parts[-1].stop))
            solution = replace(solution, affine=solution.affine._replace(lines=lines))
            if (readout := solution.readout) is not None and readout.multipliers is not None:
                raw = {key: Price.of(value, False) for key, value in terms.by_key(readout.multipliers).items()}
                raw_prices = dict(Prices(self._by_name(raw, Price.joined)))
                solution = replace(solution, readout=replace(readout, prices=raw_prices))
        named = replace(solution, prices=Prices(self._by_name(prices, Price.joined)), terms=self._texts)
        return without_new_rows(named, self._problem)

    @contextmanager
    def in_errors(self, terms: AffineTerms | None = None) -> Iterator[None]:
        try:
            yield
        except NotCertifiedError as error:
            error.solution = self.applied(error.solution, terms)
            raise
        except InfeasibleError as error:
            error.names = tuple(dict.fromkeys(self._name_of.get(key, key) for key in error.names))
            raise

    def _by_name(self, by_key: dict[str, Any], join: Any) -> dict[str, Any]:
        return {
            name: by_key[name] if keys == [name] else join([by_key[key] for key in keys])
            for name, keys in self.keys_by_name().items()
            if keys[0] in by_key
        }
