"""scikit-learn estimators over the same solving code."""

from svm_qp.estimator.classifiers import SVC, NuSVC
from svm_qp.estimator.one_class import OneClassSVM
from svm_qp.estimator.regressors import SVR, NuSVR, QuantileSVR

__all__ = ["SVC", "SVR", "NuSVC", "NuSVR", "OneClassSVM", "QuantileSVR"]
