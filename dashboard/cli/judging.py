"""explain, what-if and audit: the commands that need no database."""

import sys
import time

import click

from dashboard.cli import thresholds
from dashboard.cli.common_flags import CommonFlags, with_common_flags
from dashboard.cli.failures import FOUND_SOMETHING
from scheduling.engine.errors import InputError
lazy from dashboard.cli.printing import pull_request
lazy from dashboard.cli.printing.common import print_all_clear, print_json_with
lazy from dashboard.cli.printing.diagnoses import print_diagnoses, print_unscheduled
lazy from dashboard.cli.printing.findings import print_findings
lazy from dashboard.cli.printing.preview import print_preview
lazy from dashboard.cli.printing.release import print_summary
lazy from dashboard.cli.reading import read_manifest, tell_how_to_complete
lazy from dashboard.services import releases, shortfalls, subjects
lazy from dashboard.services.json_shapes import Audit, Explanation
lazy from dashboard.services.releases import report_on
lazy from scheduling.engine.audit.assessment import assess
lazy from scheduling.engine.audit.finding import FINDING_IDS, Clock, Finding
lazy from scheduling.engine.diagnosis.document import Diagnosis, for_viewer, with_pod_names
lazy from scheduling.engine.model.cluster import Cluster
lazy from scheduling.engine.model.references import ObjectRef, WorkloadRef
lazy from scheduling.engine.model.selectors import matches, parse_selector
lazy from scheduling.engine.plans import what_if as engine
lazy from scheduling.engine.plans.preview import Preview
lazy from scheduling.engine.plans.scenario import Action, Scenario
lazy from scheduling.engine.release import diagnose_manifest, first_mistakes
lazy from scheduling.engine.wording import count, listing
lazy from scheduling.engine.workloads.grouping import Workload, workload_key
lazy from scheduling.engine.workloads.incoming import selected_workloads
lazy from scheduling.sources.files.manifest_contents import ManifestContents

_NODE_WORDS = ("node", "nodes", "no")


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
@thresholds.for_explain
@with_common_flags
def explain(
    flags: CommonFlags, names: tuple[str, ...], manifests: tuple[str, ...], selector: str, fail_on: str
) -> None:
    """Say where pods can run, why every other node refuses them, and what to change.

    With no name, it explains every unscheduled pod, and every workload whose pods are refused.

    \b
    Examples:
      podfit explain -n shop checkout-7d9f-x2x4k
      podfit explain daemonset/log-agent --from dump.json
      helm template ./chart | podfit explain -f -
    """
    if "-" in manifests and "-" in flags.paths:
        raise click.UsageError("Only one of -f and --from can read standard input.")
    if names and selector:
        raise click.UsageError("Give names or -l, not both.")
    requirements = parse_selector(selector)
    if manifests:
        _explain_manifest(flags, manifests, names, selector, fail_on)
        return
    cluster = flags.read_cluster()
    flags.check_namespace(cluster)
    now = time.time()

    diagnoses = []
    for name in subjects.with_kinds(names):
        diagnoses += subjects.diagnose(cluster, flags.find(cluster, name), now)
    caveats = flags.caveats(cluster)
    if not names:
        waiting = subjects.waiting_subjects(cluster, flags.reports, requirements, now)
        diagnoses = subjects.diagnose_waiting(cluster, waiting, now)
        short = subjects.short_of_pods(cluster, flags.reports, requirements)
        caveats += shortfalls.caveats(short)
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
    else:
        print_unscheduled(diagnoses, now, verbose=flags.verbose)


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
    cluster = flags.read_cluster()
    if flags.paths:
        tell_how_to_complete(cluster)
    manifest.lend_templates(cluster.objects.controllers)
    if selector:
        _keep_selected(manifest, selector)
    now = time.time()
    judgement = diagnose_manifest(cluster, manifest, now)
    diagnoses = [for_viewer(diagnosis) for diagnosis in judgement.diagnoses]
    report = releases.report_on(manifest, diagnoses, flags.caveats(cluster))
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
        print_summary(report)
    if mistakes:
        raise InputError("\n".join(mistakes))
    if thresholds.explain_fails(fail_on, diagnoses, report.caveats):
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


@click.command("what-if")
@click.argument("action", type=click.Choice(["taint", "cordon", "uncordon", "drain", "tolerate"]))
@click.argument("words", nargs=-1, metavar="[NODE | KIND/NAME]... [TAINT]...")
@click.option("-l", "--selector", default="", help="Choose the nodes by label.")
@click.option("--pool", default="", help="Choose the nodes of a pool.")
@thresholds.for_what_if
@with_common_flags
def what_if(flags: CommonFlags, action: Action, words: tuple[str, ...], selector: str, pool: str, fail_on: str) -> None:
    """Preview a change: who is evicted, stranded or unblocked. Nothing is changed.

    \b
    Examples:
      podfit what-if taint node-1 dedicated=gpu:NoExecute
      podfit what-if taint --pool spot lifecycle-
      podfit what-if drain -l topology.kubernetes.io/zone=eu-west-1a
      podfit what-if tolerate -n shop deploy/checkout dedicated=pci:NoSchedule
    """
    taints = tuple(word for word in words if _is_taint(word))
    names = [word for word in words if not _is_taint(word)]
    takes_a_taint = action in ("taint", "tolerate")
    if takes_a_taint and not taints:
        raise click.UsageError(f"{action} takes a taint: key=value:Effect.")
    if taints and not takes_a_taint:
        raise click.UsageError(f"{action} takes nodes, not a taint.")
    if action == "tolerate":
        names = subjects.with_kinds(names)
        if len(names) != 1 or selector or pool:
            raise click.UsageError("tolerate takes one workload, and the taint that it would tolerate.")

    cluster = flags.read_cluster()
    flags.check_namespace(cluster)
    if action == "tolerate":
        scenario = Scenario(action, taints=taints, workload=_workload_key(flags, cluster, names[0]))
    else:
        scenario = Scenario(action, _node_names(cluster, names), selector, pool, taints)
    preview = engine.what_if(cluster, scenario).within(flags.reports)

    caveats = flags.caveats(cluster)
    if action == "drain" and _may_meet_a_budget(cluster, preview):
        caveats.append("a disruption budget may hold the drain")
    if flags.output == "json":
        print_json_with(preview, caveats=caveats)
    elif flags.output == "markdown":
        pull_request.print_preview(preview, caveats)
    else:
        print_preview(preview, flags.scope, caveats, verbose=flags.verbose)
    if thresholds.what_if_fails(fail_on, preview, caveats):
        sys.exit(FOUND_SOMETHING)


def _may_meet_a_budget(cluster: Cluster, preview: Preview) -> bool:
    namespaces = {ObjectRef.parse(entry.pod).namespace for entry in preview.evicted}
    if "PodDisruptionBudget" in cluster.facts.unknown:
        return bool(namespaces)
    return any(ObjectRef.parse(key).namespace in namespaces for key in cluster.objects.budgets)


def _is_taint(word: str) -> bool:
    return "=" in word or ":" in word or word.endswith("-")


def _workload_key(flags: CommonFlags, cluster: Cluster, name: str) -> str:
    """Of the named workload, or of the one that owns the named pod."""
    subject = flags.find(cluster, name)
    if isinstance(subject, Workload):
        return subject.key
    return workload_key(cluster, subject, cluster.shape_of(subject))


def _node_names(cluster: Cluster, words: list[str]) -> tuple[str, ...]:
    """kubectl wants "nodes NAME" or "node/NAME", and habit brings those here."""
    names = [word for word in words if word in cluster.objects.nodes or word not in _NODE_WORDS]
    return tuple(_without_node_prefix(name) for name in names)


def _without_node_prefix(name: str) -> str:
    prefix, slash, rest = name.partition("/")
    return rest if slash and prefix in _NODE_WORDS else name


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

    in_scope = _reported_findings(flags, cluster)
    if requirements:
        selected = selected_workloads(cluster, requirements)
        in_scope = [finding for finding in in_scope if WorkloadRef.of(finding.kind, finding.subject).key in selected]
    findings = [finding for finding in in_scope if finding.id not in ignored]

    caveats = flags.caveats(cluster)
    if left_out := len(in_scope) - len(findings):
        caveats.append(f"--ignore left out {count(left_out, 'finding')}")
    if flags.output == "json":
        print_json_with(Audit(findings), caveats=caveats)
    elif flags.output == "markdown":
        pull_request.print_findings(findings, caveats)
    elif findings:
        print_findings(findings, verbose=flags.verbose)
    else:
        print_all_clear(f"No findings{flags.scope}", caveats)
    if thresholds.audit_fails(fail_on, findings):
        sys.exit(FOUND_SOMETHING)


def _check_finding_ids(typed_ids: tuple[str, ...]) -> None:
    for typed in typed_ids:
        if typed not in FINDING_IDS:
            raise InputError(f"No finding has the id {typed!r}: choose from {listing(FINDING_IDS, 20, 'or')}.")


def _reported_findings(flags: CommonFlags, cluster: Cluster) -> list[Finding]:
    findings = assess(cluster, Clock(time.time())).findings
    return [with_pod_names(finding, lambda namespace: True) for finding in findings if flags.reports(finding.namespace)]
