"""The primal soft-margin SVM.

    minimize    ½‖w‖² + Σ Cᵢξᵢ
    subject to  yᵢ(w·xᵢ + b) ≥ 1 − ξᵢ    multiplier αᵢ ≥ 0
                ξᵢ ≥ 0                    multiplier μᵢ ≥ 0

With a kernel, xᵢ is row i of a factor of the Gram matrix, and nothing else changes.
"""

import cvxpy as cp
import numpy as np

from svm_qp.models.extensible import ExtensibleModel
from svm_qp.models.features import feature_rows
from svm_qp.problem.problem import Problem, require_problem
from svm_qp.solution import Readout


class Primal(ExtensibleModel):
    """The primal CVXPY model of a problem, which you can read, solve and add your own terms to.

    A term is a constraint or a penalty. docs/cookbook.md has recipes. A model cannot be changed, and it can be pickled
    and copied.

    Parameters
    ----------
    problem : Problem, or any other kind of problem
        docs/models.md gives the model of each kind.

    Attributes
    ----------
    problem : problem
        As given.
    b, xi : cvxpy.Variable
        The intercept and the slacks. Other kinds of problem also have ``rho``, ``epsilon`` or ``xi_star``.
    constraints : mapping
        The CVXPY constraints by name, such as "margin" and "slack". Their ``dual_value`` are α and μ.

    Raises
    ------
    InvalidProblemError
        If it is not given a problem.

    Examples
    --------
    >>> import svm_qp as sq
    >>> model = sq.Primal(sq.Problem(*sq.datasets.three_points()))
    >>> solution = model.solve()
    >>> model.w.value.round(3), model.constraints["margin"].dual_value.round(3)
    (array([0.5, 0.5]), array([0.25, 0.  , 0.25]))
    """

    def __init__(self, problem: Problem):
        self.problem = require_problem(problem)
        features, self._factor = feature_rows(problem)
        y, penalties = problem.y, problem.penalties

        w = cp.Variable(features.shape[1], name="w")
        b = cp.Variable(name="b")
        xi = cp.Variable(problem.n, name="xi")
        scores = features @ w + b

        if problem.is_hard:
            objective = cp.Minimize(cp.sum_squares(w) / 2)
            no_slack = xi[penalties > 0] == 0
        else:
            objective = cp.Minimize(cp.sum_squares(w) / 2 + penalties @ xi)
        constraints = {
            "margin": cp.multiply(y, scores) >= 1 - xi,  # multiplier α
            "slack": no_slack if problem.is_hard else xi >= 0,  # multiplier μ
        }

        self._w, self.b, self.xi, self._scores = w, b, xi, scores
        self._state(objective, constraints)

    def _read(self, solver: str) -> Readout:
        """α and μ are the multipliers of the two constraints."""
        return Readout(
            form=self.form,
            solver=solver,
            status=self.cvxpy.status,
            objective=float(self.cvxpy.value),
            alpha=self.constraints["margin"].dual_value,
            mu=None if self.problem.is_hard else self.constraints["slack"].dual_value,
            xi=self.xi.value,
            b=float(self.b.value),
            w=self._w.value,
            margins=np.multiply(self.problem.y, self._scores.value),
        )
