"""Every table of a capture, a module per area. Times are integer nanoseconds, sizes bytes."""

from stepscope.capture.table import Table
from stepscope.members import members_of


def all_tables() -> list[Table]:
    declared = (value for module in members_of(__name__) for value in vars(module).values())
    return list(dict.fromkeys(value for value in declared if isinstance(value, Table)))
