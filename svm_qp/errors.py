"""Everything that svm_qp raises on purpose."""

from typing import Any


class SVMError(Exception):
    """The root of svm_qp's errors."""


class InvalidProblemError(SVMError, ValueError):
    """The input cannot be used as it is. The message names the cause and the remedy."""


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
