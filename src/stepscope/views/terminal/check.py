"""`stepscope check`."""

from stepscope.comparison.check import CheckResult, flag
from stepscope.units import plural
from stepscope.views.terminal.screen import Screen

_LABELS = {True: ("pass  ", "green"), False: ("FAIL  ", "bold red")}


def show_check(screen: Screen, result: CheckResult) -> None:
    missed = sum(not check.passed for check in result.checks)
    count = plural(len(result.checks), "check")
    if result.passed:
        screen.paragraph(("Passed ", "bold green"), f"{count}.", indent=0)
    else:
        screen.paragraph(("Failed ", "bold red"), f"{missed} of {count}.", indent=0)
    for check in sorted(result.checks, key=lambda check: check.passed):
        label = _LABELS[check.passed]
        screen.paragraph(
            label, (f"{flag(check.name)}: ", "bold"), check.message, hang=len(label[0])
        )
