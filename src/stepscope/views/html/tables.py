"""Tables that can be read without scripts, and sorted and searched with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar

from markupsafe import Markup

from stepscope.units import UNKNOWN, format_bytes, format_ns, format_share
from stepscope.views.html.rendering import render

T = TypeVar("T")
MOST_ROWS = 1000
# The others wait in a template, which costs the browser no layout.
_ROWS_LAID_OUT = 50


@dataclass(frozen=True)
class Cell:
    """`value` is what it sorts by, if not its text. `bar` is a share to draw, negative leftwards.

    `link` is a state of the page, as its address would have it. `tone` is a class of the style.
    """

    text: str
    value: float | None = None
    bar: float | None = None
    link: str = ""
    tone: str = ""


@dataclass(frozen=True)
class Column(Generic[T]):
    """A column in which no row has a cell is left out, as is a `minor` one on a phone."""

    title: str
    cell: Callable[[T], Cell | str | None]
    holds: Literal["name", "word", "prose", "number", "share", "change"] = "number"
    minor: bool = False


def table(name: str, columns: Sequence[Column[T]], entries: Sequence[T], total: int = 0) -> Markup:
    """The first `MOST_ROWS` entries, of a `total` if they are a selection already.

    The page's address keeps the table's order under `name`.
    """
    shown = list(entries[:MOST_ROWS])
    cells = ((column, list(map(column.cell, shown))) for column in columns)
    filled = [(column, found) for column, found in cells if any(found)]
    rows = zip(*(map(_as_cell, found) for _, found in filled), strict=True)
    return render(
        "table",
        name=name,
        columns=[column for column, _ in filled],
        rows=list(rows),
        laid_out=_ROWS_LAID_OUT,
        total=total or len(entries),
    )


def duration(nanoseconds: int | None) -> Cell | None:
    return None if nanoseconds is None else Cell(format_ns(nanoseconds), nanoseconds)


def size(count: int | None) -> Cell | None:
    return None if count is None else Cell(format_bytes(count), count)


def number(count: int | None) -> Cell | None:
    return None if count is None else Cell(f"{count:,}", count)


def share(part: float | None, whole: float = 1) -> Cell | None:
    if part is None or not whole:
        return None
    return Cell(format_share(part / whole), part, bar=part / whole)


def _as_cell(cell: Cell | str | None) -> Cell:
    return cell if isinstance(cell, Cell) else Cell(cell) if cell else Cell(UNKNOWN, tone="unknown")
