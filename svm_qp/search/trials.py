"""The fits of a search. A trial is one γ on one split, for every C in ascending order.

A held-out row is a row with no weight. So all the splits have the same Gram matrix, and the certificate, which looks at
every row, leaves the held-out scores behind.
"""

import time
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from svm_qp.certificate import Space
from svm_qp.errors import SVMError
from svm_qp.estimator.base import BaseSVM
from svm_qp.estimator.outcome import Outcome
from svm_qp.estimator.parts import Parts
from svm_qp.kernels import Kernel
from svm_qp.kernels.names import named_kernel
from svm_qp.problem import BaseProblem, inputs
from svm_qp.search.scoring import Result, Scorers
from svm_qp.search.shared import SharedKernel
from svm_qp.solution import Solution
from svm_qp.solving.continuation import solve_ascending
from svm_qp.support.arrays import Array


class Trial(NamedTuple):
    gamma: Any
    train: Array
    test: Array


class Fitted(NamedTuple):
    model: BaseSVM
    scores: Array | None = None  # f on all the rows, where there is just one f


@dataclass(frozen=True)
class Job:
    """What all the trials have in common."""

    model: BaseSVM  # which has read the rows
    parts: Parts  # of all the rows, with their own weights
    X: Any  # as the user gave them
    y: Any
    has_weights: bool
    Cs: list[float]  # ascending
    scorers: Scorers
    scores_training_rows: bool

    @cached_property
    def shares_work(self) -> bool:
        """Terms and calibration could tell a row with no weight from an absent one, and CVXPY has no warm start."""
        model = self.model
        return model.terms is None and model._options().solver == "auto" and not hasattr(model, "predict_proba")

    def kernel_of(self, trial: Trial) -> Kernel:
        model, kernel, weights = self.model, self.parts.kernel, self._weights_of(trial)
        if isinstance(model.kernel, str):
            kernel = named_kernel(model.kernel, model.degree, trial.gamma, model.coef0)
        return kernel.fitted(self.parts.X, weights) if weights.any() else kernel  # With none, the trial will fail.

    def run(self, trial: Trial, shared: SharedKernel) -> list[Result]:
        """A result for each C. The time of a fit is its share of the trial's."""
        start, results = time.perf_counter(), []
        fits = self._along_C(trial, shared) if self.shares_work else (self._alone(trial, C) for C in self.Cs)
        on_test = self._scoring(trial.test, trial)
        on_train = self._scoring(trial.train, trial) if self.scores_training_rows else None
        for fitted in fits:
            if isinstance(fitted, SVMError):
                results.append(Result(error=type(fitted)(str(fitted))))  # without its solution, and its frames
                continue
            before, test, train = time.perf_counter(), on_test(fitted), on_train(fitted) if on_train else {}
            results.append(Result(0.0, time.perf_counter() - before, test, train, fitted.model._solutions.largest_gap))
        fit_time = (time.perf_counter() - start - sum(result.score_time for result in results)) / len(results)
        return [result._replace(fit_time=fit_time) for result in results]

    def _weights_of(self, trial: Trial) -> Array:
        """A splitter may name a row twice."""
        return self.parts.weights * np.bincount(trial.train, minlength=len(self.parts.weights))

    def _model(self, trial: Trial, C: float, blank: Callable[[Any], Any]) -> Any:
        model = blank(self.model)
        model.C, model.gamma = C, trial.gamma
        return model

    def _alone(self, trial: Trial, C: float) -> Fitted | SVMError:
        y, weights = _safe_indexing(self.y, trial.train), self.parts.weights[trial.train]
        data = {} if self.parts.terms is None else self.parts.terms.on_rows(trial.train).data
        data = data | {"sample_weight": weights}
        try:
            return Fitted(self._model(trial, C, clone).fit(self._rows(trial.train, trial), y, **data))
        except SVMError as error:
            return error

    def _along_C(self, trial: Trial, shared: SharedKernel) -> Iterator[Fitted | SVMError]:
        weighed = self._model(trial, self.Cs[0], copy)
        try:
            weights = inputs.read_sample_weight(self._weights_of(trial), len(self.parts.weights))
            parts = weighed._weighed(replace(self.parts, weights=weights, kernel=shared.kernel))
            outcomes, errors, scores = self._outcomes(parts, shared)
        except SVMError as error:
            errors = dict.fromkeys(self.Cs, error)
        for C in self.Cs:
            if C in errors:
                yield errors[C]
                continue
            model = copy(weighed)
            model.C = C
            model._adopt(outcomes[C])
            yield Fitted(model, scores.get(C))

    def _outcomes(
        self, parts: Parts, shared: SharedKernel
    ) -> tuple[dict[float, Outcome], dict[float, SVMError], dict[float, Array]]:
        """By C: what its fit keeps, why it failed, and its `Fitted.scores`. Each pair goes through every C."""
        options, scale, narrowed = self.model._options(), self.model._scale, parts.narrowed()
        outcomes = {C: Outcome(replace(parts, fields=parts.fields | {"C": C}), options, scale, False) for C in self.Cs}
        errors, scores = {}, {}
        for number in range(len(parts.pairs)):
            (problem, space_for), Cs = shared.problem(narrowed, number), [C for C in self.Cs if C not in errors]
            for C, found in zip(Cs, self._solved([problem.with_C(C) for C in Cs], space_for), strict=True):
                if isinstance(found, SVMError):
                    errors[C] = found
                    continue
                outcomes[C].add(number, found)
                if parts.places == 1:
                    scores[C] = found.scores
        return outcomes, errors, scores

    def _solved(
        self, problems: list[BaseProblem], space_for: Callable[[BaseProblem], Space]
    ) -> Iterator[Solution | SVMError]:
        """After a C that fails, the next starts anew."""
        _, tol, max_time, _ = self.model._options()
        clock = partial(inputs.start_clock, max_time)
        while problems:
            try:
                for solution in solve_ascending(problems, tol, clock, space_for=space_for):
                    problems = problems[1:]
                    yield solution
            except SVMError as error:
                problems = problems[1:]
                yield error

    def _rows(self, rows: Array, trial: Trial) -> Any:
        """A precomputed kernel has a column for each row that the model was given."""
        X = _safe_indexing(self.X, rows)
        return X if self.parts.kernel.reads_rows or self.shares_work else _safe_indexing(X, trial.train, axis=1)

    def _scoring(self, rows: Array, trial: Trial) -> Callable[[Fitted], dict[str, float]]:
        X, y = self._rows(rows, trial), _safe_indexing(self.y, rows)
        weights = self.parts.weights[rows] if self.has_weights else None

        def score(fitted: Fitted) -> dict[str, float]:
            fitted.model._known_scores = None if fitted.scores is None else (X, fitted.scores[rows])
            return self.scorers(fitted.model, X, y, weights)

        return score
