"""Which steps a solve takes. The plan depends on the problem's shape and on the request, and on nothing else."""

import math
from typing import NamedTuple

from svm_qp.certificate.constraint_space import FEW_LINES
from svm_qp.kernels.factor import ANY_RANK_ROWS
from svm_qp.kernels.gram import SMALL
from svm_qp.solving.fallbacks import CancelOpposites, IgnoreConstraints, LowerC, ShrinkColumns
from svm_qp.solving.steps import (
    COORDINATE,
    INTERIOR,
    NEWTON,
    SMO,
    FinishGuess,
    MakeGuess,
    RequireLowRank,
    RequireNoContradiction,
    RunToTheEnd,
    SolveOwnModel,
    SolvePoolByInteriorPoint,
    SolvePoolByModel,
    Step,
)

AUTO = "auto"

# Past these numbers of columns, a step that costs their square loses to a step on one or two rows.
WIDE_DENSE, WIDE_SPARSE = 400, 1000
WIDE_SQUARED = 1500  # A squared loss leaves SMO many more free pieces, and Newton's method fewer steps.
MOST_FACTORED_COLUMNS = 3000  # Newton's and the interior-point method factor a matrix of this side at every step.
MOST_INTERIOR_VALUES = 6e7  # The interior-point method keeps a few dense copies of the rows.
MODEL_BUDGET = 5e8  # Under "auto", CVXPY gets about half a second for a linear pool. See methods/costs.py.
PATIENCE = 3  # Constraints often make a pool degenerate, which slows Clarabel less than the interior-point method.


class Shape(NamedTuple):
    rows: int
    columns: int | None  # of the features, or None if only their kernel is known
    is_sparse: bool = False
    has_hard_constraints: bool = False
    is_squared: bool = False  # whether the loss is
    can_meet_targets: bool = False
    lines: int = 0  # of the user's affine constraints


class Request(NamedTuple):
    form: str | None  # "primal", "dual", or None for whatever is fastest
    solver: str = AUTO  # or "SMO", or the name of a CVXPY solver
    own_model: bool = False  # whether the user holds a model that can be solved as it stands


def plan(shape: Shape, request: Request) -> list[Step]:
    """The steps in order. The solve ends with the first that certifies, so the later ones are fallbacks."""
    has_w, is_small = shape.columns is not None, shape.rows <= SMALL
    steps: list[Step] = [RequireNoContradiction()] if shape.has_hard_constraints else []
    is_large_kernel = not has_w and not is_small
    needs_the_model = request.solver != AUTO or (request.form == "primal" and not shape.lines)
    if request.form == "primal" and needs_the_model and not has_w and shape.rows > ANY_RANK_ROWS:
        steps.append(RequireLowRank())

    methods = _suitable_methods(shape, request.solver == SMO)
    finishers = [method for method in methods if method in (SMO, COORDINATE) or (method == NEWTON and shape.is_squared)]
    if request.form is None or request.solver == SMO or (is_large_kernel and not needs_the_model):
        steps += [RunToTheEnd(method) if method in finishers else MakeGuess(method) for method in methods]
    else:
        solver = "CLARABEL" if request.solver == AUTO else request.solver
        if not is_small:
            steps += [MakeGuess(method) for method in methods]
        elif request.own_model:
            steps.append(SolveOwnModel(solver))
        if request.solver != AUTO:
            return [*steps, SolvePoolByModel(solver, request.form)]
        is_optional = has_w and not is_small
        budget = MODEL_BUDGET * (PATIENCE if shape.lines and not finishers else 1) if is_optional else math.inf
        steps.append(SolvePoolByModel(solver, request.form, budget))
        steps += [FinishGuess(method) for method in finishers if is_optional]
    fallbacks: tuple[Step, ...] = (SolvePoolByInteriorPoint(), CancelOpposites(), *[LowerC()] * shape.can_meet_targets)
    if NEWTON in methods and not shape.lines:
        fallbacks += (ShrinkColumns((MakeGuess(NEWTON), SolvePoolByInteriorPoint())),)
    return [*steps, *fallbacks, *[IgnoreConstraints(fallbacks)] * bool(shape.lines)]


def _suitable_methods(shape: Shape, wants_smo: bool) -> list[str]:
    """Fastest first. Each takes over if the one before it stalls."""
    n, d, is_sparse = shape.rows, shape.columns, shape.is_sparse
    if d is None:
        return [SMO]
    is_wide = d > min(n / 2, WIDE_SPARSE if is_sparse else WIDE_SQUARED if shape.is_squared else WIDE_DENSE)
    suits = {
        SMO: wants_smo or n <= SMALL or (is_wide and not is_sparse and shape.lines <= FEW_LINES),
        COORDINATE: is_wide and is_sparse,
        NEWTON: n > SMALL and d <= min(n / 2, MOST_FACTORED_COLUMNS),
        INTERIOR: shape.lines <= FEW_LINES
        and d < min(n, MOST_FACTORED_COLUMNS)
        and (is_sparse or n * d < MOST_INTERIOR_VALUES),
    }
    return [method for method in suits if suits[method]]
