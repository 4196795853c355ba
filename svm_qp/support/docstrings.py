"""Let `help()` give every argument in full, while the source describes each one once."""

import re
from collections.abc import Callable
from inspect import cleandoc
from typing import Any, TypeVar

Documented = TypeVar("Documented")

SECTION = re.compile(r"^(?=\w[\w ]*\n-{4,}$)", re.MULTILINE)
ENTRY = re.compile(r"^([\w*]+(?:, [\w*]+)*)(?: : .*)?\n((?: {4}.*\n)+)", re.MULTILINE)
POINTER = re.compile(r" +As in `(?:\w+\.)?(\w+)`\.\n")


def described_as(source: Any) -> Callable[[Documented], Documented]:
    """In a numpydoc docstring, replace each entry that says only "As in `source`." by the source's own entries."""

    def decorate(target: Documented) -> Documented:
        if target.__doc__:  # python -OO drops them.
            theirs = {section.partition("\n")[0]: section for section in _sections(source)}
            target.__doc__ = "".join(
                _filled_in(section, theirs.get(section.partition("\n")[0], ""), source.__name__)
                for section in _sections(target)
            )
        return target

    return decorate


def _sections(documented: Any) -> list[str]:
    return SECTION.split(cleandoc(documented.__doc__) + "\n")


def _filled_in(section: str, their_section: str, their_name: str) -> str:
    theirs = {name: entry[0] for entry in ENTRY.finditer(their_section) for name in entry[1].split(", ")}

    def full(entry: re.Match[str]) -> str:
        if not (pointer := POINTER.fullmatch(entry[2])) or pointer[1] != their_name:
            return entry[0]
        return "".join(dict.fromkeys(theirs[name] for name in entry[1].split(", ")))

    return ENTRY.sub(full, section)
