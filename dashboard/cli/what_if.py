"""podfit what-if: a change, tried on a copy of the cluster."""

import sys

import click

from dashboard.cli import thresholds
from dashboard.cli.common_flags import CommonFlags, with_common_flags
from dashboard.cli.failures import FOUND_SOMETHING
lazy from dashboard.cli.printing import pull_request
lazy from dashboard.cli.printing.common import print_json_with
lazy from dashboard.cli.printing.preview import print_preview
lazy from dashboard.services import subjects
lazy from scheduling.engine.model.cluster import Cluster
lazy from scheduling.engine.model.references import ObjectRef
lazy from scheduling.engine.plans import what_if as engine
lazy from scheduling.engine.plans.preview import Preview
lazy from scheduling.engine.plans.scenario import Action, Scenario
lazy from scheduling.engine.workloads.grouping import Workload, workload_key

_NODE_WORDS = ("node", "nodes", "no")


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
