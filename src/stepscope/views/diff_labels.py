"""The words for comparisons, shared by every view."""

from stepscope.comparison.diff import DiffResult, Side
from stepscope.comparison.op_times import OpChange
from stepscope.comparison.step_change import format_change
from stepscope.comparison.structure import Alteration
from stepscope.units import format_bytes, format_ns

PART_TITLES = {"ops": "Running ops", "input_wait": "Waiting for input", "transfers": "Transfers"}
_LEFT_OUT = {"partial": "a profile's first step", "warm_up": "warm-up"}


def signed_ns(delta_ns: int) -> str:
    return "+" * (delta_ns > 0) + format_ns(delta_ns)


def signed_bytes(delta_bytes: int | None) -> str:
    return "+" * ((delta_bytes or 0) > 0) + format_bytes(delta_bytes)


def how_changed(op: OpChange) -> str:
    if op.before_ns is None or op.after_ns is None:
        return op.change
    change = format_change(op.before_ns, op.after_ns)
    if op.pipeline:
        return f"{change}, in the pipeline"
    if op.before_count != op.after_count:
        return f"{change}, {op.before_count:,} to {op.after_count:,} runs"
    return change


def leaving_out(*sides: Side) -> str:
    """Which steps were not compared; empty if all were."""
    reasons = sorted({reason for side in sides for reason in side.left_out.values()})
    return "leaving out " * bool(reasons) + " and ".join(_LEFT_OUT[reason] for reason in reasons)


def alterations(diff: DiffResult) -> dict[str, list[Alteration]]:
    """What there is of changed types, devices and shapes, ops whose time changed most first."""
    weights = {op.name: abs(op.delta_ns) for op in diff.ops}
    kinds = {
        "types": diff.changed_types,
        "devices": diff.changed_devices,
        "shapes": diff.changed_shapes,
    }
    return {
        kind: sorted(altered, key=lambda entry: -weights.get(entry.name, 0))
        for kind, altered in kinds.items()
        if altered
    }
