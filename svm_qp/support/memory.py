"""Refuse work that does not fit, before it is allocated."""

import mmap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from svm_qp.errors import InvalidProblemError

CVXPY_BYTES = 190  # for each matrix entry: CVXPY and its solver hold a matrix many times over
NEGLIGIBLE_BYTES = 5e7  # Asking about less would cost small problems more time than it is worth.

ROOT = Path("/")
# For cgroups version 2, then 1: the folder, the files of the cap and the usage, and the cache that can be given back.
CGROUPS = {
    "": ("sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"),
    "memory": ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require_memory(size: float, what: str, remedy: str) -> None:
    if not fits(size):
        raise InvalidProblemError(f"{what} needs about {size / 1e9:.2g} GB, more than is free. {remedy}")


def fits(size: float) -> bool:
    """Whether the machine, any container and any rlimit all have room for this many more bytes."""
    if size <= NEGLIGIBLE_BYTES:
        return True
    try:
        mmap.mmap(-1, int(size), access=mmap.ACCESS_COPY).close()  # Untouched pages are free, but rlimits count them.
    except (OSError, OverflowError):
        return False
    return size < min([psutil.virtual_memory().available, *_room_in_cgroups()])


def _room_in_cgroups() -> Iterator[int]:
    """The bytes left under each cap on this process's control group and on those above it. psutil sees none."""
    membership = ROOT / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in CGROUPS:
            continue
        mount, cap_file, usage_file, cache = CGROUPS[controller]
        group = PurePosixPath(path.lstrip("/"))
        for folder in (ROOT / mount / part for part in (group, *group.parents)):
            with suppress(OSError, ValueError):  # A group that has no cap has no such file, or says "max".
                room = int((folder / cap_file).read_text()) - int((folder / usage_file).read_text())
                statistics = (folder / "memory.stat").read_text().split() if (folder / "memory.stat").exists() else []
                yield room + (int(statistics[statistics.index(cache) + 1]) if cache in statistics else 0)
