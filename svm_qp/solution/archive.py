"""The file itself: an .npz of plain arrays with a JSON header, written safely and read only if it is intact."""

import hashlib
import json
import os
import stat
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from svm_qp.support.arrays import Array
from svm_qp.support.memory import require_memory


def write(path: str | os.PathLike[str], header: dict[str, Any], arrays: Mapping[str, Array]) -> None:
    """An existing file is replaced only by a complete one."""
    entries = {"header": np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays}
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"The folder {target.parent} does not exist. Create it, or save elsewhere.")
    draft, old = target.with_name(f".{uuid.uuid4().hex}.tmp"), target.stat() if target.exists() else None
    mode = 0o666 if old is None else old.st_mode & 0o600  # Nobody else can open it until it has the old permissions.
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            np.savez(file, digest=digest(entries), **entries)  # type: ignore[arg-type]
            file.flush()
            os.fsync(file.fileno())
        if old is not None:
            _copy_permissions(old, draft)
        os.replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def read(file: Any) -> tuple[dict[str, Any], dict[str, Array]]:
    """The header and all entries. Any damage raises some error."""
    with zipfile.ZipFile(file) as members:
        require_memory(sum(member.file_size for member in members.infolist()), "The file", "Use a larger machine.")
        if members.testzip() is not None:  # NumPy stops reading before zipfile would check this.
            raise ValueError("A checksum is wrong.")
    file.seek(0)
    with np.load(file, allow_pickle=False) as arrays:
        entries = dict(arrays)
    return json.loads(entries["header"].tobytes()), entries


def digest(entries: Mapping[str, Array]) -> Array:
    """SHA-256 of the name, type, shape and bytes of each entry but the digest itself, in the order of their names."""
    hashed = hashlib.sha256()
    for name in sorted(entries.keys() - {"digest"}):
        array = entries[name]
        hashed.update(f"{name} {array.dtype.str} {array.shape}".encode())
        hashed.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return np.frombuffer(hashed.digest(), np.uint8)


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    if draft.stat().st_gid != old.st_gid:
        with suppress(PermissionError):
            os.chown(draft, -1, old.st_gid)
    same_group = draft.stat().st_gid == old.st_gid
    draft.chmod(stat.S_IMODE(old.st_mode) & (0o777 if same_group else 0o707))
