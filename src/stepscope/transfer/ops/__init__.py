"""Every op that can be lowered or run, by name."""

from stepscope.transfer.ops import arithmetic, layout, quantized, slicing, windows
from stepscope.transfer.ops.definition import Op

OPS: dict[str, Op] = {
    op.name: op for family in (arithmetic, layout, quantized, slicing, windows) for op in family.OPS
}
