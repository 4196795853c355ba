"""What a CVXPY model itself returned."""

import math
from dataclasses import dataclass, field
from typing import Any

from svm_qp.support.arrays import Array, freeze
from svm_qp.support.report import Report, Table

MODEL_TOL = 1e-4  # A model whose raw answer misses the optimum by a larger share is not credited with the solution.


@dataclass(frozen=True, repr=False, eq=False)
class Readout(Report):
    """What a CVXPY model returned, in your units, before svm_qp polished it.

    Get one from a solution's ``readout``. If rows were replaced by their mean, they share its α and μ in proportion to
    their weights. A row that was left out of the model has α = 0 and μ = Cᵢ.

    Attributes
    ----------
    form : {"primal", "dual"}
        Which model ran.
    solver, status : str
        The CVXPY solver, and what it reported.
    objective : float
        The model's optimal value.
    alpha, xi, margins : ndarray
        As in a `Solution`.
    mu : ndarray or None
        It is None if the model has no constraint ξ ≥ 0, as the dual has not.
    b : float
        The intercept.
    w : ndarray or None
        For the linear kernel.
    alpha_star, mu_star, xi_star, rho, epsilon : ndarray, float or None
        For the problems that have them.
    prices : dict
        Under your own affine constraints, their multipliers by name.
    multipliers : ndarray or None
        The same, as one array.
    miss : float
        How far this answer is from the certified optimum, as a share of that. It is the worst of four numbers: the
        model's optimal value, the dual objective at its α, the primal objective at its w and b, and that at its w and
        ξ.

    Examples
    --------
    >>> import svm_qp as sq
    >>> readout = sq.solve_primal(sq.Problem(*sq.datasets.three_points())).readout
    >>> readout.solver, readout.status, readout.miss < 1e-8
    ('CLARABEL', 'optimal', True)
    """

    status: str
    alpha: Array
    mu: Array | None
    xi: Array
    b: float
    form: str
    solver: str
    objective: float = math.nan
    w: Array | None = None
    margins: Array | None = None
    miss: float = math.nan
    alpha_star: Array | None = None
    mu_star: Array | None = None
    xi_star: Array | None = None
    rho: float | None = None
    epsilon: float | None = None
    prices: dict[str, Any] = field(default_factory=dict)
    multipliers: Array | None = None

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
