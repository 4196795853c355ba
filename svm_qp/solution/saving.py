"""What a saved solution or predictor holds. docs/saving.md describes the format.

The names here are the file's. If a field of a class is renamed, these stay, and are mapped to it.
"""

import os
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from svm_qp import kernels
from svm_qp.certificate import Certificate
from svm_qp.errors import InvalidProblemError
from svm_qp.kernels.samples import Form
from svm_qp.problem import NuProblem, NuRegressionProblem, OneClassProblem, Problem, QuantileProblem, RegressionProblem
from svm_qp.solution import archive, version_1
from svm_qp.solution.codec import Codec
from svm_qp.solution.prices import Price, Prices
from svm_qp.solution.readout import Readout

VERSION = 4  # of both formats
SOLUTION_FORMAT, PREDICTOR_FORMAT = "svm_qp solution", "svm_qp predictor"
PROBED = 8  # support vectors, on which a Custom kernel's values are saved to know its function by

SOLUTION = "alpha mu xi margins w beta monomial_w b b_interval w_norm solver form route terms new_rows new_beta"
PROBLEM = "X weights index columns diagonal_shift"
CERTIFICATE = "primal dual rounding residuals tol negligible"
READOUT = "status alpha mu xi b form solver objective w margins miss prices"
PREDICTOR = "b classes columns width w beta support_vectors support"
FORM = "container shape dtypes columns"
TUBE = "alpha_star mu_star xi_star epsilon"
# Each kind of problem: its class, its own fields, and those that its solution and its readout have besides.
PROBLEMS: dict[str, tuple[Any, str, str]] = {
    "Problem": (Problem, "y classes C loss intercept", ""),
    "NuProblem": (NuProblem, "y classes nu", "rho"),
    "OneClassProblem": (OneClassProblem, "nu", "rho"),
    "RegressionProblem": (RegressionProblem, "y C epsilon", TUBE),
    "NuRegressionProblem": (NuRegressionProblem, "y C nu", TUBE),
    "QuantileProblem": (QuantileProblem, "y C quantile", TUBE),
}
KERNELS: dict[str, tuple[type[kernels.Kernel], str]] = {
    "Linear": (kernels.Linear, ""),
    "Polynomial": (kernels.Polynomial, "degree gamma coef0"),
    "RBF": (kernels.RBF, "gamma"),
    "Laplacian": (kernels.Laplacian, "gamma"),
    "Sigmoid": (kernels.Sigmoid, "gamma coef0"),
    "Precomputed": (kernels.Precomputed, ""),
    "Constant": (kernels.Constant, "value"),
    "Sum": (kernels.Sum, "left right"),
    "Product": (kernels.Product, "left right"),
}


@dataclass(frozen=True)
class MissingFunction:
    """Stands in for a Custom kernel's function, which a file cannot hold."""

    __name__: str

    def __call__(self, X: Any, Z: Any) -> Any:
        raise InvalidProblemError(
            f"The file does not hold the Custom kernel's function {self.__name__}. Pass it: load(path, function=...)."
        )


def write(path: str | os.PathLike[str], solution: Any) -> None:
    codec, problem = Codec(), solution.problem
    kind = next(kind for kind, (class_, _, _) in PROBLEMS.items() if isinstance(problem, class_))
    _, parameters, more = PROBLEMS[kind]
    described = {"kind": kind, "kernel": _describe(problem.kernel, codec.left_out)}
    fields = _fields(solution, f"{SOLUTION} {more}") | {
        "problem": _fields(problem, f"{PROBLEM} {parameters}") | described,
        "certificate": _fields(solution.certificate, CERTIFICATE),
        "readout": solution.readout and _fields(solution.readout, f"{READOUT} {more}"),
        "prices": {name: tuple(price) for name, price in solution.prices.entries.items()},
    }
    if solution.terms:
        codec.left_out.append(f"your CVXPY terms ({', '.join(solution.terms)}), of which the text and prices are kept")
    header = {
        "format": SOLUTION_FORMAT,
        "version": VERSION,
        "solution": codec.encode(fields),
        "left_out": codec.left_out,
    }
    _state_left_out(codec.left_out)
    archive.write(path, header, codec.arrays)


def write_predictor(path: str | os.PathLike[str], predictor: Any) -> None:
    """Its arrays keep their names in the file, so that NumPy alone can read them."""
    codec = Codec()
    fields = _fields(predictor, PREDICTOR) | {
        "b": np.array(predictor.b),
        "kernel": _describe(predictor.kernel, codec.left_out),
        "certificate": _fields(predictor.certificate, CERTIFICATE),
        "probe": probe_of(predictor),
    }
    encoded = {name: codec.encode(value, name) for name, value in fields.items()}
    if predictor.classes is not None and all(isinstance(label, str) for label in predictor.classes):
        codec.arrays.setdefault("classes", np.array(predictor.classes.tolist()))  # pandas holds text as objects.
    header = {"format": PREDICTOR_FORMAT, "version": VERSION, "predictor": encoded, "left_out": codec.left_out}
    _state_left_out(codec.left_out)
    archive.write(path, header, codec.arrays)


def probe_of(predictor: Any) -> Any:
    if not predictor.kernel.has_function or len(predictor.beta) == 0:
        return None
    rows = predictor.support_vectors[:PROBED]
    return predictor.kernel.matrix(rows, rows)


def read(path: str | os.PathLike[str], function: Any) -> dict[str, Any]:
    """The fields of the saved Solution or Predictor."""
    functions = function if isinstance(function, list | tuple) else [function]
    with open(path, "rb") as file:
        try:
            header, entries = archive.read(file)
            is_newer = header["format"] in (SOLUTION_FORMAT, PREDICTOR_FORMAT) and header["version"] > VERSION
            if not is_newer:
                fields = _checked_fields(header, entries)
                left_out = [item for item in header["left_out"] if function is None or "Custom" not in item]
        except Exception as error:  # Damage can surface as nearly any error of zipfile's, NumPy's or pandas's.
            if isinstance(error, InvalidProblemError) and "more than is free" in str(error):
                raise
            raise InvalidProblemError(
                f"{path} is not a solution saved by svm_qp, nor a predictor, or it is truncated, damaged or edited. "
                "Save or copy it again."
            ) from error
    if is_newer:
        raise InvalidProblemError(
            f"{path} has format version {header['version']}, and this svm_qp reads up to {VERSION}. "
            "It was saved by a newer release: upgrade svm_qp."
        )
    if function is not None:
        fields = _built(header, entries, iter(functions))
    _state_left_out(left_out)
    return fields


def _checked_fields(header: dict[str, Any], entries: dict[str, Any]) -> dict[str, Any]:
    if header["format"] not in (SOLUTION_FORMAT, PREDICTOR_FORMAT) or header["version"] not in range(1, VERSION + 1):
        raise ValueError("The format is another's.")
    has_digest = header["version"] > 1 or "digest" in entries
    if has_digest and not np.array_equal(entries["digest"], archive.digest(entries)):
        raise ValueError("The digest is not that of the contents.")
    fields = _built(header, entries, iter([]))
    if not has_digest:
        left_out = " ".join(header["left_out"])
        version_1.require_consistent(fields, "Custom" not in left_out, has_own_labels="kept as text" not in left_out)
    return fields


def _built(header: dict[str, Any], entries: dict[str, Any], functions: Iterator[Any]) -> dict[str, Any]:
    if header["format"] == PREDICTOR_FORMAT:
        saved = Codec(entries).decode(header["predictor"])
        return _picked(saved, f"{PREDICTOR} probe") | {
            "b": float(saved["b"]),
            "kernel": _rebuild(saved["kernel"], functions),
            "certificate": Certificate(**_picked(saved["certificate"], CERTIFICATE)),
        }
    saved, version = Codec(entries).decode(header["solution"]), header["version"]
    saved = version_1.upgraded(saved) if version == 1 else saved
    saved = _from_version_2(saved) if version <= 2 else saved
    saved = _from_version_3(saved) if version <= 3 else saved
    kernel = _rebuild(saved["problem"]["kernel"], functions)
    class_, parameters, more = PROBLEMS[saved["problem"]["kind"]]
    return _picked(saved, f"{SOLUTION} {more}") | {
        "problem": class_.trusted(kernel=kernel, **_picked(saved["problem"], f"{PROBLEM} {parameters}")),
        "certificate": Certificate(**_picked(saved["certificate"], CERTIFICATE)),
        "readout": saved["readout"] and Readout(**_picked(saved["readout"], f"{READOUT} {more}")),
        "prices": Prices({name: Price(*price) for name, price in saved["prices"].items()}),
    }


def _from_version_2(saved: dict[str, Any]) -> dict[str, Any]:
    """It knew only the hinge with an intercept, whose optimum is never 0."""
    problem = saved["problem"] | {"kind": "Problem", "loss": "hinge", "intercept": True}
    if (readout := saved["readout"]) and readout["margins"] is None:  # It came from version 1.
        saved = saved | {"readout": readout | {"margins": np.full(len(saved["alpha"]), np.nan)}}
    return saved | {"problem": problem, "certificate": saved["certificate"] | {"negligible": 0.0}}


def _from_version_3(saved: dict[str, Any]) -> dict[str, Any]:
    """It had no terms on new rows, and no raw prices. Its prices have no labels, which is their default."""
    readout = saved["readout"] and saved["readout"] | {"prices": {}}
    return saved | {"new_rows": None, "new_beta": None, "readout": readout}


def _state_left_out(items: list[str]) -> None:
    if items:
        warnings.warn(f"The file does not hold {'; nor '.join(items)}.", stacklevel=4)


def _fields(instance: Any, names: str) -> dict[str, Any]:
    return {name: getattr(instance, name) for name in names.split()}


def _picked(saved: dict[str, Any], names: str) -> dict[str, Any]:
    return {name: saved[name] for name in names.split()}


def _describe(kernel: kernels.Kernel, left_out: list[str]) -> dict[str, Any]:
    if type(kernel) is kernels.Custom:
        left_out.append(f"the function of {kernel!r}, which load(path, function=...) takes")
        form = _fields(kernel.form, FORM) | {"dtypes": tuple(map(str, kernel.form.dtypes))}
        return {"kind": "Custom", "name": kernel.name, "assume_valid": kernel.assume_valid, "form": form}
    for kind, (class_, names) in KERNELS.items():
        if type(kernel) is class_:
            parts = _fields(kernel, names).items()
            return {"kind": kind} | {
                k: _describe(v, left_out) if isinstance(v, kernels.Kernel) else v for k, v in parts
            }
    raise InvalidProblemError(
        f"The kernel class {type(kernel).__name__} cannot be saved. Wrap its function in Custom, or pickle."
    )


def _rebuild(description: dict[str, Any], functions: Iterator[Any]) -> kernels.Kernel:
    if description["kind"] == "Custom":
        function = next(functions, None) or MissingFunction(description["name"])
        # Before version 3, every function was given arrays of float64.
        return kernels.Custom(function, description["assume_valid"], form=Form(**description.get("form", {})))
    class_, names = KERNELS[description["kind"]]
    parts = _picked(description, names).items()
    return class_(**{k: _rebuild(v, functions) if isinstance(v, dict) else v for k, v in parts})
