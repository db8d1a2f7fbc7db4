"""Small charts in plain HTML, which need no script."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from stepscope.views.html.rendering import render

_MOST_BARS = 120


@dataclass(frozen=True)
class Bar:
    """`part` of its `value` has a colour of its own. `link` and `tone` are those of a `Cell`."""

    label: str
    value: int
    tip: str
    part: int = 0
    tone: str = ""
    link: str = ""


def bar_chart(
    bars: Sequence[Bar],
    unit: Callable[[float], str],
    *,
    top: int = 0,
    median: int | None = None,
    legend: Sequence[tuple[str, str]] = (),
) -> Markup:
    """A bar a step; of too many, the highest of each few. Charts with one `top` are comparable."""
    each = -(-len(bars) // _MOST_BARS)
    shown = [
        max(bars[first : first + each], key=lambda bar: bar.value)
        for first in range(0, len(bars), each)
    ]
    top = max(top, *(bar.value for bar in shown), 1)
    return render(
        "bars",
        bars=shown,
        each=each,
        top=top,
        ticks=[unit(top), unit(top / 2), "0"],
        labelled=next(every for every in (1, 2, 5, 10, 20) if len(shown) <= 12 * every),
        median=median,
        legend=legend,
    )
