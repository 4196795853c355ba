"""The one-class SVM, which draws a level set around most of the rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svm_qp.kernels import RBF, Kernel
from svm_qp.problem import inputs
from svm_qp.problem.base import BaseProblem, Formulas
from svm_qp.problem.pieces import Pieces
from svm_qp.problem.problem import Problem
from svm_qp.support.arrays import Array, Matrix
from svm_qp.support.docstrings import described_as

SCALED_RBF = RBF()


@described_as(Problem)
@dataclass(frozen=True, init=False, repr=False, eq=False)
class OneClassProblem(BaseProblem):
    """The one-class SVM, which finds a region that holds most of the rows. It takes no labels.

        minimize    ½‖w‖² − ρ + Σ pᵢξᵢ / ν
        subject to  w·φ(xᵢ) ≥ ρ − ξᵢ  and  ξᵢ ≥ 0

    Here pᵢ is row i's share of the total weight. A row is an outlier where f(x) = w·φ(x) − ρ is negative. The solution
    has ``rho``, and predicts −1 for an outlier and +1 for any other row.

    Parameters
    ----------
    X
        As in `Problem`.
    nu : float, default=0.5
        Above 0, and at most 1. At most this share of the weight is on outliers, and at least this share is on support
        vectors.
    kernel : Kernel, default=RBF()
        The linear kernel seldom suits, since it can only separate the rows from the origin.
    sample_weight
        As in `Problem`.

    Attributes
    ----------
    X, weights, penalties, index, columns, diagonal_shift
        As in `Problem`.

    Raises
    ------
    InvalidProblemError
        As in `Problem`.

    Examples
    --------
    >>> import svm_qp as sq
    >>> X, _ = sq.datasets.overlapping(100)
    >>> sq.solve_dual(sq.OneClassProblem(X, nu=0.2)).predict([[0, 0], [9, 9]])
    array([ 1, -1])
    """

    nu: float

    _formulas = Formulas("alpha", "sum(alpha) = 1", "f + xi")

    def __init__(self, X: Any, nu: float = 0.5, kernel: Kernel = SCALED_RBF, sample_weight: Any = None):
        rows, kernel = inputs.read_training_rows(X, kernel)
        weights = inputs.read_sample_weight(sample_weight, rows.shape[0])
        self._take(X, rows, kernel, weights, weights=weights, nu=inputs.read_nu(nu))

    def with_nu(self, nu: float) -> Self:
        """The same problem under another ν. The rows are not copied or checked again.

        Parameters
        ----------
        nu : float
            The new ν.

        Returns
        -------
        OneClassProblem
            A new problem, with the same rows, kernel and weights.

        Raises
        ------
        InvalidProblemError
            If ν is not above 0 and at most 1.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.OneClassProblem([[0], [1]]).with_nu(0.2).nu
        0.2
        """
        return self._changed(nu=inputs.read_nu(nu))

    def _penalties(self) -> Array:
        return inputs.shares(self.weights) / self.nu

    def _pieces(self) -> Pieces:
        """β is α, and sums to 1. The target is 0, and the offset is −ρ."""
        return Pieces.one_sided(np.zeros(self.n), self.penalties, sums=[1])

    def _beta_unit(self, pieces: Pieces) -> float:
        return float(pieces.sums[0])

    def _with_pieces(self, pieces: Pieces, rows: Matrix, kernel: Kernel) -> Self:
        return self.trusted(X=rows, weights=pieces.span, kernel=kernel, nu=1 / float(pieces.span.sum()))

    @property
    def _signs(self) -> Array:
        return np.ones((self.n, 1))

    @property
    def _is_balanced(self) -> bool:
        return False

    @property
    def _offset_names(self) -> tuple[str, ...]:
        return ("rho",)

    def _offsets_in(self, found: Any) -> list[Any]:
        return [-found.rho]

    def _named_offsets(self, offsets: Any) -> dict[str, Any]:
        return {"b": offsets[0], "rho": 0 - offsets[0]}

    def _shortfall(self, found: Any) -> Array:
        return found.rho - found.margins[:, None]

    def _margins(self, shortfall: Array, named: dict[str, Any]) -> Array:
        return named["rho"] - shortfall[:, 0]

    def _parameters(self) -> dict[str, str]:
        return {"nu": f"{self.nu:g}"}
