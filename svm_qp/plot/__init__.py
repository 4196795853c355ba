"""Pictures of solutions. Each function draws on the given Axes or on new ones, returns them, and never calls show.

docs/plots.md explains the marks, and how your labels are shown.

Examples
--------
>>> import svm_qp as sq
>>> ax = sq.plot.boundary(sq.solve_primal(sq.Problem(*sq.datasets.overlapping())))
>>> ax.figure.savefig("boundary.png")
"""

from svm_qp.plot.boundary import boundary
from svm_qp.plot.coefficients import coefficients
from svm_qp.plot.comparison import alpha_against_alpha, comparison, residuals
from svm_qp.plot.exact_path import exact_path
from svm_qp.plot.gallery import gallery
from svm_qp.plot.multipliers import alpha_against_margin, multipliers
from svm_qp.plot.path import path
from svm_qp.plot.search import search

__all__ = [
    "alpha_against_alpha",
    "alpha_against_margin",
    "boundary",
    "coefficients",
    "comparison",
    "exact_path",
    "gallery",
    "multipliers",
    "path",
    "residuals",
    "search",
]
