"""`stepscope fleet`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from stepscope.capture.health import Health, Severity
from stepscope.comparison.fleet.analysis import Host, Status
from stepscope.findings.fleet_report import FleetReport
from stepscope.units import format_ns, format_share, plural
from stepscope.views.diff_labels import signed_ns
from stepscope.views.memory_labels import bounded_bytes
from stepscope.views.terminal.remarks import show_findings
from stepscope.views.terminal.screen import MORE, Column, Screen, bar

_FIRST: dict[Status, int] = {"straggler": 0, "suspect": 1, "unreadable": 2}
_WORDINGS_SHOWN = 3


def show_fleet(screen: Screen, fleet: FleetReport, limit: int) -> None:
    compared = sum(host.status == "typical" for host in fleet.hosts)
    if compared and not fleet.stragglers and not fleet.suspects:
        unread = sum(host.status == "unreadable" for host in fleet.hosts)
        screen.paragraph(
            (f"No straggler among {plural(compared, 'host')}. ", "bold green"),
            f"None is behind the others by more than {format_share(fleet.tolerance)} and noise.",
            (f" {unread:,} could not be read." if unread else "", "bold yellow"),
            indent=0,
        )
    show_findings(screen, fleet.findings)
    _show_hosts(screen, fleet, limit)
    _show_ops(screen, fleet, limit)


def with_health_folded(fleet: FleetReport, limit: int) -> FleetReport:
    """Hundreds of hosts can each word one remark a little differently."""
    shown: dict[str, set[str]] = {}
    kept, left_out = [], Counter[tuple[Severity, str]]()
    for entry in fleet.health:
        messages = shown.setdefault(entry.code, set())
        if not limit or entry.message in messages or len(messages) < _WORDINGS_SHOWN:
            messages.add(entry.message)
            kept.append(entry)
        else:
            left_out[entry.severity, entry.code] += 1
    kept += (
        Health("", severity, code, f"And {count:,} more of the kind {code} ({MORE}).")
        for (severity, code), count in left_out.items()
    )
    return replace(fleet, health=tuple(kept))


def _show_hosts(screen: Screen, fleet: FleetReport, limit: int) -> None:
    hosts = sorted(fleet.hosts, key=_worst_first)[: limit or None]
    note = plural(len(fleet.hosts), "host")
    if fleet.step_ns is not None:
        note += f", median step {format_ns(fleet.step_ns)}"
    screen.heading("Hosts", note + "; own time is the step less collectives" * fleet.synchronous)
    longest = max(host.own_ns or 0 for host in hosts) or 1
    columns = {Column("Host", "name"): [host.name for host in hosts]}
    if fleet.step_ns is not None:
        columns[Column("Step")] = [format_ns(host.step_ns) for host in hosts]
    if fleet.synchronous:
        columns[Column("Own time")] = [format_ns(host.own_ns) for host in hosts]
    if fleet.step_ns is not None and screen.width >= 80:
        columns[Column("", "bar")] = [bar((host.own_ns or 0) / longest, 8) for host in hosts]
    if any(host.input_stall_ns for host in hosts):
        columns[Column("Input")] = [format_ns(host.input_stall_ns) for host in hosts]
    if any(host.peak_bytes is not None for host in hosts):
        columns[Column("Peak")] = [bounded_bytes(h.peak_bytes, h.peak_quality) for h in hosts]
    columns[Column("", "word")] = list(map(_remark, hosts))
    rows: Sequence[Sequence[str]] = list(zip(*columns.values(), strict=True))
    screen.table(list(columns), rows, len(fleet.hosts) - len(hosts), MORE)


def _worst_first(host: Host) -> tuple[bool, int, int, int]:
    rank = _FIRST.get(host.status, len(_FIRST))
    return not host.out_of_memory, rank, -(host.own_ns or 0), -(host.peak_bytes or 0)


def _remark(host: Host) -> str:
    if host.out_of_memory:
        return "out of memory"
    if host.status == "not_compared":
        return "not compared" * bool(host.steps)
    return "" if host.status == "typical" else host.status


def _show_ops(screen: Screen, fleet: FleetReport, limit: int) -> None:
    ops = [(slow.host, op) for slow in (*fleet.stragglers, *fleet.suspects) for op in slow.ops]
    if not ops:
        return
    ops.sort(key=lambda entry: -entry[1].delta_ns)
    screen.heading("Ops that differ", "median time per step")
    columns = [Column("Host", "name"), Column("Name", "name")]
    columns += [*map(Column, ("There", "Elsewhere", "Excess")), Column("", "word")]
    rows = [
        [
            *(host, op.name, format_ns(op.host_ns), format_ns(op.typical_ns)),
            *(signed_ns(op.delta_ns), "pipeline" * op.pipeline),
        ]
        for host, op in ops[: limit or None]
    ]
    screen.table(columns, rows, len(ops) - len(rows), MORE)
