"""What the two models share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import cvxpy as cp
from cvxpy.reductions.solution import Solution

from svm_qp.models.reading import Reading
from svm_qp.problem import Problem


class Model(ABC):
    problem: Problem
    constraints: Mapping[str, Any]
    cvxpy: Any  # the cp.Problem

    @abstractmethod
    def read(self) -> Reading: ...

    def _state(self, objective: Any, constraints: dict[str, Any]) -> None:
        self.constraints = MappingProxyType(constraints)
        self.cvxpy = cp.Problem(objective, list(constraints.values()))

    def _mark(self, *variables: Any) -> None:
        """Tell these variables from a user's own, so that one taken from the wrong model is noticed."""
        for variable in variables:
            variable.of_svm_model = True

    def _fill(self, objective: float, values: dict[Any, Any], multipliers: Mapping[str, Any]) -> None:
        """Leave the model as CVXPY would after solving it whole."""
        primal = {variable.id: value for variable, value in values.items()}
        dual = {
            self.constraints[name].id: value
            for name, value in multipliers.items()
            if len(self.constraints[name].dual_variables) == 1
        }
        self.cvxpy.unpack(Solution(cp.OPTIMAL, objective, primal, dual, {}))

    def __repr__(self) -> str:
        names = ", ".join(self.constraints)
        return f"{type(self).__name__}({self.problem.n:,} rows, {self.problem.kernel!r}, constraints: {names})"
