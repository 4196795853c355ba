"""What the primal has besides its statement: it takes the user's own constraints and penalties."""

from collections.abc import Mapping
from copy import copy
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Self

import cvxpy as cp
import numpy as np
from scipy.linalg import solve_triangular

from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.factor import Factor
from svm_qp.models.base import Model
from svm_qp.models.cvxpy_internals import contains, store_values, swapped
from svm_qp.models.new_rows import symbols_in
from svm_qp.models.solver_names import read_solver
from svm_qp.models.symbols import AtNewRows, ByColumn
from svm_qp.models.terms.checks import checked_constraints, checked_penalty, require_names
from svm_qp.models.terms.front import solve_with_terms
from svm_qp.models.terms.solve import Found
from svm_qp.models.whole import WholePrimal
from svm_qp.problem import inputs
from svm_qp.solution import Solution
from svm_qp.solving.plan import Request
from svm_qp.support.docstrings import described_as


class ExtensibleModel(Model):
    form = "primal"
    _w: Any
    b: Any
    xi: Any
    _scores: Any
    _factor: Factor | None
    _added: Mapping[str, Any] = {}  # Each constraint of a list has its own key, such as "signs[0]".
    _lists: Mapping[str, list[str]] = {}  # those keys, by the list's name
    _penalties: Mapping[str, Any] = {}

    @property
    def w(self) -> Any:
        """The weights, as a CVXPY variable. Only the linear kernel has them.

        If X is a data frame, ``w["Income"]`` and ``w[["Debt", "Amount"]]`` pick them by column. Integers stay
        positions.
        """
        if not self.problem.is_linear:
            raise InvalidProblemError(
                f"With the kernel {self.problem.kernel!r}, w lives in feature space, where its entries do not "
                "match your columns. Use scores, f, b and xi, or the linear kernel on features that you build."
            )
        self._w.__class__, self._w.columns = ByColumn, self.problem.columns  # The model states it as a plain variable.
        return self._w

    @property
    def scores(self) -> Any:
        """The function f on the training rows, as a CVXPY expression."""
        return self._scores[:]  # Indexing keeps CVXPY from merging it into a sum, so that a solve can find it.

    def f(self, X: Any) -> Any:
        """The function f on any rows, as a CVXPY expression for your terms.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix
            One or more rows. A frame's columns are matched by name.

        Returns
        -------
        cvxpy.Expression
            With one entry for each row. Under a non-linear kernel, it stands for f only in ``subject_to`` and
            ``penalize``.

        Raises
        ------
        InvalidProblemError
            If there are no rows, or they do not have the training rows' columns.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.Primal(sq.Problem(*sq.datasets.three_points()))
        >>> solution = model.subject_to(here=model.f([[1.5, 1.5]]) >= 0.5).solve()
        >>> solution.decision_function([[1.5, 1.5]]).round(3)
        array([0.5])
        """
        problem = self.problem
        rows = inputs.read_new_rows(X, problem.columns, problem.X.shape[1], problem.kernel).copy()
        if rows.shape[0] == 0:
            raise InvalidProblemError("f was given no rows. Give at least one.")
        if problem.is_linear:
            return cp.Constant(rows) @ self._w + self.b
        symbol = AtNewRows(rows, self._w)
        if self._shared.solution is not None:
            symbol.value = self._shared.solution.predictor._function(rows)
        return symbol

    def subject_to(self, /, *unnamed: Any, **constraints: Any) -> Self:
        """Add constraints of your own.

        Parameters
        ----------
        *unnamed
            Refused, since each constraint needs a name to report its price under.
        **constraints : cvxpy.Constraint, or a list of them
            Convex constraints on this model's variables, and on any variables and parameters of your own.

        Returns
        -------
        Primal
            A new model, with the same variables. This one is unchanged.

        Raises
        ------
        InvalidProblemError
            If a constraint is not convex, has an integer variable or another model's, or has no name or one that is
            taken.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.Primal(sq.Problem(*sq.datasets.three_points()))
        >>> solution = model.subject_to(limit=model.w[0] <= 0.3).solve()
        >>> solution.w.round(3), round(solution.prices["limit"], 3)
        (array([0.3, 0.7]), 0.4)
        """
        require_names(unnamed, "subject_to(signs=model.w >= 0)")
        own = self._variables()
        parts = {name: checked_constraints(name, given, own) for name, given in constraints.items()}
        added = {key: constraint for named in parts.values() for key, constraint in named.items()}
        model, lists = self._extended({**constraints, **added}), {n: list(p) for n, p in parts.items() if n not in p}
        model._added, model._lists = {**self._added, **added}, {**self._lists, **lists}
        by_name = {name: named.get(name, list(named.values())) for name, named in parts.items()}
        model._state(self._objective, {**self.constraints, **self._floors(added), **by_name})
        return model

    def penalize(self, /, *unnamed: Any, **terms: Any) -> Self:
        """Add penalties of your own to the objective.

        Parameters
        ----------
        *unnamed
            Refused, since each penalty needs a name.
        **terms : cvxpy.Expression
            Convex expressions, each a single number.

        Returns
        -------
        Primal
            A new model, with the same variables. This one is unchanged.

        Raises
        ------
        InvalidProblemError
            If a penalty is not convex or not a single number, or has no name or one that is taken.

        Examples
        --------
        >>> import svm_qp as sq
        >>> import cvxpy as cp
        >>> model = sq.Primal(sq.Problem(*sq.datasets.three_points()))
        >>> round(model.penalize(lasso=0.1 * cp.norm1(model.w)).solve().objective, 3)
        0.35
        """
        require_names(unnamed, "penalize(lasso=cp.norm1(model.w))")
        model, own, objective = self._extended(terms), self._variables(), self._objective
        model._penalties = {**self._penalties, **{name: checked_penalty(name, t, own) for name, t in terms.items()}}
        model._state(type(objective)(sum(terms.values(), objective.expr)), {**self.constraints, **self._floors(terms)})
        return model

    def dual(self) -> Any:
        """Derive the dual of this model, with a variable for each constraint of yours.

        Returns
        -------
        Dual
            Its ``multipliers`` has those variables by name. At the optimum they are the prices.

        Raises
        ------
        InvalidProblemError
            If the model has a penalty, or a constraint that is not affine in w, b and f. See docs/cookbook.md.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.Primal(sq.Problem(*sq.datasets.three_points()))
        >>> limited = model.subject_to(limit=model.w[0] <= 0.3)
        >>> sq.compare(limited.solve(), limited.dual().solve()).verdict
        'The models agree'
        """
        from svm_qp.models.constrained_dual import dual_of

        return dual_of(self)

    @described_as(Model.solve)
    def solve(
        self, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
    ) -> Solution:
        """Solve the model with any terms of yours, and certify the answer, which its variables and constraints then
        hold.

        `Dual.solve` says when the solver gets ``cvxpy`` unchanged. Even then, a bound on ``cp.abs`` becomes two
        constraints, and under a kernel any rows that you passed to ``f`` are added as training rows of weight 0.

        Parameters
        ----------
        solver : str, default="auto"
            Without terms, or with affine constraints alone, as for `solve_primal`. Under such constraints a non-linear
            kernel has no limit on its rows, since above 500 of them "auto" uses SMO. With any other term, "auto" is
            Clarabel, and no other method takes over if that fails.
        tol, max_time, progress
            As in `Dual.solve`.

        Returns
        -------
        Solution
            Certified to ``tol``, with the ``prices`` of your constraints.

        Raises
        ------
        NotCertifiedError, InfeasibleError, InvalidProblemError
            As in `Dual.solve`.

        Examples
        --------
        >>> import svm_qp as sq
        >>> model = sq.Primal(sq.Problem(*sq.datasets.three_points()))
        >>> model.subject_to(level=model.w[0] == 0).solve().w.round(3)
        array([0., 1.])
        """
        if not self._terms:
            return super().solve(solver, tol, max_time, progress)
        request = Request(self.form, read_solver(solver, self.form), own_model=True)
        found = solve_with_terms(self, request, tol, inputs.start_clock(max_time), progress)
        self._hold(found.solution, found)
        return found.solution

    @property
    def _terms(self) -> dict[str, Any]:
        return {**self._added, **self._penalties}

    @cached_property
    def _shared(self) -> SimpleNamespace:
        """What this model has in common with those made from it, as they have its variables."""
        return SimpleNamespace(solution=None)

    @property
    def _offsets(self) -> list[Any]:
        return self.problem._offsets_in(self)

    @property
    def _slacks(self) -> list[Any]:
        return [getattr(self, "xi" + suffix) for suffix in self.problem._suffixes]

    def _constraint_names(self) -> tuple[list[str], list[str]]:
        """Of the constraints whose multipliers are α, and of those whose multipliers are μ."""
        return (["margin"], ["slack"]) if len(self._slacks) == 1 else (["above", "below"], ["slack", "slack_star"])

    def _floors(self, terms: Mapping[str, Any]) -> dict[str, Any]:
        """A squared ξ has no floor of its own. It needs one under a term on ξ, which a negative ξ could meet."""
        uses_xi = any(variable is self.xi for term in terms.values() for variable in term.variables())
        return {"slack": self.xi >= 0} if uses_xi and "slack" not in self.constraints else {}

    def _variables(self) -> list[Any]:
        return [self._w, *self._slacks, *(getattr(self, name) for name in self.problem._offset_names)]

    def _uses(self, variable: Any, terms: Any = None) -> bool:
        """Whether some term has this variable other than within the scores."""
        apart = (swapped(term, {id(self._scores): 0 * self.xi}) for term in terms or self._terms.values())
        return any(contains(term, variable) for term in apart)

    def _extended(self, named: dict[str, Any]) -> Self:
        if taken := [name for name in named if name in {*self.constraints, *self._terms, "slack"}]:
            raise InvalidProblemError(f"The model already has a term named {taken[0]!r}. Choose another name.")
        model = copy(self)
        model._shared = self._shared
        return model

    def _whole(self) -> WholePrimal | None:
        is_stated = self.problem.is_linear or (self._factor is not None and not symbols_in(self._terms.values()))
        return None if is_stated else WholePrimal(self)

    def _hold(self, solution: Solution, found: Found | None = None) -> None:
        problem, factor, answer = self.problem, self._factor, solution._answer
        named = {name: getattr(solution, name) for name in problem._offset_names}
        if factor is not None and factor.anchor is not None:
            named["b"] = solution.scores[factor.anchor]
        w = solution.w if problem.is_linear else solution.scores - named.get("b", solution.b)
        if factor is not None and solution.new_beta is None:
            w = solution.beta @ factor.features
        elif factor is not None:
            w = solve_triangular(factor.features[factor.pivots], w[factor.pivots], lower=True)  # type: ignore[index]
        values = dict(zip(self._variables(), [w, *answer.xi.T, *map(np.float64, named.values())], strict=True))
        values |= {symbol: solution.predictor._function(symbol.rows) for symbol in symbols_in(self._terms.values())}

        main, floors = self._constraint_names()
        mu = answer.alpha[problem.weights > 0] if problem.is_hard else answer.mu
        own = zip(main + floors, [*answer.alpha.T, *mu.T], strict=True)  # type: ignore[union-attr]
        multipliers = {self.constraints[name]: value for name, value in own if name in self.constraints}
        if found is not None:
            values |= found.extras
            multipliers |= {self._added[key]: value for key, value in found.multipliers.items()}
        store_values(values, multipliers)
        self._shared.solution = solution
        self._mark_solved(solution)
