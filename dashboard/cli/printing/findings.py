"""What `podfit audit` prints."""

from itertools import groupby

from dashboard.cli.printing.common import print_section, shortened
from dashboard.cli.terminal import say, table, verbatim
from scheduling.engine.audit.finding import Finding

_SEVERITY_COLOURS = {"high": "red", "medium": "yellow", "low": "cyan"}
_MOST_REMEDIES = 3


def print_findings(findings: list[Finding], *, verbose: bool) -> None:
    groups = groupby(findings, key=lambda finding: (finding.severity, finding.id))
    for position, (_, alike) in enumerate(groups):
        if position > 0:
            say()
        _print_alike(list(alike), verbose=verbose)


def _print_alike(findings: list[Finding], *, verbose: bool) -> None:
    first = findings[0]
    rows = [(finding.kind, finding.subject, finding.text) for finding in findings]
    print_section(f"{first.id} ({first.severity})", _SEVERITY_COLOURS[first.severity], rows, verbose=verbose)
    remedies = list(dict.fromkeys((finding.remedy, *finding.commands) for finding in findings))
    with shortened(remedies, _MOST_REMEDIES, "other step", verbose=verbose) as first_remedies:
        for remedy, *commands in first_remedies:
            table([("→", remedy)], indent=2)
            for command in commands:
                verbatim(command, indent=4)
