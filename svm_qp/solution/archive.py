"""The file format: an .npz of plain arrays, with everything else in a JSON header. See docs/saving.md."""

import dataclasses
import json
import os
import shutil
import uuid
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from svm_qp import kernels
from svm_qp.certificate import Certificate
from svm_qp.errors import InvalidProblemError
from svm_qp.problem import Problem
from svm_qp.solution.codec import Codec
from svm_qp.solution.prices import Price, Prices

FORMAT, VERSION = "svm_qp solution", 1


@dataclasses.dataclass(frozen=True)
class MissingFunction:
    """Stands in for a Custom kernel's function, which a file cannot hold."""

    __name__: str

    def __call__(self, X: Any, Z: Any) -> Any:
        raise InvalidProblemError(
            f"The file does not hold the Custom kernel's function {self.__name__}. Pass it: load(path, function=...)."
        )


def write(path: str | os.PathLike[str], solution: Any) -> None:
    codec, problem = Codec(), solution.problem
    fields = _fields(solution) | {
        "problem": {name: value for name, value in _fields(problem).items() if name != "penalties"}
        | {"kernel": _describe(problem.kernel, codec.left_out)},
        "certificate": _fields(solution.certificate),
        "readout": solution.readout and _fields(solution.readout),
        "prices": {name: tuple(price) for name, price in solution.prices.entries.items()},
    }
    if solution.terms:
        codec.left_out.append(f"your CVXPY terms ({', '.join(solution.terms)}), of which the text and prices are kept")
    header = {"format": FORMAT, "version": VERSION, "solution": codec.encode(fields), "left_out": codec.left_out}
    _state_left_out(codec.left_out)

    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist. Create it, or save elsewhere.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with open(draft, "xb") as file:
            np.savez(file, header=np.frombuffer(json.dumps(header).encode(), np.uint8), **codec.arrays)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read(path: str | os.PathLike[str], function: Any) -> dict[str, Any]:
    """The fields of the saved Solution."""
    functions = iter(function if isinstance(function, list | tuple) else [function])
    with open(path, "rb") as file:
        try:
            with np.load(file, allow_pickle=False) as arrays:
                header = json.loads(arrays["header"].tobytes())
                if header["format"] != FORMAT:
                    raise ValueError
                if header["version"] > VERSION:
                    raise InvalidProblemError(
                        f"{path} has format version {header['version']}, and this svm_qp reads up to {VERSION}. "
                        "It was saved by a newer release: upgrade svm_qp."
                    )
                fields = Codec(arrays).decode(header["solution"])
            problem = fields["problem"]
            fields["problem"] = Problem.trusted(**problem | {"kernel": _rebuild(problem["kernel"], functions)})
            fields["certificate"] = Certificate(**fields["certificate"])
            fields["prices"] = Prices({name: Price(*price) for name, price in fields["prices"].items()})
        except InvalidProblemError:
            raise
        except (
            ValueError,
            LookupError,
            TypeError,
            EOFError,
            OSError,
            RuntimeError,
            zipfile.BadZipFile,
            zlib.error,
        ) as e:
            raise InvalidProblemError(damaged(path)) from e
    _state_left_out([item for item in header["left_out"] if function is None or "Custom" not in item])
    return fields


def damaged(path: str | os.PathLike[str]) -> str:
    return f"{path} is not a solution saved by svm_qp, or it is truncated or damaged. Save or copy it again."


def _state_left_out(items: list[str]) -> None:
    if items:
        warnings.warn(f"The file does not hold {'; nor '.join(items)}.", stacklevel=4)


def _fields(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


def _describe(kernel: kernels.Kernel, left_out: list[str]) -> dict[str, Any]:
    kind = type(kernel).__name__
    if getattr(kernels, kind, None) is not type(kernel):
        raise InvalidProblemError(f"The kernel class {kind} cannot be saved. Wrap its function in Custom, or pickle.")
    if isinstance(kernel, kernels.Custom):
        left_out.append(f"the function of {kernel!r}, which load(path, function=...) takes")
        return {"kind": kind, "name": kernel.name}
    parts = {k: _describe(v, left_out) if isinstance(v, kernels.Kernel) else v for k, v in _fields(kernel).items()}
    return {"kind": kind, **parts}


def _rebuild(description: dict[str, Any], functions: Iterator[Any]) -> kernels.Kernel:
    kind = description.pop("kind")
    if kind == "Custom":
        return kernels.Custom(next(functions, None) or MissingFunction(description["name"]))
    parts = {k: _rebuild(v, functions) if isinstance(v, dict) else v for k, v in description.items()}
    return {name: getattr(kernels, name) for name in kernels.__all__}[kind](**parts)
