"""--fail-on: the mildest answer that makes a command exit with 1. Whatever is worse does too."""

import click

lazy from dashboard.services.releases import leaves_a_pod_waiting
lazy from scheduling.engine.audit.finding import Finding
lazy from scheduling.engine.diagnosis.document import Diagnosis
lazy from scheduling.engine.plans.preview import Preview

_SEVERITIES = ("low", "medium", "high")

for_explain = click.option(
    "--fail-on",
    type=click.Choice(["blocked", "unknown", "never"]),
    default="blocked",
    show_default=True,
    help="When to exit with 1. unknown adds whatever was not fully checked.",
)
for_what_if = click.option(
    "--fail-on",
    type=click.Choice(["evicted", "blocked", "unknown", "never"]),
    default="evicted",
    show_default=True,
    help="When to exit with 1. blocked passes evicted pods that all come back; unknown, only if that was checked.",
)
for_audit = click.option(
    "--fail-on",
    type=click.Choice([*_SEVERITIES, "never"]),
    default="low",
    show_default=True,
    help="The lowest severity that exits with 1.",
)


def explain_fails(fail_on: str, diagnoses: list[Diagnosis], caveats: list[str]) -> bool:
    if fail_on == "never":
        return False
    is_unknown = bool(caveats) or any(diagnosis.verdict == "unknown" for diagnosis in diagnoses)
    return any(map(leaves_a_pod_waiting, diagnoses)) or (fail_on == "unknown" and is_unknown)


def what_if_fails(fail_on: str, preview: Preview, caveats: list[str]) -> bool:
    if fail_on == "never":
        return False
    if fail_on == "evicted":
        return preview.is_harmful
    never_replaced = {entry.pod for entry in preview.evicted}.difference(preview.displaced)
    lacks_room = preview.unplaced or preview.returning or preview.preempting
    is_blocked = bool(lacks_room or preview.stranded or preview.daemonset_gaps or never_replaced)
    return is_blocked or (fail_on == "unknown" and bool(caveats or preview.unchecked))


def audit_fails(fail_on: str, findings: list[Finding]) -> bool:
    if fail_on == "never":
        return False
    failing = _SEVERITIES[_SEVERITIES.index(fail_on) :]
    return any(finding.severity in failing for finding in findings)
