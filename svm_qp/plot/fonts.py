"""Find fonts for the characters that matplotlib's own font lacks, such as Chinese ones."""

import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from matplotlib import font_manager, rcParams
from matplotlib.font_manager import FontEntry, FontProperties, fontManager
from matplotlib.ft2font import FT2Font

BOXES = "Last Resort High-Efficiency"  # Unless it is asked for, matplotlib warns of each box that it draws.
REGULAR = 400  # a font's weight
NO_FONT = (
    "No font that matplotlib can use has some characters of your labels, so they are drawn as boxes. Install a font "
    "that has them, and restart Python. For Chinese, Japanese and Korean that is Noto Sans CJK (`apt install "
    "fonts-noto-cjk` on Debian or Ubuntu). For emoji it is Symbola (`fonts-symbola`), since colour fonts do not work."
)


def families_for(text: str) -> list[str]:
    """The font families in use, and then any others that this text needs."""
    in_use = font_manager.get_font(font_manager.findfont(FontProperties()))
    lacking = frozenset(character for character in text if not in_use.get_char_index(ord(character))) - {"\n"}
    return [*rcParams["font.family"], *_families_with(lacking)]


@cache
def _families_with(characters: frozenset[str]) -> tuple[str, ...]:
    if not characters:
        return ()
    has = {face: {c for c in characters if font.get_char_index(ord(c))} for face, font in _installed().items()}
    # The font that has the most comes first, so that one word is not drawn in two.
    best = max(has, key=lambda face: len(has[face]))
    if not has[best]:
        _warn_once()
        return (BOXES,)
    if best.weight != REGULAR:  # matplotlib would complain of each text that it has no regular weight for.
        fontManager.ttflist.append(replace(best, weight=REGULAR))
    return (best.name, *_families_with(characters - has[best]))


@cache
def _installed() -> dict[FontEntry, FT2Font]:
    """The plainest face of each family. Sans-serif comes first, and simplified Chinese among regional variants."""
    # matplotlib lists the fonts once, when it is first run, and misses all that were installed since.
    for path in set(font_manager.findSystemFonts()) - {face.fname for face in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):  # It cannot read every font.
            fontManager.addfont(path)
    plainest: dict[str, FontEntry] = {}
    for face in sorted(fontManager.ttflist, key=_oddness):
        if face.name != BOXES and Path(face.fname).exists():
            plainest.setdefault(face.name, face)
    return {face: FT2Font(face.fname, face_index=face.index) for face in plainest.values()}


def _oddness(face: FontEntry) -> tuple[bool, bool, float, bool, str]:
    off_regular = fontManager.score_weight(REGULAR, face.weight)
    return face.style != "normal", "Sans" not in face.name, off_regular, not face.name.endswith(" SC"), face.name


@cache
def _warn_once() -> None:
    warnings.warn(NO_FONT, stacklevel=2)
