"""Cross-validated searches over C and γ."""

from svm_qp.search.estimators import SVCCV, SVRCV

__all__ = ["SVCCV", "SVRCV"]
