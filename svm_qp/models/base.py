"""What all the models share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary

import cvxpy as cp
import numpy as np

from svm_qp.certificate import LinearSpace, Space, pieces_in, space_of
from svm_qp.certificate.linear_space import MonomialSpace
from svm_qp.kernels.gram import SMALL
from svm_qp.models import solvers
from svm_qp.models.cvxpy_internals import mark_solved, renumber, store_values
from svm_qp.models.solver_names import read_solver
from svm_qp.problem import BaseProblem, inputs
from svm_qp.problem.problem import is_chunked
from svm_qp.solution import Readout, Solution
from svm_qp.solving.plan import Request
from svm_qp.solving.run import solve
from svm_qp.solving.state import State
from svm_qp.support.names import Named

WELL_SCALED = 1e6  # General solvers cope with k(x, x), C and their product between this and its reciprocal.

# The variables of all live models, by id, so that one taken from the wrong model into a term is noticed.
MODEL_VARIABLES: WeakValueDictionary[int, Any] = WeakValueDictionary()


class Model(ABC):
    """Frozen once stated. A solve may restate the model in other units, and would miss a change to it."""

    form: ClassVar[str]
    problem: Any
    constraints: Mapping[str, Any]
    _objective: Any
    _solution: Solution | None  # the latest

    def __new__(cls, problem: Any = None, *_: Any) -> Self:
        """`Primal` and `Dual` state the hinge. Given another problem, they give way to their subclass for it."""
        from svm_qp.models.family import models_of

        if cls.form == "primal" and is_chunked(problem):
            from svm_qp.models.chunked import ChunkedPrimal

            return ChunkedPrimal(problem)  # type: ignore[return-value]
        return super().__new__(next((model for model in models_of(problem) if issubclass(model, cls)), cls))

    @abstractmethod
    def __init__(self, problem: Any): ...

    def solve(
        self, solver: str = "auto", tol: float = 1e-6, max_time: float | None = None, progress: bool = True
    ) -> Solution:
        """Solve the model and certify the answer, which its variables and constraints then hold.

        The solver gets this model's ``cvxpy`` unchanged if the problem is small and well scaled. That is: at most 500
        rows, no column far from zero, and C, the largest k(x, x) and their product all between 10⁻⁶ and 10⁶. Otherwise
        it gets the same model in better units, and on fewer rows, as in `solve_primal`.

        Parameters
        ----------
        solver : str, default="auto"
            "auto", "SMO" or an installed CVXPY solver's name, as `solve_dual` takes it.
        tol : float, default=1e-6
            The relative duality gap to prove.
        max_time : float, optional
            A limit in seconds.
        progress : bool, default=True
            Show a progress bar for a long solve.

        Returns
        -------
        Solution
            Certified to ``tol``.

        Raises
        ------
        NotCertifiedError
            If the gap cannot be proved in time, or at all.
        InfeasibleError
            If no hard margin exists, or your own constraints conflict.
        InvalidProblemError
            If an argument is malformed, or the problem is too large for this form.

        Examples
        --------
        >>> import svm_qp as sq
        >>> round(sq.Dual(sq.Problem(*sq.datasets.three_points())).solve().objective, 3)
        0.25
        """
        solver, clock, space = read_solver(solver, self.form), inputs.start_clock(max_time), space_of(self.problem)
        state = State.of(self.problem, tol, clock, progress, space, self._run_for)
        solution = solve(state, Request(self.form, solver, own_model=is_well_scaled(self.problem, space)))
        self._hold(solution)
        return solution

    @abstractmethod
    def _read(self, solver: str) -> Readout:
        """The raw values in the solved model."""

    @abstractmethod
    def _hold(self, solution: Solution) -> None:
        """Leave the model as CVXPY would, had it found this solution."""

    @cached_property
    def cvxpy(self) -> Any:
        """The whole ``cp.Problem``. Solving it yourself gives no certificate.

        A primal with a large kernel factors its Gram matrix, or is refused, when this is first read.
        """
        self._completion = whole = self._whole()
        objective, links = (self._objective, []) if whole is None else (whole.objective, whole.links)
        vars(self)["cvxpy"] = stated = cp.Problem(objective, self._all_constraints() + links)
        if self._solution is not None:
            self._mark_solved(self._solution)
        return stated

    def _whole(self) -> Any:
        """If a part of the statement is too large to make before it is asked for: its `objective` and more `links`."""
        return None

    def _mark_solved(self, solution: Solution) -> None:
        self._solution = solution
        if "cvxpy" in vars(self):
            store_values({} if self._completion is None else self._completion.values(solution), {})
            mark_solved(self.cvxpy)

    def _run_for(self, problem: BaseProblem, constraints: Any, *how: Any) -> Readout | None:
        return run_model(self if problem is self.problem else type(self)(problem), *how)

    def _state(self, objective: Any, constraints: dict[str, Any]) -> None:
        if "constraints" not in vars(self):
            self._register_variables()
        vars(self).pop("cvxpy", None)
        vars(self).update(_objective=objective, constraints=Named("constraint", constraints), _solution=None)

    def _all_constraints(self) -> list[Any]:
        return [part for named in self.constraints.values() for part in (named if isinstance(named, list) else [named])]

    def _register_variables(self) -> None:
        MODEL_VARIABLES.update({value.id: value for value in vars(self).values() if isinstance(value, cp.Variable)})

    def __setattr__(self, name: str, value: Any) -> None:
        if "constraints" in vars(self) and not name.startswith("_"):
            raise AttributeError(
                f"A model cannot be changed, so {name} cannot be set. Primal's subject_to and penalize give a new "
                "model with your terms. To solve any other cp.Problem, call its own solve."
            )
        super().__setattr__(name, value)

    def __copy__(self) -> Self:
        """A model with the same variables."""
        model = object.__new__(type(self))
        vars(model).update(vars(self))
        return model

    def __getstate__(self) -> dict[str, Any]:
        """Without what CVXPY compiled, which is large and may hold a solver."""
        return {name: value for name, value in vars(self).items() if name not in ("cvxpy", "_completion")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        own = [value for value in state.values() if isinstance(value, cp.Expression)]
        renumber([self._objective, *self._all_constraints(), *own])
        self._register_variables()

    def __repr__(self) -> str:
        names = ", ".join(self.constraints)
        return f"{type(self).__name__}({self.problem.n:,} rows, {self.problem.kernel!r}, constraints: {names})"


def run_model(model: Model, solver: str, seconds: float, is_stiff: bool = False) -> Readout | None:
    return (
        model._read(solver) if solvers.run(model.cvxpy, solver, seconds, solvers.settings(solver, is_stiff)) else None
    )


def is_well_scaled(problem: BaseProblem, space: Space) -> bool:
    """Whether a solver can be given this problem's model whole, and in the user's own units."""
    if problem.n > SMALL or isinstance(space, MonomialSpace) or (isinstance(space, LinearSpace) and space.origin.any()):
        return False
    spread, level = float(space.lengths().max()) ** 2, space.origin_length() ** 2
    pieces = pieces_in(problem, space)
    spans = pieces.span[(pieces.span > 0) & (pieces.span < np.inf)]
    sizes = np.concatenate([[spread, pieces.unit**2], spans, spans * spread / pieces.unit])
    is_centred = level <= WELL_SCALED * spread and pieces.level**2 <= WELL_SCALED * pieces.unit**2
    return bool(is_centred and (sizes <= WELL_SCALED).all() and (sizes >= 1 / WELL_SCALED).all())
