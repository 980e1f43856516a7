"""--fail-on: the mildest answer that makes a command exit with 1. Whatever is worse does too."""

import click

lazy from scheduling.engine.audit.finding import Finding
lazy from scheduling.engine.diagnosis.document import Diagnosis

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
    help="When to exit with 1. blocked passes a plan that completes with every pod back; unknown, if that was checked.",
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
    return any(diagnosis.is_short_of_pods for diagnosis in diagnoses) or (fail_on == "unknown" and is_unknown)


def audit_fails(fail_on: str, findings: list[Finding]) -> bool:
    if fail_on == "never":
        return False
    failing = _SEVERITIES[_SEVERITIES.index(fail_on) :]
    return any(finding.severity in failing for finding in findings)
