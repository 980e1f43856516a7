"""explain, what-if and audit: the commands that need no database."""

import sys
import time
from typing import Any

import click

from dashboard.cli import options
from dashboard.cli.failures import FOUND_SOMETHING


def _in_namespace(flags: dict[str, Any]) -> Any:
    namespace = "" if flags["all_namespaces"] else flags["namespace"]
    return lambda name: namespace in ("", name)


def _read(flags: dict[str, Any]) -> Any:
    from dashboard.cli.reading import read_cluster
    from scheduling.sources.credentials import Target

    return read_cluster(flags["paths"], Target(flags["kubeconfig"], flags["context"]))


@click.command()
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
@options.namespaces
@options.dump
@options.live
@options.output
@options.verbose
def explain(names: tuple[str, ...], manifests: tuple[str, ...], selector: str, **flags: Any) -> None:
    """Say where pods can run, why every other node refuses them, and what to change.

    With no name, it explains every unscheduled pod.

    \b
    Examples:
      podfit explain -n shop checkout-7d9f-x2x4k
      podfit explain daemonset/log-agent --from dump.json
      helm template ./chart | podfit explain -f -
    """
    from dashboard import subjects
    from dashboard.cli import printing
    from dashboard.shapes import Explanation
    from scheduling.engine.diagnose import diagnose_pods
    from scheduling.engine.diagnosis import for_viewer
    from scheduling.engine.manifest import diagnose_manifest
    from scheduling.engine.selectors import matches, parse_selector
    from scheduling.sources.credentials import Target
    from scheduling.sources.files import open_paths
    from scheduling.sources.manifests import read_manifests

    if "-" in manifests and "-" in flags["paths"]:
        raise click.UsageError("Only one of -f and --from can read standard input.")
    if names and selector:
        raise click.UsageError("Give names or -l, not both.")
    wanted, namespace = parse_selector(selector), "" if flags["all_namespaces"] else flags["namespace"]
    usual = "default" if flags["paths"] else Target(flags["kubeconfig"], flags["context"]).namespace()
    manifest = None
    if manifests:
        manifest = read_manifests(((name, stream) for name, stream, _ in open_paths(manifests)), namespace or usual)
        manifest.workloads = [w for w in manifest.workloads if w.template and matches(wanted, w.template.labels)]
    cluster, now = _read(flags), time.time()
    diagnoses = diagnose_manifest(cluster, manifest) if manifest else []
    for name in names:
        subject = subjects.find_subject(cluster, name, namespace, "" if flags["all_namespaces"] else usual, bool)
        diagnoses += subjects.diagnose(cluster, subject, now)
    if not (names or manifests):
        diagnoses = diagnose_pods(cluster, subjects.unscheduled_pods(cluster, _in_namespace(flags), wanted), now)
    diagnoses = [for_viewer(each) for each in diagnoses]
    if flags["output"] == "json":
        printing.as_json(Explanation(diagnoses))
    else:
        printing.diagnoses(diagnoses, now, verbose=flags["verbose"], named=bool(names))
    sys.exit(FOUND_SOMETHING * any(each.verdict == "blocked" for each in diagnoses))


@click.command("what-if")
@click.argument("action", type=click.Choice(["taint", "cordon", "uncordon", "drain", "tolerate"]))
@click.argument("words", nargs=-1, metavar="[NODE | KIND/NAME]... [TAINT]...")
@click.option("-l", "--selector", default="", help="Choose the nodes by label.")
@click.option("--pool", default="", help="Choose the nodes of a pool.")
@options.namespaces
@options.dump
@options.live
@options.output
@options.verbose
def what_if(action: Any, words: tuple[str, ...], selector: str, pool: str, **flags: Any) -> None:
    """Preview a change: who is evicted, stranded or unblocked. Nothing is changed.

    \b
    Examples:
      podfit what-if taint node-1 dedicated=gpu:NoExecute
      podfit what-if taint --pool spot lifecycle-
      podfit what-if drain -l topology.kubernetes.io/zone=eu-west-1a
      podfit what-if tolerate -n shop deploy/checkout dedicated=pci:NoSchedule
    """
    from dashboard import subjects
    from dashboard.cli import printing
    from scheduling.engine import what_if as engine
    from scheduling.engine.scenario import Scenario
    from scheduling.engine.workloads import Workload, workload_key

    taints = tuple(word for word in words if "=" in word or ":" in word or word.endswith("-"))
    names = [word.removeprefix("node/").removeprefix("nodes/") for word in words if word not in taints]
    if taints and action not in ("taint", "tolerate"):
        raise click.UsageError(f"{action} takes nodes, not a taint.")
    if action == "tolerate" and len(names) != 1:
        raise click.UsageError("Name one workload, and the taint that it would tolerate.")
    cluster, workload = _read(flags), ""
    if action == "tolerate":
        subject = subjects.find_subject(cluster, names.pop(), flags["namespace"], "default", bool)
        workload = (
            subject.key
            if isinstance(subject, Workload)
            else workload_key(cluster, subject, cluster.profile_of(subject))
        )
    # kubectl taint wants the word "nodes" first, and habit brings it here.
    nodes = tuple(name for name in names if name in cluster.bit or name not in ("node", "nodes"))
    preview = engine.what_if(cluster, Scenario(action, nodes, selector, pool, taints, workload))
    preview = preview.within(_in_namespace(flags))
    if flags["output"] == "json":
        printing.as_json(preview)
    else:
        printing.preview(preview, verbose=flags["verbose"])
    sys.exit(FOUND_SOMETHING * preview.is_harmful)


@click.command()
@click.option("-l", "--selector", default="", help="Report only workloads whose pods have these labels.")
@click.option("--ignore", "ignored", multiple=True, metavar="ID", help="Leave out findings with this id. Repeatable.")
@options.namespaces
@options.dump
@options.live
@options.output
@options.verbose
def audit(selector: str, ignored: tuple[str, ...], **flags: Any) -> None:
    """List problems that have made no pod Pending yet.

    \b
    Examples:
      podfit audit
      podfit audit -n shop --ignore not-steered -o json
    """
    from dashboard.cli import printing
    from dashboard.shapes import Audit
    from scheduling.engine.assessment import assess
    from scheduling.engine.diagnosis import naming_pods
    from scheduling.engine.findings.base import Clock
    from scheduling.engine.selectors import parse_selector
    from scheduling.engine.workloads import selected_workloads

    wanted, reported = parse_selector(selector), _in_namespace(flags)
    cluster = _read(flags)
    chosen = selected_workloads(cluster, wanted) if wanted else None
    findings = [
        naming_pods(finding, bool)
        for finding in assess(cluster, Clock(time.time())).findings
        if finding.id not in ignored
        and reported(finding.namespace)
        and (chosen is None or f"{finding.kind}/{finding.subject}" in chosen)
    ]
    if flags["output"] == "json":
        printing.as_json(Audit(findings))
    else:
        printing.findings(findings, verbose=flags["verbose"])
    sys.exit(FOUND_SOMETHING * bool(findings))
