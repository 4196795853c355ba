"""Refuse work that does not fit, before it is allocated."""

import functools
import mmap
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from svm_qp.errors import InvalidProblemError

CVXPY_BYTES = 190  # for each matrix entry: CVXPY and its solver hold a matrix many times over
NEGLIGIBLE_BYTES = 5e7  # Asking about less would cost small problems more time than it is worth.

ROOT, NO_CAP = Path("/"), 2**62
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
    """The bytes left under each cap. psutil sees only the host's memory."""
    for cap, usage_file, cache in _capped_cgroups(ROOT):
        with suppress(OSError):
            statistics = usage_file.with_name("memory.stat")
            words = statistics.read_text().split() if statistics.exists() else []
            yield cap - int(usage_file.read_text()) + (int(words[words.index(cache) + 1]) if cache in words else 0)


@functools.cache
def _capped_cgroups(root: Path) -> list[tuple[int, Path, str]]:
    """Of this process's control group and those above it, each that has a cap: that, its usage file, its cache."""
    membership, capped = root / "proc/self/cgroup", []
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controller, path = line.split(":", 2)
        if controller not in CGROUPS:
            continue
        mount, cap_file, usage_file, cache = CGROUPS[controller]
        group = PurePosixPath(path.lstrip("/"))
        for folder in (root / mount / part for part in (group, *group.parents)):
            with suppress(OSError, ValueError):  # With no cap, the file is missing, says "max", or has a huge number.
                if (cap := int((folder / cap_file).read_text())) < NO_CAP:
                    capped.append((cap, folder / usage_file, cache))
    return capped
