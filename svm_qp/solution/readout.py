"""What a CVXPY model itself returned."""

import math
from dataclasses import dataclass, field
from typing import Any

from svm_qp.support.arrays import Array, freeze
from svm_qp.support.report import Report, Table

MODEL_TOL = 1e-4  # A model whose raw answer misses the optimum by a larger share is not credited with the solution.


@dataclass(frozen=True, repr=False, eq=False)
class Readout(Report):
    """What the CVXPY variables and constraints held, in the user's units and before any refinement."""

    status: str
    alpha: Array
    mu: Array | None  # None for a model that has no constraint ξ ≥ 0 to read
    xi: Array
    b: float
    form: str  # "primal" or "dual"
    solver: str
    objective: float = math.nan  # the model's optimal value
    w: Array | None = None  # for the linear kernel
    margins: Array | None = None
    miss: float = math.nan  # how far these numbers are from the certified optimum, as a share of it
    alpha_star: Array | None = None  # These three are a regression's.
    mu_star: Array | None = None
    xi_star: Array | None = None
    rho: float | None = None
    epsilon: float | None = None
    prices: dict[str, Any] = field(default_factory=dict)  # under the user's affine constraints, by name
    multipliers: Array | None = None  # the same, for each line of their matrices

    def __post_init__(self) -> None:
        freeze(*vars(self).values())

    def _notes(self) -> list[str]:
        if not self.miss > MODEL_TOL:
            return []
        return [
            f"The {self.form} model missed the optimum by {self.miss:.2g} of its value. On {self.solver} it gave "
            f'{self.objective:.10g}, with the status "{self.status}". The readout has what it returned.'
        ]

    def _table(self) -> Table:
        arrays = {name + star: getattr(self, name + star) for name in ("alpha", "mu", "xi") for star in ("", "_star")}
        numbers = {"b": self.b, "rho": self.rho, "epsilon": self.epsilon}
        ranges = [(name, f"{v.min():.3g} to {v.max():.3g}") for name, v in arrays.items() if v is not None]
        rows = [("status", self.status), ("objective", f"{self.objective:.10g}"), *ranges]
        rows += [(name, f"{value:.10g}") for name, value in numbers.items() if value is not None]
        return Table(f"Readout of the {self.form} model on {self.solver}", [*rows, ("miss", f"{self.miss:.1e}")])
