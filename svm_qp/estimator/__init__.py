"""A scikit-learn classifier over the same solving code."""

from svm_qp.estimator.svc import SVC

__all__ = ["SVC"]
