"""The user's `terms` function, and the per-row data that `fit` passes on to it."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from scipy import sparse

from svm_qp.api import solve_as
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import inputs
from svm_qp.problem.problem import is_chunked
from svm_qp.solution import Solution
from svm_qp.solving.plan import Request
from svm_qp.support.arrays import Array
from svm_qp.support.names import unknown_name

EXAMPLE = "as in terms=lambda model: model.subject_to(signs=model.w >= 0)"


class UsersTerms(NamedTuple):
    function: Callable[..., Any]
    data: dict[str, Any]

    @classmethod
    def read(cls, function: Any, data: Mapping[str, Any], sample_weight: Any) -> Self | None:
        if function is None:
            if data:
                raise InvalidProblemError(
                    f"fit got {next(iter(data))!r}, which only a terms function could use. Set terms, or leave it out."
                )
            return None
        if not callable(function):
            raise InvalidProblemError(f"terms is {function!r:.60}. Give a function from a model to a model, {EXAMPLE}.")
        signature, known = inspect.signature(function), data_names(function)
        data = (
            {**data, "sample_weight": sample_weight} if "sample_weight" in known and sample_weight is not None else data
        )
        takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in signature.parameters.values())
        if not takes_any and (unknown := [name for name in data if name not in known]):
            raise unknown_name(unknown[0], known, "argument of your terms function")
        try:
            signature.bind(None, **data)
        except TypeError as error:
            raise InvalidProblemError(
                f"terms cannot be called with a model and what fit got: {error}. Pass each further argument to fit by "
                "name, as in fit(X, y, group=...), or through a Pipeline as svc__group."
            ) from error
        return cls(function, {name: _by_row(name, values, np.size(sample_weight)) for name, values in data.items()})

    def on_rows(self, rows: Array) -> Self:
        by_row = {name: getattr(values, "iloc", values)[rows] for name, values in self.data.items()}
        return self._replace(data=by_row)

    def solve(self, problem: Any, solver: str, tol: float, max_time: float | None, progress: bool) -> Solution:
        # CVXPY is slow to import, and only terms need it.
        from svm_qp.models.primal import Primal
        from svm_qp.models.terms.front import solve_with_terms

        model = self.function(blank := Primal(problem), **self.data)
        if not (type(model) is type(blank) and model.problem is problem):
            raise InvalidProblemError(
                f"terms returned {model!r:.60}. Return the model that it is given, with your terms added, {EXAMPLE}."
            )
        request = Request(None if solver in ("auto", "SMO") else "primal", solver)
        if not model._terms:
            return solve_as(request, problem, tol, max_time, progress)
        if is_chunked(problem):
            return cast(Any, model)._solve(request, tol, max_time, progress)
        return solve_with_terms(model, request, tol, inputs.start_clock(max_time), progress).solution


def data_names(function: Any) -> list[str]:
    """The arguments that a terms function takes after the model."""
    parameters = list(inspect.signature(function).parameters.values())[1:] if callable(function) else []
    return [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def _by_row(name: str, values: Any, n: int) -> Any:
    """A frame and a sparse matrix stay what they are. Anything else becomes an array, which CVXPY can multiply."""
    if sparse.issparse(values):
        values = sparse.csr_array(values)
    elif not isinstance(values, pd.DataFrame):
        values = np.asarray(values)
    if values.shape[:1] != (n,):
        raise InvalidProblemError(
            f"{name} has shape {values.shape}, but X has {n:,} rows. Give one value for each row. "
            "Bind any other setting to your terms function, for example with functools.partial."
        )
    return values
