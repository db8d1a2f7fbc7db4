"""What an export wrote, and how to open it."""

from stepscope.units import plural
from stepscope.views.exports.result import ExportResult
from stepscope.views.terminal.screen import Column, Screen

_NOUNS = {"slices": "slice", "arrows": "arrow", "counters": "memory counter"}


def show_export(screen: Screen, result: ExportResult) -> None:
    counts = result.counts
    if result.format == "perfetto":
        parts = (plural(counts[key], noun) for key, noun in _NOUNS.items() if counts[key])
        screen.paragraph(f"Wrote {result.output}: {', '.join(parts)}.", indent=0)
        screen.paragraph("Open it at https://ui.perfetto.dev.", indent=0)
        return
    filled = [(f"{name}.parquet", f"{rows:,}") for name, rows in counts.items() if rows]
    screen.paragraph(
        f"Wrote {result.output}: {plural(len(counts), 'table')}, {len(filled)} with rows.", indent=0
    )
    screen.table([Column("File", "word"), Column("Rows")], filled)
