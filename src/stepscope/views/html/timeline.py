"""The timeline's panel, and the data that its script draws."""

from stepscope.timing.result import StepSummary
from stepscope.timing.timeline import Timeline
from stepscope.units import format_ns, plural
from stepscope.views.escaping import printable
from stepscope.views.html.packing import packed
from stepscope.views.html.page import Panel
from stepscope.views.html.rendering import render
from stepscope.views.timing_labels import short_device_name

_KINDS = {
    "compute": "Compute",
    "launch": "Launch",
    "copy": "Copy",
    "transfer": "Transfer",
    "input": "Wait for input",
    "pipeline": "Input pipeline",
    "call": "Function call",
    "tracing": "Tracing",
    "compile": "Compiling",
    "sync": "Wait for results",
}
_STEPS_NAMED = 6


def timeline_panel(timeline: Timeline, summary: StepSummary) -> Panel:
    present = set(timeline.slices["kind"].unique())
    kinds = {kind: title for kind, title in _KINDS.items() if kind in present}
    tracks = [
        {
            "device": printable(short_device_name(track.device)),
            "title": printable(track.title),
            "firstLine": track.first_line,
            "lines": track.lines,
        }
        for track in timeline.tracks
    ]
    data = {
        "duration": timeline.duration_ns,
        "medianStep": summary.median_step,
        "kinds": kinds,
        "tracks": tracks,
        "tables": {
            name: packed(getattr(timeline, name))
            for name in ("steps", "slices", "arrows", "inputs", "activity")
        },
    }
    content = render(
        "timeline", data=data, kinds=kinds, steps=summary.count, limits=_limits(timeline, summary)
    )
    return Panel("timeline", "Timeline", content, "by device and thread")


def _limits(timeline: Timeline, summary: StepSummary) -> list[str]:
    limits = []
    if thinning := timeline.thinning:
        whole = thinning.whole_steps
        named = ", ".join(map(str, whole[:_STEPS_NAMED])) + ", …" * (len(whole) > _STEPS_NAMED)
        limits.append(
            f"Thinned: {thinning.merged:,} of {thinning.total:,} slices, none longer than "
            f"{format_ns(thinning.longest_merged_ns)}, are merged into striped blocks. "
            + (f"{plural(len(whole), 'step is', 'steps are')} whole ({named}). " if whole else "")
            + "The tables count everything, and `stepscope export --to perfetto --step N` writes "
            "any step in full."
        )
    if timeline.followed_steps == 1 < summary.count:
        limits.append("The critical path and slack are marked in the median step only.")
    elif 0 < timeline.followed_steps < summary.count:
        limits.append(
            f"The critical path and slack are marked in {timeline.followed_steps:,} of "
            f"{plural(summary.count, 'step')}, including the median one."
        )
    return limits
