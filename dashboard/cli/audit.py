"""podfit audit: what has made no pod Pending yet."""

import sys
import time

import click

from dashboard.cli import thresholds
from dashboard.cli.common_flags import CommonFlags, with_common_flags
from dashboard.cli.failures import FOUND_SOMETHING
from scheduling.engine.errors import InputError
lazy from dashboard.cli.printing import pull_request
lazy from dashboard.cli.printing.common import print_all_clear, print_caveats, print_json_with
lazy from dashboard.cli.printing.findings import print_findings
lazy from dashboard.services.json_shapes import Audit
lazy from scheduling.engine.audit.ahead.forecast import Forecast, look_ahead
lazy from scheduling.engine.audit.assessment import assess
lazy from scheduling.engine.audit.finding import FINDING_IDS, Clock, Finding, most_severe_first
lazy from scheduling.engine.diagnosis.document import with_pod_names
lazy from scheduling.engine.model.cluster import Cluster
lazy from scheduling.engine.model.references import WorkloadRef
lazy from scheduling.engine.model.selectors import parse_selector
lazy from scheduling.engine.wording import count, listing
lazy from scheduling.engine.workloads.incoming import selected_workloads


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
    _check_finding_ids(ignored)
    requirements = parse_selector(selector)
    cluster = flags.read_cluster()
    flags.check_namespace(cluster)

    forecast = look_ahead(cluster, time.time())
    in_scope = _reported_findings(flags, cluster, forecast)
    if requirements:
        selected = selected_workloads(cluster, requirements)
        in_scope = [finding for finding in in_scope if WorkloadRef.of(finding.kind, finding.subject).key in selected]
    findings = [finding for finding in in_scope if finding.id not in ignored]

    caveats = flags.caveats(cluster) + forecast.caveats(flags.reports)
    if left_out := len(in_scope) - len(findings):
        caveats.append(f"--ignore left out {count(left_out, 'finding')}")
    if flags.output == "json":
        print_json_with(Audit(findings), caveats=caveats)
    elif flags.output == "markdown":
        pull_request.print_findings(findings, caveats)
    elif findings:
        print_findings(findings, verbose=flags.verbose)
        print_caveats(caveats)
    else:
        print_all_clear(f"No findings{flags.scope}", caveats)
    if thresholds.audit_fails(fail_on, findings):
        sys.exit(FOUND_SOMETHING)


def _check_finding_ids(typed_ids: tuple[str, ...]) -> None:
    for typed in typed_ids:
        if typed not in FINDING_IDS:
            raise InputError(f"No finding has the id {typed!r}: choose from {listing(FINDING_IDS, 20, 'or')}.")


def _reported_findings(flags: CommonFlags, cluster: Cluster, forecast: Forecast) -> list[Finding]:
    findings = most_severe_first(assess(cluster, Clock(time.time())).findings + forecast.findings)
    return [with_pod_names(finding, lambda namespace: True) for finding in findings if flags.reports(finding.namespace)]
