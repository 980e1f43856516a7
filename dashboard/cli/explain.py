"""podfit explain: of pods, of workloads, or of a manifest."""

import sys
import time

import click

from dashboard.cli import options, thresholds
from dashboard.cli.common_flags import CommonFlags, with_common_flags
from dashboard.cli.failures import FOUND_SOMETHING
from dashboard.cli.stored_clusters import chosen_cluster, end_of
from scheduling.engine.errors import InputError
lazy from dashboard.cli.looking_back import looking_back
lazy from dashboard.cli.printing import pull_request
lazy from dashboard.cli.printing.common import print_all_clear, print_caveats, print_json_with
lazy from dashboard.cli.printing.diagnoses import print_diagnoses, print_unscheduled
lazy from dashboard.cli.printing.release import print_summary
lazy from dashboard.cli.reading import read_manifest, tell_how_to_complete
lazy from dashboard.ops import database
lazy from dashboard.services import releases, shortfalls, subjects
lazy from dashboard.services.diagnosing import with_hindsight
lazy from dashboard.services.json_shapes import Explanation
lazy from dashboard.services.releases import report_on
lazy from scheduling.engine.diagnosis.document import Diagnosis, for_viewer
lazy from scheduling.engine.model.selectors import matches, parse_selector
lazy from scheduling.engine.release import diagnose_manifest, first_mistakes
lazy from scheduling.sources.files.manifest_contents import ManifestContents
lazy from scheduling.sources.wire.template_digests import comparing_values


@click.command(short_help="Say where pods can run, why not elsewhere, and what to change.")
@click.argument("names", nargs=-1, metavar="[POD | KIND/NAME]...")
@click.option(
    "-f",
    "--filename",
    "manifests",
    multiple=True,
    type=click.Path(allow_dash=True, readable=False),
    help="Judge the workloads of a manifest (a file, a folder or -) before it is applied.",
)
@click.option("-l", "--selector", default="", help="Report only pods with these labels.")
@click.option(
    "--at", default="", metavar="WHEN", help="Judge the stored snapshot of a time in UTC, of an age such as 2h, or now."
)
@options.cluster_name
@thresholds.for_explain
@with_common_flags
def explain(
    flags: CommonFlags,
    names: tuple[str, ...],
    manifests: tuple[str, ...],
    selector: str,
    at: str,
    name: str,
    fail_on: str,
) -> None:
    """Say where pods can run, why every other node refuses them, and what to change.

    With no name, it explains every unscheduled pod, and every workload whose pods are refused.

    \b
    Examples:
      podfit explain -n shop checkout-7d9f-x2x4k
      podfit explain daemonset/log-agent --from dump.json
      podfit explain deployment/checkout --cluster prod --at 2h
      helm template ./chart | podfit explain -f -
    """
    if "-" in manifests and "-" in flags.paths:
        raise click.UsageError("Only one of -f and --from can read standard input.")
    if names and selector:
        raise click.UsageError("Give names or -l, not both.")
    if at and (manifests or flags.paths):
        raise click.UsageError("--at reads a stored snapshot, so it cannot go with -f or --from.")
    if name and not at:
        raise click.UsageError("--cluster names a stored cluster: add --at, such as --at now.")
    requirements = parse_selector(selector)
    if manifests:
        _explain_manifest(flags, manifests, names, selector, fail_on)
        return
    scoped = None
    if past := end_of(at):
        database.prepare()
        flags = looking_back(flags, chosen_cluster(name, flags.kubeconfig, flags.context), past)
        scoped = flags.scoped
    cluster = flags.read_cluster()
    flags.check_namespace(cluster)
    now = scoped.now if scoped else time.time()

    diagnoses = []
    for subject in subjects.with_kinds(names):
        diagnoses += subjects.diagnose(cluster, flags.find(cluster, subject), now)
    caveats = flags.caveats(cluster)
    if not names:
        waiting = subjects.waiting_subjects(cluster, flags.reports, requirements, now)
        diagnoses = subjects.diagnose_waiting(cluster, waiting, now)
        short = subjects.short_of_pods(cluster, flags.reports, requirements)
        caveats += shortfalls.caveats(short)
    if scoped:
        diagnoses = with_hindsight(scoped, diagnoses)
    diagnoses = [for_viewer(diagnosis) for diagnosis in diagnoses]

    if diagnoses:
        _print_diagnoses(flags, diagnoses, caveats, now, are_named=bool(names))
    else:
        _print_nothing_waiting(flags, selector, caveats)
    if thresholds.explain_fails(fail_on, diagnoses, caveats):
        sys.exit(FOUND_SOMETHING)


def _print_diagnoses(
    flags: CommonFlags, diagnoses: list[Diagnosis], caveats: list[str], now: float, *, are_named: bool
) -> None:
    if flags.output == "json":
        print_json_with(Explanation(diagnoses), caveats=caveats, mistakes=[])
    elif flags.output == "markdown":
        pull_request.print_diagnoses(diagnoses, caveats)
    elif are_named:
        print_diagnoses(diagnoses, now, verbose=flags.verbose)
        print_caveats(caveats)
    else:
        print_unscheduled(diagnoses, now, verbose=flags.verbose)
        print_caveats(caveats)


def _print_nothing_waiting(flags: CommonFlags, selector: str, caveats: list[str]) -> None:
    matching = f" that matches {selector}" if selector else ""
    claim = f"No pod{flags.scope}{matching} is waiting for a node"
    if flags.output == "json":
        print_json_with(Explanation([]), caveats=caveats, mistakes=[])
    elif flags.output == "markdown":
        pull_request.print_heading(claim, caveats)
    else:
        print_all_clear(claim, caveats)


def _explain_manifest(
    flags: CommonFlags, paths: tuple[str, ...], names: tuple[str, ...], selector: str, fail_on: str
) -> None:
    """Its namespace may be made along with it, so -n need not exist yet."""
    manifest = _usable_manifest(flags, paths)
    with comparing_values():
        cluster = flags.read_cluster()
    if flags.paths:
        tell_how_to_complete(cluster)
    manifest.lend_templates(cluster.objects.controllers)
    if selector:
        _keep_selected(manifest, selector)
    now = time.time()
    judgement = diagnose_manifest(cluster, manifest, now)
    diagnoses = [for_viewer(diagnosis) for diagnosis in judgement.diagnoses]
    report = releases.report_on(manifest, diagnoses, flags.caveats(cluster), judgement.pool_losses)
    named: list[Diagnosis] = []
    for name in subjects.with_kinds(names):
        named += map(for_viewer, subjects.diagnose(cluster, flags.find(cluster, name), now))
    diagnoses += named
    mistakes = first_mistakes(judgement.mistakes)

    if flags.output == "json":
        print_json_with(
            Explanation(diagnoses), caveats=report.caveats, mistakes=mistakes, **releases.json_fields(report)
        )
    elif flags.output == "markdown":
        pull_request.print_release(report)
        if named:
            pull_request.print_diagnoses(named, [])
    else:
        print_diagnoses(diagnoses, now, verbose=flags.verbose)
        print_summary(report, verbose=flags.verbose)
    if mistakes:
        raise InputError("\n".join(mistakes))
    harms_others = report.harms_other_workloads and fail_on != "never"
    if harms_others or thresholds.explain_fails(fail_on, diagnoses, report.caveats):
        sys.exit(FOUND_SOMETHING)


def _usable_manifest(flags: CommonFlags, paths: tuple[str, ...]) -> ManifestContents:
    """Mistakes alone need no cluster, and a pull request still gets its comment."""
    manifest = read_manifest(paths, flags.usual_namespace())
    if manifest.mistakes and not manifest.workloads:
        if flags.output == "markdown":
            pull_request.print_release(report_on(manifest, [], []))
        raise InputError("\n".join(first_mistakes(manifest.mistakes)))
    return manifest


def _keep_selected(manifest: ManifestContents, selector: str) -> None:
    requirements = parse_selector(selector)
    manifest.workloads = [
        workload
        for workload in manifest.workloads
        if workload.template and matches(requirements, workload.template.labels)
    ]
    if not manifest.workloads:
        unmatched = f"No workload in the manifest has pods that match {selector}: check the selector."
        raise InputError("\n".join([*first_mistakes(manifest.mistakes), unmatched]))
