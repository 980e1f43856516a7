"""The summary that ends `podfit explain -f`."""

from dashboard.cli.terminal import say, table
from dashboard.services.releases import GLYPHS, Report

_COLOURS = {"bad": "red", "warn": "yellow", "good": "green"}


def print_summary(report: Report) -> None:
    """The worst come last, beside the line that sums them up."""
    rows = [
        (judged.glyph, f"{judged.diagnosis.kind} {judged.diagnosis.subject}", judged.outcome, str(judged.source))
        for judged in reversed(report.worst_first)
    ]
    rows += [(GLYPHS["warn"], f"{each.kind} {each.name}", "not judged", str(each.source)) for each in report.unjudged]
    say()
    table(rows)
    if report.passed_over:
        say(report.passed_over, dim=True)
    say(f"{report.headline}.", _COLOURS[report.tone], bold=True)
