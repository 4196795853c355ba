"""ν-classification, in which the margin ρ is a variable and ν takes the place of C."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels import Kernel
from svm_qp.problem import inputs
from svm_qp.problem.base import LINEAR, Formulas
from svm_qp.problem.pieces import Pieces
from svm_qp.problem.problem import Problem
from svm_qp.problem.two_classes import SIGNS, TwoClassProblem
from svm_qp.support.arrays import Array, Matrix
from svm_qp.support.docstrings import described_as
from svm_qp.support.report import rounded_down

ROUNDING = 1e-12  # A ν within this share of the largest that works is taken for that one.


@described_as(Problem)
@dataclass(frozen=True, init=False, repr=False, eq=False)
class NuProblem(TwoClassProblem):
    """ν-classification: the SVM for two classes, with a share of the rows to choose in place of C.

        minimize    ½‖w‖² − νρ + Σ pᵢξᵢ
        subject to  yᵢ f(xᵢ) ≥ ρ − ξᵢ  and  ξᵢ ≥ 0

    Here ρ is a variable, which the solution has as ``rho``, and pᵢ is row i's share of the total weight.

    Parameters
    ----------
    X, y
        As in `Problem`.
    nu : float, default=0.5
        Above 0, and at most 1. At most this share of the weight has slack, and at least this share is on support
        vectors.
    kernel, sample_weight, class_weight
        As in `Problem`.

    Attributes
    ----------
    X, y, classes, weights, penalties, index, columns, diagonal_shift
        As in `Problem`.

    Raises
    ------
    InvalidProblemError
        If the input is malformed, the kernel is indefinite, or ν is over twice the smaller class's share of the weight.

    Examples
    --------
    >>> import svm_qp as sq
    >>> solution = sq.solve_dual(sq.NuProblem(*sq.datasets.overlapping(100), nu=0.4))
    >>> print((solution.xi > 0).sum(), "rows with slack,", len(solution.support), "support vectors")
    39 rows with slack, 41 support vectors
    """

    nu: float

    _formulas = Formulas("alpha y", "sum(alpha y) = 0, sum(alpha) = nu", "margin - rho + xi")

    def __init__(
        self,
        X: Any,
        y: Any,
        nu: float = 0.5,
        kernel: Kernel = LINEAR,
        sample_weight: Any = None,
        class_weight: Any = None,
    ):
        self._take_labelled(X, y, kernel, sample_weight, class_weight, nu=inputs.read_nu(nu))

    def with_nu(self, nu: float) -> Self:
        """The same problem under another ν. The rows are not copied or checked again.

        Parameters
        ----------
        nu : float
            The new ν.

        Returns
        -------
        NuProblem
            A new problem, with the same rows, kernel and weights.

        Raises
        ------
        InvalidProblemError
            If ν is not above 0, or is over twice the smaller class's share of the weight.

        Examples
        --------
        >>> import svm_qp as sq
        >>> sq.NuProblem(*sq.datasets.moons()).with_nu(0.2).nu
        0.2
        """
        return self._changed(nu=inputs.read_nu(nu))._require_feasible()

    def _require_feasible(self) -> Self:
        """Each class's α's sum to ν/2, so its penalties must reach that."""
        shares = [self.penalties @ (self.y == sign) for sign in SIGNS]
        if self.nu > 2 * min(shares) * (1 + ROUNDING):
            raise InvalidProblemError(
                f"nu={self.nu:g} is infeasible: class {self.classes.tolist()[np.argmin(shares)]!r} has "
                f"{100 * min(shares):.3g}% of the weight, and nu can be at most twice that share. The largest nu "
                f'that works is {rounded_down(2 * min(shares) * (1 + ROUNDING / 2))}. Or use class_weight="balanced".'
            )
        return self

    def _penalties(self) -> Array:
        return inputs.shares(self.weights)

    def _pieces(self) -> Pieces:
        """The target is 0. Each class is a group, and their offsets are b − ρ and b + ρ."""
        group = (self.y < 0).astype(np.int8)
        return Pieces.one_sided(np.zeros(self.n), self.y * self.penalties, [self.nu / 2, -self.nu / 2], group)

    def _beta_unit(self, pieces: Pieces) -> float:
        return float(pieces.span.sum())

    def _with_pieces(self, pieces: Pieces, rows: Matrix, kernel: Kernel) -> Self:
        y, nu = 1.0 - 2 * pieces.group, 2 * float(pieces.sums[0])
        return self.trusted(X=rows, y=y, classes=SIGNS, weights=pieces.span, kernel=kernel, nu=nu)

    @property
    def _offset_names(self) -> tuple[str, ...]:
        return ("b", "rho")

    def _offsets_in(self, found: Any) -> list[Any]:
        return [found.b - found.rho, found.b + found.rho]

    def _named_offsets(self, offsets: Any) -> dict[str, Any]:
        return {"b": (offsets[0] + offsets[1]) / 2, "rho": (offsets[1] - offsets[0]) / 2}

    def _shortfall(self, found: Any) -> Array:
        return found.rho - found.margins[:, None]

    def _margins(self, shortfall: Array, named: dict[str, Any]) -> Array:
        return named["rho"] - shortfall[:, 0]

    def _parameters(self) -> dict[str, str]:
        return {"nu": f"{self.nu:g}"}
