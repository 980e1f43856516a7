"""snapshot, history and forget: the commands that work on what is stored."""

import click

from dashboard.cli import options
from dashboard.cli.stored_clusters import chosen_cluster, end_of, stored_cluster, time_of
from dashboard.cli.terminal import progress, say
from scheduling.engine.wording import count, moment
lazy from dashboard.access.scope import Scope
lazy from dashboard.cli import reading
lazy from dashboard.cli.printing.common import print_json
lazy from dashboard.cli.printing.history import print_history
lazy from dashboard.ops import database
lazy from dashboard.services import freshness
lazy from dashboard.services.chronicle import workload_named
lazy from dashboard.services.histories import HistoryLists
lazy from scheduling.collection.snapshots import import_dump, take_snapshot
lazy from scheduling.models import StoredCluster
lazy from scheduling.sources.kube.target import Target
lazy from scheduling.store.history import queries
lazy from scheduling.store.snapshots.assessments import newest_assessment
lazy from scheduling.store.snapshots.clusters import clear


@click.command()
@options.cluster_name
@options.dump
@options.live
@options.output
def snapshot(name: str, paths: tuple[str, ...], kubeconfig: str, context: str, output: str) -> None:
    """Store one snapshot.

    \b
    Examples:
      podfit snapshot --context prod
      podfit snapshot --cluster customer-a --from support-bundle/
    """
    database.prepare()

    stored: StoredCluster | None
    if paths:
        stored = import_dump(reading.read_dump(paths), name)
    else:
        context = Target(kubeconfig, context).required_context()
        target = Target(kubeconfig, context)
        with progress() as report:
            stored = take_snapshot(target, name, wait=True, progress=report)
    assert stored
    assessment = newest_assessment(stored)
    nodes = assessment.node_count
    pods = sum(pod_count for _, pod_count in assessment.sizes.values())
    if output == "json":
        print_json({"cluster": stored.name, "snapshot": stored.head, "nodes": nodes, "pods": pods})
    else:
        say(f"Stored snapshot {stored.head} of {stored.name}: {count(nodes, 'node')}, {count(pods, 'live pod')}.")


@click.command()
@options.cluster_name
@click.option("--node", default="", help="List only this node's changes.")
@click.option("--pool", default="", help="List only this pool's changes.")
@click.option("--key", default="", help="List only changes of taints and tolerations with this key.")
@click.option("--workload", default="", metavar="KIND/NAME", help="List only what changed, hurt or helped this.")
@click.option(
    "--since", default="", metavar="WHEN", help="A time such as 2027-01-31T03:00, in UTC, or an age such as 2h."
)
@click.option("--until", default="", metavar="WHEN", help="The end of the range, written like --since.")
@options.live
@options.output
def history(
    name: str,
    node: str,
    pool: str,
    key: str,
    workload: str,
    since: str,
    until: str,
    kubeconfig: str,
    context: str,
    output: str,
) -> None:
    """List stored changes, oldest first, and whom they hurt.

    It covers taints, tolerations, labels, cordons, nodes and preemptions, and when workloads were short of pods.

    \b
    Examples:
      podfit history --cluster prod --pool spot
      podfit history --since 12h --until 10h
      podfit history --workload Deployment/shop/web
    """
    database.prepare()

    stored = chosen_cluster(name, kubeconfig, context)
    filters = queries.Filters(node, pool, key, since=time_of(since), until=end_of(until))
    answer = HistoryLists(stored, Scope(), filters, workload_named(stored, Scope(), workload)).history()
    if output == "json":
        print_json(answer)
        return
    print_history(answer, stored.name, is_filtered=bool(workload) or filters != queries.EVERYTHING)
    began = queries.began(stored)
    if filters.since and began and filters.since < began:
        say(f"The history begins at {moment(began.timestamp())}: what happened before that is unknown.")
    say(freshness.in_words(answer.snapshot), "yellow" if answer.snapshot.stale else None)


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def forget(name: str, yes: bool) -> None:
    """Delete everything that podfit has stored of a cluster.

    \b
    Examples:
      podfit forget kind-dev --yes
    """
    database.prepare()

    stored = stored_cluster(name)
    if not yes:
        click.confirm(f"Delete the snapshots, history, links and grants of {name} from podfit?", abort=True, err=True)
    clear(stored)
    stored.delete()
    say(f"Forgot {name}.")
