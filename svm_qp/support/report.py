"""One table, printed as aligned text in a terminal and as HTML in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from decimal import ROUND_DOWN, Context
from html import escape
from textwrap import fill
from typing import NamedTuple


class Table(NamedTuple):
    title: str
    rows: Sequence[Sequence[str]]  # A row of one cell is a heading.
    header: Sequence[str] = ()
    notes: Sequence[str] = ()


class Report(ABC):
    @abstractmethod
    def _table(self) -> Table: ...

    def __repr__(self) -> str:
        title, rows, header, notes = self._table()
        rows = [header, *rows] if header else rows
        widths = [max(map(len, column)) for column in zip(*(row for row in rows if len(row) > 1), strict=True)]
        lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        wrapped = [fill(note, 96, initial_indent="  ", subsequent_indent="    ") for note in notes]
        return "\n".join([title, *lines, *wrapped])

    def _repr_html_(self) -> str:
        title, rows, header, notes = self._table()

        def line(tag: str, cells: Sequence[str]) -> str:
            if len(cells) == 1:
                return f'<tr><th colspan="{len(header)}" style="text-align:left">{escape(cells[0])}</th></tr>'
            return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(c)}</{tag}>' for c in cells) + "</tr>"

        head = f"<thead>{line('th', header)}</thead>" if header else ""
        body = "".join(line("td", row) for row in rows)
        after = "".join(f"<p>{escape(note)}</p>" for note in notes)
        # The classes keep a label such as "$5 to $10" from being typeset as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b></p>'
            f'<table style="margin-left:0">{head}<tbody>{body}</tbody></table>{after}</div>'
        )


def listed(items: Sequence[object], most: int = 8) -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def rounded_down(value: float) -> str:
    """A limit to six digits, which the reader can type in without passing it."""
    return f"{float(Context(6, ROUND_DOWN).create_decimal_from_float(value)):g}"
