"""The user's data, checked once and then read-only."""

from svm_qp.problem.problem import Problem

__all__ = ["Problem"]
