"""The kernelized dual of the soft-margin SVM.

maximize    Σ αᵢ − ½ ΣΣ αᵢαⱼyᵢyⱼ k(xᵢ, xⱼ)
subject to  αᵢ ≥ 0         multiplier (mᵢ − 1)₊, how far row i is beyond its margin
            αᵢ ≤ Cᵢ        multiplier ξᵢ
            Σ αᵢyᵢ = 0     multiplier b
"""

import cvxpy as cp
import numpy as np

from svm_qp.models.base import Model
from svm_qp.models.cvxpy_internals import store_values
from svm_qp.models.features import gram_matrix, linear_rows
from svm_qp.problem.problem import Problem, require_problem
from svm_qp.solution import Readout, Solution


class Dual(Model):
    """The dual CVXPY model of a problem, which you can read and solve.

    A model cannot be changed, and it can be pickled and copied.

    Parameters
    ----------
    problem : Problem, or any other kind of problem
        docs/models.md gives the model of each kind.

    Attributes
    ----------
    problem : problem
        As given.
    alpha : cvxpy.Variable
        α. A regression also has ``alpha_star``.
    constraints : mapping
        The CVXPY constraints by name, such as "nonnegative", "cap" and "balance".
    multipliers : mapping
        Only in the ``dual()`` of a `Primal` with your own constraints: a variable for each, by its name. For a bound on
        ``cp.abs``, it is the sum of two.

    Raises
    ------
    InvalidProblemError
        If it is not given a problem, or one with a non-linear kernel and over 5,000 rows. `solve_dual` has no such
        limit.

    Examples
    --------
    >>> import svm_qp as sq
    >>> model = sq.Dual(sq.Problem(*sq.datasets.three_points()))
    >>> solution = model.solve()
    >>> model.alpha.value.round(3), round(model.constraints["balance"].dual_value, 3)  # α and b
    (array([0.25, 0.  , 0.25]), -2.0)
    """

    form = "dual"

    def __init__(self, problem: Problem):
        self.problem = require_problem(problem)
        y, penalties = problem.y, problem.penalties

        alpha = cp.Variable(problem.n, name="alpha")

        if problem.is_linear:  # ‖Σ αᵢyᵢxᵢ‖² is the same sum, without an n × n matrix
            squared_norm = cp.sum_squares(linear_rows(problem).T @ cp.multiply(y, alpha))
        else:
            squared_norm = cp.quad_form(alpha, cp.psd_wrap(gram_matrix(problem) * np.outer(y, y)))
        objective = cp.Maximize(cp.sum(alpha) - squared_norm / 2)
        constraints = {
            "nonnegative": alpha >= 0,
            "balance": y @ alpha == 0,  # multiplier b
        }
        if not problem.is_hard:
            constraints["cap"] = alpha <= penalties  # multiplier ξ
        elif not penalties.all():  # A hard margin caps only the rows that have no weight.
            constraints["cap"] = alpha[penalties == 0] <= 0

        self.alpha = alpha
        self._state(objective, constraints)

    def _read(self, solver: str) -> Readout:
        """b and ξ are the multipliers of the balance and of the cap."""
        xi = np.zeros(self.problem.n)
        if "cap" in self.constraints:
            xi[np.isfinite(self.problem.penalties)] = self.constraints["cap"].dual_value
        return Readout(
            form=self.form,
            solver=solver,
            status=self.cvxpy.status,
            objective=float(self.cvxpy.value),
            alpha=self.alpha.value,
            mu=None,
            xi=xi,
            b=float(self.constraints["balance"].dual_value),
            margins=1 - xi + self.constraints["nonnegative"].dual_value,
        )

    def _hold(self, solution: Solution) -> None:
        beyond, xi = np.maximum(solution.margins - 1, 0), solution.xi[np.isfinite(self.problem.penalties)]
        named = {"nonnegative": beyond, "balance": solution.b, "cap": xi}
        multipliers = {constraint: named[name] for name, constraint in self.constraints.items()}
        store_values({self.alpha: solution.alpha}, multipliers)
        self._mark_solved(solution)
