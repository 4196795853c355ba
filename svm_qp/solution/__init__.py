"""A certified answer: its numbers, its predictions, its reports and its file."""

from svm_qp.solution.loading import load
from svm_qp.solution.predictor import Predictor
from svm_qp.solution.prices import Prices
from svm_qp.solution.readout import Readout
from svm_qp.solution.solution import Solution

__all__ = ["Predictor", "Prices", "Readout", "Solution", "load"]
