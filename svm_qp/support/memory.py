"""Refuse work that does not fit, before it is allocated."""

import mmap

import psutil

from svm_qp.errors import InvalidProblemError

CVXPY_BYTES = 190  # for each matrix entry: CVXPY and its solver hold a matrix many times over


def require_memory(size: float, what: str, remedy: str) -> None:
    if size > 5e7 and not _fits(int(size)):
        raise InvalidProblemError(f"{what} needs about {size / 1e9:.2g} GB, more than is free. {remedy}")


def _fits(size: int) -> bool:
    try:
        mmap.mmap(-1, size).close()  # untouched pages cost nothing, but count against `ulimit -v`
    except (OSError, OverflowError):
        return False
    return size < psutil.virtual_memory().available
