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
from svm_qp.support.docstrings import described_as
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
        """Score every candidate on every split, and fit the best to all rows.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix, of shape (rows, columns)
            The training rows, in memory.
        y : array-like of shape (rows,)
            Their labels, or their numbers for a regression.
        sample_weight : array-like of shape (rows,), optional
            Given to the fits and to the scorer.
        groups : array-like of shape (rows,), optional
            Given to the splitter.
        **data : array-like
            Further values by row, for the ``terms`` function.

        Returns
        -------
        self
            The fitted search.

        Raises
        ------
        InvalidProblemError
            If the data or a parameter is malformed.
        SVMError
            The error of a failed fit, if ``error_score`` is "raise" or every candidate has one.

        Warns
        -----
        UserWarning
            If the best candidate is at an end of the grid, all candidates tie, or some fits failed.

        Examples
        --------
        >>> import svm_qp as sq
        >>> search = sq.SVCCV(Cs=[0.1, 10, 1000], gammas=[1]).fit(*sq.datasets.moons())
        >>> search.best_params_
        {'C': 10, 'gamma': 1}
        """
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

    @described_as(SVC.decision_function)
    def predict(self, X: Any) -> Array:
        """Predict with the best estimator.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray
            What ``best_estimator_.predict`` gives.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> search = sq.SVCCV(Cs=[0.1, 10, 1000], gammas=[1]).fit(*sq.datasets.moons())
        >>> search.predict([[1, -0.5]])
        array([1])
        """
        return self._best_estimator.predict(X)

    @described_as(SVC.score)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score the best estimator on some rows, by the scorer that chose it.

        Parameters
        ----------
        X, y, sample_weight
            As in `SVC.score`.

        Returns
        -------
        float
            By default the accuracy, or R² for a regression.

        Raises
        ------
        InvalidProblemError
            If there are several scorers, and a function chose among the candidates.

        Examples
        --------
        >>> import svm_qp as sq
        >>> search = sq.SVCCV(Cs=[0.1, 10, 1000], gammas=[1]).fit(*sq.datasets.moons())
        >>> search.score(*sq.datasets.moons(seed=1))
        0.94
        """
        best, weights = self._best_estimator, {} if sample_weight is None else {"sample_weight": sample_weight}
        if isinstance(self.scorer_, dict) and callable(self.refit):
            raise InvalidProblemError("No one scorer chose the best. Call scorer_[name](best_estimator_, X, y).")
        score = (self.scorer_[self.refit] if isinstance(self.scorer_, dict) else self.scorer_)(best, X, y, **weights)
        return score[self.refit] if isinstance(score, dict) else score


READ_FROM_THE_DATA = ("n_features_in_", "feature_names_in_", "classes_")


@described_as(SVC)
class SVCCV(ClassifierMixin, BaseSearch):
    """An `SVC` that chooses its C and γ by cross-validation.

    It gives the scores of scikit-learn's GridSearchCV in a fraction of the time, and certifies every fit.
    docs/tuning.md describes the default grid.

    Parameters
    ----------
    Cs : list of float or int, optional
        The values of C to try, or how many to choose. By default it chooses 10 that suit the data.
    gammas : list or int, optional
        Likewise for γ, by default 5. A list may hold "scale" and "auto", which each split computes from its own rows.
    cv : int, splitter or list of splits, optional
        As GridSearchCV takes it. By default 5 folds, which for a classifier are stratified.
    scoring : str, callable, list or dict, optional
        As GridSearchCV takes it. By default the estimator's own ``score``. An error inside a scorer is raised.
    refit : bool, str or callable, default=True
        Whether to fit the best candidate to all rows. With several scorers, the name of the one that chooses. A
        function gets ``cv_results_``, and returns the best candidate's position.
    n_jobs : int, optional
        The number of joblib workers, or -1 for all. Without it, the search uses all cores as threads.
    verbose : bool, default=True
        Show a progress bar after two seconds, in a terminal or notebook only.
    error_score : float or "raise", default=nan
        The score of a fit that fails.
    return_train_score : bool, default=False
        Also score each fit on its own training rows.
    kernel, degree, coef0, loss, fit_intercept, class_weight, decision_function_shape, break_ties, probability
        As in `SVC`.
    terms, tol, solver, max_time
        As in `SVC`.

    Attributes
    ----------
    best_params_ : dict
        The best C and gamma.
    best_score_ : float
        Their mean held-out score.
    best_index_ : int
        Their position in ``cv_results_``.
    best_estimator_ : estimator
        The model that was fitted to all rows with them, and that makes the predictions.
    cv_results_ : dict
        As in GridSearchCV. It also has "relative_gap", each candidate's largest certified gap. A fit's time is the mean
        over its values of C.
    edges_ : dict
        "lowest" or "highest" for each parameter whose best value is at an end of its list.
    scorer_ : callable or dict
        The scorer, or the scorers by name.
    n_splits_ : int
        The number of splits.
    refit_time_ : float
        The seconds that the last fit took.

    Examples
    --------
    >>> import svm_qp as sq
    >>> search = sq.SVCCV(Cs=[0.1, 10, 1000], gammas=[0.01, 1, 100]).fit(*sq.datasets.moons())
    >>> search.best_params_, search.best_score_.round(2).item()
    ({'C': 10, 'gamma': 1}, 0.95)
    """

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

    @described_as(SVC.decision_function)
    def decision_function(self, X: Any) -> Array:
        """Compute the best estimator's scores.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray
            What ``best_estimator_.decision_function`` gives.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> search = sq.SVCCV(Cs=[0.1, 10, 1000], gammas=[1]).fit(*sq.datasets.moons())
        >>> search.decision_function([[1, -0.5]]).round(1)
        array([1.4])
        """
        return self._best_estimator.decision_function(X)

    @available_if(lambda search: search._model().predict_proba)
    @described_as(SVC.decision_function)
    def predict_proba(self, X: Any) -> Array:
        """Estimate probabilities with the best estimator. This needs ``probability=True``.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray
            What ``best_estimator_.predict_proba`` gives.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> search = sq.SVCCV(Cs=[0.1, 10, 1000], gammas=[1], probability=True).fit(*sq.datasets.moons())
        >>> search.predict_proba([[1, -0.5]]).round(1)
        array([[0., 1.]])
        """
        return self._best_estimator.predict_proba(X)

    @available_if(lambda search: search._model().predict_proba)
    @described_as(SVC.decision_function)
    def predict_log_proba(self, X: Any) -> Array:
        """Estimate log-probabilities with the best estimator. This needs ``probability=True``.

        Parameters
        ----------
        X
            As in `SVC.decision_function`.

        Returns
        -------
        ndarray
            What ``best_estimator_.predict_log_proba`` gives.

        Raises
        ------
        InvalidProblemError, NotFittedError
            As in `SVC.decision_function`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> search = sq.SVCCV(Cs=[0.1, 10, 1000], gammas=[1], probability=True).fit(*sq.datasets.moons())
        >>> search.predict_log_proba([[1, -0.5]]).shape
        (1, 2)
        """
        return self._best_estimator.predict_log_proba(X)


@described_as(SVCCV)
@described_as(SVR)
class SVRCV(RegressorMixin, BaseSearch):
    """An `SVR` that chooses its C and γ by cross-validation.

    It gives the scores of scikit-learn's GridSearchCV in a fraction of the time, and certifies every fit.

    Parameters
    ----------
    Cs, gammas, cv, scoring, refit, n_jobs, verbose, error_score, return_train_score
        As in `SVCCV`.
    kernel, degree, coef0, epsilon, terms, tol, solver, max_time
        As in `SVR`.

    Attributes
    ----------
    best_params_, best_score_, best_index_, best_estimator_, cv_results_, edges_, scorer_, n_splits_, refit_time_
        As in `SVCCV`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> X, _ = sq.datasets.overlapping()
    >>> search = sq.SVRCV(Cs=[10], gammas=[0.001, 0.1, 10]).fit(X, X[:, 0] * X[:, 1])
    >>> search.best_params_
    {'C': 10, 'gamma': 0.1}
    """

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
