"""Everything that svm_qp raises on purpose."""

import math
from typing import Any, Self


class SVMError(Exception):
    """The base class of svm_qp's own errors.

    It does not cover an ``OSError`` from a file, or an estimator's ``NotFittedError`` and ``AttributeError``.

    Examples
    --------
    >>> import svm_qp as sq
    >>> try:
    ...     sq.Problem([[0], [1]], [0, 1], C=-1)
    ... except sq.SVMError as error:
    ...     print(type(error).__name__)
    InvalidProblemError
    """


class InvalidProblemError(SVMError, ValueError):
    """The input is malformed, not convex or too large. The message names the cause and the remedy.

    It is also a ``ValueError``.

    Examples
    --------
    >>> import svm_qp as sq
    >>> try:
    ...     sq.Problem([[0], [1]], ["a", "a"])
    ... except sq.InvalidProblemError as error:
    ...     print(error)
    y has only one class, 'a'. An SVM needs two classes.
    """

    _around_row: tuple[str, int, str] | None = None

    @classmethod
    def in_row(cls, fault: str, row: Any, rest: str) -> Self:
        """For svm_qp's own use: an error that names a row, and can be renumbered."""
        error = cls(f"{fault} in row {row}{rest}")
        error._around_row = fault, int(row), rest
        return error

    def of_chunk(self, number: int, start: float) -> Self:
        """For svm_qp's own use: this error, with its row counted from `start`, which is NaN if that is not known."""
        if self._around_row is None:
            return self
        fault, row, rest = self._around_row
        if math.isnan(start):
            return type(self)(f"{fault} in row {row} of chunk {number}{rest}")
        return self.in_row(fault, int(start) + row, rest)


class UnknownNameError(InvalidProblemError, KeyError):
    """No column or constraint has the name that was asked for. The message offers the nearest.

    It is an `InvalidProblemError`, and also a ``KeyError``.

    Examples
    --------
    >>> import svm_qp as sq
    >>> model = sq.Primal(sq.Problem(*sq.datasets.breast_cancer()))
    >>> try:
    ...     model.w["mean radios"]
    ... except sq.UnknownNameError as error:
    ...     print(error)
    There is no column named 'mean radios'. Did you mean 'mean radius'?
    """

    def __str__(self) -> str:
        return str(self.args[0])  # A KeyError would put it in quotes.


class InfeasibleError(SVMError):
    """It is proved that no point meets the constraints: no hard margin exists, or your own constraints conflict.

    Attributes
    ----------
    rows, weights : ndarray or None
        For a hard margin, the proof: positions of rows, and weights that sum to 1 in each class. The two classes'
        weighted means coincide. With no intercept, one weighted mean of the rows, each times its label, is 0.
    names : tuple of str
        The constraints of yours that conflict. None of them can be left out of the conflict.

    Examples
    --------
    >>> import svm_qp as sq
    >>> try:
    ...     sq.solve_primal(sq.Problem([[0], [1], [2]], [1, -1, 1], C=float("inf")))
    ... except sq.InfeasibleError as error:
    ...     print(error.rows, error.weights.round(3))
    [0 1 2] [0.5 1.  0.5]
    """

    def __init__(self, message: str, rows: Any = None, weights: Any = None, names: tuple[str, ...] = ()):
        super().__init__(message)
        self.rows, self.weights, self.names = rows, weights, names


class NotCertifiedError(SVMError):
    """The gap could not be proved: time ran out, a solver stalled, or rounding hides it. The message says which.

    Attributes
    ----------
    solution : Solution or None
        The best one that was found. Its certificate has the bounds that it does prove.

    Examples
    --------
    >>> import svm_qp as sq
    >>> try:
    ...     sq.solve_dual(sq.Problem(*sq.datasets.overlapping()), tol=1e-30)
    ... except sq.NotCertifiedError as error:
    ...     print(error.solution.certificate.limited_by_rounding, round(error.solution.objective, 3))
    True 13.023
    """

    def __init__(self, message: str, solution: Any = None):
        super().__init__(message)
        self.solution = solution
