"""The primal and the dual of each problem other than the hinge. `Primal(problem)` and `Dual(problem)` lead here."""

from typing import Any

from svm_qp.models.family.no_intercept import NoInterceptDual, NoInterceptPrimal
from svm_qp.models.family.nu import NuDual, NuPrimal
from svm_qp.models.family.nu_regression import NuRegressionDual, NuRegressionPrimal
from svm_qp.models.family.one_class import OneClassDual, OneClassPrimal
from svm_qp.models.family.quantile import QuantileDual, QuantilePrimal
from svm_qp.models.family.regression import RegressionDual, RegressionPrimal
from svm_qp.models.family.squared_hinge import SquaredHingeDual, SquaredHingePrimal
from svm_qp.problem import NuProblem, NuRegressionProblem, OneClassProblem, Problem, QuantileProblem, RegressionProblem


def models_of(problem: Any) -> tuple[type, ...]:
    """Its primal and its dual, or none for the hinge with an intercept."""
    match problem:
        case Problem(_is_squared=True):
            return SquaredHingePrimal, SquaredHingeDual
        case Problem(intercept=False):
            return NoInterceptPrimal, NoInterceptDual
        case NuProblem():
            return NuPrimal, NuDual
        case RegressionProblem():
            return RegressionPrimal, RegressionDual
        case NuRegressionProblem():
            return NuRegressionPrimal, NuRegressionDual
        case QuantileProblem():
            return QuantilePrimal, QuantileDual
        case OneClassProblem():
            return OneClassPrimal, OneClassDual
    return ()
