"""The `solver` argument. Reading "auto" or "SMO" does not import CVXPY, which is slow to load."""

from svm_qp.errors import InvalidProblemError


def read_solver(solver: object, form: str) -> str:
    name = str(solver).upper()
    if name == "AUTO":
        return "auto"
    if name == "SMO" and form == "primal":
        raise InvalidProblemError('SMO solves the dual only. Use solve_dual, or another solver such as "auto".')
    if name not in ("SMO", "CLARABEL", "OSQP"):
        from cvxpy import installed_solvers

        if name not in installed_solvers():
            raise InvalidProblemError(
                f'Unknown solver {name!r}. Use "auto", "SMO" or one of the installed CVXPY solvers: '
                f"{', '.join(installed_solvers())}."
            )
    return name
