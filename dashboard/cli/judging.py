"""explain, what-if and audit: the commands that need no database."""

import sys
import time
from typing import TYPE_CHECKING

import click

from dashboard.cli.common_flags import CommonFlags, with_common_flags
from dashboard.cli.failures import FOUND_SOMETHING
from scheduling.engine.errors import InputError

if TYPE_CHECKING:
    from scheduling.engine.plans.scenario import Action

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
@with_common_flags
def explain(flags: CommonFlags, names: tuple[str, ...], manifests: tuple[str, ...], selector: str) -> None:
    """Say where pods can run, why every other node refuses them, and what to change.

    With no name, it explains every unscheduled pod.

    \b
    Examples:
      podfit explain -n shop checkout-7d9f-x2x4k
      podfit explain daemonset/log-agent --from dump.json
      helm template ./chart | podfit explain -f -
    """
    from dashboard.cli import printing, reading
    from dashboard.services import subjects
    from dashboard.services.json_shapes import Explanation
    from scheduling.engine.diagnosis.diagnose import diagnose_pods
    from scheduling.engine.diagnosis.document import for_viewer
    from scheduling.engine.model.selectors import matches, parse_selector
    from scheduling.engine.release import diagnose_manifest, first_mistakes

    if "-" in manifests and "-" in flags.paths:
        raise click.UsageError("Only one of -f and --from can read standard input.")
    if names and selector:
        raise click.UsageError("Give names or -l, not both.")
    wanted = parse_selector(selector)
    manifest = reading.read_manifest(manifests, flags.usual_namespace()) if manifests else None
    if manifest:
        manifest.workloads = [w for w in manifest.workloads if w.template and matches(wanted, w.template.labels)]
        if not manifest.workloads:
            unmatched = f"No workload in the manifest has pods that match {selector}: check the selector."
            raise InputError("\n".join([*first_mistakes(manifest.mistakes), unmatched]))
    cluster, now = flags.read_cluster(), time.time()
    diagnoses, mistakes = [], []
    if manifest:
        # Its namespace may be made along with it, so -n need not exist yet.
        judgement = diagnose_manifest(cluster, manifest)
        diagnoses, mistakes = judgement.diagnoses, first_mistakes(judgement.mistakes)
    else:
        flags.check_namespace(cluster)
    for name in subjects.with_kinds(names):
        diagnoses += subjects.diagnose(cluster, flags.find(cluster, name), now)
    if not (names or manifests):
        diagnoses = diagnose_pods(cluster, subjects.unscheduled_pods(cluster, flags.reports, wanted), now)
    diagnoses = [for_viewer(each) for each in diagnoses]
    caveats = flags.caveats(cluster)
    if flags.output == "json":
        printing.as_json_with(Explanation(diagnoses), caveats=caveats, mistakes=mistakes)
    elif names or manifests:
        printing.diagnoses(diagnoses, now, verbose=flags.verbose)
    elif diagnoses:
        printing.unscheduled(diagnoses, now, verbose=flags.verbose)
    else:
        matching = f" that matches {selector}" if selector else ""
        printing.all_clear(f"No pod{flags.scope}{matching} is waiting for a node", caveats)
    if mistakes:
        raise InputError("\n".join(mistakes))
    sys.exit(FOUND_SOMETHING * any(each.verdict == "blocked" or each.replicas_left_over > 0 for each in diagnoses))


@click.command("what-if")
@click.argument("action", type=click.Choice(["taint", "cordon", "uncordon", "drain", "tolerate"]))
@click.argument("words", nargs=-1, metavar="[NODE | KIND/NAME]... [TAINT]...")
@click.option("-l", "--selector", default="", help="Choose the nodes by label.")
@click.option("--pool", default="", help="Choose the nodes of a pool.")
@with_common_flags
def what_if(flags: CommonFlags, action: "Action", words: tuple[str, ...], selector: str, pool: str) -> None:
    """Preview a change: who is evicted, stranded or unblocked. Nothing is changed.

    \b
    Examples:
      podfit what-if taint node-1 dedicated=gpu:NoExecute
      podfit what-if taint --pool spot lifecycle-
      podfit what-if drain -l topology.kubernetes.io/zone=eu-west-1a
      podfit what-if tolerate -n shop deploy/checkout dedicated=pci:NoSchedule
    """
    from dashboard.cli import printing
    from dashboard.services import subjects
    from scheduling.engine.plans import what_if as engine
    from scheduling.engine.plans.scenario import Scenario
    from scheduling.engine.workloads.grouping import Workload, workload_key

    taints = tuple(word for word in words if "=" in word or ":" in word or word.endswith("-"))
    names = [word for word in words if word not in taints]
    if bool(taints) != (action in ("taint", "tolerate")):
        raise click.UsageError(f"{action} takes {'nodes, not a taint' if taints else 'a taint: key=value:Effect'}.")
    if action == "tolerate":
        names = subjects.with_kinds(names)
        if len(names) != 1 or selector or pool:
            raise click.UsageError("tolerate takes one workload, and the taint that it would tolerate.")
    cluster = flags.read_cluster()
    flags.check_namespace(cluster)
    if action == "tolerate":
        found = flags.find(cluster, names[0])
        key = found.key if isinstance(found, Workload) else workload_key(cluster, found, cluster.shape_of(found))
        scenario = Scenario(action, taints=taints, workload=key)
    else:
        # kubectl wants "nodes NAME" or "node/NAME", and habit brings those here.
        nodes = [_without_node_prefix(name) for name in names if name in cluster.bit or name not in _NODE_WORDS]
        scenario = Scenario(action, tuple(nodes), selector, pool, taints)
    preview = engine.what_if(cluster, scenario).within(flags.reports)
    if flags.output == "json":
        printing.as_json_with(preview, caveats=flags.caveats(cluster))
    else:
        printing.preview(preview, flags.scope, flags.caveats(cluster), verbose=flags.verbose)
    sys.exit(FOUND_SOMETHING * preview.is_harmful)


def _without_node_prefix(name: str) -> str:
    prefix, slash, rest = name.partition("/")
    return rest if slash and prefix in _NODE_WORDS else name


@click.command()
@click.option("-l", "--selector", default="", help="Report only workloads whose pods have these labels.")
@click.option("--ignore", "ignored", multiple=True, metavar="ID", help="Leave out findings with this id. Repeatable.")
@with_common_flags
def audit(flags: CommonFlags, selector: str, ignored: tuple[str, ...]) -> None:
    """List problems that have made no pod Pending yet.

    \b
    Examples:
      podfit audit
      podfit audit -n shop --ignore not-steered -o json
    """
    from dashboard.cli import printing
    from dashboard.services.json_shapes import Audit
    from scheduling.engine.audit.assessment import assess
    from scheduling.engine.audit.finding import FINDING_IDS, Clock
    from scheduling.engine.diagnosis.document import with_pod_names
    from scheduling.engine.model.selectors import parse_selector
    from scheduling.engine.wording import count, listing
    from scheduling.engine.workloads.incoming import selected_workloads

    if unknown := [each for each in ignored if each not in FINDING_IDS]:
        raise InputError(f"No finding has the id {unknown[0]!r}: choose from {listing(FINDING_IDS, 20, 'or')}.")
    wanted = parse_selector(selector)
    cluster = flags.read_cluster()
    flags.check_namespace(cluster)
    chosen = selected_workloads(cluster, wanted) if wanted else None
    found = [
        with_pod_names(finding, lambda namespace: True)
        for finding in assess(cluster, Clock(time.time())).findings
        if flags.reports(finding.namespace) and (chosen is None or f"{finding.kind}/{finding.subject}" in chosen)
    ]
    findings = [finding for finding in found if finding.id not in ignored]
    caveats = flags.caveats(cluster)
    if left_out := len(found) - len(findings):
        caveats.append(f"--ignore left out {count(left_out, 'finding')}")
    if flags.output == "json":
        printing.as_json_with(Audit(findings), caveats=caveats)
    elif findings:
        printing.findings(findings, verbose=flags.verbose)
    else:
        printing.all_clear(f"No findings{flags.scope}", caveats)
    sys.exit(FOUND_SOMETHING * bool(findings))
