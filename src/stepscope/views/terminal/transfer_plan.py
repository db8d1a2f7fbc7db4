"""The answer of `transfer plan`."""

from itertools import groupby

from stepscope.transfer.plan.result import Blocker, Cluster, Plan
from stepscope.units import UNKNOWN, format_bytes, format_share, plural
from stepscope.views.terminal.screen import Column, Screen
from stepscope.views.terminal.transfer_records import show_first

_NODES_NAMED = 3


def show_plan(screen: Screen, plan: Plan, limit: int) -> None:
    screen.paragraph((_verdict(plan), "bold"), indent=0)
    share = plan.profile.share if plan.profile else None
    if share is not None:
        screen.paragraph(f"They take {format_share(share)} of the measured time.", indent=0)
    order = "most ops first" if share is None else "most time first"
    if plan.blockers:
        screen.heading("Blockers", order)
        for blocker in plan.blockers[: limit or None]:
            _show_blocker(screen, blocker, len(plan.clusters), limit)
        if 0 < limit < len(plan.blockers):
            screen.paragraph(
                (f"and {len(plan.blockers) - limit:,} more (--limit 0 shows all)", "dim")
            )
    if plan.clusters:
        screen.heading("Clusters", order)
        total_ns = plan.profile.measured_ns if plan.profile and share is not None else None
        columns = [Column("Ops"), *[Column("Time")] * bool(total_ns), Column("In"), Column("Out")]
        columns.append(Column("Last node", "name"))
        if in_functions := any(cluster.function for cluster in plan.clusters):
            columns.append(Column("Function", "name"))
        rows = [_row(cluster, total_ns, in_functions) for cluster in plan.clusters]
        show_first(screen, columns, rows, limit)


def _verdict(plan: Plan) -> str:
    ops, clusters = plural(plan.op_count, "op"), plural(len(plan.clusters), "cluster")
    if not plan.blockers:
        return f"{plan.target} lacks no op of this model: {ops} in {clusters}."
    return f"{plan.target} supports {plan.offloadable_op_count:,} of {ops}, in {clusters}."


def _show_blocker(screen: Screen, blocker: Blocker, clusters: int, limit: int) -> None:
    screen.paragraph((blocker.op_type, "bold"), f": {blocker.message}", hang=2)
    facts = [plural(blocker.count, "op")]
    if blocker.time_share is not None:
        facts.append(f"{format_share(blocker.time_share)} of the time")
    if blocker.crossing_bytes:
        facts.append(f"{format_bytes(blocker.crossing_bytes)} to and from clusters")
    if blocker.clusters_if_supported not in (None, clusters):
        facts.append(f"clusters would go from {clusters:,} to {blocker.clusters_if_supported:,}")
    screen.paragraph(", ".join(facts), indent=4)
    named = blocker.nodes[:_NODES_NAMED] if limit else blocker.nodes
    names = [
        ", ".join(node.name for node in nodes) + (f" in {function}" if function else "")
        for function, nodes in groupby(named, lambda node: node.function)
    ]
    more = f" and {blocker.count - len(named):,} more" * (blocker.count > len(named))
    screen.paragraph((f"at {'; '.join(names)}{more}", "dim"), indent=4)


def _row(cluster: Cluster, total_ns: int | None, in_functions: bool) -> list[str]:
    return [
        f"{cluster.op_count:,}",
        *([format_share((cluster.time_ns or 0) / total_ns)] if total_ns else []),
        format_bytes(cluster.input_bytes),
        format_bytes(cluster.output_bytes),
        cluster.nodes[-1],
        *[cluster.function or UNKNOWN] * in_functions,
    ]
