"""Estimators that choose C and γ by cross-validation, and then fit the best on all rows."""

import time
import warnings
from contextlib import closing
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from svm_qp.errors import InvalidProblemError
from svm_qp.estimator import SVC, SVR
from svm_qp.estimator.base import BaseSVM, as_invalid_problem, read_n_jobs
from svm_qp.problem import inputs
from svm_qp.search.grid import edges, read_grid
from svm_qp.search.schedule import run_trials
from svm_qp.search.scoring import ONLY, Result, Scorers, tabulated
from svm_qp.search.trials import Job, Trial
from svm_qp.support.arrays import Array
from svm_qp.support.clock import Clock
from svm_qp.support.progress import Bar
from svm_qp.support.report import listed


class BaseSearch(BaseEstimator):
    _kind: ClassVar[type[BaseSVM]]
    Cs: Any
    gammas: Any
    cv: Any
    scoring: Any
    refit: Any
    n_jobs: int | None
    verbose: bool
    max_time: float | None
    error_score: Any
    return_train_score: bool

    _keep = BaseSVM._keep
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}  # as a splitter of groups asks for them

    def _model(self) -> Any:
        """The estimator that is searched over. The search has its own bar, and its own workers."""
        model = self._kind()
        shared = model.get_params().keys() & self.get_params(deep=False).keys() - {"verbose", "n_jobs"}
        return model.set_params(**{name: getattr(self, name) for name in shared})

    def __sklearn_tags__(self) -> Any:
        return self._model().__sklearn_tags__()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **data: Any) -> Self:
        """`groups` goes to the splitter, `sample_weight` to the fits and the scorer, and `data` to `terms`."""
        if self.error_score != "raise" and not isinstance(self.error_score, Real):
            raise InvalidProblemError(f'error_score is {self.error_score!r}. Give a number, or "raise".')
        model, n_jobs = self._model(), read_n_jobs(self.n_jobs)
        parts = model._read_parts(X, y, sample_weight, data)
        model._weighed(parts), model._options(), inputs.start_clock(self.max_time)  # to refuse bad ones at once
        grid = read_grid(self.Cs, self.gammas, model, parts)
        scorers = Scorers(model, self.scoring, sample_weight is not None)
        if isinstance(scorers.whole, dict):
            self._name_of_refit(list(scorers.whole))
        X, y = indexable(X, y)
        splits = self._splits(X, y, groups, len(parts.weights))

        Cs, gammas = sorted(set(grid["C"])), list(dict.fromkeys(grid.get("gamma", ["scale"])))
        job = Job(model, parts, X, y, sample_weight is not None, Cs, scorers, bool(self.return_train_score))
        trials = [Trial(gamma, *split) for gamma in gammas for split in splits]
        with closing(Bar(len(trials) * len(Cs), Clock(), bool(self.verbose))) as bar:
            found = run_trials(job, trials, n_jobs, partial(bar.advance, noun="fits"))
        candidates, results = list(ParameterGrid(grid)), []
        for candidate in candidates:
            first = gammas.index(candidate.get("gamma", "scale")) * len(splits)
            results.append([along_C[Cs.index(candidate["C"])] for along_C in found[first : first + len(splits)]])
        self._report_failures(candidates, results)

        table = tabulated(candidates, results, self.error_score)
        learned = {"cv_results_": table, "n_splits_": len(splits), "scorer_": scorers.whole} | self._best(grid, table)
        if self.refit:
            start, best = time.perf_counter(), self._model().set_params(**learned["best_params_"])
            learned["best_estimator_"] = best.fit(X, y, sample_weight, **data)
            learned["refit_time_"] = time.perf_counter() - start
        # Only now is an earlier fit replaced.
        read = {name: value for name, value in vars(model).items() if name in READ_FROM_THE_DATA}
        self.__dict__ = {name: value for name, value in vars(self).items() if not name.endswith("_")} | read | learned
        return self

    def _splits(self, X: Any, y: Any, groups: Any, n: int) -> list[tuple[Array, Array]]:
        with as_invalid_problem():
            splits = list(check_cv(self.cv, y, classifier=is_classifier(self)).split(X, y, groups))
        if not splits:
            raise InvalidProblemError("cv gave no splits. A generator can be used only once, so give a list.")
        try:
            return [(np.arange(n)[train], np.arange(n)[test]) for train, test in splits]
        except IndexError as error:
            raise InvalidProblemError(f"cv must give row numbers below {n:,}: {error}.") from error

    def _report_failures(self, candidates: list[dict[str, Any]], results: list[list[Result]]) -> None:
        failures = [
            (candidate, result.error)
            for candidate, line in zip(candidates, results, strict=True)
            for result in line
            if result.error
        ]
        if not failures:
            return
        (candidate, error), total = failures[0], len(results) * len(results[0])
        where = listed([f"{name} = {value:{'.4g' * isinstance(value, Real)}}" for name, value in candidate.items()])
        if self.error_score == "raise" or all(any(result.error for result in line) for line in results):
            raise type(error)(f"{len(failures):,} of {total:,} fits failed. At {where}: {error}")
        warnings.warn(
            f"{len(failures):,} of {total:,} fits failed, and have the score {self.error_score}. At {where}: {error}",
            FitFailedWarning,
            stacklevel=3,
        )

    def _name_of_refit(self, names: list[str]) -> str | None:
        """The score that chooses the best candidate, if one does."""
        if names == [ONLY] or self.refit in names:
            return ONLY if names == [ONLY] else self.refit
        if self.refit and not callable(self.refit):
            raise InvalidProblemError(
                f"There are several scorers, {listed([repr(name) for name in names])}. Give refit the name of the one "
                "that chooses, or refit=False."
            )
        return None

    def _best(self, grid: dict[str, list[Any]], table: dict[str, Any]) -> dict[str, Any]:
        name = self._name_of_refit([key.removeprefix("rank_test_") for key in table if key.startswith("rank_test_")])
        if callable(self.refit):
            return {"best_index_": (index := self.refit(table)), "best_params_": table["params"][index]}
        if name is None:
            return {}
        firsts = np.flatnonzero(table[f"rank_test_{name}"] == 1).tolist()
        best, score = [table["params"][index] for index in firsts], table[f"mean_test_{name}"][firsts[0]]
        if np.isnan(score):
            raise InvalidProblemError(
                "No candidate has a score on every split: the scorer gave NaN, as R² does on one row. Hold out more "
                'rows, or use another scorer, such as scoring="neg_mean_squared_error" or "accuracy".'
            )
        if len(firsts) == len(table["params"]) > 1 and score != 1:
            warnings.warn(
                f"Every candidate has the score {score:.4g}, so the choice among them means nothing. Widen the grid, "
                "standardize the columns, or use a finer scorer.",
                stacklevel=3,
            )
        if on_edge := edges(grid, best):
            places = [f"{name} = {best[0][name]:.4g} is its {end}" for name, end in on_edge.items()]
            warnings.warn(
                f"The best point is on the edge of the grid: {listed(places)}. A better one may lie beyond, so widen "
                f"{listed([f'{name}s' for name in on_edge])} on that side.",
                stacklevel=3,
            )
        return {"best_index_": firsts[0], "best_params_": best[0], "best_score_": score, "edges_": on_edge}

    @property
    def _best_estimator(self) -> Any:
        check_is_fitted(self, "cv_results_")
        if not hasattr(self, "best_estimator_"):
            raise AttributeError("This search has refit=False, so it has no model. Fit one with its best_params_.")
        return self.best_estimator_

    def predict(self, X: Any) -> Array:
        return self._best_estimator.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """By the scorer that chose the best candidate."""
        best, weights = self._best_estimator, {} if sample_weight is None else {"sample_weight": sample_weight}
        if isinstance(self.scorer_, dict) and callable(self.refit):
            raise InvalidProblemError("No one scorer chose the best. Call scorer_[name](best_estimator_, X, y).")
        score = (self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_)(best, X, y, **weights)
        return score[self.refit] if isinstance(score, dict) else score


READ_FROM_THE_DATA = ("n_features_in_", "feature_names_in_", "classes_")


class SVCCV(ClassifierMixin, BaseSearch):
    """`GridSearchCV` over the C and γ of `SVC`, with the same scores in a fraction of the time."""

    _kind, score = SVC, BaseSearch.score

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        n_jobs: int | None = None,
        verbose: bool = True,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        loss: str = "hinge",
        fit_intercept: bool = True,
        class_weight: Any = None,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        probability: bool = False,
        terms: Any = None,
        tol: float = 1e-6,
        solver: str = "auto",
        max_time: float | None = None,
    ):
        self._keep(locals())

    def decision_function(self, X: Any) -> Array:
        return self._best_estimator.decision_function(X)

    @available_if(lambda search: search._model().predict_proba)
    def predict_proba(self, X: Any) -> Array:
        return self._best_estimator.predict_proba(X)

    @available_if(lambda search: search._model().predict_proba)
    def predict_log_proba(self, X: Any) -> Array:
        return self._best_estimator.predict_log_proba(X)


class SVRCV(RegressorMixin, BaseSearch):
    """`GridSearchCV` over the C and γ of `SVR`, as `SVCCV` is for `SVC`."""

    _kind, score = SVR, BaseSearch.score

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        n_jobs: int | None = None,
        verbose: bool = True,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        kernel: Any = "rbf",
        degree: int = 3,
        coef0: float = 0.0,
        epsilon: float = 0.1,
        terms: Any = None,
        tol: float = 1e-6,
        solver: str = "auto",
        max_time: float | None = None,
    ):
        self._keep(locals())
