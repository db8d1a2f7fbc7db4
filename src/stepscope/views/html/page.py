"""The frame of every page: sections of panels, with health at the end."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from stepscope.capture.health import Health, Severity, worst_first
from stepscope.version import __version__
from stepscope.views.html.assets import script, style_sheet
from stepscope.views.html.rendering import render


@dataclass(frozen=True)
class Panel:
    """Two `half` panels share a row where there is room. One without a title has no frame."""

    id: str
    title: str
    content: Markup
    note: str = ""
    half: bool = False


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    panels: Sequence[Panel]
    note: str = ""


def section(id: str, title: str, panels: Iterable[Panel | None], note: str = "") -> Section:
    return Section(id, title, [panel for panel in panels if panel], note)


def page(
    title: str,
    sections: Iterable[Section],
    health: Iterable[Health],
    facts: Sequence[str] = (),
    embedded: bool = False,
) -> str:
    """Sections without panels are left out. An `embedded` page fits its frame in a notebook."""
    digest = base64.b64encode(hashlib.sha256(script().encode()).digest()).decode()
    return str(
        render(
            "page",
            title=title,
            facts=facts,
            sections=[each for each in (*sections, _health(health)) if each.panels],
            embedded=embedded,
            style=Markup(style_sheet()),
            script=Markup(script()),
            script_digest=digest,
            version=__version__,
        )
    )


def tabs(name: str, contents: Sequence[tuple[str, Markup]]) -> Markup:
    """One of several titled contents at a time; without scripts, all of them."""
    return render("tabs", name=name, contents=contents)


def figures(entries: Iterable[tuple[str, str]]) -> Markup:
    """A row of labelled numbers."""
    return render("figures", entries=entries)


def remarks(health: Iterable[Health]) -> dict[tuple[Severity, str], list[str]]:
    """Each remark once, with the files that it is about."""
    sources: dict[tuple[Severity, str], list[str]] = {}
    for entry in worst_first(health):
        sources.setdefault((entry.severity, entry.message), []).append(entry.source)
    return sources


def _health(health: Iterable[Health]) -> Section:
    found = remarks(health)
    panels = [Panel("remarks", "", render("health", remarks=found))] if found else []
    return Section("health", "Health", panels, "what the input lacks")
