"""What is read from a solved model."""

from typing import NamedTuple

from svm_qp.support.arrays import Array


class Reading(NamedTuple):
    """The raw values in a solved model, in that model's own rows and units."""

    status: str
    alpha: Array
    mu: Array | None
    xi: Array
    b: float
    w: Array | None
    margins: Array
