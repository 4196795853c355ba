"""The user's data, checked once and then read-only."""

from svm_qp.problem.base import BaseProblem
from svm_qp.problem.nu import NuProblem
from svm_qp.problem.one_class import OneClassProblem
from svm_qp.problem.problem import Problem
from svm_qp.problem.regression import NuRegressionProblem, QuantileProblem, RegressionProblem, TubeProblem
from svm_qp.problem.two_classes import TwoClassProblem

__all__ = [
    "BaseProblem",
    "NuProblem",
    "NuRegressionProblem",
    "OneClassProblem",
    "Problem",
    "QuantileProblem",
    "RegressionProblem",
    "TubeProblem",
    "TwoClassProblem",
]
