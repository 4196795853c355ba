"""Bounds on the optimum in plain NumPy, with no CVXPY and no trust in any solver."""

from svm_qp.certificate.bounds import Assessment, Certificate, assess, certify
from svm_qp.certificate.spaces import KernelSpace, LinearSpace, Space, space_of

__all__ = [
    "Assessment",
    "Certificate",
    "KernelSpace",
    "LinearSpace",
    "Space",
    "assess",
    "certify",
    "space_of",
]
