"""The summary that ends `podfit explain -f`."""

from dashboard.cli.printing.common import MOST_ROWS, shortened
from dashboard.cli.terminal import say, table
from dashboard.services.releases import GLYPHS, Report

_COLOURS = {"bad": "red", "warn": "yellow", "good": "green"}


def print_summary(report: Report, *, verbose: bool) -> None:
    """The worst come last, beside the line that sums them up."""
    rows = [
        (judged.glyph, f"{judged.diagnosis.kind} {judged.diagnosis.subject}", judged.outcome, str(judged.source))
        for judged in reversed(report.worst_first)
    ]
    rows += [(GLYPHS["warn"], f"{each.kind} {each.name}", "not judged", str(each.source)) for each in report.unjudged]
    if report.pool_losses:
        say()
        say("Could no longer be provisioned:", bold=True)
        with shortened(report.pool_loss_rows, MOST_ROWS, "workload", verbose=verbose) as losses:
            for glyph, workload, text in losses:
                say(f"{glyph} {workload}: {text}", indent=2)
    say()
    if rows:
        table(rows)
    if report.passed_over:
        say(report.passed_over, dim=True)
    say(f"{report.headline}.", _COLOURS[report.tone], bold=True)
