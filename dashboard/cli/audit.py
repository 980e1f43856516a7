"""podfit audit: what has made no pod Pending yet."""

import sys

import click

from dashboard.cli import thresholds
from dashboard.cli.common_flags import CommonFlags, with_common_flags
from dashboard.cli.failures import FOUND_SOMETHING
lazy from dashboard.cli.printing.answers import Style, show_audit
lazy from dashboard.services.questions.audit import AuditQuestion


@click.command()
@click.option("-l", "--selector", default="", help="Report only workloads whose pods have these labels.")
@click.option("--ignore", "ignored", multiple=True, metavar="ID", help="Leave out findings with this id. Repeatable.")
@thresholds.for_audit
@with_common_flags
def audit(flags: CommonFlags, selector: str, ignored: tuple[str, ...], fail_on: str) -> None:
    """List problems that have made no pod Pending yet.

    \b
    Examples:
      podfit audit
      podfit audit -n shop --ignore not-steered -o json
    """
    answer = flags.ask(AuditQuestion(namespace=flags.only_namespace, selector=selector, ignored=ignored))
    show_audit(answer, Style(flags.output, flags.verbose))
    if thresholds.audit_fails(fail_on, answer.findings):
        sys.exit(FOUND_SOMETHING)
