"""Kernels, and their Gram matrices evaluated tile by tile."""

from svm_qp.kernels.algebra import Constant, Kernel, Product, Sum
from svm_qp.kernels.distance import RBF, Laplacian
from svm_qp.kernels.given import Custom, Precomputed
from svm_qp.kernels.inner_product import Linear, Polynomial, Sigmoid

__all__ = [
    "RBF",
    "Constant",
    "Custom",
    "Kernel",
    "Laplacian",
    "Linear",
    "Polynomial",
    "Precomputed",
    "Product",
    "Sigmoid",
    "Sum",
]
