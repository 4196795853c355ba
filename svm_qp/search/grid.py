"""The values of C and γ to try."""

import math
from copy import copy
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.estimator.base import BaseSVM
from svm_qp.estimator.parts import Parts
from svm_qp.kernels import RBF, Kernel, Laplacian, Linear, Polynomial, Sigmoid
from svm_qp.kernels.algebra import GammaKernel
from svm_qp.kernels.gram import PLAIN
from svm_qp.problem import inputs
from svm_qp.support.arrays import Array, Matrix, is_sparse, squared_norms

C_COUNT, C_RANGE = 10, (10**-1.5, 1e3)  # in multiples of the C that suits the data
GAMMA_COUNT, GAMMA_REACH = 5, 16  # to this many times less and more than the γ that suits it
SAMPLE = 300  # rows, from which a kernel's size is told


def read_grid(Cs: Any, gammas: Any, model: BaseSVM, parts: Parts) -> dict[str, list[Any]]:
    """As `GridSearchCV` takes it. A whole number, or None, asks for values that suit the data."""
    kernel, grid = parts.kernel, {}
    if gammas is not None and isinstance(model.kernel, Kernel):
        raise InvalidProblemError(
            f'gammas cannot change the kernel object {model.kernel!r}. Name the kernel, as in kernel="rbf", '
            "or leave gammas out."
        )
    if isinstance(model.kernel, str) and isinstance(kernel, GammaKernel):
        kernel = replace(kernel, gamma=_suitable_gamma(kernel, parts.X, parts.weights))  # type: ignore[type-var]
        reach = GAMMA_REACH ** (1 / max(getattr(kernel, "degree", 1), 1))
        grid["gamma"] = _values("gammas", gammas, GAMMA_COUNT, kernel.gamma / reach, kernel.gamma * reach)
    elif gammas is not None:
        grid["gamma"] = _values("gammas", gammas, 1, 1.0, 1.0)
    ends = _suitable_Cs(kernel, parts) * C_RANGE if _is_count(Cs) else C_RANGE
    grid = {"C": _values("Cs", Cs, C_COUNT, *ends)} | grid
    for C in grid["C"]:  # These refuse a bad value now, and not after the fits before it.
        copy(model).set_params(C=C)._problem()
    for gamma in grid.get("gamma", []):
        RBF(gamma)
    return grid


def edges(grid: dict[str, list[Any]], best: list[dict[str, Any]]) -> dict[str, str]:
    """The parameters of which all the equally best candidates have the grid's lowest value, or all its highest."""
    found = {}
    for name, values in grid.items():
        numbers, chosen = {value for value in values if not isinstance(value, str)}, {each[name] for each in best}
        if len(numbers) > 1 and math.inf not in chosen:
            if chosen == {min(numbers)}:
                found[name] = "lowest"
            elif chosen == {max(numbers)}:
                found[name] = "highest"
    return found


def _is_count(given: Any) -> bool:
    return given is None or (isinstance(given, Integral) and not isinstance(given, bool))


def _values(name: str, given: Any, count: int, lowest: float, highest: float) -> list[Any]:
    if _is_count(given) and (count := count if given is None else int(given)) > 0:
        return np.geomspace(lowest, highest, count).tolist() if count > 1 else [math.sqrt(lowest * highest)]
    values = [given] if isinstance(given, str | Real) else list(given) if np.iterable(given) else []
    if _is_count(given) or not values:
        raise InvalidProblemError(
            f"{name} is {given!r}. Give a list of values, a number of them to choose, or None for the usual ones."
        )
    return values


def _suitable_gamma(kernel: Kernel, X: Matrix, weights: Array) -> float:
    """The γ at which a typical distance, or inner product, counts as about 1."""
    if isinstance(kernel, Polynomial | Sigmoid):
        size = np.average(squared_norms(X), weights=weights)
    else:
        variances = _variances(X, weights)
        size = (np.sqrt(variances) if isinstance(kernel, Laplacian) and not is_sparse(X) else variances).sum()
    return 1 / float(size) if 0 < size < math.inf else 1.0


def _suitable_Cs(kernel: Kernel, parts: Parts) -> Array:
    """The least and the most C at which one row at its cap moves the scores about as far as the targets vary."""
    X, weights = parts.X, parts.weights
    if isinstance(kernel, Linear):  # Columns in small units come into play only at a larger C.
        variances = _variances(X, weights)
        varying = variances[variances > 0] if variances.any() else np.ones(1)
        spreads = np.array([varying.sum(), min(varying.sum(), len(varying) * np.median(varying))])
    else:
        used = np.flatnonzero(weights)
        sample = used[:: 1 + len(used) // SAMPLE]
        K, shares = kernel.fitted(X, weights).gram(X, X, PLAIN).matrix(sample, sample), inputs.shares(weights[sample])
        spreads = np.full(2, shares @ K.diagonal() - shares @ K @ shares)
    unit = 1.0 if parts.classes is not None else math.sqrt(_variances(np.asarray(parts.y)[:, None], weights)[0]) or 1.0
    return unit / np.where((spreads > 0) & (spreads < np.inf), spreads, 1) / weights[weights > 0].mean()


def _variances(X: Matrix, weights: Array) -> Array:
    """Of each column."""
    shares = inputs.shares(weights)
    if is_sparse(X):
        return np.maximum(shares @ X.power(2) - (shares @ X) ** 2, 0)
    deviations = X - X[weights.argmax()]  # so that equal values have a variance of exactly 0
    deviations -= shares @ deviations
    return shares @ np.square(deviations, out=deviations)
