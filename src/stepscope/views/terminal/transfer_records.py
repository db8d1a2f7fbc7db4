"""The answers of `transfer lower`, `transfer inspect` and `transfer run`."""

from collections.abc import Sequence

from stepscope.placement.wording import listed
from stepscope.transfer.causes import Cause
from stepscope.transfer.inspection import Inspection
from stepscope.transfer.interpreter import Execution
from stepscope.transfer.lowering import Lowering
from stepscope.transfer.tensors import spell
from stepscope.units import UNKNOWN, format_bytes, plural
from stepscope.views.terminal.screen import MORE, Column, Screen


def show_first(
    screen: Screen, columns: Sequence[Column], rows: Sequence[Sequence[str]], limit: int
) -> None:
    shown = rows[: limit or None]
    screen.table(columns, shown, len(rows) - len(shown), MORE)


def show_lowering(screen: Screen, result: Lowering, path: str, limit: int) -> None:
    if result.lowered:
        ops, constants = result.node_count or 0, result.constant_count or 0
        contents = f"{plural(ops, 'op')} and {plural(constants, 'constant')}"
        screen.paragraph((f"Lowered to {path}: {contents}.", "bold"), indent=0)
        if result.lost:
            screen.heading("Lost", "as --allow-lossy permits")
            _show_causes(screen, result.lost, limit)
        return
    verdict = f"Not lowered: {plural(len(result.causes), 'cause')}. Nothing was written."
    screen.paragraph((verdict, "bold red"), indent=0)
    screen.gap()
    _show_causes(screen, result.causes, limit)
    screen.gap()
    if any(cause.kind == "unsupported_op" for cause in result.causes):
        advice = "--op OP=ID adds an op to the table; `transfer plan` shows what fits without it."
        screen.paragraph(("Next: ", "green"), advice)
    if set(result.lost) & set(result.causes):
        advice = "--allow-lossy drops what a record cannot hold, as TensorFlow does silently."
        screen.paragraph(("Next: ", "green"), advice)


def _show_causes(screen: Screen, causes: Sequence[Cause], limit: int) -> None:
    """Causes that differ only in their node share an entry."""
    nodes: dict[tuple[str | None, str], list[str]] = {}
    for cause in causes:
        nodes.setdefault((cause.op_type, cause.message), []).append(cause.node)
    for (op_type, message), names in list(nodes.items())[: limit or None]:
        screen.paragraph((op_type or names[0], "bold"), f": {message}", hang=2)
        if op_type:
            screen.paragraph((f"at {listed(names, limit or len(names))}", "dim"), indent=4)
    if 0 < limit < len(nodes):
        screen.paragraph((f"and {len(nodes) - limit:,} more (--limit 0 shows all)", "dim"))


def show_inspection(screen: Screen, record: Inspection, limit: int) -> None:
    contents = f"{plural(len(record.nodes), 'op')}, {plural(len(record.constants), 'constant')}"
    contents += f" of {format_bytes(record.constant_bytes)}, destination {record.destination}."
    if record.valid:
        screen.paragraph(("Valid: ", "bold green"), contents, indent=0)
        peak = f"Live buffers peak at {format_bytes(record.peak_live_bytes)}"
        screen.paragraph(f"{peak}, while {record.peak_node} runs.", indent=0)
    else:
        verdict = f"Not valid: {plural(len(record.problems), 'problem')}. "
        screen.paragraph((verdict, "bold red"), contents, indent=0)
        screen.heading("Problems")
        problems = [(problem.kind, str(problem)) for problem in record.problems]
        show_first(screen, [Column("", "word"), Column("", "prose")], problems, limit)

    screen.heading("Inputs and outputs", "shapes are filled to rank 4")
    terminals = [
        (role, terminal.name, spell(terminal.dtype, terminal.shape) or UNKNOWN)
        for role, entries in (("in", record.inputs), ("out", record.outputs))
        for terminal in entries
    ]
    show_first(
        screen, [Column("", "word"), Column("", "name"), Column("", "word")], terminals, limit
    )
    _show_contents(screen, record, limit)


def _show_contents(screen: Screen, record: Inspection, limit: int) -> None:
    screen.heading("Op types")
    counts = (f"{entry.op_type} ({entry.count:,})" for entry in record.op_types)
    screen.paragraph(", ".join(counts) or "none")

    screen.heading("Ops", "in the order in which they run")
    columns = [Column("Id"), Column("Name", "name"), Column("Type", "name"), Column("Op id")]
    columns += [Column("Reads", "prose"), Column("Writes")]
    nodes = [
        (
            str(node.id),
            node.name,
            node.op_type,
            str(node.soc_op_id),
            " ".join(f"{end.id}:{end.port}" if end.port else str(end.id) for end in node.inputs),
            format_bytes(sum(node.output_bytes)),
        )
        for node in record.nodes
    ]
    show_first(screen, columns, nodes, limit)

    if record.constants:
        screen.heading("Constants", "largest first")
        constants = [
            (str(entry.id), entry.name, spell(entry.dtype, entry.shape), format_bytes(entry.bytes))
            for entry in sorted(record.constants, key=lambda entry: -entry.bytes)
        ]
        columns = [Column("Id"), Column("Name", "name"), Column("Tensor", "word"), Column("Size")]
        show_first(screen, columns, constants, limit)


def show_execution(screen: Screen, result: Execution, path: str | None) -> None:
    outputs = plural(len(result.outputs), "output")
    written = f"wrote {outputs} to {path}" if path else f"-o FILE would save its {outputs}"
    screen.paragraph((f"Ran {plural(result.node_count, 'op')}; {written}.", "bold"), indent=0)
    screen.gap()
    screen.table(
        [Column("Output", "name"), Column("Tensor", "word"), Column("Min"), Column("Max")],
        [
            (
                output.name,
                spell(output.dtype, output.shape),
                _number(output.min),
                _number(output.max),
            )
            for output in result.outputs
        ],
    )


def _number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.4g}"
