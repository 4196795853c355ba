"""Users' words in a plot: as they were typed, in a font that has them, and on lines that fit."""

from textwrap import wrap
from typing import Any
from unicodedata import category, east_asian_width

from matplotlib.axes import Axes

from svm_qp.plot.fonts import families_for

MOST_LINES = 5
LINE = 0.17  # inches of height
LETTERS_AN_INCH = 10
FEWEST_LETTERS = 20  # on a line, however small the panel


def verbatim(*texts: str) -> dict[str, Any]:
    """The text properties under which these show as typed."""
    return {"parse_math": False, "usetex": False, "fontfamily": families_for("".join(texts))}


def write(ax: Axes, place: str, text: str, **style: Any) -> None:
    """Set the "title", "xlabel" or "ylabel", on lines that are no longer than that side of the panel."""
    width, height = inches_of(ax)
    inches = 0.85 * height if place == "ylabel" else width
    lines = wrapped(text, max(round(LETTERS_AN_INCH * inches), FEWEST_LETTERS))
    getattr(ax, f"set_{place}")(lines, **verbatim(lines), **style)


def inches_of(ax: Axes) -> tuple[float, float]:
    """The panel's width and height, before any layout."""
    width, height = ax.get_position(original=True).transformed(ax.figure.transSubfigure).size
    return width / ax.figure.dpi, height / ax.figure.dpi


def wrapped(text: str, letters: int) -> str:
    """On lines about as wide as so many Latin letters. Only a text of over MOST_LINES such lines is shortened."""
    lines = []
    for line in text.split("\n") if text.count("\n") < MOST_LINES else [text]:
        lines += wrap(shortened(line, MOST_LINES * letters), _characters_in(letters, line)) or [""]
    return "\n".join(lines)


def shortened(text: str, letters: int) -> str:
    """On one line. Long names tend to differ at an end, so it is the middle that goes."""
    text = "".join(" " if category(character) == "Cc" else character for character in text)
    most = _characters_in(letters, text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def width_of(text: str) -> int:
    """In Latin letters, of which a Chinese character takes two."""
    return sum(1 + (east_asian_width(character) in "WF") for character in text)


def _characters_in(letters: int, text: str) -> int:
    return letters * len(text) // width_of(text) if text else letters
