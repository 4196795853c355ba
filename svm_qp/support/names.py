"""Things that users ask for by name, and may misspell."""

from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from svm_qp.errors import UnknownNameError
from svm_qp.support.report import listed


def unknown_name(name: Any, known: Iterable[Any], what: str) -> UnknownNameError:
    by_spelling = {str(other).casefold(): other for other in known}
    if nearest := get_close_matches(str(name).casefold(), by_spelling, n=1, cutoff=0.5):
        return UnknownNameError(f"There is no {what} named {name!r}. Did you mean {by_spelling[nearest[0]]!r}?")
    others = listed([repr(other) for other in by_spelling.values()])
    return UnknownNameError(
        f"There is no {what} named {name!r}. " + (f"Use one of {others}." if others else "There is none.")
    )


class Named(Mapping[str, Any]):
    """A read-only dict that offers the nearest name for one that it lacks."""

    def __init__(self, what: str, entries: Mapping[str, Any]):
        self._what, self._entries = what, dict(entries)

    def __getitem__(self, name: str) -> Any:
        if name not in self._entries:
            raise unknown_name(name, self._entries, self._what)
        return self._entries[name]

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __repr__(self) -> str:
        return repr(self._entries)
