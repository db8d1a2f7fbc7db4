"""Results as HTML in notebooks. Nothing of the page is imported until one is displayed."""

from stepscope.capture.result import Result


def display_results_as_html() -> None:
    Result._as_html = _cell_output


def _cell_output(result: Result) -> str:
    from stepscope.views.html.notebook import cell_output

    return cell_output(result)
