"""A fitted scikit-learn SVM, read as a textbook problem and a function in that problem's own scale."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.svm import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM

from svm_qp.certificate import assess, space_of
from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Linear
from svm_qp.kernels.names import named_kernel
from svm_qp.problem import NuProblem, NuRegressionProblem, OneClassProblem, Problem, RegressionProblem, inputs
from svm_qp.support.arrays import Array, dense, take

KINDS = SVC, NuSVC, LinearSVC, SVR, NuSVR, LinearSVR, OneClassSVM


def problem_of(model: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    names, has_kernel = getattr(model, "feature_names_in_", None), hasattr(model, "shape_fit_")
    width = model.shape_fit_[-1] if has_kernel else model.n_features_in_
    kernel = named_kernel(model.kernel, model.degree, model._gamma, model.coef0) if has_kernel else Linear()
    rows = X if kernel.has_function else inputs.read_new_rows(X, None if names is None else tuple(names), width, kernel)
    if isinstance(model, OneClassSVM):
        return OneClassProblem(rows, model.nu, kernel, sample_weight)
    if y is None:
        raise InvalidProblemError(f"The audit of {type(model).__name__} needs y. Pass the y that it was fitted to.")
    if isinstance(model, NuSVR):
        return NuRegressionProblem(rows, y, model.C, model.nu, kernel, sample_weight)
    if isinstance(model, SVR | LinearSVR):
        return RegressionProblem(rows, y, model.C, model.epsilon, kernel, sample_weight)

    if len(model.classes_) != 2:
        raise InvalidProblemError(f"The model has {len(model.classes_)} classes, but audit takes two. Fit one pair.")
    by_class = (
        dict(zip(model.classes_.tolist(), model.class_weight_, strict=True)) if has_kernel else model.class_weight
    )
    kind, parameter = (NuProblem, model.nu) if isinstance(model, NuSVC) else (Problem, model.C)
    problem = kind(rows, y, parameter, kernel, sample_weight, by_class)
    if problem.classes.tolist() != model.classes_.tolist():
        raise InvalidProblemError(
            f"y has the labels {problem.classes.tolist()}, but the model has {model.classes_.tolist()}. "
            "Pass the data that it was fitted to."
        )
    return problem


def assessed(model: Any, problem: Any, sample_weight: Any) -> tuple[float, Array]:
    """The objective of the fitted model's own function, and that function on the rows, both in float64."""
    space, pieces, b = space_of(problem), problem._pieces(), float(np.ravel(model.intercept_)[0])
    if isinstance(model, LinearSVC | LinearSVR):
        coefficients, offsets = dense(model.coef_).ravel().astype(float), np.array([b])
    else:
        beta = dense(model.dual_coef_).ravel()
        if not (np.isfinite(beta).all() and np.isfinite(b)):
            raise InvalidProblemError("The fitted model has infinite coefficients. Refit it with another nu.")
        # LIBSVM divides a ν-classifier by ρ, and multiplies a one-class model by νW.
        scale = abs(pieces.sums).sum() / abs(beta).sum() if isinstance(model, NuSVC | OneClassSVM) else 1
        by_row = np.bincount(_support_rows(model, problem, sample_weight), scale * beta, problem.n)
        coefficients = space.coefficients(by_row)
        offsets = scale * np.array([b - 1, b + 1] if isinstance(model, NuSVC) else [b])
    found = assess(pieces, space, pieces.vertex(), coefficients, offsets, tol=1e-6)
    return found.certificate.primal, found.f(pieces)[:: space.per_row]


def _support_rows(model: Any, problem: Any, sample_weight: Any) -> Array:
    """`support_`, which counts only the rows with weight, as row numbers of X."""
    if model.shape_fit_[0] == problem.n:
        weighted = np.flatnonzero(inputs.read_sample_weight(sample_weight, problem.n))
        beta, stored = dense(model.dual_coef_).ravel(), sparse.csr_array(model.support_vectors_)
        for rows in (weighted[np.minimum(model.support_, len(weighted) - 1)], model.support_):
            # A transformer's fit_transform and transform can differ by rounding, or a little more if randomized.
            same_rows = (
                0 in stored.shape
                or abs(sparse.csr_array(take(problem.X, rows)) - stored).max() <= 1e-3 * abs(stored).max()
            )
            # Where LIBSVM's ρ comes out negative, dividing by it turns every sign of a NuSVC.
            signs = set(np.sign(beta * problem.y[rows])) - {0} if hasattr(problem, "classes") else {1}
            same_labels = signs <= {1} or (signs == {-1} and isinstance(model, NuSVC))
            same_caps = not hasattr(problem, "C") or (abs(beta) <= 1.001 * problem.penalties[rows]).all()
            if same_rows and same_labels and same_caps:
                return rows
    raise InvalidProblemError(
        "The model's support vectors are not these rows with these weights. Pass the X, y and sample_weight that it "
        "was fitted to. If a step such as TargetEncoder transforms them otherwise in fit, pass its output instead."
    )
