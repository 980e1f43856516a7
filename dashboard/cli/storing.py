"""snapshot and forget: the commands that work on what is stored."""

import click

from dashboard.cli import options
from dashboard.cli.stored_clusters import stored_cluster
from dashboard.cli.terminal import progress, say
from scheduling.engine.wording import count
lazy from dashboard.cli import reading
lazy from dashboard.cli.printing.common import print_json
lazy from dashboard.ops import database
lazy from scheduling.collection.snapshots import import_dump, take_snapshot
lazy from scheduling.models import StoredCluster
lazy from scheduling.sources.kube.target import Target
lazy from scheduling.store.snapshots import clusters
lazy from scheduling.store.snapshots.assessments import newest_assessment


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
    clusters.forget(stored)
    say(f"Forgot {name}.")
