"""`stepscope diff -o`."""

from stepscope.comparison.diff import DiffResult
from stepscope.views.html.rendering import render


def diff_page(diff: DiffResult) -> str:
    return render("diff.html", diff=diff)
