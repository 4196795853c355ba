"""Everything that svm_qp raises on purpose."""

import math
from typing import Any, Self


class SVMError(Exception):
    """The root of svm_qp's errors."""


class InvalidProblemError(SVMError, ValueError):
    """The input cannot be used as it is. The message names the cause and the remedy."""

    _around_row: tuple[str, int, str] | None = None

    @classmethod
    def in_row(cls, fault: str, row: Any, rest: str) -> Self:
        error = cls(f"{fault} in row {row}{rest}")
        error._around_row = fault, int(row), rest
        return error

    def of_chunk(self, number: int, start: float) -> Self:
        """This error, with its row counted from the first of all rows. `start` is NaN if that is not known."""
        if self._around_row is None:
            return self
        fault, row, rest = self._around_row
        if math.isnan(start):
            return type(self)(f"{fault} in row {row} of chunk {number}{rest}")
        return self.in_row(fault, int(start) + row, rest)


class UnknownNameError(InvalidProblemError, KeyError):
    """A column or a constraint was asked for by a name that none has."""

    def __str__(self) -> str:
        return str(self.args[0])  # A KeyError would put it in quotes.


class InfeasibleError(SVMError):
    """No point meets the constraints.

    For a hard margin, `rows` and `weights` are the proof: the weights sum to 1 within each class, and
    the two weighted means coincide. For the user's own constraints, `names` lists those in conflict.
    """

    def __init__(self, message: str, rows: Any = None, weights: Any = None, names: tuple[str, ...] = ()):
        super().__init__(message)
        self.rows, self.weights, self.names = rows, weights, names


class NotCertifiedError(SVMError):
    """The gap could not be proved. `solution` is the best one found, with its honest certificate."""

    def __init__(self, message: str, solution: Any = None):
        super().__init__(message)
        self.solution = solution
