"""How far a fitted scikit-learn model is from the true optimum of its own problem."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.utils.validation import check_is_fitted

from svm_qp.api import solve_dual
from svm_qp.certificate import Assessment, assess, space_of
from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Kernel, Linear
from svm_qp.kernels.names import named_kernel
from svm_qp.problem import Problem, inputs
from svm_qp.solution import Solution
from svm_qp.support.arrays import Array, column_range, dense, take
from svm_qp.support.report import Report, Table, listed

NEGLIGIBLE = 1e-4  # an excess that needs no explaining


@dataclass(frozen=True, repr=False, eq=False)
class Audit(Report):
    model: str
    objective: float  # of the fitted model, in the textbook problem
    changed: Array  # the numbers of the rows that the optimal model predicts otherwise
    causes: tuple[str, ...]
    solution: Solution  # the optimum, with the α, μ and ξ that scikit-learn does not give

    @property
    def excess(self) -> float:
        """The fitted model's objective over the optimum, minus 1."""
        return self.objective / self.solution.objective - 1

    def to_frame(self) -> pd.DataFrame:
        """The optimal solution's table, with a column that marks the changed predictions."""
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
        title = f"Audit of {self.model}: {100 * max(self.excess, 0):.2g}% above the optimum"
        return Table(title, rows, notes=[f"Likely cause: {cause}" for cause in self.causes])


def audit(fitted: Any, X: Any, y: Any, sample_weight: Any = None, max_time: float | None = None) -> Audit:
    """Audit a binary `SVC` or `LinearSVC`, alone or at the end of a `Pipeline`, on the data it was fitted to.

    `max_time` is in seconds, for the solve that finds the optimum.
    """
    model, index = fitted, inputs.row_index(X)
    while isinstance(model, Pipeline):
        _require_fitted(model)
        X, model = model[:-1].transform(X) if len(model) > 1 else X, model[-1]
    if not isinstance(model, SVC | LinearSVC):
        raise InvalidProblemError(
            f"audit takes scikit-learn's SVC or LinearSVC, alone or ending a Pipeline, not {type(model).__name__} from "
            f"{type(model).__module__}. For a search, pass its best_estimator_. svm_qp's own SVC needs no audit."
        )
    _require_fitted(model)
    if len(model.classes_) != 2:
        raise InvalidProblemError(f"The model has {len(model.classes_)} classes, but audit takes two. Fit one pair.")

    names = getattr(model, "feature_names_in_", None)
    width = model.shape_fit_[1] if isinstance(model, SVC) else model.n_features_in_
    rows = inputs.read_new_rows(X, None if names is None else tuple(names), width)
    if index is not None:
        y = pd.Series(inputs.read_column(y, "y", len(index)), index=index)
    kernel: Kernel = Linear()
    class_weight = model.class_weight
    if isinstance(model, SVC):
        kernel = named_kernel(model.kernel, model.degree, model._gamma, model.coef0)
        class_weight = dict(zip(model.classes_.tolist(), model.class_weight_.tolist(), strict=True))
    problem = Problem(rows, y, model.C, kernel, sample_weight, class_weight)
    if problem.classes.tolist() != model.classes_.tolist():
        raise InvalidProblemError(
            f"y has the labels {problem.classes.tolist()}, but the model has {model.classes_.tolist()}. "
            "Pass the data that it was fitted to."
        )

    theirs, solution = _assessed(model, problem, sample_weight), solve_dual(problem, max_time=max_time)
    changed = np.flatnonzero((theirs.scores > 0) != (solution.margins * problem.y > 0))
    objective = theirs.certificate.primal
    causes = _causes(model, problem) if objective > (1 + NEGLIGIBLE) * solution.objective else []
    return Audit(type(model).__name__, objective, changed, tuple(causes), solution)


def _require_fitted(model: Any) -> None:
    try:
        check_is_fitted(model)
    except (NotFittedError, TypeError) as error:
        raise InvalidProblemError("The model is not fitted. Call its fit method first.") from error


def _assessed(model: Any, problem: Problem, sample_weight: Any) -> Assessment:
    """The fitted model's own function, evaluated in float64."""
    space, b = space_of(problem), np.ravel(model.intercept_).astype(float)
    if isinstance(model, LinearSVC):
        coefficients = dense(model.coef_).ravel().astype(float)
    else:
        beta = np.zeros(problem.n)
        beta[_support_rows(model, problem, sample_weight)] = dense(model.dual_coef_).ravel()
        coefficients = space.coefficients(beta)
    return assess(problem._pieces(), space, np.zeros(problem.n), coefficients, b, tol=1e-6)


def _support_rows(model: Any, problem: Problem, sample_weight: Any) -> Array:
    """`support_`, which counts only the rows with weight, as row numbers of X."""
    if model.shape_fit_[0] == problem.n:
        weighted = np.flatnonzero(inputs.read_sample_weight(sample_weight, problem.n))
        beta, stored = dense(model.dual_coef_).ravel(), sparse.csr_array(model.support_vectors_)
        for rows in (weighted[np.minimum(model.support_, len(weighted) - 1)], model.support_):
            # A transformer's fit_transform and transform can differ by rounding, or a little more if randomized.
            ours = sparse.csr_array(take(problem.X, rows))
            same_rows = 0 in stored.shape or abs(ours - stored).max() <= 1e-3 * abs(stored).max()
            alpha = beta * problem.y[rows]
            if same_rows and (alpha >= 0).all() and (alpha <= 1.001 * problem.penalties[rows]).all():
                return rows
    raise InvalidProblemError(
        "The model's support vectors are not these rows with these weights. Pass the X, y and sample_weight that it "
        "was fitted to. If a step such as TargetEncoder transforms them otherwise in fit, pass its output instead."
    )


def _causes(model: Any, problem: Problem) -> list[str]:
    causes = []
    if isinstance(model, LinearSVC):
        differences = {
            "squares the hinge": model.loss == "squared_hinge" and model.multi_class == "ovr",
            "penalizes b" if model.fit_intercept else "has no b": True,
            "uses an L1 penalty": model.penalty == "l1",
            "uses the Crammer-Singer loss": model.multi_class == "crammer_singer",
        }
        which = listed([difference for difference, applies in differences.items() if applies])
        causes.append(f"a different objective. This LinearSVC {which}. svm_qp.SVC solves the textbook problem.")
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
        f"the stopping rule, tol={model.tol:g}, or a float32 kernel cache under a large C. Lower tol or C, "
        "and pass any sample_weight that the fit had."
    ]
