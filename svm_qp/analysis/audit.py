"""How far a fitted scikit-learn model is from the true optimum of its own problem."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.svm import LinearSVC, LinearSVR, NuSVC
from sklearn.utils.validation import check_is_fitted

from svm_qp.analysis.fitted import KINDS, assessed, problem_of
from svm_qp.api import solve_dual
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import TubeProblem, inputs
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array, column_range
from svm_qp.support.report import Report, Table, listed

NEGLIGIBLE = 1e-4  # an excess that needs no explaining
NOTICEABLE = 0.01  # standard deviations of y, by which a regression's prediction must move to count as changed


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Report):
    """The result of `audit`.

    Attributes
    ----------
    model : str
        The name of the model's class.
    objective : float
        The model's objective in the textbook's problem.
    changed : ndarray
        The positions of the rows that the optimal model predicts otherwise: in a regression, by over 1% of y's standard
        deviation.
    causes : tuple of str
        The likely reasons, if the excess is over 0.01%.
    solution : Solution
        The optimum, with the α, μ and ξ that scikit-learn does not give.

    Examples
    --------
    >>> import svm_qp as sq
    >>> from sklearn.svm import LinearSVC
    >>> X, y = sq.datasets.breast_cancer()
    >>> report = sq.audit(LinearSVC().fit(X, y), X, y)
    >>> round(report.excess, 1), round(report.solution.objective, 3)
    (0.3, 26.525)
    """

    model: str
    objective: float
    changed: Array
    causes: tuple[str, ...]
    solution: Solution

    @property
    def excess(self) -> float:
        """How far the fitted model's objective is above the optimum, as a share of that."""
        above, optimum = self.objective - self.solution.objective, self.solution.certificate
        if optimum.is_zero:
            return math.inf if above > optimum.negligible else 0.0
        return above / abs(optimum.primal)

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the training rows.

        Returns
        -------
        pandas.DataFrame
            The optimal solution's table, with the column ``changed``.

        Examples
        --------
        >>> import svm_qp as sq
        >>> from sklearn.svm import LinearSVC
        >>> X, y = sq.datasets.breast_cancer()
        >>> report = sq.audit(LinearSVC().fit(X, y), X, y)
        >>> int(report.to_frame()["changed"].sum()) == len(report.changed)
        True
        """
        return self.solution.to_frame().assign(changed=np.isin(np.arange(self.solution.problem.n), self.changed))

    def _table(self) -> Table:
        changed = f"{len(self.changed):,} of {self.solution.problem.n:,}"
        rows = [
            ("its objective", f"{self.objective:.8g}"),
            (
                "the optimum",
                f"{self.solution.objective:.8g}, certified to {self.solution.certificate.relative_gap:.0e}",
            ),
            ("changed predictions", changed + (f": rows {listed(self.changed.tolist())}" if len(self.changed) else "")),
        ]
        above = (
            f"{100 * max(self.excess, 0):.2g}% above the optimum" if self.excess < math.inf else "above an optimum of 0"
        )
        title = f"Audit of {self.model}: {above}"
        return Table(title, rows, notes=[f"Likely cause: {cause}" for cause in self.causes])


def audit(fitted: Any, X: Any, y: Any = None, sample_weight: Any = None, max_time: float | None = None) -> Audit:
    """Measure how far a fitted scikit-learn SVM is from the optimum of the textbook's problem.

    Parameters
    ----------
    fitted : estimator
        scikit-learn's SVC, NuSVC or LinearSVC on two classes, or its SVR, NuSVR, LinearSVR or OneClassSVM. It may end a
        Pipeline, whose earlier steps then transform X.
    X : array-like, data frame or sparse matrix
        The rows that it was fitted to.
    y : array-like, optional
        Their labels or numbers. One class needs none.
    sample_weight : array-like, optional
        The weights that it was fitted with.
    max_time : float, optional
        A limit in seconds on the solve that finds the optimum.

    Returns
    -------
    Audit
        How far the model is above the optimum, and why.

    Raises
    ------
    InvalidProblemError
        If the model is of another kind or not fitted, or the data does not suit it.
    NotCertifiedError
        If the optimum cannot be proved.

    Examples
    --------
    >>> import svm_qp as sq
    >>> from sklearn.svm import LinearSVC
    >>> X, y = sq.datasets.breast_cancer()
    >>> report = sq.audit(LinearSVC().fit(X, y), X, y)
    >>> print(*report.causes)
    a different objective. This LinearSVC squares the hinge and penalizes b. svm_qp.SVC solves the textbook problem.
    """
    model, index = fitted, inputs.row_index(X)
    while isinstance(model, Pipeline):
        _require_fitted(model)
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    if not isinstance(model, KINDS):
        raise InvalidProblemError(
            f"audit takes scikit-learn's {', '.join(kind.__name__ for kind in KINDS)}, alone or ending a Pipeline, "
            f"not {type(model).__name__} from {type(model).__module__}. For a search, pass its best_estimator_. "
            "svm_qp's own estimators need no audit."
        )
    _require_fitted(model)
    problem = problem_of(model, X, y, sample_weight)
    problem = problem if index is None else problem._changed(index=index)

    theirs, scores = assessed(model, problem, sample_weight)
    solution = solve_dual(problem, max_time=max_time)
    if isinstance(problem, TubeProblem):
        changed = np.flatnonzero(abs(scores - solution.scores) > NOTICEABLE * problem.y.std())
    else:
        changed = np.flatnonzero((scores > 0) != (solution.scores > 0))
    found = Audit(type(model).__name__, theirs, changed, (), solution)
    return replace(found, causes=tuple(_causes(model, solution))) if found.excess > NEGLIGIBLE else found


def _require_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except (NotFittedError, TypeError) as error:
        raise InvalidProblemError("The model is not fitted. Call its fit method first.") from error


def _causes(model: Any, solution: Solution) -> list[str]:
    problem, causes = solution.problem, []
    if solution.certificate.is_zero:
        return [f"there is nothing to fit, so the model is noise. {solution._constant_note()}"]
    if isinstance(model, LinearSVC):
        differences = {
            "squares the hinge": model.loss == "squared_hinge" and model.multi_class == "ovr",
            "penalizes b" if model.fit_intercept else "has no b": True,
            "uses an L1 penalty": model.penalty == "l1",
            "uses the Crammer-Singer loss": model.multi_class == "crammer_singer",
        }
        which = listed([difference for difference, applies in differences.items() if applies])
        causes.append(f"a different objective. This LinearSVC {which}. svm_qp.SVC solves the textbook problem.")
    if isinstance(model, LinearSVR):
        squares = "squares its loss and " * (model.loss != "epsilon_insensitive")
        which = squares + ("penalizes b" if model.fit_intercept else "has no b")
        causes.append(f"a different objective. This LinearSVR {which}. svm_qp.SVR solves the textbook problem.")
    if isinstance(model, NuSVC) and model.class_weight is not None:
        causes.append("class_weight, which scikit-learn's NuSVC ignores. svm_qp.NuSVC does not.")
    if 0 <= model.max_iter <= np.max(model.n_iter_):
        causes.append(f"the iteration limit. The fit stopped at max_iter={model.max_iter}: raise it.")
    if problem.kernel.reads_rows:
        low, high = column_range(problem.X)
        spread, size = (high - low)[high > low], np.maximum(abs(low), abs(high))
        if len(spread) and (size.max() > 100 * spread.min() or size.max() > 1000):
            causes.append(
                f"unscaled columns. Values reach {size.max():.3g}, and the narrowest column spans "
                f"{spread.min():.3g}. Put a StandardScaler before the model."
            )
    return causes or [
        f"the stopping rule, tol={model.tol:g}, or a float32 kernel cache under a large C or a small nu. Lower tol, "
        "and pass any sample_weight that the fit had."
    ]
