"""Bounds on the optimum in plain NumPy, with no CVXPY and no trust in any solver."""

from svm_qp.certificate.bounds import Assessment, assess
from svm_qp.certificate.certificate import Certificate
from svm_qp.certificate.choose_space import pieces_in, space_of
from svm_qp.certificate.kernel_space import KernelSpace
from svm_qp.certificate.linear_space import LinearSpace
from svm_qp.certificate.space import Space

__all__ = [
    "Assessment",
    "Certificate",
    "KernelSpace",
    "LinearSpace",
    "Space",
    "assess",
    "pieces_in",
    "space_of",
]
