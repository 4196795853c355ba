"""Kernels by scikit-learn's names."""

from typing import Any

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import RBF, Custom, Kernel, Laplacian, Linear, Polynomial, Precomputed, Sigmoid


def named_kernel(kernel: Any, degree: int, gamma: float | str, coef0: float) -> Kernel:
    match kernel:
        case Kernel():
            return kernel
        case "linear":
            return Linear()
        case "poly":
            return Polynomial(degree, gamma, coef0)
        case "rbf":
            return RBF(gamma)
        case "laplacian":
            return Laplacian(gamma)
        case "sigmoid":
            return Sigmoid(gamma, coef0)
        case "precomputed":
            return Precomputed()
    if callable(kernel):
        return Custom(kernel)
    raise InvalidProblemError(
        f'kernel is {kernel!r}. Give "linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed", '
        "a function or a kernel object."
    )
